"""A plot's curves: their expressions, units, labels and colours."""

import re
from collections.abc import Sequence
from functools import partial

from shardwise.errors import InputError, look_up, quoted
from shardwise.explorable.formula import Formula
from shardwise.explorable.plots.axes import COUNT_UNITS
from shardwise.explorable.plots.binding import inputs_of
from shardwise.explorable.plots.spec import Curve
from shardwise.explorable.scope import Scope
from shardwise.explorable.units import checked_unit, show, with_unit
from shardwise.explorable.variable import Variable
from shardwise_site.hooks.live import check_unit
from shardwise_site.hooks.plots.options import Options

# Blue and orange come last, since they stand for compute and the network.
COLOURS = {
    "purple": "ffn",
    "teal": "context",
    "pink": "experts",
    "gold": "layers",
    "green": "batch",
    "grey": "residual",
    "blue": "compute",
    "orange": "network",
}
_COLOUR_OF_ENDING = {"math_time": "compute", "comms_time": "network"}
_MOST_FORMULA_CHARACTERS = 5_000


def _expressions(text: str) -> list[str]:
    """Split at the commas that stand outside brackets and quotes."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"""'[^']*'|"[^"]*"|[(),;]""", text):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if mark[0] in (",", ";") and not depth:
            if re.search(
                r"(?<![\w.])\d{1,3},\d{3}(?!\d)", text[max(start, mark.start() - 4) : mark.end() + 4]
            ):
                raise InputError(
                    "a comma here starts another curve; write a number as 1000 or 1e3, not 1,000"
                )
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]


def _label(scope: Scope, source: str, unit: str) -> str:
    if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?", source):
        return show(float(source), unit)
    definition = scope.definition(source) if source in scope.names else None
    if isinstance(definition, Variable | Formula):
        case, label = scope.names[source][0], definition.label or definition.name.replace("_", " ")
        return f"{label} ({case})" if case else label
    return " ".join(re.sub(r" ?\*\* ?", "^", source).replace("*", " × ").replace(" - ", " − ").split())


def _colours(sources: Sequence[str], options: Options) -> list[str]:
    with options.reading("colours"):
        if chosen := options.listed("colours"):
            if len(chosen) != len(sources):
                raise InputError(f"give a colour for each of the {len(sources)} curves, not {len(chosen)}")
            return [look_up("colour", name.lower().replace("gray", "grey"), COLOURS) for name in chosen]
    meant = [_COLOUR_OF_ENDING.get(source.rpartition(".")[2], "") for source in sources]
    meant = [colour if colour not in meant[:at] else "" for at, colour in enumerate(meant)]
    free = iter([colour for colour in COLOURS.values() if colour not in meant])
    return [colour or next(free) for colour in meant]


def _check_sources(scope: Scope, sources: Sequence[str]) -> None:
    if len(sources) > len(COLOURS):
        raise InputError(f"a plot holds up to {len(COLOURS)} curves")
    for source in sources:
        if scope.compile(source)[1]:
            raise InputError(f"{quoted(source)} is text, and a plot needs numbers")
    inputs = [scope.definition(name) for name in inputs_of(scope, sources)]
    if sum(len(one.source) for one in inputs if isinstance(one, Formula)) > _MOST_FORMULA_CHARACTERS:
        raise InputError(
            f"a plot can rest on formulas of up to {_MOST_FORMULA_CHARACTERS:,} characters in all"
        )


def _axis_unit(units: Sequence[str], options: Options) -> str:
    named = list(dict.fromkeys(unit for unit in units if unit != "number")) or ["number"]
    if len(named) > 1 and not {*named} <= {*COUNT_UNITS}:
        options.start.warn(f"these curves are in {' and '.join(named)}, but share an axis; plot them apart")
        return "number"
    return named[0]


def _given_labels(count: int, options: Options) -> list[str]:
    with options.reading("labels") as text:
        labels = [text] if text and count == 1 else options.listed("labels")
        if labels and len(labels) != count:
            raise InputError(
                f"give a label for each of the {count} curves, not {len(labels)};"
                " if one holds a comma, put semicolons between them"
            )
    return labels


def read_curves(scope: Scope, text: str, options: Options) -> tuple[tuple[Curve, ...], str]:
    """The curves, and the unit of their axis, which a curve without one of its own takes."""
    sources, stated = zip(*map(with_unit, _expressions(text)), strict=True)
    _check_sources(scope, sources)
    with options.reading("unit") as given:
        common = given and checked_unit(given)
    units = [unit or common or scope.unit_of(source) for source, unit in zip(sources, stated, strict=True)]
    for source, unit in zip(sources, units, strict=True):
        check_unit(scope, source, unit)
    axis_unit = _axis_unit(units, options)
    units = [axis_unit if unit == "number" else unit for unit in units]
    labels = _given_labels(len(sources), options) or map(partial(_label, scope), sources, units)
    return tuple(map(Curve, sources, labels, _colours(sources, options), units)), axis_unit
