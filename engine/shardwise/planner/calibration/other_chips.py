"""A job on another kind of chip than its own: which of its measurements, and what price, go with it."""

from collections.abc import Iterable
from dataclasses import replace

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import hardware_preset
from shardwise.job.calibration import Entry, MeasuredRun
from shardwise.job.job import Job
from shardwise.planner.calibration import calibrating, same_chip
from shardwise.planner.calibration.links import OF_ANOTHER_CHIP
from shardwise.planner.steps import Steps


def _chip_of(entry: Entry, job: Job) -> Hardware:
    """A test of the links that names no chip is of the job's own cluster."""
    if isinstance(entry, MeasuredRun):
        return entry.job.hardware
    return hardware_preset(entry.hardware) if entry.hardware else job.hardware


def moved_to(job: Job, hardware: Hardware) -> Steps[Job]:
    """It is calibrated by what was measured on that kind of chip."""
    if same_chip(hardware, job.hardware):
        return calibrating(replace(job, hardware=hardware))
    entries = tuple(entry for entry in job.calibration if same_chip(_chip_of(entry, job), hardware))
    return calibrating(replace(job, hardware=hardware, calibration=entries, price_per_chip_hour=None))


def unused_entries(job: Job, kinds: Iterable[Hardware]) -> Steps[list[str]]:
    """A sentence on each entry that calibrates none of these kinds, by its number in the job."""
    doubts = []
    for hardware in kinds if job.calibration else ():
        doubts.append((yield from calibrating(replace(job, hardware=hardware))).corrections.questioned)
    return [
        sentence
        for sentence in dict.fromkeys(sentence for of_kind in doubts for sentence in of_kind)
        if OF_ANOTHER_CHIP not in sentence or all(sentence in of_kind for of_kind in doubts)
    ]
