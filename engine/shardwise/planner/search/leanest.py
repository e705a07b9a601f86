"""The layouts that need the least memory: a quick proof that a framework runs a job, and the nearest miss."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from math import inf
from operator import attrgetter

from shardwise.estimator.memory import peak_bytes
from shardwise.parallel.layout import Layout
from shardwise.planner.search.fitting import Fitting
from shardwise.planner.search.space import Space
from shardwise.planner.search.steps import Steps


def _lean_starts(space: Space) -> Iterator[Layout]:
    """Each mesh and way of sharding, with its smallest microbatch and its experts spread furthest."""
    for mesh in space.meshes():
        for small in islice(space.microbatches(mesh), 1):
            for _, degrees in groupby(space.experts(small), attrgetter("expert_tp")):
                yield from space.sharding(next(degrees))


def _finished(space: Space, start: Layout) -> Iterator[Layout]:
    for scheduled in space.schedules(start):
        for unreplicated in islice(space.replicas(scheduled), 1):
            for recomputed in space.recomputation(unreplicated):
                yield from (layout for layout in space.losses(recomputed) if space.allows("finishes", layout))


def has_layout(space: Space) -> bool:
    """Whatever its memory. If not, `space.objections` says why."""
    return any(next(_finished(space, start), None) for start in _lean_starts(space))


def leanest(spaces: Sequence[Space]) -> Steps[Layout | None]:
    """The lean layout that fills its chips and hosts least. None if none can run."""
    starts = []
    for space in spaces:
        memory = Fitting(space)
        for start in _lean_starts(space):
            starts.append((memory.any_schedule(start), start, space, memory))
            yield
    least, found = inf, None
    for floor, start, space, memory in sorted(starts, key=lambda entry: entry[:2]):
        if floor >= least:
            break
        for layout in _finished(space, start):
            if memory.kept_fullness(layout) < least:
                fullness = memory.fullness(*peak_bytes(space.work, space.framework, layout))
                if fullness < least:
                    least, found = fullness, layout
        yield
    return found
