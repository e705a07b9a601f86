"""What a plan is asked for: a job whose batch may be in tokens and whose chips may follow from a deadline."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.estimator.validity import precision_problem
from shardwise.inputs.documents import read_document
from shardwise.inputs.keys import bounded
from shardwise.job.batch import batch_note, sequences_note, workable_batch
from shardwise.job.job import JOB_KEYS, MAX_BATCH, MAX_SEQ_LEN, Job, JobSpec, job_keys, load_job
from shardwise.job.measurements import positive
from shardwise.parallel.layout import MAX_CHIPS, read_choices

MAX_PLAN_CHIPS = 2**21
PLAN_KEYS = (*JOB_KEYS, "batch_tokens", "days")


class Request(NamedTuple):
    job: Job
    days: float | None = None  # in which to train on `job.tokens`
    finds_chips: bool = False  # the deadline decides the chips, and `job.chips` means nothing
    notes: tuple[str, ...] = ()
    batch_tokens: float | None = None  # as it was asked for, if it was given in tokens


def with_whole_batch(given: Mapping[str, Any]) -> tuple[dict[str, Any], float | None]:
    """A job's keys with `batch_tokens` turned into `global_batch`, and the tokens that were asked for."""
    keys = dict(given)
    if "batch_tokens" not in keys:
        return keys, None
    if "global_batch" in keys:
        raise InputError("a job needs one of global_batch (in sequences) and batch_tokens, not both")
    if "seq_len" not in keys:
        raise InputError("the job needs seq_len")
    seq_len = bounded(keys["seq_len"], "seq_len", 1, MAX_SEQ_LEN, "length")
    tokens = positive(keys.pop("batch_tokens"), "batch_tokens", "tokens", MAX_BATCH * seq_len)
    chips = bounded(keys.get("chips", 1), "chips", 1, MAX_CHIPS)
    return keys | {"global_batch": min(MAX_BATCH, workable_batch(max(1, tokens), seq_len, chips))}, tokens


def _plannable(job: Job) -> Job:
    if job.chips > MAX_PLAN_CHIPS:
        raise InputError(f"a plan can have up to {MAX_PLAN_CHIPS:,} chips, not {job.chips:,}")
    if lacking := precision_problem(job, job.layout.get("precision", "bf16")):
        raise InputError(lacking)
    return job


def read_request(spec: JobSpec, base_dir: str | os.PathLike[str] | None = None) -> Request:
    if isinstance(spec, Job):
        return Request(_plannable(spec))
    if isinstance(spec, str | os.PathLike):
        return read_request(read_document(spec), Path(spec).parent)
    given = job_keys(spec, PLAN_KEYS)
    days = positive(given.pop("days"), "days", "days", 1e6) if "days" in given else None
    if days is not None and "tokens" not in given:
        raise InputError("days needs tokens, the budget to train on in that time")
    finds_chips = days is not None and "chips" not in given
    if finds_chips:
        given["chips"] = 1
    elif "chips" not in given and "dp" not in read_choices(given.get("layout", {})):
        raise InputError("a plan needs chips, or tokens and days from which to find them")

    if ("batch_tokens" in given) == ("global_batch" in given):
        raise InputError("a plan needs one of global_batch (in sequences) and batch_tokens")
    given, tokens = with_whole_batch(given)
    job = _plannable(load_job(given, base_dir))
    note = batch_note(tokens, job.global_batch, job.seq_len) if tokens else None
    note = note or sequences_note(job.global_batch, job.seq_len, job.chips)
    return Request(job, days, finds_chips, (note,) if note else (), tokens)
