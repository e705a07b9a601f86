"""The peak memory of the fullest chip, and whether it fits."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shardwise.estimator.execution import (
    BACKWARD,
    BYTES,
    HIDDEN,
    LAST_BACKWARD,
    LOGITS,
    LOSS,
    MOMENTS,
    Allocation,
    Executor,
)
from shardwise.estimator.memory.activations import stage_activations
from shardwise.estimator.memory.uneven_chunks import surplus
from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import TensorSplit, layer_widths, stage_params, tensor_split
from shardwise.estimator.stages import Stage, pipeline_of
from shardwise.estimator.workload import Workload, remembered
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES

_HOST_SHARE = 0.8  # of the host's memory; the rest is for its system and the data loader


class Memory(NamedTuple):
    """Bytes of tensors on one chip. The parts add up to the peak."""

    weights: float
    gradients: float
    optimizer: float
    activations: float  # kept for the backward pass, over the microbatches in flight
    logits: float
    buffers: float  # the layer at work, and weights or gradients on their way between chips

    @property
    def total(self) -> float:
        return sum(self)


class Peak(NamedTuple):
    """A stage at its fullest."""

    memory: Memory
    moment: str
    stage: Stage
    host_bytes: float


class Capacity(NamedTuple):
    """The bytes that tensors may take on a chip, and in its share of the host."""

    chip: float
    host: float

    def holds(self, chip_bytes: float, host_bytes: float) -> bool:
        """The one meaning of "fits"."""
        return chip_bytes <= self.chip and host_bytes <= self.host

    def less(self, headroom: float) -> "Capacity":
        """The capacity that remains when this share of the chip is left free."""
        return Capacity((1 - headroom) * self.chip, self.host)


def capacity(job: Job, executor: Executor) -> Capacity:
    hardware, reserve = job.hardware, executor.reserve(job)
    chip = max(0.0, hardware.HBM - reserve.runtime_bytes) / (1 + reserve.slack)
    return Capacity(chip, _HOST_SHARE * hardware.host_memory)


@remembered
def _widest(work: Workload, layers: tuple[int, ...], has_head: bool, split: TensorSplit) -> dict[str, float]:
    """Elements for each token, by the names that an allocation may be sized by."""
    heads, busiest = has_head * (1 + work.job.mtp_layers), imbalance(work.job, split.ep)
    widths = {HIDDEN: float(work.model.hidden), LOGITS: heads * work.model.vocab / split.tp}
    for layer, count in zip(work.job.layer_kinds, layers, strict=True):
        for name, width in layer_widths(work, layer, split, busiest).items() if count else ():
            widths[name] = max(width, widths.get(name, 0.0))
    return widths


def allocated_bytes(
    work: Workload, layout: Layout, stage: Stage, allocations: Iterable[Allocation]
) -> Iterator[tuple[Allocation, float]]:
    split, tokens = tensor_split(layout), work.job.microbatch_tokens(layout)
    params, widths = stage_params(work, stage, split), _widest(work, stage.layers, stage.has_head, split)
    for one in allocations:
        if held := params.get(one.sized_by):
            yield one, held.sharded_bytes(one.bytes_each, one.shards)
        else:
            yield one, one.bytes_each * (1 if one.sized_by == BYTES else tokens * widths.get(one.sized_by, 0))


def microbatches_held(job: Job, layout: Layout, stage: Stage) -> float:
    if layout.pp == 1:
        return 1.0
    held, pipeline = SCHEDULES[layout.schedule].held, pipeline_of(job, layout)
    return max(held(pipeline, stage.ranks[0]), held(pipeline, stage.ranks[-1]))


def _stage_allocations(
    work: Workload, executor: Executor, layout: Layout, error: float
) -> Iterator[tuple[Stage, list[tuple[Allocation, float]]]]:
    job, split = work.job, tensor_split(layout)
    layers, tokens = executor.layers(job, layout), job.microbatch_tokens(layout)
    described = (*executor.states(job, layout), *executor.buffers(job, layout))
    yielding = any(one.if_room for one in described)
    for stage in work.stages(layout):
        each, held = stage_activations(work, stage, layers, split), microbatches_held(job, layout, stage)
        sized = list(allocated_bytes(work, layout, stage, described))
        uneven = surplus(work, layout, layers, stage, held)
        sized += (
            (_ONE_MICROBATCH, tokens * each.kept * min(1.0, held)),
            (_OTHER_MICROBATCHES, tokens * each.kept * max(0.0, held - 1)),
            (_UNEVEN_AT_LOSS, tokens * uneven.at_loss),
            (_UNEVEN, tokens * uneven.most),
            (_OFFLOADED, tokens * each.offloaded * held),
            (_REBUILT, tokens * each.rebuilt),
            (_UNEXPLAINED, job.corrections.extra_bytes),
        )
        yield stage, _within(sized, capacity(job, executor).less(error).chip) if yielding else sized


_ONE_MICROBATCH = Allocation("activations", BYTES, 1, during=(LOSS, BACKWARD))
_OTHER_MICROBATCHES = Allocation("activations", BYTES, 1, during=(LOSS, BACKWARD, LAST_BACKWARD))
_UNEVEN_AT_LOSS = Allocation("activations", BYTES, 1, during=(LOSS,))
_UNEVEN = Allocation("activations", BYTES, 1, during=(BACKWARD, LAST_BACKWARD))
_OFFLOADED = Allocation("activations", BYTES, 1, on_host=True)
_UNEXPLAINED = Allocation("buffers", BYTES, 1, during=MOMENTS)
_REBUILT = Allocation("buffers", BYTES, 1, during=(BACKWARD,))


def _totals(sized: Iterable[tuple[Allocation, float]]) -> tuple[dict[str, float], float]:
    """Bytes on the chip at each moment, and bytes on the host."""
    moments, host = dict.fromkeys(MOMENTS, 0.0), 0.0
    for one, size in sized:
        if one.on_host:
            host += size
        elif size:
            for moment in one.during:
                moments[moment] += size
    return moments, host


def _within(sized: list[tuple[Allocation, float]], limit: float) -> list[tuple[Allocation, float]]:
    """With each `if_room` allocation cut to the room that the others leave, less a byte against rounding.

    Callers keep the estimate's error out of `limit`, so that memory which a compiler would give up never
    makes a layout look tight.
    """
    held = [(one, size) for one, size in sized if not one.if_room]
    for one, size in sized:
        if one.if_room:
            moments, _ = _totals(held)
            room = limit - max(moments[moment] for moment in one.during) - 1
            held.append((one, max(0.0, min(size, room))))
    return held


def stage_bytes(
    work: Workload, executor: Executor, layout: Layout, error: float = 0.0
) -> Iterator[tuple[float, float]]:
    """Each stage's peak on the chip and on the host, so that a search can stop at one that does not fit."""
    for _, sized in _stage_allocations(work, executor, layout, error):
        moments, host = _totals(sized)
        yield max(moments.values()), host


def peak_bytes(work: Workload, executor: Executor, layout: Layout, error: float = 0.0) -> tuple[float, float]:
    """The most on any chip, and on any host. It is `peak_memory` without the parts, for the search."""
    chip, host = zip(*stage_bytes(work, executor, layout, error), strict=True)
    return max(chip), max(host)


def stage_peaks(work: Workload, executor: Executor, layout: Layout, error: float = 0.0) -> list[Peak]:
    peaks = []
    for stage, sized in _stage_allocations(work, executor, layout, error):
        moments, host = _totals(sized)
        moment, parts = max(MOMENTS, key=moments.__getitem__), dict.fromkeys(Memory._fields, 0.0)
        for one, size in sized:
            if moment in one.during and not one.on_host:
                parts[one.part] += size
        peaks.append(Peak(Memory(**parts), moment, stage, host))
    return peaks


def peak_memory(work: Workload, executor: Executor, layout: Layout, error: float = 0.0) -> Peak:
    """The peak of the fullest chip, with the bytes of the fullest host."""
    peaks = stage_peaks(work, executor, layout, error)
    fullest = max(peaks, key=lambda peak: peak.memory.total)
    return fullest._replace(host_bytes=max(peak.host_bytes for peak in peaks))
