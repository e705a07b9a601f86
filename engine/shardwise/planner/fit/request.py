"""Reads a question of what fits, which may leave out much that a job needs."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.inputs.keys import bounded
from shardwise.job.calibration import LinkTest
from shardwise.job.job import Job
from shardwise.job.load import JobSpec, job_values
from shardwise.job.request import ONE_JOB_KEYS, request_of
from shardwise.parallel.layout import MAX_CHIPS

MOST_KINDS = 64
_BATCH_PER_CHIP = 8  # where the job has no batch; it leaves the search a choice of microbatches


class FitRequest(NamedTuple):
    job: Job  # with stand-ins for what was left out
    has_hardware: bool
    has_length: bool
    batch_per_chip: int | None  # in place of a batch
    kinds: tuple[Hardware, ...]  # those whose cards are to be counted
    notes: tuple[str, ...] = ()


def _kinds(on: object, values: Mapping[str, Any]) -> tuple[Hardware, ...]:
    if on is None:
        if "hardware" in values:
            return (values["hardware"],) if "seq_len" in values else ()
        gpus = (one for one in HARDWARE.values() if not one.is_torus)
        return tuple(sorted(gpus, key=lambda one: (one.HBM, one.C)))
    if not isinstance(on, list | tuple) or not 1 <= len(on) <= MOST_KINDS:
        raise InputError(f"on must be a list of 1 to {MOST_KINDS} kinds of card, not {described(on)}")
    return tuple(map(load_hardware, on))


def _check_no_cluster(values: Mapping[str, Any]) -> None:
    for key in ("chips", "price_per_chip_hour"):
        if key in values:
            raise InputError(f"{key} needs hardware, the kind of card")
    if any(isinstance(entry, LinkTest) and not entry.hardware for entry in values.get("calibration", ())):
        raise InputError("a test of the links needs hardware, the kind of card that it ran on")


def read_fit(spec: JobSpec, on: object = None) -> FitRequest:
    """Only the model is needed, with the hardware or the length."""
    values = job_values(spec, ONE_JOB_KEYS)
    kinds, has_length = _kinds(on, values), "seq_len" in values
    if kinds and not has_length:
        if on:
            raise InputError("the job needs seq_len, to count the cards")
        raise InputError(
            "the job needs hardware, to find what fits it, or seq_len, to count the cards of each kind"
        )
    if "hardware" not in values:
        _check_no_cluster(values)
    has_batch = bool(values.keys() & {"global_batch", "batch_tokens"})
    chips = prod(values.get("layout", {}).get(axis, 1) for axis in ("tp", "pp", "dp", "cp"))
    stand_ins = {
        "hardware": HARDWARE["b200"],
        "chips": bounded(chips, "chips", 1, MAX_CHIPS),
        "seq_len": values.get("mean_seq_len", 1024),
    }
    request = request_of(stand_ins | ({} if has_batch else {"global_batch": 1}) | values)
    job = request.job
    if not has_batch:
        job = replace(job, global_batch=_BATCH_PER_CHIP * job.chips * job.layout.get("microbatch", 1))
    batch_per_chip = None if has_batch else job.global_batch // job.chips
    return FitRequest(job, "hardware" in values, has_length, batch_per_chip, kinds, request.notes)
