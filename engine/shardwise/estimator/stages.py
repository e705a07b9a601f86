"""A model cut into chunks of layers, and the chunks dealt to pipeline stages."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Pipeline


class Stage(NamedTuple):
    """What a pipeline rank holds. One stands for all the `ranks` that hold the same."""

    ranks: tuple[int, ...]
    layers: tuple[int, ...]  # how many of each of the job's kinds
    leading: tuple[int, ...]  # those of them that `recompute_layers` or `offload_layers` covers
    has_embedding: bool
    has_head: bool


def pipeline_of(job: Job, layout: Layout) -> Pipeline:
    return Pipeline(layout.schedule, layout.pp, job.microbatches(layout), layout.virtual_stages)


def pipeline_as_run(job: Job, layout: Layout) -> Pipeline:
    """With its passes paired, where one hides the other's exchange of tokens. A pair holds no more chunks."""
    paired = layout.expert_overlap and layout.schedule == "interleaved"
    return pipeline_of(job, layout)._replace(paired=paired)


def _shares(total: int, parts: int) -> list[int]:
    """Splits a total as evenly as can be, with the larger parts last."""
    each, spare = divmod(total, parts)
    return [each] * (parts - spare) + [each + 1] * spare


@lru_cache(maxsize=1024)
def split_layers(
    layers: int, schedule: str, pp: int, virtual_stages: int, beside_head: int | None = None
) -> tuple[int, ...]:
    """The layers in each chunk. Spare ones keep away from the output head, and then from the embedding.

    `beside_head` sets how many layers the stage with the head holds.
    """
    ranks = [SCHEDULES[schedule].rank_of(chunk, pp) for chunk in range(pp * virtual_stages)]
    head, others = ranks[-1], [rank for rank in range(pp) if rank != ranks[-1]]
    beside_head = layers // pp if beside_head is None else beside_head
    held = dict(zip(others, _shares(layers - beside_head, pp - 1), strict=True)) if others else {}
    lengths = {rank: iter(_shares(count, virtual_stages)) for rank, count in held.items()}
    lengths[head] = reversed(_shares(beside_head, virtual_stages))
    return tuple(next(lengths[rank]) for rank in ranks)


def even_chunks(job: Job, schedule: str, pp: int, virtual_stages: int) -> tuple[int, ...]:
    """Prediction layers sit beside the head, and take the place of the model's own layers there."""
    layers, extra = job.model.layers, job.mtp_layers
    return split_layers(layers, schedule, pp, virtual_stages, max(0, (layers + extra) // pp - extra))


def chunk_layers(job: Job, layout: Layout) -> tuple[int, ...]:
    """The layers in each chunk, in the model's order."""
    return layout.stage_layers or even_chunks(job, layout.schedule, layout.pp, layout.virtual_stages)


def distinct_stages(
    kinds: Sequence[int], chunks: Sequence[int], schedule: str, pp: int, leading: int
) -> tuple[Stage, ...]:
    """`kinds` numbers the kind of each layer from 0. `leading` counts layers of each chunk; 0 means all."""
    rank_of, numbers = SCHEDULES[schedule].rank_of, range(max(kinds) + 1)
    held: list[list[int]] = [[] for _ in range(pp)]
    covered: list[list[int]] = [[] for _ in range(pp)]
    start = 0
    for chunk, length in enumerate(chunks):
        rank = rank_of(chunk, pp)
        held[rank] += kinds[start : start + length]
        covered[rank] += kinds[start : start + min(length, leading or length)]
        start += length
    alike: dict[tuple[tuple[int, ...], tuple[int, ...], bool, bool], list[int]] = {}
    head = rank_of(len(chunks) - 1, pp)
    for rank in range(pp):
        counts = tuple(map(held[rank].count, numbers)), tuple(map(covered[rank].count, numbers))
        alike.setdefault((*counts, rank == 0, rank == head), []).append(rank)
    return tuple(Stage(tuple(ranks), *content) for content, ranks in alike.items())
