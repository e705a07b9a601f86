"""Branch and bound: layouts leave a heap in the order of their step time, and most are never built."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import product
from math import inf

from shardwise.parallel.layout import CHOICES, Layout
from shardwise.planner.memory import USABLE_MEMORY, stage_memories
from shardwise.planner.search.floors import any_experts_s, any_layout_s, any_microbatch, any_schedule_s
from shardwise.planner.search.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.space import Space
from shardwise.planner.search.steps import Steps
from shardwise.planner.step_time import step_time
from shardwise.planner.workload import Workload

_ROUNDING = 1 - 1e-9  # keeps a floor under a step time that it equals but for the order of its sums
_BRANCHES_A_PAUSE = 16

Branches = Iterator[tuple[float, Layout]]  # each with a floor on the step time of all that follows from it


def peak_bytes(work: Workload, layout: Layout) -> float:
    return max(map(sum, stage_memories(work, layout)))


def plainness(work: Workload, layout: Layout) -> tuple[int, ...]:
    """Settles a tie between layouts of equal speed."""
    return effort(techniques(work, layout)), layout.zero, CHOICES["recompute"].index(layout.recompute)


class _Tree:
    """One method for each level. Each does its costly work only when its branch might still win."""

    def __init__(self, work: Workload) -> None:
        self.work, self.space = work, Space(work.job)
        self._usable_bytes = USABLE_MEMORY * work.job.hardware.HBM
        self._fitting: dict[Layout, bool] = {}
        self.levels = (
            self.experts, self.zero, self.recompute, self.microbatch, self.costing, self.schedule,
            self.replicas,
        )  # fmt: skip

    def _fits(self, layout: Layout) -> bool:
        if layout not in self._fitting:
            self._fitting[layout] = peak_bytes(self.work, layout) <= self._usable_bytes
        return self._fitting[layout]

    def _any_microbatch_s(self, layout: Layout) -> float:
        return any_microbatch(self.work, layout).least(self.work.job.global_batch // layout.dp)

    def experts(self, mesh: Layout, floor_s: float) -> Branches:
        for splits in self.space.expert_splits(mesh):
            for layout in splits:
                choices = product(self.space.zero_stages(layout), self.space.recomputes())
                if not any(self._fits(layout._replace(zero=zero, recompute=kind)) for zero, kind in choices):
                    break
                yield floor_s, layout

    def zero(self, layout: Layout, floor_s: float) -> Branches:
        floor_s = self._any_microbatch_s(layout)
        for stage in self.space.zero_stages(layout):
            yield floor_s, layout._replace(zero=stage)

    def recompute(self, layout: Layout, floor_s: float) -> Branches:
        for choice in self.space.recomputes():
            branch = layout._replace(recompute=choice)
            if self._fits(branch):
                yield self._any_microbatch_s(branch), branch

    def microbatch(self, layout: Layout, floor_s: float) -> Branches:
        floor, lowest_s = any_microbatch(self.work, layout), inf
        for size in self.space.microbatches(layout):
            branch = layout._replace(microbatch=size)
            floor_s = floor.at(size)
            # Sizes beyond the most promising one are seldom reached, so `costing` checks those.
            if floor_s < lowest_s and not self._fits(branch):
                return
            lowest_s = min(lowest_s, floor_s)
            yield floor_s, branch

    def costing(self, layout: Layout, floor_s: float) -> Branches:
        if self._fits(layout):
            yield any_schedule_s(self.work, layout), layout

    def schedule(self, layout: Layout, floor_s: float) -> Branches:
        for schedule, chunks in self.space.schedules(layout):
            branch = layout._replace(schedule=schedule, virtual_stages=chunks)
            if self._fits(branch):
                time = step_time(self.work, branch)
                # More replicas may spare data-parallel traffic, but nothing else.
                yield time.total - time.dp, branch

    def replicas(self, layout: Layout, floor_s: float) -> Branches:
        timed = []
        for copies in self.space.replicas(layout):
            branch = layout._replace(replicas=copies)
            if not self._fits(branch):
                break
            timed.append((step_time(self.work, branch).total, branch))
        yield min(timed)


def fill(work: Workload, shortlist: Shortlist) -> Steps[Shortlist]:
    """Offer the shortlist every layout that fits and that it wants, from the fastest down."""
    if any_layout_s(work) * _ROUNDING > shortlist.ceiling_s:
        return shortlist
    tree = _Tree(work)
    whole = len(tree.levels)
    heap: list[tuple[float, tuple[int, ...], Layout, int]] = []
    for count, mesh in enumerate(tree.space.meshes()):
        heappush(heap, (any_experts_s(work, mesh) * _ROUNDING, (), mesh, 0))
        if count % _BRANCHES_A_PAUSE == 0:
            yield
    count = 0
    while heap and heap[0][0] <= shortlist.ceiling_s:
        time_s, _, layout, level = heappop(heap)
        used = techniques(work, layout)
        if not shortlist.wants(layout.tp, used):
            continue
        if level == whole:
            shortlist.add(layout, used, time_s)
            continue
        for floor_s, branch in tree.levels[level](layout, time_s):
            if level + 1 == whole:
                heappush(heap, (floor_s, plainness(work, branch), branch, whole))
            else:
                heappush(heap, (floor_s * _ROUNDING, (), branch, level + 1))
        count += 1
        if count % _BRANCHES_A_PAUSE == 0:
            yield
    return shortlist


def fastest(work: Workload, ceiling_s: float = inf) -> Steps[Layout | None]:
    """The best layout that fits, unless it is slower than the ceiling."""
    shortlist = yield from fill(work, Shortlist(1, with_simplest=False, ceiling_s=ceiling_s))
    return shortlist.layouts[0] if shortlist.layouts else None


def leanest(work: Workload, enough_bytes: float = 0.0) -> Steps[Layout | None]:
    """The layout with the least peak memory, or the first that is lean enough. None if none can run."""
    space, least, found = Space(work.job), inf, None
    for mesh in space.meshes():
        schedules = space.schedules(mesh)
        for splits, stage, choice, (schedule, chunks) in product(
            space.expert_splits(mesh),
            space.zero_stages(mesh),
            space.recomputes(),
            schedules[:1] if schedules[0][0] == "1f1b" else schedules,
        ):
            layout = splits[0]._replace(
                zero=stage, recompute=choice, schedule=schedule, virtual_stages=chunks
            )
            peak = peak_bytes(work, layout)
            if peak <= enough_bytes:
                return layout
            if peak < least or (found and peak == least and plainness(work, layout) < plainness(work, found)):
                least, found = peak, layout
        yield
    return found
