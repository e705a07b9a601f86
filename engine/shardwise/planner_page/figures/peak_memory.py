"""A layout's peak memory as a stacked bar, against the HBM."""

from shardwise.explorable.drawing.bars import Segment
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import size
from shardwise.planner.estimate import Estimate
from shardwise.planner_page.figures.totals import Bar, draw_totals, with_measured

# They are in the order of `Memory`.
MEMORY_PARTS = (
    Segment("weights", "residual"),
    Segment("gradients", "residual", "hatched"),
    Segment("optimizer", "residual", "tint"),
    Segment("activations", "batch"),
    Segment("logits", "batch", "hatched"),
    Segment("buffers", "muted", "tint"),
)


def draw_memory(canvas: Canvas, results: dict[str, Estimate], measured: float | None = None) -> Drawn:
    bars = [Bar(label, result.memory) for label, result in results.items()]
    limit = next(iter(results.values())).memory_limit_bytes
    return draw_totals(canvas, *with_measured(bars, MEMORY_PARTS, measured), size, limit)
