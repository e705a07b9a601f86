"""How figures say which clock is slower: a sign, words and a colour, never the colour alone."""

from typing import NamedTuple

from shardwise import notation
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.quantity import at_least

NARROW_MISS = 1.01  # under this ratio, the two clocks may round to the same three figures


class Verdict(NamedTuple):
    sign: str
    words: str
    colour: str
    detail: str

    @property
    def label(self) -> str:
        return f"{self.sign} {self.words}"


def verdict_of(math_seconds: float, comms_seconds: float) -> Verdict:
    ratio = comms_seconds / math_seconds
    detail = f"traffic takes {notation.times(ratio)} the compute" if ratio else "no traffic"
    if at_least(math_seconds, comms_seconds):
        return Verdict("✓", "compute-bound", "compute", detail)
    if ratio < NARROW_MISS:
        detail = "traffic takes a hair longer than the compute"
    return Verdict("✗", "communication-bound", "network", detail)


def draw_verdict(canvas: Canvas, top: float, verdict: Verdict) -> float:
    """The line that closes a chart. Its height does not depend on its words. Returns where it ends."""
    canvas.text(0, top + 18, verdict.label, f"strong {verdict.colour}")
    if canvas.narrow:
        canvas.paragraph(0, top + 35, verdict.detail, canvas.width, "small muted")
        return top + 57
    canvas.text(label_width(verdict.label, "strong") + 8, top + 18, verdict.detail, "small muted")
    return top + 24
