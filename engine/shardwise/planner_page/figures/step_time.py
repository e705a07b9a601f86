"""A layout's step time as a stacked bar."""

from shardwise.explorable.drawing.bars import Part
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import seconds
from shardwise.planner.estimate import Estimate
from shardwise.planner_page.figures.totals import Bar, draw_totals, with_measured

# In the order of `StepTime`. Traffic takes the colour of the degree that causes it.
TIME_PARTS = (
    Part("compute", "compute"),
    Part("recompute", "compute", "hatched"),
    Part("TP traffic", "ffn"),
    Part("CP traffic", "context", "hatched"),
    Part("EP traffic", "experts"),
    Part("PP traffic", "layers", "hatched"),
    Part("DP traffic", "batch"),
    Part("bubble", "layers", "tint"),
    Part("optimizer", "residual"),
    Part("stragglers", "muted", "tint"),
    Part("offloading", "residual", "hatched"),
)


def draw_time(canvas: Canvas, results: dict[str, Estimate], measured: float | None = None) -> Drawn:
    """One bar for each result, by its label."""
    bars = [Bar(label, result.time) for label, result in results.items()]
    return draw_totals(canvas, *with_measured(bars, TIME_PARTS, measured), seconds)
