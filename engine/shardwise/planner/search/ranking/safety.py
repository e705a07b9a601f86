"""Which of several layouts of much the same speed is the least likely to disappoint on a real cluster."""

from collections.abc import Sequence
from math import floor
from typing import NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.parallel.mesh import Mesh
from shardwise.planner.estimate import Estimate
from shardwise.planner.headroom import estimated_peak
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.search.best_first import fill
from shardwise.planner.search.ranking.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.space import Space
from shardwise.planner.steps import Steps


class Risk(NamedTuple):
    """The lower, the safer. The first field counts most."""

    crossing: float  # the shares of TP, CP and EP traffic that leave a node, a rack or a slice, added up
    tightness: int  # the per cent of memory that it lacks to fit over the whole range of the estimate's error


def _crossing(mesh: Mesh, layout: Layout) -> float:
    groups = mesh.group(layout.tp), mesh.group(layout.cp, layout.tp), mesh.group(layout.ep, layout.expert_tp)
    return sum(1 - 1 / group.domains for group in groups)


def space_of(spaces: Sequence[Space], layout: Layout) -> Space:
    return next(space for space in spaces if space.framework.key == layout.framework)


def risk(spaces: Sequence[Space], layout: Layout) -> Risk:
    space = space_of(spaces, layout)
    highest = estimated_peak(space.work, space.framework, layout)[0] / (1 - memory_error(space.job, layout))
    return Risk(_crossing(space.work.mesh, layout), max(0, -floor(100 * (1 - highest / space.capacity.chip))))


def safest_tie(spaces: Sequence[Space], ties: Sequence[Layout]) -> Layout:
    """The ties come fastest first. So little time or memory is not worth another technique."""
    mesh = spaces[0].work.mesh

    def burden(layout: Layout) -> tuple[float, int, bool]:
        return _crossing(mesh, layout), effort(techniques(mesh, layout)), layout.replicas > 1

    least = min(map(burden, ties))
    return min((one for one in ties if burden(one) == least), key=lambda layout: risk(spaces, layout))


def safer_than(best: Layout, spaces: Sequence[Space], shortlist: Shortlist) -> Steps[Layout | None]:
    """The fastest layout within the estimate's error that ends one of the best's risks and adds to neither.

    It is looked for among the listed layouts, and in the plan that the default headroom gives.
    """
    feared, close = risk(spaces, best), dict(shortlist.close)
    if feared.tightness:
        sure = [space.leaving(lambda layout: memory_error(spaces[0].job, layout)) for space in spaces]
        close |= (yield from fill(sure, Shortlist(1, with_simplest=False, ceiling_s=shortlist.close_s))).close
    for layout in sorted(close, key=close.__getitem__) if any(feared) else ():
        pairs = list(zip(risk(spaces, layout), feared, strict=True))
        if all(new <= old for new, old in pairs) and any(old and not new for new, old in pairs):
            return layout
    return None


def crossing_words(safer: Estimate, best: Estimate) -> str:
    mesh = Workload(best.job).mesh
    stays = _crossing(mesh, best.layout) and not _crossing(mesh, safer.layout)
    return ", and its layers’ traffic stays on the fast links" if stays else ""
