"""Under a pipeline's timeline, and on its axis of time: the activations that each stage holds."""

from collections.abc import Sequence

from shardwise.explorable.drawing.canvas import Canvas
from shardwise.notation import size
from shardwise.parallel.schedules.schedule import FORWARD, INPUT_GRADIENT
from shardwise.parallel.schedules.simulator import TimedAction, Timeline

STRIP_PX = 112
_TITLE_PX = 24


def _levels(actions: Sequence[TimedAction]) -> list[tuple[float, int]]:
    """When the chunks held change, and to what. A chunk is held until its weights' gradient is done."""
    levels, held = {}, 0
    for action in actions:
        if action.kind != INPUT_GRADIENT:
            held += 1 if action.kind == FORWARD else -1
            levels[action.start if action.kind == FORWARD else action.end] = held
    return list(levels.items())


def draw_strip(
    canvas: Canvas, timeline: Timeline, left: float, top: float, tick_px: float, peaks: Sequence[float]
) -> None:
    """`peaks` has the most bytes of each stage of the real pipeline, which may have more than are drawn."""
    rows = [_levels(actions) for actions in timeline.actions]
    row_px, most = (STRIP_PX - _TITLE_PX) / len(rows), max(held for row in rows for _, held in row)
    unit_px = (row_px - (3 if row_px > 12 else 1)) / most
    canvas.text(left, top + 17, "activations on each stage’s chips", "small muted")
    canvas.text(canvas.width, top + 17, "at most", "small muted end")
    for stage, levels in enumerate(rows):
        base = top + _TITLE_PX + (stage + 1) * row_px
        outline = "".join(
            [f"H{left + time * tick_px:.0f}V{base - held * unit_px:.1f}" for time, held in levels]
        )
        canvas.path(f"M{left} {base:.1f}{outline}z", "solid batch", strip=stage)
        canvas.line(left, base, left + timeline.duration * tick_px, base, "grid")
        is_outer = stage in (0, len(rows) - 1)
        if is_outer or (row_px >= 15 and len(peaks) == len(rows)):
            y, peak = base - row_px / 2 + 5, peaks[stage if stage < len(rows) - 1 else -1]
            canvas.text(left - 5, y, str(stage + 1), "small layers end")
            canvas.text(canvas.width, y, size(peak), "small end", peak=round(peak))
