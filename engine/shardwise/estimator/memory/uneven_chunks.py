"""What a stage keeps beyond its mean, because its chunks differ and some stay in flight for longer."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.memory.activations import stage_activations
from shardwise.estimator.shards import TensorSplit, tensor_split
from shardwise.estimator.stages import Stage, pipeline_of
from shardwise.estimator.workload import Workload, remembered
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Pipeline
from shardwise.parallel.schedules.schedule import FORWARD, INPUT_GRADIENT
from shardwise.parallel.schedules.simulator import chunks_by_rank

_FULL_ROUNDS = 4  # by then a stage has been as full as it ever gets


class Surplus(NamedTuple):
    """Bytes for each token of a microbatch."""

    at_loss: float = 0.0  # while the output head's logits are held; on other stages, the most at any time
    most: float = 0.0


@lru_cache(maxsize=1024)
def _changes(pipeline: Pipeline, rank: int) -> list[int]:
    """A chunk's number where a rank starts to keep it, and that number's complement where it lets go."""
    actions = SCHEDULES[pipeline.schedule].actions(pipeline, rank)
    return [one.chunk if one.kind == FORWARD else ~one.chunk for one in actions if one.kind != INPUT_GRADIENT]


@lru_cache(maxsize=4096)
def _rank_surplus(pipeline: Pipeline, rank: int, kept: tuple[float, ...], held: float, head: bool) -> Surplus:
    changes, signed = _changes(pipeline, rank), [*kept, *[-each for each in reversed(kept)]]
    levels = list(accumulate(map(signed.__getitem__, changes)))
    most = at_loss = max(levels)
    if head:
        at_loss = max([level for level, one in zip(levels, changes, strict=True) if one == len(kept) - 1])
    return Surplus(max(0.0, at_loss - held * sum(kept)), max(0.0, most - held * sum(kept)))


@remembered
def _kept_by_place(
    work: Workload, chunks: tuple[Stage, ...], how: LayerExecution, split: TensorSplit
) -> dict[int, float]:
    """What each chunk keeps for a token, by its place in the model."""
    kept: dict[int, float] = {}
    for chunk in chunks:
        each = stage_activations(work, chunk, how, split)
        kept |= dict.fromkeys(chunk.ranks, each.kept - each.excess)
    return kept


def surplus(work: Workload, layout: Layout, how: LayerExecution, stage: Stage, held: float) -> Surplus:
    """Over `held` microbatches of the stage's layers. It is never negative, so bounds may leave it out."""
    if layout.virtual_stages == 1 or layout.pp == 1:
        return Surplus()
    pipeline, split = pipeline_of(work.job, layout), tensor_split(layout)
    spare_rounds = max(0, pipeline.microbatches // layout.pp - _FULL_ROUNDS)
    pipeline = pipeline._replace(microbatches=pipeline.microbatches - spare_rounds * layout.pp)
    by_place, places = _kept_by_place(work, work.chunks(layout), how, split), chunks_by_rank(pipeline)
    # Of the ranks that hold the same chunks, the first keeps most.
    ranks = {tuple([by_place[place] for place in places[rank]]): rank for rank in reversed(stage.ranks)}
    found = [
        _rank_surplus(pipeline, rank, kept, held, stage.has_head)
        for kept, rank in ranks.items()
        if min(kept) < max(kept)
    ]
    return Surplus(*map(max, zip(*found, strict=True)))
