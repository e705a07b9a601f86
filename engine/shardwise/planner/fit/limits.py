"""How long a sequence and how large a microbatch fit on a job's chips, with each way of saving memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.job.job import MAX_BATCH, Job
from shardwise.parallel.layout import Layout
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.chip_counts import for_any_count
from shardwise.planner.search.leanest import any_that_fits
from shardwise.planner.steps import Steps

# Each saving allows those before it too. The pins are what it goes without.
NOTHING, CHECKPOINTING, OFFLOADING = "nothing", "checkpointing", "offloading"
SAVINGS: dict[str, dict[str, Any]] = {
    NOTHING: {"recompute": "none", "offload": ()},
    CHECKPOINTING: {"offload": ()},
    OFFLOADING: {},
}
# Sixteen to a doubling, from 128 tokens to 8M, so that context parallelism can divide each.
LENGTHS = [step << power for power in range(3, 19) for step in range(16, 32)] + [2**23]
MICROBATCHES = [*range(1, 64), *(step << power for power in range(2, 8) for step in range(16, 32)), 4096]
GRID_LENGTHS = tuple(2**power for power in range(9, 18))
GRID_MICROBATCHES = tuple(2**power for power in range(7))
_ONLY_DATA_PARALLEL = {"tp": 1, "cp": 1, "pp": 1}


class FitLimit(NamedTuple):
    value: int
    layout: Layout  # one that leaves the headroom there
    is_highest_tried: bool = False


class Grid(NamedTuple):
    lengths: Sequence[int]
    microbatches: Sequence[int]
    cells: Mapping[tuple[int, int], str]  # the least saving for a length and a microbatch, if any suffices


def savings_of(job: Job) -> dict[str, Job]:
    """The job under each saving that its own pins leave open."""
    stated = for_any_count(job)
    return {
        name: stated.pinned(**pins)
        for name, pins in SAVINGS.items()
        if all(job.layout.get(key, value) == value for key, value in pins.items())
        and not (name == CHECKPOINTING and job.layout.get("recompute") == "none")
        and not (name == OFFLOADING and job.layout.get("offload") == ())
    }


def _fitting(job: Job, seq_len: int, microbatch: int) -> Steps[Layout | None]:
    """With two microbatches for each chip, since gradients that accumulate can raise the peak."""
    batch = min(MAX_BATCH, 2 * job.chips * microbatch)
    sized = replace(job, seq_len=seq_len, global_batch=batch, mean_seq_len=None).pinned(microbatch=microbatch)
    return any_that_fits(candidates(Workload(sized)).spaces)


def _highest(values: Sequence[int], fitting: Callable[[int], Steps[Layout | None]]) -> Steps[FitLimit | None]:
    """By bisection, since more of either never takes less memory."""
    found, low, high = None, 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if layout := (yield from fitting(values[middle])):
            found, low = FitLimit(values[middle], layout, middle == len(values) - 1), middle + 1
        else:
            high = middle
    return found


def longest_sequence(job: Job) -> Steps[FitLimit | None]:
    """On any mesh, with the job's pinned microbatch or else with 1."""
    return _highest(LENGTHS, lambda length: _fitting(job, length, job.layout.get("microbatch", 1)))


def _on_mesh(job: Job, layout: Layout | None) -> Job:
    """A microbatch means little across meshes, since more tensor parallelism always allows a larger one."""
    mesh = {axis: getattr(layout, axis) for axis in _ONLY_DATA_PARALLEL} if layout else _ONLY_DATA_PARALLEL
    return job.pinned(**{axis: degree for axis, degree in mesh.items() if axis not in job.layout})


def largest_microbatch(job: Job, layout: Layout | None = None) -> Steps[FitLimit | None]:
    """At the job's length, on the layout's mesh or else with data parallelism alone."""
    meshed = _on_mesh(job, layout)
    return _highest(MICROBATCHES, lambda microbatch: _fitting(meshed, job.seq_len, microbatch))


def grid(
    job: Job,
    layout: Layout | None = None,
    lengths: Sequence[int] = GRID_LENGTHS,
    microbatches: Sequence[int] = GRID_MICROBATCHES,
) -> Steps[Grid]:
    """On the layout's mesh. Both axes rise, so only the edge of what fits is tried."""
    cells: dict[tuple[int, int], str] = {}
    for saving, saved in savings_of(_on_mesh(job, layout)).items():
        fitting = list(microbatches)
        for length in lengths:
            while fitting and (length, fitting[-1]) not in cells:
                if (yield from _fitting(saved, length, fitting[-1])):
                    break
                fitting.pop()
            cells = dict.fromkeys(((length, microbatch) for microbatch in fitting), saving) | cells
    return Grid(lengths, microbatches, cells)
