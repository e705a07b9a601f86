"""The layout that leaves the most memory free, for a job on which none leaves the headroom."""

from collections.abc import Sequence

from shardwise.parallel.layout import Layout
from shardwise.planner.headroom import estimated_peak
from shardwise.planner.search.best_first import fill
from shardwise.planner.search.leanest import leanest
from shardwise.planner.search.ranking.safety import space_of
from shardwise.planner.search.ranking.shortlist import Shortlist
from shardwise.planner.search.space import Space
from shardwise.planner.steps import Steps

# The last few bytes can cost most of the speed, so layouts with this share of the most free memory tie.
_AS_ROOMY = 0.95


def _free_share(spaces: Sequence[Space], layout: Layout) -> float:
    space = space_of(spaces, layout)
    chip, host = estimated_peak(space.work, space.framework, layout)
    return 1 - chip / space.capacity.chip if space.capacity.holds(chip, host) else 0.0


def roomiest(spaces: Sequence[Space], fitting: Sequence[Layout]) -> Steps[Layout]:
    """`fitting` has one layout or more that fit with no headroom."""
    lean = yield from leanest(spaces)
    most = max(_free_share(spaces, layout) for layout in [*fitting, lean or fitting[0]])
    roomy = [space.leaving(lambda layout: _AS_ROOMY * most) for space in spaces]
    found = yield from fill(roomy, Shortlist(1, with_simplest=False))
    return found.layouts[0]
