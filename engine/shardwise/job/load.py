"""Reads a job from a mapping or a file, and checks its values against each other."""

import os
from collections.abc import Collection, Mapping
from math import prod
from pathlib import Path
from typing import Any

from shardwise.errors import InputError
from shardwise.inputs.documents import described, read_document
from shardwise.inputs.keys import bounded, known_keys
from shardwise.job.adapters import check_targets
from shardwise.job.job import JOB_KEYS, REQUIRED_KEYS, Job
from shardwise.job.keys import Folder, GivenValue, KeySpec
from shardwise.job.not_understood import check_understood
from shardwise.job.objectives import DPO
from shardwise.job.objectives.dpo import BASE
from shardwise.job.quantized import finetune_on
from shardwise.job.tools import SWIFT, TOOL_TITLES, TRAINER
from shardwise.parallel.layout import (
    GENERIC,
    KEYS,
    MAX_CHIPS,
    TRANSFORMERS,
    TRANSFORMERS_KEYS,
)

JobSpec = Job | Mapping[str, Any] | str | os.PathLike[str]


def job_keys(table: object, known: Collection[str] = JOB_KEYS) -> dict[str, Any]:
    """A job's top-level keys. A layout's key found among them is sent to its place."""
    for key in table if isinstance(table, Mapping) else ():
        if (name := str(key).strip().lower()) in KEYS and name not in known:
            raise InputError(f"the job key {described(key)} belongs inside “layout”")
    return known_keys(table, "job", known)


def read_values(spec: object, keys: Mapping[str, KeySpec], folder: Folder = None) -> dict[str, Any]:
    """From a mapping, or from a JSON or TOML file. Each value is checked on its own."""
    if isinstance(spec, str | os.PathLike):
        return read_values(read_document(spec), keys, Path(spec).parent)
    given = job_keys(spec, keys)
    return {key: keys[key].read(GivenValue(given[key], key, folder)) for key in keys if key in given}


def job_values(spec: JobSpec, keys: Mapping[str, KeySpec]) -> dict[str, Any]:
    """For a question that fills in what its job leaves out."""
    return read_values(spec.to_dict() if isinstance(spec, Job) else spec, keys)


def _check_data(values: Mapping[str, Any]) -> None:
    if "tokens" in values and ("samples" in values or values.get("epochs", 1) != 1):
        raise InputError("a run is given by tokens, or by samples and epochs, but not by both")
    if (mean := values.get("mean_seq_len", 0)) > values["seq_len"]:
        raise InputError(f"mean_seq_len is {mean:,}, but seq_len cuts samples off at {values['seq_len']:,}")


def _check_packed_pairs(job: Job) -> None:
    """TRL's DPOConfig has no `packing`, Axolotl refuses it, and LLaMA-Factory passes over it."""
    if job.objective == DPO and job.packing and job.tool not in (SWIFT, TRAINER) and job.framework != GENERIC:
        raise InputError(
            f"{TOOL_TITLES[job.tool]} does not pack DPO’s pairs, so turn packing off. "
            f"ms-swift does, for which tool is {SWIFT}"
        )


def job_of(checked: Mapping[str, Any]) -> Job:
    """From what `read_values` gives, once the values are checked against each other."""
    values = dict(checked)
    check_understood(values.pop("not_understood", ()), values.get("ignore", ()))
    layout = values.setdefault("layout", {})
    # A plan's layout carries its framework, so that key may stand in either place.
    if (named := values.pop("framework", None)) and layout.setdefault("framework", named) != named:
        raise InputError(f"framework is {named}, but layout.framework is {layout['framework']}")
    if layout.keys() & TRANSFORMERS_KEYS:
        layout.setdefault("framework", TRANSFORMERS)
    if values.get("reference") == BASE and "finetune" not in values:
        raise InputError(f"reference = {BASE} is the base under its adapters, so it needs finetune")
    if "chips" not in values and "dp" in layout:
        values["chips"] = prod(layout.get(axis, 1) for axis in ("tp", "pp", "dp", "cp"))
        bounded(values["chips"], "chips", 1, MAX_CHIPS)
    if missing := [key for key in REQUIRED_KEYS if key not in values]:
        raise InputError(f"the job needs {', '.join(missing)}")
    _check_data(values)
    if finetune := finetune_on(values["model"], values.get("finetune")):
        check_targets(values["model"], finetune)
        values["finetune"] = finetune
    job = Job(**values)
    _check_packed_pairs(job)
    return job


def load_job(spec: JobSpec, folder: Folder = None) -> Job:
    """A path among a file's values starts from that file's folder, and one in a mapping from `folder`."""
    return spec if isinstance(spec, Job) else job_of(read_values(spec, JOB_KEYS, folder))
