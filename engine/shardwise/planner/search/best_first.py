"""Branch and bound: layouts leave a heap in the order of their step time, and most are never built."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any

from shardwise.planner.search.floors import any_layout_s
from shardwise.planner.search.shortlist import Shortlist, plainness, techniques
from shardwise.planner.search.space import Space
from shardwise.planner.search.steps import Steps
from shardwise.planner.search.tree import Branch, Tree

_ROUNDING = 1 - 1e-9  # keeps a floor under a step time that it equals but for the order of its sums
_BRANCHES_A_PAUSE = 8


def fill(spaces: Sequence[Space], shortlist: Shortlist) -> Steps[Shortlist]:
    """Offer the shortlist every layout that fits and that it wants, from the fastest down."""
    # Whole layouts of equal time come out plainest first, after any branch that might still match them.
    heap: list[tuple[float, tuple[Any, ...], int, Branch]] = []
    arrivals = count()

    def push(branch: Branch) -> None:
        if branch.grow is None:
            heappush(heap, (branch.floor_s, plainness(mesh, branch.layout), next(arrivals), branch))
        else:
            heappush(heap, (branch.floor_s * _ROUNDING, (), next(arrivals), branch))

    for space in spaces:
        mesh = space.work.mesh
        if any_layout_s(space.work) * _ROUNDING <= shortlist.ceiling_s:
            for root in Tree(space).meshes():
                push(root)
            yield
    for popped in count(1):
        if not heap or not shortlist.reaches(heap[0][0]):
            break
        branch = heappop(heap)[-1]
        if branch.grow is None:
            shortlist.add(branch.layout, techniques(mesh, branch.layout), branch.floor_s)
            continue
        ties = branch.floor_s * _ROUNDING <= shortlist.tie_s
        if not (ties or shortlist.wants(branch.layout.tp, techniques(mesh, branch.layout))):
            continue
        for child in branch.grow():
            push(child)
        if popped % _BRANCHES_A_PAUSE == 0:
            yield
    return shortlist
