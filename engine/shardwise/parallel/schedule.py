"""Pipeline schedules, simulated: a stage runs its passes in order, each as soon as its input exists.

Time is counted in ticks. A tick is one chunk's forward pass on one microbatch; its backward pass takes
two, one for each gradient. Hops between stages take no time.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

SCHEDULES = {"gpipe": "GPipe", "1f1b": "1F1B", "interleaved": "Interleaved 1F1B", "zero-bubble": "ZB-H1"}
FORWARD, BACKWARD, WEIGHTS = "forward", "backward", "weights"

_Work = tuple[str, int, int]  # kind, microbatch, chunk


class Pipeline(NamedTuple):
    schedule: str
    stages: int
    microbatches: int
    chunks: int = 1  # runs of layers on a stage; more than one only when interleaved


class Pass(NamedTuple):
    """Under ZB-H1, BACKWARD finds only the input's gradient, and WEIGHTS finds the weights' later."""

    kind: str
    microbatch: int
    chunk: int
    start: int
    end: int


class Timeline(NamedTuple):
    passes: tuple[tuple[Pass, ...], ...]  # for each stage, in the order run
    ticks: int
    bubble: float  # the idle share of all stages' time
    held: tuple[float, ...]  # for each stage, the most microbatches whose activations it keeps at once


def _rounds(pipeline: Pipeline) -> list[range]:
    """Microbatches that take each chunk together. A short round would starve the stages, so none is left."""
    total = pipeline.microbatches
    count = max(1, total // pipeline.stages)
    return [range(total * i // count, total * (i + 1) // count) for i in range(count)]


def _warm_up(pipeline: Pipeline, stage: int) -> int:
    """The forward passes that a stage runs before it starts to alternate forward and backward."""
    schedule, stages, microbatches, chunks = pipeline
    if schedule == "gpipe":
        return microbatches
    later_stages = stages - 1 - stage
    if chunks == 1:
        return min(microbatches, later_stages)
    longest_round = -(-microbatches // max(1, microbatches // stages))
    return min(chunks * microbatches, 2 * later_stages + (chunks - 1) * longest_round)


def most_held(pipeline: Pipeline) -> float:
    """The first stage's peak, in microbatches, for a pipeline too large to simulate."""
    return min(pipeline.microbatches, (_warm_up(pipeline, 0) + 1) / pipeline.chunks)


def _order(pipeline: Pipeline, stage: int, turns: list[tuple[int, int]]) -> Iterator[_Work]:
    ahead = _warm_up(pipeline, stage)
    for microbatch, chunk in turns[:ahead]:
        yield FORWARD, microbatch, chunk
    split = pipeline.schedule == "zero-bubble"
    for turn, (microbatch, chunk) in enumerate(turns):
        if turn + ahead < len(turns):
            yield FORWARD, *turns[turn + ahead]
        yield BACKWARD, microbatch, pipeline.chunks - 1 - chunk
        # A later stage puts off more weight gradients, and so holds no more than the first stage does.
        if split and turn >= stage:
            yield WEIGHTS, turn - stage, 0
    if split:
        for microbatch in range(max(0, len(turns) - stage), len(turns)):
            yield WEIGHTS, microbatch, 0


def _peak(passes: list[Pass], freed_by: str) -> int:
    held = peak = 0
    for one in passes:
        if one.kind == FORWARD:
            held += 1
            peak = max(peak, held)
        elif one.kind == freed_by:
            held -= 1
    return peak


def _run(pipeline: Pipeline, orders: list[list[_Work]]) -> list[list[Pass]]:
    schedule, stages, microbatches, chunks = pipeline
    depth = stages * chunks
    backward_ticks = 1 if schedule == "zero-bubble" else 2
    # A microbatch is a chain: forward through every chunk of the model, then backward through them.
    links_done, ready_at = [0] * microbatches, [0] * microbatches
    done: list[list[Pass]] = [[] for _ in orders]
    woken = [0]
    while woken:
        stage = woken.pop()
        order, passes = orders[stage], done[stage]
        began = len(passes)
        now = passes[-1].end if passes else 0
        for turn in range(began, len(order)):
            kind, microbatch, chunk = order[turn]
            if kind == WEIGHTS:  # its input is this stage's own, earlier backward pass
                start, now = now, now + 1
            else:
                position = chunk * stages + stage
                if links_done[microbatch] != (position if kind == FORWARD else 2 * depth - 1 - position):
                    break
                start = max(now, ready_at[microbatch])
                now = ready_at[microbatch] = start + (1 if kind == FORWARD else backward_ticks)
                links_done[microbatch] += 1
            passes.append(Pass(kind, microbatch, chunk, start, now))
        if len(passes) > began:
            woken += (stage - 1) % stages, (stage + 1) % stages
    if any(len(passes) < len(order) for passes, order in zip(done, orders, strict=True)):
        raise RuntimeError(f"the stages of {pipeline} wait for each other")
    return done


@lru_cache(maxsize=16)
def simulate(pipeline: Pipeline) -> Timeline:
    """The work goes with stages × microbatches × chunks."""
    schedule, stages, microbatches, chunks = pipeline
    if schedule not in SCHEDULES or min(stages, microbatches, chunks) < 1:
        raise ValueError(f"{pipeline} needs counts of 1 or more and a schedule of {', '.join(SCHEDULES)}")
    if chunks > 1 and schedule != "interleaved":
        raise ValueError(f"{SCHEDULES[schedule]} has one chunk a stage, not {chunks}")
    turns = [(one, chunk) for group in _rounds(pipeline) for chunk in range(chunks) for one in group]
    done = _run(pipeline, [list(_order(pipeline, stage, turns)) for stage in range(stages)])
    ticks = max(passes[-1].end for passes in done)
    busy = sum([one.end - one.start for passes in done for one in passes])
    freed_by = WEIGHTS if schedule == "zero-bubble" else BACKWARD
    held = tuple(_peak(passes, freed_by) / chunks for passes in done)
    return Timeline(tuple(map(tuple, done)), ticks, 1 - busy / (stages * ticks), held)
