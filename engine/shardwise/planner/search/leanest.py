"""The layouts that need the least memory: a quick proof that a framework runs a job, and the nearest miss."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from math import inf
from operator import attrgetter

from shardwise.parallel.layout import Layout
from shardwise.planner.headroom import estimated_peak
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.lower_bounds.ranks import Depth, depth_of
from shardwise.planner.search.lower_bounds.recomputation import (
    RecomputeOptions,
    layers_to_cover,
    token_budgets,
)
from shardwise.planner.search.space import Space, no_headroom
from shardwise.planner.steps import Steps


def _sharded(space: Space, layout: Layout) -> list[Layout]:
    ways = space.branches("sharding", layout)
    return [start for sharded in ways for start in islice(space.branches("replicas", sharded), 1)]


def _lean_starts(space: Space) -> Iterator[Layout]:
    """Each mesh and way of sharding, with the smallest microbatch, the widest ep and the fewest replicas."""
    for mesh in space.meshes():
        for small in islice(space.branches("microbatches", mesh), 1):
            for _, degrees in groupby(space.branches("experts", small), attrgetter("expert_tp")):
                # A rule on replicas may refuse the widest ep, and allow a narrower one.
                yield from next(filter(None, (_sharded(space, experts) for experts in degrees)), ())


def _finished(space: Space, start: Layout) -> Iterator[Layout]:
    for scheduled in space.branches("schedules", start):
        for recomputed in space.branches("recomputation", scheduled):
            yield from space.branches("losses", recomputed)


def has_layout(space: Space) -> bool:
    """Whatever its memory. If not, `space.furthest_objection` says why."""
    return any(next(_finished(space, start), None) for start in _lean_starts(space))


def leanest(spaces: Sequence[Space]) -> Steps[Layout | None]:
    """The lean layout that fills its chips and hosts least. None if none can run."""
    starts = []
    for space in spaces:
        memory = MemoryBounds(space.leaving(no_headroom))
        for start in _lean_starts(space):
            starts.append((memory.mean_fullness(start), start, space, memory))
            yield
    least, found = inf, None
    for least_fullness, start, space, memory in sorted(starts, key=lambda entry: entry[:2]):
        if least_fullness >= least:
            break
        for layout in _finished(space, start):
            if memory.kept_fullness(layout) < least:
                fullness = memory.fullness(layout, *estimated_peak(space.work, space.framework, layout))
                if fullness < least:
                    least, found = fullness, layout
        yield
    return found


def _may_fit(space: Space, memory: MemoryBounds) -> Callable[[Layout], bool]:
    """Whether a start's states leave room for its activations, under any schedule and recomputation."""
    job, recomputation = space.job, RecomputeOptions(space, memory)
    depths: dict[int, Depth | None] = {}

    def may_fit(start: Layout) -> bool:
        if start.pp not in depths:
            depths[start.pp] = depth_of(space, start)
        if not (depth := depths[start.pp]) or memory.mean_fullness(start) > 1:
            return False
        free_bytes = memory.free_bytes(start, depth.ranks)
        held = depth.fewest_held(job.microbatches(start))
        budgets = token_budgets(free_bytes, held, job.microbatch_tokens(start))
        options = recomputation.listed(start, start.offload, depth.ranks)
        return any(layers_to_cover(option, budgets) < inf for option in options)

    return may_fit


def any_that_fits(spaces: Sequence[Space]) -> Steps[Layout | None]:
    """A lean layout that leaves the headroom, however slow. It is quicker to find than the best."""
    for space in spaces:
        memory = MemoryBounds(space)
        may_fit = _may_fit(space, memory)
        for start in _lean_starts(space):
            for layout in _finished(space, start) if may_fit(start) else ():
                if memory.kept_fullness(layout) <= 1 and memory.overflow(layout) is None:
                    return layout
            yield
    return None
