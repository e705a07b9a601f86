"""Which of several layouts of much the same speed is the least likely to disappoint on a real cluster."""

from collections.abc import Iterator, Sequence
from math import floor
from typing import NamedTuple

from shardwise.estimator.memory import capacity, peak_bytes
from shardwise.estimator.stages import chunk_layers
from shardwise.estimator.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.parallel.mesh import Mesh
from shardwise.planner.estimate import Estimate
from shardwise.planner.memory_error import memory_error
from shardwise.planner.search.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.space import Space


class Risk(NamedTuple):
    """The lower, the safer. The first field counts most."""

    crossing: float  # the shares of TP, CP and EP traffic that leave a node, a rack or a slice, added up
    tightness: int  # the per cent of memory that it lacks to fit over the whole range of the estimate's error


class _Assessed(NamedTuple):
    layout: Layout
    risk: Risk
    step_s: float


def _crossing(mesh: Mesh, layout: Layout) -> float:
    groups = mesh.group(layout.tp), mesh.group(layout.cp, layout.tp), mesh.group(layout.ep, layout.expert_tp)
    return sum(1 - 1 / group.domains for group in groups)


def risk(space: Space, layout: Layout) -> Risk:
    work, limit = space.work, capacity(space.job, space.framework).chip
    highest = peak_bytes(work, space.framework, layout)[0] / (1 - memory_error(space.job, layout))
    return Risk(_crossing(work.mesh, layout), max(0, -floor(100 * (1 - highest / limit))))


def _roomier(space: Space, layout: Layout, longest_s: float) -> Iterator[_Assessed]:
    """The layout, and then the same with one more layer covered each time, until its memory is safe."""
    work, framework, key = space.work, space.framework, space.counted_key(layout)
    room = capacity(space.job, framework)
    while (step_s := step_time(work, framework, layout).total) <= longest_s:
        yield _Assessed(layout, found := risk(space, layout), step_s)
        covered = getattr(layout, key) if key else 0
        if not (key and covered and found.tightness):
            return
        layout = space.covering(layout, key, (covered + 1) % max(chunk_layers(space.job, layout)))
        if not (space.allows("losses", layout) and room.holds(*peak_bytes(work, framework, layout))):
            return


def _space_of(spaces: Sequence[Space], layout: Layout) -> Space:
    return next(space for space in spaces if space.framework.key == layout.framework)


def safest_tie(spaces: Sequence[Space], shortlist: Shortlist) -> Layout:
    """Of the layouts that tie with the fastest. A little memory is not worth another technique."""
    mesh = spaces[0].work.mesh
    least = min(_crossing(mesh, layout) for layout in shortlist.ties)
    ties = [layout for layout in shortlist.ties if _crossing(mesh, layout) == least]
    plain = [
        layout for layout in ties if effort(techniques(mesh, layout)) <= effort(techniques(mesh, ties[0]))
    ]
    found = (one for tie in plain for one in _roomier(_space_of(spaces, tie), tie, shortlist.tie_s))
    return min(found, key=lambda one: (one.risk, one.step_s)).layout


def safer_than(best: Layout, spaces: Sequence[Space], shortlist: Shortlist) -> Layout | None:
    """The fastest layout within the estimate's error that ends one of the best's risks and adds to neither.

    It is looked for among the listed layouts, and those with more of their layers covered.
    """
    feared, found = risk(_space_of(spaces, best), best), []
    for listed in dict.fromkeys([best, *shortlist.layouts]) if any(feared) else ():
        for one in _roomier(_space_of(spaces, listed), listed, shortlist.close_s):
            pairs = list(zip(one.risk, feared, strict=True))
            if all(new <= old for new, old in pairs) and any(old and not new for new, old in pairs):
                found.append(one)
                break
    return min(found, key=lambda one: one.step_s).layout if found else None


def crossing_words(safer: Estimate, best: Estimate) -> str:
    mesh = Workload(best.job).mesh
    stays = _crossing(mesh, best.layout) and not _crossing(mesh, safer.layout)
    return ", and its layers’ traffic stays on the fast links" if stays else ""
