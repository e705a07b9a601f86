"""Writes docs/reference.md from the definitions of a job's keys, and of the names that a page can use."""

import inspect
import re
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

from shardwise.catalog import hyperparameters
from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import PLANNER_GROUPS
from shardwise.catalog.hardware_spec import FIGURES as CHIP_FIGURES
from shardwise.catalog.model import HYPERPARAMETERS, MIXER_KINDS, Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import total_params
from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.rooflines.schemes import QUANTITIES, SCHEMES
from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.explorable.expression import FUNCTIONS
from shardwise.explorable.units import UNITS, show
from shardwise.explorable.variable import Variable
from shardwise.job.finetune import ALL_LINEAR, FINETUNE_KEYS, TARGETS
from shardwise.job.keys import KeySpec
from shardwise.job.request import PLAN_KEYS
from shardwise.notation import count
from shardwise.parallel.layout import KEYS, Layout, spelt
from shardwise.planner_page.subject import PLANNING
from shardwise_site.hooks.hook import HookRule
from shardwise_site.hooks.registry import blocks_of, roles_of
from shardwise_site.training import training_site

REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"
_SAMPLES = {
    "percent": 0.425,
    "times": 2.5,
    "seconds": 0.0125,
    "days": 12.5,
    "flops/s": 4.59e14,
    "flops": 6.3e24,
}


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (columns, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(columns) + "|", *(f"| {line} |" for line in lines[1:])])


def _hooks(rules: dict[str, HookRule]) -> str:
    return _table(("example", "meaning"), ((_code(rule.example), rule.meaning) for rule in rules.values()))


def _variable(variable: Variable) -> tuple[str, ...]:
    name, default = variable.name, variable.default
    if variable.choices:
        return _code(name), variable.meaning, _code(str(default)), _listed(variable.choices)
    preset = next((preset for preset, names in SUPPLIED_BY.items() if name in names), "")
    start = f"from `{preset}`" if default is None else variable.show(default)
    return (
        _code(name),
        variable.meaning,
        start,
        f"{variable.show(variable.low)} to {variable.show(variable.high)}",
    )


def _planner_variable(variable: Variable) -> tuple[str, ...]:
    default = variable.default or 0
    start = _code(default) if isinstance(default, str) else variable.show(default)
    if start == "?":
        start = "not set"
    if not variable.choices:
        values = f"{show(variable.low, variable.unit)} to {variable.show(variable.high)}"
    elif variable.name.startswith("hardware"):
        values = "a preset"
    else:
        values = _listed(variable.choices) + (", or others" if variable.is_open else "")
    return _code(variable.name), variable.label, start, values


def _quantities() -> Iterable[str]:
    for family, names in groupby(sorted(QUANTITIES), key=lambda name: name.partition(".")[0]):
        yield f"### {family}"
        rows = ((_code(name), QUANTITIES[name].unit, QUANTITIES[name].meaning) for name in names)
        yield _table(("name", "unit", "meaning"), rows)


def _values(declared: KeySpec) -> str:
    if declared.placeholder == "on|off":
        return "true or false"
    return _listed(declared.placeholder.split("|"))


def _layout_key(name: str) -> tuple[str, ...]:
    key, default = KEYS[name], Layout._field_defaults[name]
    values = _listed(key.words) if key.words else f"from {key.least}"
    if isinstance(default, tuple):
        values = f"a list of {values if key.words else 'whole numbers'}"
    return (
        _code(name),
        key.meaning,
        "true or false" if isinstance(default, bool) else values,
        _code(spelt(default)),
    )


def _job_keys() -> Iterable[str]:
    yield "## A job's keys"
    yield (
        "Each is also a flag, such as `--seq-len`. [Job files](jobs.md) has the format, and these keys:\n"
        f"{_listed(name for name, key in PLAN_KEYS.items() if not key.meaning)}."
    )
    yield _table(
        ("key", "meaning", "values"),
        ((_code(name), key.meaning, _values(key)) for name, key in PLAN_KEYS.items() if key.meaning),
    )
    yield "## A layout's keys"
    yield "Each is also a flag. A framework may [replace a default](jobs.md#defaults)."
    yield _table(("key", "meaning", "values", "default"), map(_layout_key, KEYS))
    yield "## The keys of `finetune`"
    yield _table(
        ("key", "flag", "meaning", "values"),
        (
            (_code(name), _code(f"--{flag.replace('_', '-')}"), key.meaning, _values(key))
            for flag, (name, key) in FINETUNE_KEYS.items()
        ),
    )
    yield f"The targets are {_listed((ALL_LINEAR, *TARGETS))}."


