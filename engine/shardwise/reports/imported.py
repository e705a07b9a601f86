"""The report of an import: each value with the line that it came from, and what is still to be said."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from shardwise.catalog.load import load_model
from shardwise.inputs.documents import plain_text
from shardwise.job.not_understood import no_verdict
from shardwise.job.sentence import JobKey
from shardwise.notation import seconds, size
from shardwise.planner.importing import Imported
from shardwise.reports.document import (
    Column,
    Inline,
    InlineCode,
    Item,
    Items,
    OnPage,
    Report,
    Section,
    Table,
    Title,
    paragraphs,
)

_LONGEST_QUOTE = 60


def _dotted_keys(table: Mapping[str, Any], path: str = "") -> Iterator[str]:
    for key, value in table.items():
        if key == "nccl":
            yield from (f"{path}{key}.{at}" for at in range(len(value)))
        elif isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{path}{key}.")
        else:
            yield path + key


def _value_at(imported: Imported, key: str) -> Any:
    """A key inside a model that was recognised as a preset has the preset's value."""
    value: Any = imported.job | {"measured": imported.measured}
    if key.startswith("model.") and isinstance(value.get("model"), str):
        value["model"] = asdict(load_model(value["model"]))
    for step in key.split("."):
        if isinstance(value, list):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, Mapping) else None
    return value


def _exact(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_exact(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(_exact, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:,}" if isinstance(value, int) else str(value)


def _brief(key: str, value: Any) -> str:
    """An amount with its unit, and a table by its name."""
    if key.startswith("measured.nccl"):
        return f"{size(value['bus_bytes_per_s'])}/s"
    if isinstance(value, Mapping):
        value = value.get("name") or value.get("base") or value.get("method")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if key.endswith("_s"):
            return seconds(value)
        return size(value) if key.endswith("_bytes") else f"{value:,.15g}"
    return "as written" if value is None else _exact(value)


def _origin(imported: Imported, key: str) -> Inline:
    """A key that has no source of its own has that of the table that holds it."""
    steps = key.split(".")
    enclosing = (".".join(steps[:depth]) for depth in range(len(steps), 0, -1))
    source = next((imported.sources[name] for name in enclosing if name in imported.sources), None)
    if source is None or source.file is None:
        return source.text if source else None
    if not source.line:
        return [OnPage(source.file), InlineCode(source.text)]
    place = f"line {source.line}" if len(imported.files) == 1 else f"{source.file}:{source.line}"
    return [place, OnPage(InlineCode(source.text), f": {plain_text(source.text, _LONGEST_QUOTE)}")]


def origins(imported: Imported, keys: Sequence[str]) -> Table:
    values = {key: _value_at(imported, key) for key in keys}
    spelt = [OnPage(_brief(key, value), _exact(value)) for key, value in values.items()]
    columns = [
        Column(None, [JobKey(key) for key in values], "name", width=26),
        Column(None, spelt, "words", width=15),
        Column(None, [_origin(imported, key) for key in values], "words"),
    ]
    return Table(columns, "origins")


def _list(title: str, items: Sequence[str]) -> Section:
    return [Title(title), Items([Item(item) for item in items if item])] if any(items) else []


def import_report(imported: Imported) -> Report:
    job = {key: value for key, value in imported.job.items() if key not in ("not_understood", "ignore")}
    return [
        paragraphs([f"{no_verdict(imported.not_understood)}."] if imported.not_understood else []),
        paragraphs([f"{name}: {kind}" for name, kind in imported.files]),
        [origins(imported, list(_dotted_keys(job | {"measured": imported.measured})))],
        _list("Give these files too, which the others name:", [", ".join(imported.needs)]),
        _list("Missing; give each with --set KEY=VALUE:", [", ".join(imported.missing)]),
        _list("Left out of the estimate, as you asked:", imported.job.get("ignore", [])),
        *(
            _list(f"To take another {key}, give --set {key}=NAME:", [", ".join(names)])
            for key, names in imported.choices.items()
        ),
        _list("Notes:", imported.notes),
    ]
