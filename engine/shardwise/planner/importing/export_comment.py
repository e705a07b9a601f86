"""The comment in an export's heading that holds what its settings cannot say, such as the chip."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from typing import Any

from shardwise.catalog.load import load_model
from shardwise.catalog.model import Model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.usual import without_hyperparameters
from shardwise.errors import InputError
from shardwise.estimator.validity import problem
from shardwise.frameworks import framework_named, own_keys
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Source
from shardwise.job.job import Job
from shardwise.job.load import load_job
from shardwise.parallel.layout import TRANSFORMERS, Layout, plain_choices

_TITLE = "# For shardwise import, what these settings cannot say:"
_TITLE_LINE = re.compile(rf"^[ \t]*{_TITLE}[ \t]*\n", re.MULTILINE)
_ENTRY = re.compile(r"[ \t]*# {3}([a-z_.0-9]+) = (.+)\n")
# The settings give these, and so a comment never does.
_ALWAYS_IN_SETTINGS = ("model", "layout", "framework", "seq_len", "global_batch")
# Several values of each of these give the same settings.
ROUNDED_KEYS = ("finetune", "optimizer", "reference", "tokens", "epochs")


def _shape(model: Model) -> dict[str, Any]:
    values = asdict(replace(model, source=None))
    kept = {field.name: values[field.name] for field in fields(model) if field.compare}
    return kept | ({"not_understood": list(model.not_understood)} if model.not_understood else {})


def _harmless(value: object) -> str:
    """JSON whose strings mean nothing to a shell, which may not treat a comment as one when it is pasted."""

    def escaped(text: re.Match[str]) -> str:
        return re.sub(r"\\u\w{4}|\\.|[^\w .,/+-]", character, text[0][1:-1]).join('""')

    def character(found: re.Match[str]) -> str:
        plain = json.loads(found[0].join('""'))
        return found[0] if len(found[0]) > 2 else f"\\u{ord(plain):04x}"

    return re.sub(r'"(?:[^"\\]|\\.)*"', escaped, json.dumps(value))


def import_comment(job: Job, read_back: dict[str, Any]) -> list[str]:
    """`read_back` is the job as its settings alone give it."""
    written = job.to_dict()
    commented = {
        key: value
        for key, value in written.items()
        if key not in _ALWAYS_IN_SETTINGS and read_back.get(key) != value
    }
    commented = {"hardware": written["hardware"]} | commented
    try:
        said = _shape(load_model(read_back.get("model")))
        commented |= {
            f"model.{key}": value for key, value in _shape(job.model).items() if said.get(key) != value
        }
    except InputError:
        commented["model"] = written["model"]
    layout = plain_choices(Layout()._asdict()) | read_back.get("layout", {}) | {"dp": job.layout["dp"]}
    commented |= {f"layout.{key}": value for key, value in written["layout"].items() if layout[key] != value}
    return ["#", _TITLE, *(f"#   {key} = {_harmless(value)}" for key, value in commented.items())]


def comment_entries(file: RunFile) -> Iterator[tuple[str, Any, Source]]:
    title = _TITLE_LINE.search(file.text, 0, 100_000)
    at = title.end() if title else 0
    while title and (entry := _ENTRY.match(file.text, at)):
        try:
            yield entry[1], json.loads(entry[2]), file.source(at)
        except (ValueError, RecursionError):
            file.notes.append(f"The comment on line {file.source(at).line} could not be read.")
        at = entry.end()


def _settings(spec: dict[str, Any]) -> list[str] | None:
    """What the job's export would say, or None if it is no job."""
    try:
        job = load_job(spec)
    except InputError:
        return None
    layout, export = Layout(**job.layout).settled(), framework_named(spec["framework"]).export
    if not export or problem(job, layout):
        return None
    # A name is no setting, unless it decides the id that the export loads.
    model = job.model if layout.framework == TRANSFORMERS else replace(job.model, name="")
    paragraphs = export.write(replace(job, model=model), layout)
    return [line for lines in paragraphs for line in lines if not line.lstrip().startswith("#")]


def refined(job: dict[str, Any], commented: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """With the comment's keys that would leave its settings as they are, and those keys.

    So a flag that was edited wins over a comment that no longer goes with it.
    """
    said = _settings(job)
    taken: list[str] = []
    shape = {
        key.removeprefix("model."): value for key, value in commented.items() if key.startswith("model.")
    }
    if said and shape:
        whole = _shape(load_model(job["model"])) | shape
        if _settings(job | {"model": whole}) == said:
            model = load_model(whole)
            namesakes = (one for one in MODELS.values() if one.name == model.name)
            if any(without_hyperparameters(one) != without_hyperparameters(model) for one in namesakes):
                model = replace(model, name=f"{model.name}, changed")
            job = job | {"model": load_job(job | {"model": model}).to_dict()["model"]}
    choices = {
        key.removeprefix("layout."): value for key, value in commented.items() if key.startswith("layout.")
    }
    for some in (choices, *({key: value} for key, value in choices.items())) if said and choices else ():
        if _settings(changed := job | {"layout": job["layout"] | some}) == said:
            job, taken = changed, [*taken, *(f"layout.{key}" for key in some)]
    for key in (*own_keys(), *ROUNDED_KEYS) if said else ():
        if key in commented and _settings(changed := job | {key: commented[key]}) == said:
            job, taken = changed, [*taken, key]
    return job, taken
