"""Compute and communication as two bars on one time axis."""

from shardwise import notation
from shardwise.chapter.figures.parts.verdict import verdict_of
from shardwise.explorable.drawing.canvas import Canvas, text_width
from shardwise.explorable.figure import Drawn

_LEFT, _BAR, _VALUE_ROOM = 64, 20, 76


def draw_clocks(canvas: Canvas, top: float, math_seconds: float, comms_seconds: float) -> Drawn:
    """The two bars and their verdict, from `top` down. Traffic that compute does not hide is hatched."""
    verdict = verdict_of(math_seconds, comms_seconds)
    widest = max(text_width(notation.seconds(seconds)) for seconds in (math_seconds, comms_seconds))
    px_per_s = (canvas.width - _LEFT - max(_VALUE_ROOM, widest + 6)) / max(math_seconds, comms_seconds)
    for row, (name, seconds) in enumerate((("compute", math_seconds), ("network", comms_seconds))):
        y, length = top + row * (_BAR + 6), max(seconds * px_per_s, 1.5) if seconds else 0
        canvas.text(0, y + 14.5, name, "muted")
        canvas.rect(_LEFT, y, length, _BAR, f"solid {name}", radius=2)
        canvas.text(_LEFT + length + 6, y + 14.5, notation.seconds(seconds), name)
    hidden_until = _LEFT + math_seconds * px_per_s
    if comms_seconds > math_seconds:
        canvas.hatch(hidden_until, top + _BAR + 6, (comms_seconds - math_seconds) * px_per_s, _BAR, "paper")
    y = top + 2 * _BAR + 28
    canvas.text(_LEFT, y, verdict.label, f"strong {verdict.colour}")
    if canvas.narrow:
        y += 17
        canvas.text(_LEFT, y, verdict.detail, "muted small")
    else:
        canvas.text(_LEFT + text_width(verdict.label) + 12, y, verdict.detail, "muted")
    times = f"compute {notation.seconds(math_seconds)}, network {notation.seconds(comms_seconds)}"
    return Drawn(y + 6, f"{verdict.words}: {times}.")
