"""What the stages of a pipeline hold at the least, whichever schedule and split of the layers it gets."""

from collections.abc import Sequence
from operator import ge, mul
from typing import NamedTuple

from shardwise.estimator.stages import Stage
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.planner.search.space import Space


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


def fewest_in_flight(job: Job, layout: Layout, ranks: Sequence[LeastStage]) -> list[float]:
    """The tokens on each of these ranks under any schedule, with this microbatch or a larger one."""
    tokens, microbatches = job.microbatch_tokens(layout), job.microbatches(layout)
    return [tokens * min(microbatches, layout.pp - one.rank) for one in ranks]


def least_stages(space: Space, mesh: Layout) -> list[LeastStage]:
    """The first rank, and each later one that holds more than all before it."""
    layouts = (mesh.choosing(choice) for choice in space.possible_schedules(mesh.pp, whole_rounds=True))
    pipelines = {space.work.stages(layout, by_layers=False) for layout in layouts}
    by_rank = [{rank: stage for stage in stages for rank in stage.ranks} for stages in pipelines]
    found: list[LeastStage] = []
    for rank in range(mesh.pp if pipelines else 0):
        stages = [ranks[rank] for ranks in by_rank]
        known = tuple(map(min, zip(*[stage.layers for stage in stages], strict=True)))
        unknown = min(sum(stage.layers) for stage in stages) - sum(known)
        least = LeastStage(rank, known, unknown, rank == 0, all(stage.has_head for stage in stages))
        if not any(earlier.outweighs(least) for earlier in found):
            found.append(least)
    return found
