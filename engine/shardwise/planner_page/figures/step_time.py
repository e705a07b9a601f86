"""A layout's step time as a stacked bar."""

from shardwise.explorable.drawing.bars import Segment
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import seconds
from shardwise.planner.estimate import Estimate
from shardwise.planner_page.figures.totals import Bar, draw_totals, with_measured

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
    Segment("optimizer", "residual"),
    Segment("stragglers", "muted", "tint"),
    Segment("offloading", "residual", "hatched"),
)


def draw_time(canvas: Canvas, results: dict[str, Estimate], measured: float | None = None) -> Drawn:
    """One bar for each result, by its label."""
    bars = [Bar(label, result.time) for label, result in results.items()]
    return draw_totals(canvas, *with_measured(bars, TIME_PARTS, measured), seconds)
