"""A layout's step time as a stacked bar."""

from collections.abc import Mapping
from functools import partial

from shardwise.chapter.figures.parts.memory_colours import OPTIMIZER
from shardwise.explorable.drawing.bars import Segment
from shardwise.notation import seconds
from shardwise.planner.estimate import Estimate
from shardwise.reports.figures.frame import HALF, PHONE, THIRD, figure
from shardwise.reports.figures.totals import Bar, draw_totals
from shardwise.reports.render.tags import Html

# They are in the order of `StepTime`. Traffic takes the colour of the degree that causes it.
TIME_PARTS = (
    Segment("compute", "compute"),
    Segment("recompute", "compute", "hatched"),
    Segment("TP traffic", "ffn"),
    Segment("CP traffic", "context", "hatched"),
    Segment("EP traffic", "experts"),
    Segment("PP traffic", "layers", "hatched"),
    Segment("DP traffic", "batch"),
    Segment("bubble", "layers", "tint"),
    OPTIMIZER,
    Segment("stragglers", "muted", "tint"),
    Segment("offloading", "residual", "tint"),
)


def time_figure(
    result: Estimate, others: Mapping[str, Estimate] | None = None, measured: float | None = None
) -> Html:
    """`others` are layouts to compare it with, by their labels."""
    bars = [Bar("Time of a step", result.time)]
    if measured:
        bars.append(Bar("Measured", [measured]))
    bars += [Bar(label, other.time) for label, other in (others or {}).items()]
    draw = partial(draw_totals, bars=bars, parts=TIME_PARTS, show=seconds)
    return figure("Where the time goes", draw, (PHONE, THIRD, HALF))
