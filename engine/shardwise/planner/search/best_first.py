"""Branch and bound: layouts leave a heap in the order of their step time, and most are never built."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import Any, NamedTuple

from shardwise.estimator.step_time import step_time
from shardwise.estimator.weight_traffic import weight_traffic
from shardwise.parallel.layout import Layout
from shardwise.planner.search.fitting import Fitting
from shardwise.planner.search.floors import TimeFloors, any_layout_s
from shardwise.planner.search.shortlist import Shortlist, plainness, techniques
from shardwise.planner.search.space import Space
from shardwise.planner.search.steps import Steps

_ROUNDING = 1 - 1e-9  # keeps a floor under a step time that it equals but for the order of its sums
_BRANCHES_A_PAUSE = 8


class Branch(NamedTuple):
    """A partly chosen layout, with what has been worked out for it."""

    floor_s: float  # on the step time of all that follows from it
    layout: Layout
    layers: Any = None
    stages: Any = None
    weights: Any = None
    spare: Any = None


class Tree:
    """One method for each level. Each does its costly work only when its branch might still win."""

    def __init__(self, space: Space) -> None:
        self.space, self.work, self._framework = space, space.work, space.framework
        self._time, self._memory = TimeFloors(space), Fitting(space)
        self.levels = (
            self.microbatches, self.experts, self.sharding, self.schedules, self.replicas, self.recomputation,
            self.finishes,
        )  # fmt: skip

    def meshes(self) -> Iterator[Branch]:
        for mesh in self.space.meshes():
            yield Branch(self._time.any_microbatch_s(mesh), mesh)

    def microbatches(self, branch: Branch) -> Iterator[Branch]:
        how = self._memory.layers(branch.layout)
        for layout in self.space.microbatches(branch.layout):
            yield Branch(self._time.any_schedule_s(layout, self._time.any_experts(layout, how)), layout)

    def experts(self, branch: Branch) -> Iterator[Branch]:
        for layout in self.space.experts(branch.layout):
            layers = self._time.any_checkpoint(layout, self._memory.layers(layout))
            yield Branch(self._time.any_schedule_s(layout, layers), layout, layers)

    def sharding(self, branch: Branch) -> Iterator[Branch]:
        for layout in self.space.sharding(branch.layout):
            if self._memory.any_schedule(layout) <= 1:
                yield Branch(branch.floor_s, layout, branch.layers)

    def schedules(self, branch: Branch) -> Iterator[Branch]:
        how = self._memory.layers(branch.layout)
        for layout in self.space.schedules(branch.layout):
            stages = self._time.stages(layout, how, branch.layers)
            yield Branch(self._time.step_s(layout, stages), layout, branch.layers, stages)

    def replicas(self, branch: Branch) -> Iterator[Branch]:
        for layout in self.space.replicas(branch.layout):
            spare = self._memory.spare(layout)
            if not self._memory.any_recomputation(layout, spare):
                return  # more replicas only enlarge the states
            weights = weight_traffic(self.work, layout, self._framework.transfers(self.work.job, layout))
            floor_s = self._time.step_s(layout, branch.stages, weights)
            yield Branch(floor_s, layout, branch.layers, branch.stages, weights, spare)

    def recomputation(self, branch: Branch) -> Iterator[Branch]:
        for layout in self.space.recomputation(branch.layout):
            if layout.recompute_layers or layout.offload_layers:
                yield branch._replace(layout=layout)
            elif self._memory.may_fit(layout, branch.spare):
                how = self._memory.layers(layout)
                covered = (
                    self._memory.least_layers(layout, branch.spare) if self.space.counted_key(layout) else 0
                )
                stages = self._time.stages(layout, how, self._time.checkpointed(layout, how, covered))
                yield branch._replace(
                    floor_s=self._time.step_s(layout, stages, branch.weights), layout=layout
                )

    def finishes(self, branch: Branch) -> Iterator[Branch]:
        for layout in self.space.losses(branch.layout):
            if fitted := self._memory.fitted(layout, branch.spare):
                yield Branch(step_time(self.work, self._framework, fitted).total, fitted)


def fill(spaces: Sequence[Space], shortlist: Shortlist) -> Steps[Shortlist]:
    """Offer the shortlist every layout that fits and that it wants, from the fastest down."""
    # Whole layouts of equal time come out plainest first, after any branch that might still match them.
    heap: list[tuple[float, tuple[Any, ...], int, int, Tree, Branch]] = []
    arrivals = count()
    for space in spaces:
        if any_layout_s(space.work) * _ROUNDING <= shortlist.ceiling_s:
            tree = Tree(space)
            for branch in tree.meshes():
                heappush(heap, (branch.floor_s * _ROUNDING, (), next(arrivals), 0, tree, branch))
            yield
    for popped in count(1):
        if not heap or heap[0][0] > shortlist.ceiling_s:
            break
        *_, level, tree, branch = heappop(heap)
        used = techniques(tree.work, branch.layout)
        if not shortlist.wants(branch.layout.tp, used):
            continue
        if level == len(tree.levels):
            shortlist.add(branch.layout, used, branch.floor_s)
            continue
        for child in tree.levels[level](branch):
            if level + 1 == len(tree.levels):
                heappush(
                    heap,
                    (
                        child.floor_s,
                        plainness(tree.work, child.layout),
                        next(arrivals),
                        level + 1,
                        tree,
                        child,
                    ),
                )
            elif (floor_s := child.floor_s * _ROUNDING) <= shortlist.ceiling_s:
                heappush(heap, (floor_s, (), next(arrivals), level + 1, tree, child))
        if popped % _BRANCHES_A_PAUSE == 0:
            yield
    return shortlist


def fastest(spaces: Sequence[Space], ceiling_s: float = inf) -> Steps[Layout | None]:
    """The best layout that fits, unless it is slower than the ceiling."""
    shortlist = yield from fill(spaces, Shortlist(1, with_simplest=False, ceiling_s=ceiling_s))
    return shortlist.layouts[0] if shortlist.layouts else None
