"""A job from the files of a run that already exists. See docs/check-a-run.md."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from shardwise.errors import InputError
from shardwise.estimator.stages import even_chunks
from shardwise.estimator.workload import Workload
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.logs import PEAK_MEMORY, STEP_TIME
from shardwise.inputs.settings import Source, name_only
from shardwise.job.finetune import Finetune, read_finetune
from shardwise.job.job import JOB_KEYS, REQUIRED_KEYS, Job
from shardwise.job.load import load_job
from shardwise.job.not_understood import setting_names, still_open
from shardwise.parallel.layout import KEYS, plain_choices
from shardwise.planner.defaults import complete_layout
from shardwise.planner.display import Displayed
from shardwise.planner.importing.export_comment import refined
from shardwise.planner.importing.files import RecognisedFile, recognise
from shardwise.planner.importing.gather import gather

__all__ = ["Imported", "Source", "import_files"]

_LISTED = ("not_understood", "job", "measured", "missing", "needs", "ignored", "choices", "notes")
_UNPRICED = "unpriced-layout"
_METHOD = "finetune.method"
_FOLLOWS = ("layout.dp", STEP_TIME)  # from other keys, so it is never asked for


@dataclass(frozen=True, kw_only=True, repr=False)
class Imported(Displayed):
    """Keys are dotted, as in `layout.tp`, everywhere but in `job` and `measured`."""

    job: dict[str, Any]  # a job file's content, without the `missing` keys
    measured: dict[str, Any]
    missing: list[str]
    needs: list[str]  # the files that these name and that were not given, which would settle missing keys
    ignored: list[str]  # settings that may bear on time or memory, and were not understood
    not_understood: list[str]  # those of them that the user has not dismissed; they withhold any verdict
    choices: dict[str, list[str]]  # what else may be set, such as a file's recipes
    notes: list[str]
    sources: dict[str, Source]
    files: list[tuple[str, str]]  # each one's name and kind
    _read: list[RecognisedFile] = field(repr=False, compare=False)
    _answers: Mapping[str, Any] = field(repr=False, compare=False)

    def filled(self, answers: Mapping[str, Any]) -> "Imported":
        """With these values, which win over the files, and with whatever follows from them."""
        ignore = [
            name
            for one in (self._answers, answers)
            for name in setting_names(one.get("ignore", ()), "ignore")
        ]
        return _imported(self._read, {**self._answers, **answers, "ignore": ignore})

    def ignoring(self, *names: str) -> "Imported":
        """With these settings dismissed, so that they no longer withhold a verdict."""
        return self.filled({"ignore": names})

    def calibration(self) -> list[dict[str, Any]]:
        """What was measured, as entries of a job's `calibration`."""
        step = {key: value for key, value in self.measured.items() if key != "nccl"}
        job = {key: value for key, value in self.job.items() if key != "calibration"}
        runs = [{"job": job, "measured": step}] if step and not self.missing else []
        return runs + [{"nccl": rate} for rate in self.measured.get("nccl", ())]

    def summary(self) -> str:
        lists = {
            "Read": [f"{name} ({kind})" for name, kind in self.files],
            "Missing:": self.missing,
            "Not understood:": self.not_understood,
        }
        return " ".join(f"{label} {', '.join(items)}." for label, items in lists.items() if items)

    def to_dict(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in _LISTED},
            "sources": {key: source._asdict() for key, source in self.sources.items()},
            "files": [{"name": name, "kind": kind} for name, kind in self.files],
        }


def _job(found: Findings) -> dict[str, Any]:
    layout = {key: found.values[f"layout.{key}"] for key in KEYS if f"layout.{key}" in found.values}
    values = found.values | ({"layout": plain_choices(layout)} if layout else {})
    if found.values.get(_METHOD, "none") != "none":
        names = [name for name in Finetune._fields if f"finetune.{name}" in found.values]
        values["finetune"] = read_finetune({name: values[f"finetune.{name}"] for name in names}).to_dict()
    return {key: values[key] for key in JOB_KEYS if key in values}


def _missing(found: Findings) -> list[str]:
    """The replicas often follow from the cluster, and so wait until that is known."""
    absent = [key for key in REQUIRED_KEYS if key not in found.values]
    waiting: tuple[str, ...] = (
        (*_FOLLOWS, "layout.replicas") if {"chips", "hardware"}.intersection(absent) else _FOLLOWS
    )
    if "layout.precision" not in found.values:
        waiting = (*waiting, "layout.grad_dtype")
    asked = [key for key in found.unknown if key not in found.values and key not in waiting]
    asked = ["finetune" if key == _METHOD else key for key in asked]
    return list(dict.fromkeys(absent + sorted(asked, key=lambda key: not key.startswith("model."))))