def _presets() -> Iterable[str]:
    yield "## Presets"
    yield _table(
        ("model", "parameters counted", "published"),
        (
            (_code(key), count(total_params(model)), count(model.published_params))
            for key, model in MODELS.items()
        ),
    )
    yield _table(
        ("kind of chip", "presets"), ((kind, _listed(keys)) for kind, keys in PLANNER_GROUPS.items())
    )


def _comments(declared: type) -> dict[str, str]:
    """The comment beside each field of a dataclass."""
    return dict(re.findall(r"(?m)^    (\w+): .*?  # (.*)$", inspect.getsource(declared)))


def _with_default(key: Field[Any]) -> str:
    if key.default is MISSING or not key.default:
        return _code(key.name)
    return f"{_code(key.name)} ({str(key.default).lower().removesuffix('.0')})"


def _shape_rows(keys: Iterable[Field[Any]]) -> Iterable[tuple[str, str]]:
    for key in keys:
        meaning = _comments(Model)[key.name]
        for part in filter(is_dataclass, get_args(key.type)):
            notes = _comments(part)
            plain = ", ".join(_with_default(one) for one in fields(part) if one.name not in notes)
            noted = (f"{_with_default(one)}: {notes[one.name]}" for one in fields(part) if one.name in notes)
            meaning = "<br>".join(filter(None, (f"{meaning}. Its keys:", plain, *noted)))
        yield _with_default(key), meaning


def _shape_keys() -> Iterable[str]:
    keys = [key for key in fields(Model) if key.compare]
    yield "## A shape's keys"
    yield (
        "[Shapes](models.md#shapes) says which keys are required, and which follow from others.\n"
        "The rest are 0, off or empty, unless a default is in brackets."
    )
    yield _table(("key", "meaning"), _shape_rows(key for key in keys if key.name not in HYPERPARAMETERS))
    yield _table(
        ("letter of `attention_pattern`", "the layer's attention", "the key with its sizes"),
        ((_code(letter), kind.title, kind.key and _code(kind.key)) for letter, kind in MIXER_KINDS.items()),
    )
    yield "`R` reuses the selection of an earlier `I`. `C` is compressed 4:1, and `H` 128:1."
    yield "These are the hyperparameters. One that is left out is not known."
    yield _table(("key", "meaning"), _shape_rows(key for key in keys if key.name in HYPERPARAMETERS))
    words = {
        "position_embedding": hyperparameters.POSITION_EMBEDDINGS,
        "rope.scaling": hyperparameters.ROPE_SCALINGS,
        "activation.kind": hyperparameters.ACTIVATIONS,
        "router.score": hyperparameters.ROUTER_SCORES,
    }
    yield _table(("key", "values"), ((_code(key), _listed(values)) for key, values in words.items()))


def _chip_figures() -> Iterable[str]:
    yield "## A chip's figures"
    yield "They are in FLOP/s, bytes/s and bytes, and a job may [change any](models.md#changing-a-figure)."
    yield _table(("figure", "meaning"), ((_code(name), _comments(Hardware)[name]) for name in CHIP_FIGURES))


def reference() -> str:
    samples = {unit: _SAMPLES.get(unit, 4_194_304) for unit in UNITS}
    parts = [
        "# Reference",
        "Every key of a job, and every name that [a page](writing.md) can use.\n"
        "`python tools/write_reference.py` writes this page from the definitions.",
        *_job_keys(),
        *_presets(),
        *_shape_keys(),
        *_chip_figures(),
        "## Hooks",
        "Within a sentence:",
        _hooks(roles_of(training_site())),
        "As a block, which ends with a line of `:::`:",
        _hooks(blocks_of(training_site())),
        f"The schemes are {_listed(SCHEMES)}.",
        f"An expression can call {_listed([*FUNCTIONS, 'plural', 'defined', 'why'])}.",
        "## Variables",
        "The names are the same in Markdown, links, embeds and `--set`.\n"
        "A page may [declare any of them](markdown.md#variables-and-formulas) for a use of its own.",
        _table(("name", "meaning", "default", "values"), map(_variable, VARIABLES.values())),
        "## The planner page's variables",
        "[The planner page](planner-page.md#links) explains them. `any` leaves a key unstated.",
        _table(
            ("name", "label", "default", "values"), map(_planner_variable, PLANNING.hook_variables.values())
        ),
        "## Units",
        _table(
            ("unit", "value", "shown as"),
            ((_code(unit), f"{value:.7g}", show(value, unit)) for unit, value in samples.items()),
        ),
        "## Figures",
        "Each is also a page, `embed/NAME.html`.",
        _table(
            ("name", "title", "controls"),
            ((_code(name), figure.title, _listed(figure.controls)) for name, figure in FIGURES.items()),
        ),
        "## Quantities",
        f"A quantity that has no meaning in the present state shows as {show(None, 'number')}.",
        *_quantities(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8", newline="\n")
