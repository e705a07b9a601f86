"""What a command or the page asks about: a job whose batch may be in tokens, and whose chips may be open."""

from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.job.batch import batch_note, sequences_note, workable_batch
from shardwise.job.job import JOB_KEYS, MAX_BATCH, REQUIRED_KEYS, Job
from shardwise.job.keys import KeySpec
from shardwise.job.load import JobSpec, job_of, read_values
from shardwise.job.measurements import positive

MAX_PLAN_CHIPS = 2**21
# Its limit depends on the sequence's length, so it is checked once the job is known.
_BATCH_TOKENS = KeySpec(
    lambda given: given.value, "the batch in tokens, such as 4M, in place of --global-batch", "N"
)
_DAYS = KeySpec(
    lambda given: positive(given.value, given.key, "days", 1e6),
    "a deadline for --tokens; without --chips, it decides them",
    "N",
)
ONE_JOB_KEYS = {**REQUIRED_KEYS, "batch_tokens": _BATCH_TOKENS, **JOB_KEYS}
PLAN_KEYS = {**ONE_JOB_KEYS, "days": _DAYS}


class Request(NamedTuple):
    job: Job
    days: float | None = None  # in which to end the run
    finds_chips: bool = False  # the deadline or else memory decides them, and `job.chips` means nothing
    notes: tuple[str, ...] = ()
    batch_tokens: float | None = None  # as it was asked for, if it was given in tokens


def request_of(values: dict[str, Any]) -> Request:
    """From what `read_values` gives. A batch in tokens becomes whole sequences."""
    if "batch_tokens" not in values:
        return Request(job_of(values))
    if "global_batch" in values:
        raise InputError("a job needs one of global_batch (in sequences) and batch_tokens, not both")
    asked = values.pop("batch_tokens")
    job = job_of(values | {"global_batch": 1})
    tokens = positive(asked, "batch_tokens", "tokens", MAX_BATCH * job.sample_tokens)
    samples = min(MAX_BATCH, workable_batch(max(1, tokens), job.sample_tokens, values.get("chips", 1)))
    note = batch_note(tokens, samples, job.sample_tokens)
    return Request(replace(job, global_batch=samples), notes=(note,) if note else (), batch_tokens=tokens)


def read_one_job(spec: JobSpec) -> Request:
    """For an answer about one layout."""
    return request_of(read_values(spec, ONE_JOB_KEYS))


def _plannable(request: Request) -> Request:
    if request.job.chips > MAX_PLAN_CHIPS:
        raise InputError(f"a plan can have up to {MAX_PLAN_CHIPS:,} chips, not {request.job.chips:,}")
    if lacking := request.job.precision_problem():
        raise InputError(lacking)
    return request


def read_request(spec: JobSpec) -> Request:
    """For a plan. The command, the library and the page all come through here, and so refuse alike."""
    if isinstance(spec, Job):
        return _plannable(Request(spec))
    return plan_request(read_values(spec, PLAN_KEYS))


def plan_request(values: dict[str, Any]) -> Request:
    """From what `read_values` gives."""
    days = values.pop("days", None)
    if days is not None and not values.keys() & {"tokens", "samples"}:
        raise InputError("days needs tokens or samples, the budget to train on in that time")
    finds_chips = "chips" not in values and (days is not None or "dp" not in values.get("layout", {}))
    if finds_chips:
        values["chips"] = 1
    if ("batch_tokens" in values) == ("global_batch" in values):
        raise InputError("a plan needs one of global_batch (in sequences) and batch_tokens")
    request = _plannable(request_of(values))
    job = request.job
    if not request.notes and (note := sequences_note(job.global_batch, job.sample_tokens, job.chips)):
        request = request._replace(notes=(note,))
    return request._replace(days=days, finds_chips=finds_chips)
