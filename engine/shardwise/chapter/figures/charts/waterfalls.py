"""One job, from the chapter's bound to the planner's estimate.

The drawings are imported when they are first made, since a page fetches the estimator only at that point.
"""

from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn, Figure


def _draw_time(canvas: Canvas, s: Setup) -> Drawn:
    from shardwise.chapter.bridge.drawings import draw_time

    return draw_time(canvas, s)


def _draw_memory(canvas: Canvas, s: Setup) -> Drawn:
    from shardwise.chapter.bridge.drawings import draw_memory

    return draw_memory(canvas, s)


_CONTROLS = ("B", "T", "DP", "TP")
BRIDGE_TIME = Figure(
    "bridge-time", "A step, from the bound to the estimate", _draw_time, _CONTROLS, needs_late_code=True
)
BRIDGE_MEMORY = Figure(
    "bridge-memory",
    "A chip’s memory, from the count to the estimate",
    _draw_memory,
    _CONTROLS,
    needs_late_code=True,
)