def _without_even_split(job: dict[str, Any]) -> dict[str, Any]:
    """Layers that lie as they would by default are not listed, so that the pipeline can be changed."""
    loaded = load_job(job)
    layout = loaded.layout
    shape = [layout.get(key) for key in ("schedule", "pp", "virtual_stages")]
    listed = layout.get("stage_layers", ())
    if (
        not all(shape)
        or len(listed) != layout["pp"] * layout["virtual_stages"]
        or sum(listed) != loaded.model.layers
    ):
        return job
    if listed != even_chunks(loaded, layout["schedule"], layout["pp"], layout["virtual_stages"]):
        return job
    return job | {"layout": {key: value for key, value in job["layout"].items() if key != "stage_layers"}}


def _measured(found: Findings, files: list[RecognisedFile]) -> dict[str, Any]:
    measured = {
        key.partition(".")[2]: found.values[key] for key in (STEP_TIME, PEAK_MEMORY) if key in found.values
    }
    if failed := next((file for file in files if file.failure), None):
        assert failed.failure
        said = failed.failure.measured
        measured |= said
        found.sources |= {f"measured.{key}": failed.run_file.source(failed.failure.position) for key in said}
    for at, (rate, source) in enumerate(entry for file in files for entry in file.nccl):
        measured.setdefault("nccl", []).append(rate)
        found.sources[f"measured.nccl.{at}"] = source
    return measured


def _doubt_unpriced_layout(found: Findings, job: Job) -> None:
    """The planner would fall back on `generic`, which has none of the stack's formats, losses or copies."""
    with suppress(InputError):  # whoever prices the job reports a layout that nothing can run
        if refusal := complete_layout(Workload(job)).refusal:
            found.not_understood(_UNPRICED)
            found.notes.append(f"{_UNPRICED} stands for this, which holds if you ignore it: {refusal}")


def _imported(files: list[RecognisedFile], answers: Mapping[str, Any]) -> Imported:
    found, commented = gather(files, answers)
    job, missing = _job(found), _missing(found)
    if not any(key in REQUIRED_KEYS or key.startswith("model.") for key in missing):
        try:
            job = _without_even_split(job) if any(file.has_trainer for file in files) else job
            loaded = load_job(job)
        except InputError as error:
            if answers.keys() - {"ignore"} or not any(file.has_trainer for file in files):
                raise
            found.notes.append(f"This is not yet a job: {error}.")
        else:
            if not missing and any(reader.stack for file in files for reader in file.settings):
                _doubt_unpriced_layout(found, loaded)
        if commented and "framework" in job and "layout" in job:
            job, taken = refined(job, {key: value for key, (value, _) in commented.items()})
            found.sources |= {key: commented[key][1] for key in taken}
    if STEP_TIME in found.unknown:
        found.notes.append(
            "The log gives a rate, which becomes a step time once the batch and the chips are known."
        )
    ignored = list(dict.fromkeys(map(name_only, found.ignored)))
    open_names = still_open(ignored, found.dismissed)
    # The job keeps both lists, so that neither is lost when it is saved. Its own earlier ones stay too.
    dismissed = [name for name in ignored if name not in open_names]
    doubts = {"not_understood": open_names, "ignore": [*dismissed, *still_open(found.dismissed, dismissed)]}
    return Imported(
        job=job | {key: list(dict.fromkeys(names)) for key, names in doubts.items() if names},
        measured=_measured(found, files),
        missing=missing,
        needs=found.needs if missing else [],
        ignored=ignored,
        not_understood=open_names,
        choices=found.choices,
        notes=list(dict.fromkeys(found.notes)),
        sources={
            key: one._replace(text=one.text or key.rpartition("measured.")[2])
            for key, one in found.sources.items()
        },
        files=[(file.run_file.name, file.kind or "unknown") for file in files],
        _read=files,
        _answers=answers,
    )


def import_files(files: Iterable[tuple[str, bytes]], answers: Mapping[str, Any] | None = None) -> Imported:
    """Takes each file's name and content. The kind is told from the content, and nothing is run.

    `answers` are as for `Imported.filled`.
    """
    return _imported(recognise(files), answers or {})
