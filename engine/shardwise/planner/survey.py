"""The layouts round a plan's own, whether they fit or not, for a map of the choices.

The search proves most layouts slow without pricing them. These are priced, a changed choice at a time.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count, islice, zip_longest
from math import log

from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.parallel.layout import Layout
from shardwise.planner.estimate import Estimate, estimate_layout
from shardwise.planner.search.result import Plan
from shardwise.planner.search.space import LEVELS, Space, spaces_of
from shardwise.planner.steps import Steps

MOST_PRICED = 120
_NEAREST = 4  # of a level's other choices
_EACH_TURN = 20  # of one layout's neighbours, so that each listed layout gets its turn
_LEVELS = tuple(LEVELS)


def _distance(level: str, one: Layout, other: Layout) -> float:
    """Numbers count by their ratio, and any other difference as much as a doubling."""
    total = 0.0
    for key in LEVELS[level]:
        mine, theirs = getattr(one, key), getattr(other, key)
        if isinstance(mine, int) and mine and theirs:
            total += abs(log(mine / theirs, 2))
        elif mine != theirs:
            total += 1
    return total


def _nearest_first(space: Space, level: str, partial: Layout | None, model: Layout) -> list[Layout]:
    options = space.branches(level, partial) if partial else space.meshes()
    return sorted(options, key=lambda option: _distance(level, option, model))


def _completed(space: Space, partial: Layout, depth: int, model: Layout) -> Layout | None:
    """With the choices from this level on as near to the model's as the framework allows."""
    for level in _LEVELS[depth:]:
        options = _nearest_first(space, level, partial, model)
        if not options:
            return None
        partial = options[0]
    return partial.settled()


def _varied(space: Space, options: list[Layout], depth: int, model: Layout) -> Iterator[Layout | None]:
    return (_completed(space, option, depth + 1, model) for option in options[: _NEAREST + 1])


def _neighbours(space: Space, model: Layout) -> Iterator[Layout | None]:
    """One from each level in turn. None stands for a choice that leads to no layout."""
    partial, by_level = None, []
    for depth, level in enumerate(_LEVELS):
        options = _nearest_first(space, level, partial, model)
        if not options:
            break
        by_level.append(_varied(space, options, depth, model))
        partial = options[0]
    for layouts in zip_longest(*by_level):
        yield from layouts


def surveyed(plan: Plan) -> Steps[list[Estimate]]:
    """Layouts that the plan's frameworks run, other than those that it lists."""
    listed = [plan.closest] if plan.closest else list(plan.plans)
    work, arrivals = Workload(plan.job), count()
    spaces = {one.framework: spaces_of(work, framework_named(one.framework)) for one in listed}
    seen = {one.layout for one in listed}
    found: list[Estimate] = []
    heap = [(0.0, next(arrivals), space, one.layout) for one in listed for space in spaces[one.framework]]

    def unseen(layouts: Iterator[Layout | None]) -> Iterator[Layout]:
        return (layout for layout in layouts if layout and layout not in seen)

    while heap and len(found) < MOST_PRICED:
        _, _, space, model = heappop(heap)
        for layout in islice(unseen(_neighbours(space, model)), _EACH_TURN):
            seen.add(layout)
            result = estimate_layout(work, layout)
            found.append(result)
            # The quickest go on first, unless they are far from fitting.
            overflow = max(1.0, result.peak_memory_bytes / max(1.0, result.memory_limit_bytes))
            heappush(heap, (result.step_time_s * overflow, next(arrivals), space, layout))
            yield
        yield
    return found
