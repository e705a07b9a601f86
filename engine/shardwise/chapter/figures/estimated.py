"""The figures that need the estimator."""

from shardwise.chapter.late import late
from shardwise.explorable.figure import Figure


def _figure(name: str, title: str, drawing: str, controls: str) -> Figure:
    return Figure(name, title, late(drawing), tuple(controls.split()), needs_late_code=True)


ESTIMATED = (
    _figure(
        "layer-memory",
        "What one layer keeps for its backward pass",
        "estimated.drawings.layer:draw",
        "recomputed attention_scores norms_split T TP",
    ),
    _figure(
        "pipeline",
        "One step of a pipeline",
        "estimated.drawings.pipeline:draw",
        "schedule PP microbatches chunks",
    ),
    _figure(
        "squeeze",
        "What more microbatches buy, and cost",
        "estimated.drawings.squeeze:draw",
        "microbatches B DP TP PP",
    ),
    _figure(
        "fit", "One chip’s memory, step by step", "estimated.drawings.remedies:draw", "remedy DP TP PP EP T"
    ),
    _figure("one-card", "Fine-tuning on one card", "estimated.drawings.one_card:draw", "T"),
    _figure(
        "bridge-time", "A step, from the bound to the estimate", "bridge.drawings:draw_time", "B T DP TP"
    ),
    _figure(
        "bridge-memory",
        "A chip’s memory, from the count to the estimate",
        "bridge.drawings:draw_memory",
        "B T DP TP",
    ),
)
