"""What was read from the reader's files, line by line, and the form that asks for the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.catalog.hardware_presets import HARDWARE_GROUPS, HARDWARE_NAMES
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, total_params
from shardwise.notation import count, seconds, size
from shardwise.parallel.layout import KEYS, SWITCHES, Layout, spelt
from shardwise.planner.importing import Imported, Source
from shardwise.planner.wording import listed
from shardwise.planner_page.markup import Html, joined, tag, void_tag
from shardwise.planner_page.variables import in_labels

_MANY_QUESTIONS = 6
_NAMES = {
    "hardware": "chip",
    "chips": "number of chips",
    "seq_len": "sequence length",
    "global_batch": "sequences in a batch",
    "layout.zero": "ZeRO stage",
    "model.vocab": "vocabulary size",
    "model.hidden": "hidden size",
    "model.ffn": "MLP width",
    "measured.step_time_s": "measured step",
    "measured.peak_memory_bytes": "measured peak",
}


def _name(key: str) -> str:
    if key.startswith("measured.nccl"):
        return "bus bandwidth"
    return _NAMES.get(key) or in_labels(key.rpartition(".")[2]).replace("_", " ")


def _value(imported: Imported, key: str) -> str:
    value: Any = imported.job | {"measured": imported.measured}
    if key.startswith("model.") and value.get("model") in tuple(MODELS):
        value["model"] = asdict(MODELS[value["model"]])
    for step in key.split("."):
        value = (
            value[int(step)]
            if isinstance(value, list)
            else value.get(step)
            if isinstance(value, dict)
            else None
        )
    if key.startswith("measured.nccl"):
        return f"{size(value['bus_bytes_per_s'])}/s"
    if isinstance(value, dict):
        return str(value.get("name") or value.get("base") or value.get("method") or "")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return (
            seconds(value)
            if key.endswith("_s")
            else size(value)
            if key.endswith("_bytes")
            else f"{value:,.15g}"
        )
    return "" if value is None else spelt(tuple(value) if isinstance(value, list) else value)


def _origin(source: Source, one_file: bool) -> Html:
    if source.file is None:
        return joined(source.text)
    place = (
        None if one_file and source.line else source.file,
        f"line {source.line:,}" if source.line else None,
    )
    return joined(", ".join(filter(None, place)), tag("code", source.text))


def _origins(imported: Imported) -> Html | None:
    rows = [
        tag(
            "tr",
            tag("th", _name(key), scope="row"),
            tag("td", _value(imported, key) or "as written"),
            tag("td", _origin(source, len(imported.files) == 1)),
        )
        for key, source in imported.sources.items()
    ]
    if not rows:
        return None
    return tag(
        "details", tag("summary", "Where each value came from"), tag("table.origins", tag("tbody", *rows))
    )


def _notes(notes: list[str], unfolded: bool) -> Html | None:
    if unfolded or not notes:
        return joined(*(tag("p", in_labels(note)) for note in notes))
    title = f"{len(notes)} note{'s' * (len(notes) > 1)} on the reading"
    return tag("details", tag("summary", title), *(tag("p", in_labels(note)) for note in notes))


def _options(choices: Mapping[str, str], held: str) -> Iterator[Html]:
    return (
        tag("option", text, value=key, selected="" if key == held else None) for key, text in choices.items()
    )


def _control(key: str, held: str) -> Html:
    choice = key.removeprefix("layout.")
    if key == "hardware":
        options = [
            tag("optgroup", *_options({chip: HARDWARE_NAMES[chip] for chip in chips}, held), label=heading)
            for heading, chips in HARDWARE_GROUPS.items()
        ]
    elif key == "model":
        options = list(_options({name: model.name for name, model in MODELS.items()}, held))
    elif choice in SWITCHES:
        options = list(_options({"true": "on", "false": "off"}, held))
    elif isinstance(Layout._field_defaults.get(choice), str):
        options = list(_options({word: word for word in KEYS[choice].words}, held))
    else:
        return void_tag("input", name=key, value=held, autocomplete="off", spellcheck="false")
    return tag("select", tag("option", "choose", value=""), *options, name=key)


def form(missing: list[str], suggested: Mapping[str, str], problem: str = "") -> Html:
    fields = (
        tag("label.field", tag("span", _name(key)), _control(key, suggested.get(key, ""))) for key in missing
    )
    asks = "Please fill in what the files do not say."
    config = " For a model that is not listed, drop its config.json." * ("model" in missing)
    log = " Or drop the run’s log, which may state them." * (len(missing) > _MANY_QUESTIONS)
    return tag(
        "div.missing",
        tag("p.refused", in_labels(problem)) if problem else tag("p", asks, config, log),
        tag("div.fields", *fields),
        tag("button", "Use these values", type="button"),
    )


def _codes(names: list[str]) -> Html:
    return joined(*(joined(", " if at else "", tag("code", name)) for at, name in enumerate(names)))


def _doubts(names: list[str]) -> Html | None:
    """It leads the report, and the page takes nothing from the files until its button is pressed."""
    if not names:
        return None
    them = "it" if len(names) == 1 else "them"
    return tag(
        "div.missing.doubts",
        tag("p.refused", "No verdict yet. Shardwise does not understand ", _codes(names), "."),
        tag("p", f"That may change the run’s time or memory, and an estimate would leave {them} out."),
        tag("button", f"Ignore {them} and go on", type="button", name="ignore", value=",".join(names)),
    )


def _menus(imported: Imported) -> Iterator[Html]:
    for key, names in imported.choices.items():
        options = _options(dict(zip(names, names, strict=True)), names[0])
        yield tag(
            "div.fields.choices",
            tag("label.field", tag("span", _name(key)), tag("select", *options, name=key)),
        )


def model_report(model: Model) -> Html:
    active = f", {count(active_params(model))} of them active" if model.is_moe else ""
    read = f"Read {model.name}: {count(total_params(model))} parameters{active}, in {model.layers:,} layers."
    return joined(*(tag("p", line) for line in (doubt(model), read) if line))


def report(imported: Imported, remarks: list[str], asking: Html | None = None) -> Html:
    """`remarks` say what the page did with the files."""
    files = listed([f"{name} ({kind})" for name, kind in imported.files])
    dismissed = imported.job.get("ignore")
    return joined(
        _doubts(imported.not_understood),
        tag("p", " ".join([f"Read {files}.", *remarks])),
        tag("p", "As you asked, the estimate leaves out ", _codes(dismissed), ".") if dismissed else None,
        *_menus(imported),
        _notes(imported.notes, unfolded=asking is not None or bool(imported.not_understood)),
        asking,
        _origins(imported),
    )
