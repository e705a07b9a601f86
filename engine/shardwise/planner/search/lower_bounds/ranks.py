"""What the stages of a pipeline hold at the least, whichever schedule and split of the layers it gets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from operator import ge, mul
from typing import NamedTuple, TypeVar

from shardwise.estimator.stages import Stage
from shardwise.parallel.layout import Layout
from shardwise.planner.search.space import Space

Item = TypeVar("Item")


class LeastStage(NamedTuple):
    """The least that one rank holds. It keeps min(microbatches, pp − rank) microbatches, or more."""

    rank: int
    known: tuple[int, ...]  # layers of each kind
    unknown: int  # further layers, of any kind
    has_embedding: bool
    has_head: bool

    def total(self, each: Sequence[float]) -> float:
        """The least of a figure that each kind of layer adds to."""
        total: float = sum(map(mul, self.known, each))
        return total + self.unknown * min(each) if self.unknown else total

    def stages(self) -> list[Stage]:
        """One stage for each kind of layer, in which all the unknown layers are of that kind."""
        kinds = range(len(self.known)) if self.unknown else (0,)
        held = [tuple(n + self.unknown * (at == kind) for at, n in enumerate(self.known)) for kind in kinds]
        return [Stage((), layers, layers, self.has_embedding, self.has_head) for layers in held]

    def outweighs(self, other: "LeastStage") -> bool:
        layers = sum(self.known) + self.unknown >= sum(other.known) + other.unknown
        return layers and all(map(ge, self.known, other.known)) and self.has_head >= other.has_head


class Depth(NamedTuple):
    """What holds for every pipeline with so many stages."""

    pp: int
    ranks: list[LeastStage]  # the first, and each later one that holds more than all before it
    heaviest: list[list[Stage]]  # for each way to split the layers, the stages that may be its slowest
    longest: int  # some stage holds so many layers
    even_chunks: bool  # a stage's chunks differ by one layer at the most

    def slowest_s(self, layers_s: Sequence[float], head_s: float) -> float:
        return min(
            [
                max([sum(map(mul, stage.layers, layers_s)) + stage.has_head * head_s for stage in stages])
                for stages in self.heaviest
            ]
        )

    def fewest_held(self, microbatches: int) -> list[float]:
        """The microbatches on each of `ranks` under any schedule. Larger ones hold no fewer tokens."""
        return [min(microbatches, self.pp - one.rank) for one in self.ranks]


def _least_stages(pipelines: Collection[Sequence[Stage]], pp: int) -> list[LeastStage]:
    by_rank = [{rank: stage for stage in stages for rank in stage.ranks} for stages in pipelines]
    found: list[LeastStage] = []
    for rank in range(pp):
        stages = [ranks[rank] for ranks in by_rank]
        known = tuple(map(min, zip(*[stage.layers for stage in stages], strict=True)))
        unknown = min(sum(stage.layers) for stage in stages) - sum(known)
        least = LeastStage(rank, known, unknown, rank == 0, all(stage.has_head for stage in stages))
        if not any(earlier.outweighs(least) for earlier in found):
            found.append(least)
    return found


def _is_no_lighter(stage: Stage, other: Stage) -> bool:
    return stage.has_head >= other.has_head and all(map(ge, stage.layers, other.layers))


def _is_no_quicker(stages: Sequence[Stage], others: Sequence[Stage]) -> bool:
    return all(any(_is_no_lighter(stage, other) for stage in stages) for other in others)


def _undominated(items: Iterable[Item], dominates: Callable[[Item, Item], bool]) -> list[Item]:
    kept: list[Item] = []
    for item in items:
        if not any(dominates(other, item) for other in kept):
            kept = [*(other for other in kept if not dominates(item, other)), item]
    return kept


def depth_of(space: Space, mesh: Layout) -> Depth | None:
    """None if no schedule runs on so many stages."""
    job, pp = space.job, mesh.pp
    layouts = (mesh.choosing(choice) for choice in space.possible_schedules(pp, whole_rounds=True))
    pipelines = dict.fromkeys(space.work.stages(layout, by_layers=False) for layout in layouts)
    if not pipelines:
        return None
    heaviest = (_undominated(stages, _is_no_lighter) for stages in pipelines)
    return Depth(
        pp=pp,
        ranks=_least_stages(pipelines, pp),
        heaviest=_undominated(heaviest, lambda stages, others: _is_no_quicker(others, stages)),
        longest=min(max(sum(stage.layers) for stage in stages) for stages in pipelines),
        even_chunks=not (job.layout.get("stage_layers") or job.mtp_layers or space.aligns_chunks),
    )
