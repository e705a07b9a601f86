"""Branch and bound: layouts leave a heap in the order of their step time, and most are never built."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.step import any_layout_s
from shardwise.planner.search.ranking.shortlist import Shortlist, plainness, techniques
from shardwise.planner.search.ranking.ties import Ties
from shardwise.planner.search.space import Space
from shardwise.planner.search.tree import Branch, Tree
from shardwise.planner.steps import Steps

_ROUNDING = 1 - 1e-9  # keeps a bound under a step time that it equals but for the order of its sums
_BRANCHES_A_PAUSE = 8
_DIVE = 0.9  # a branch goes ahead of those one level up whose bounds are within this factor of its own


def fill(
    spaces: Sequence[Space], shortlist: Shortlist, on_ties: Callable[[list[Layout]], None] | None = None
) -> Steps[Shortlist]:
    """Offer the shortlist every layout that fits and that it wants, from the fastest down.

    `on_ties` gets the ties for first place as soon as they are settled, if the search goes on after that.
    """
    # Whole layouts of equal time come out plainest first, after any branch that might still match them.
    heap: list[tuple[float, tuple[Any, ...], int, Branch]] = []
    arrivals = count()

    def push(branch: Branch) -> None:
        if branch.grow is None:
            heappush(heap, (branch.bound_s, plainness(mesh, branch.layout), next(arrivals), branch))
        else:
            heappush(heap, (branch.bound_s * _ROUNDING, (), next(arrivals), branch))

    def is_wanted(layout: Layout) -> bool:
        return not shortlist.layouts or shortlist.wants(layout.tp, techniques(mesh, layout))

    for space in spaces:
        mesh = space.work.mesh
        if any_layout_s(space.work) * _ROUNDING <= shortlist.ceiling_s:
            for root in Tree(space).meshes():
                push(root)
            yield
    if not heap:
        return shortlist
    ties = Ties(spaces[0])
    for popped in count(1):
        end_s = max(shortlist.ceiling_s, ties.tried_s) if shortlist.layouts else shortlist.ceiling_s
        if not heap or heap[0][0] > end_s:
            break
        if on_ties and heap[0][0] > ties.tried_s:
            on_ties(ties.layouts)
            on_ties = None
            yield
        bound_s, _, _, (_, layout, grow) = heappop(heap)
        listable = bound_s <= shortlist.ceiling_s
        if grow is None:
            ties.add(layout, bound_s)
            if listable:
                shortlist.add(layout, techniques(mesh, layout), bound_s)
        elif (listable and is_wanted(layout)) or ties.wants(layout, bound_s):
            for child in grow():
                push(child)
            if popped % _BRANCHES_A_PAUSE == 0:
                yield
    shortlist.ties = ties.layouts
    return shortlist


def any_within(spaces: Sequence[Space], ceiling_s: float) -> Steps[bool]:
    """Whether some layout fits and is that fast."""
    return (yield from first_within(spaces, ceiling_s, _DIVE)) is not None


def first_within(spaces: Sequence[Space], ceiling_s: float, dive: float) -> Steps[Layout | None]:
    """Some layout that fits and is that fast. It favours deep branches, which is quick but not exact.

    The layout loses to the best by at most a factor of `dive` for each level of the tree.
    """
    heap: list[tuple[float, int, float, Branch]] = []
    arrivals = count()

    def push(branches: Iterable[Branch], discount: float) -> None:
        for branch in branches:
            if branch.bound_s * _ROUNDING <= ceiling_s:
                heappush(heap, (discount * branch.bound_s, next(arrivals), discount, branch))

    for space in spaces:
        push(Tree(space).meshes(), 1.0)
    for popped in count(1):
        if not heap:
            break
        _, _, discount, branch = heappop(heap)
        if branch.grow is None:
            return branch.layout
        push(branch.grow(), dive * discount)
        if popped % _BRANCHES_A_PAUSE == 0:
            yield
    return None
