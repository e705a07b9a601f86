"""A layout's peak memory as a stacked bar, against the HBM."""

from shardwise.explorable.drawing.bars import Part
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import size
from shardwise.planner.estimate import Estimate
from shardwise.planner_page.figures.totals import Bar, draw_totals, with_measured

# In the order of `Memory`.
MEMORY_PARTS = (
    Part("weights", "residual"),
    Part("gradients", "residual", "hatched"),
    Part("optimizer", "residual", "tint"),
    Part("activations", "batch"),
    Part("logits", "batch", "hatched"),
    Part("buffers", "muted", "tint"),
)


def draw_memory(canvas: Canvas, results: dict[str, Estimate], measured: float | None = None) -> Drawn:
    bars = [Bar(label, result.memory) for label, result in results.items()]
    limit = next(iter(results.values())).memory_limit_bytes
    return draw_totals(canvas, *with_measured(bars, MEMORY_PARTS, measured), size, limit)
