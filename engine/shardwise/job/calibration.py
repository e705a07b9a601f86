"""The entries of a job's `calibration`: measured runs, and the rates that nccl-tests printed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.catalog.hardware_presets import hardware_preset
from shardwise.errors import InputError
from shardwise.inputs.documents import described, plain_text
from shardwise.inputs.keys import bounded, known_keys
from shardwise.job.job import Job
from shardwise.job.keys import Folder
from shardwise.job.load import job_keys, load_job
from shardwise.job.measurements import Measured, positive, read_measured
from shardwise.parallel.layout import MAX_CHIPS

MAX_ENTRIES = 64


class MeasuredRun(NamedTuple):
    job: Job
    measured: Measured

    def to_dict(self) -> dict[str, Any]:
        return {"job": self.job.to_dict(), "measured": self.measured.to_dict()}


class LinkTest(NamedTuple):
    """One row of nccl-tests."""

    bus_bytes_per_s: float
    collective: str | None = None
    chips: int | None = None
    nodes: int | None = None
    message_bytes: float | None = None
    hardware: str | None = None  # a preset; by default the test is of the job's own chips

    def to_dict(self) -> dict[str, Any]:
        return {"nccl": {key: value for key, value in self._asdict().items() if value is not None}}


Entry = MeasuredRun | LinkTest


def _link_test(table: object) -> LinkTest:
    given = known_keys(table, "nccl", LinkTest._fields)
    if "bus_bytes_per_s" not in given:
        raise InputError("nccl needs bus_bytes_per_s")
    chips, nodes = (
        bounded(given[key], key, 1, MAX_CHIPS) if key in given else None for key in ("chips", "nodes")
    )
    size = (
        positive(given["message_bytes"], "message_bytes", "bytes", 1e15) if "message_bytes" in given else None
    )
    rate = positive(given["bus_bytes_per_s"], "bus_bytes_per_s", "bytes/s", 1e18)
    hardware = str(given["hardware"]) if "hardware" in given else None
    if hardware is not None:
        hardware_preset(hardware)
    return LinkTest(
        rate, plain_text(str(given.get("collective", ""))).lower() or None, chips, nodes, size, hardware
    )


def _entry(table: object, folder: Folder) -> Entry:
    if isinstance(table, MeasuredRun | LinkTest):
        return table
    given = known_keys(table, "calibration", ("job", "measured", "nccl"))
    if given.keys() == {"nccl"}:
        return _link_test(given["nccl"])
    if given.keys() != {"job", "measured"}:
        raise InputError("it needs either job and measured, or nccl")
    measured = read_measured(given["measured"])
    if measured == Measured():
        raise InputError("measured needs step_time_s, peak_memory_bytes or out_of_memory")
    keys: Mapping[str, Any] = job_keys(given["job"])
    return MeasuredRun(load_job({**keys, "calibration": None}, folder), measured)


def with_link_tests(job: Job, measured: Mapping[str, Any]) -> Job:
    """An import lists nccl-tests' rates beside what was measured of its run. They calibrate the job."""
    tests = measured.get("nccl") or []
    if not isinstance(tests, list | tuple):
        raise InputError(f"measured.nccl must be a list, not {described(tests)}")
    entries = [*job.calibration, *({"nccl": test} for test in tests)]
    return replace(job, calibration=read_calibration(entries)) if tests else job


def read_calibration(entries: object, folder: Folder = None) -> tuple[Entry, ...]:
    if not isinstance(entries, list | tuple):
        raise InputError(f"calibration must be a list, not {described(entries)}")
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"calibration can have up to {MAX_ENTRIES} entries, not {len(entries):,}")
    found = []
    for number, table in enumerate(entries, 1):
        try:
            found.append(_entry(table, folder))
        except InputError as error:
            raise InputError(f"calibration entry {number}: {error}") from None
    return tuple(found)
