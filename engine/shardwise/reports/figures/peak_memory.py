"""A layout's peak memory as a stacked bar, against what a chip can hold."""

from collections.abc import Mapping
from functools import partial

from shardwise.chapter.figures.parts.memory_colours import MEMORY_PARTS
from shardwise.notation import size
from shardwise.planner.estimate import Estimate
from shardwise.reports.figures.frame import HALF, PHONE, THIRD, figure
from shardwise.reports.figures.totals import Bar, MemoryLimit, draw_totals
from shardwise.reports.render.tags import Html


def memory_figure(
    result: Estimate, others: Mapping[str, Estimate] | None = None, measured: float | None = None
) -> Html:
    """`others` are layouts to compare it with, by their labels."""
    bars = [Bar("Memory at its peak", result.memory)]
    if measured:
        bars.append(Bar("Measured", [measured]))
    bars += [Bar(label, other.memory) for label, other in (others or {}).items()]
    limit = MemoryLimit(result.memory_limit_bytes, result.headroom)
    draw = partial(draw_totals, bars=bars, parts=MEMORY_PARTS, show=size, limit=limit)
    return figure("What the fullest chip holds", draw, (PHONE, THIRD, HALF))
