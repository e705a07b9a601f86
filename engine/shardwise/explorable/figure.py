"""What every figure is: a function that draws a state on a canvas, and the controls that it needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shardwise.explorable.drawing.canvas import Canvas, escape
from shardwise.explorable.givens import Givens
from shardwise.explorable.quantity import NotApplicable

# Each layout is drawn at the size that it is read at: a text column, and a 360 px phone less its gutters.
WIDTHS = {"wide": 680, "narrow": 328}


class Drawn(NamedTuple):
    height: float
    summary: str  # the present result in words, for a reader who cannot see the drawing


def to_svg(draw: Callable[[Canvas], Drawn], layout: str) -> str:
    """Where the drawing has no meaning, the reason takes its place."""
    canvas = Canvas(WIDTHS[layout])
    try:
        drawn = draw(canvas)
    except NotApplicable as reason:
        canvas = Canvas(canvas.width)
        canvas.rect(0, 0, canvas.width, 84, "panel", radius=6)
        canvas.paragraph(canvas.width / 2, 38, str(reason), canvas.width - 32, "muted middle")
        drawn = Drawn(84, str(reason))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="sw" viewBox="0 0 {canvas.width} {drawn.height:.0f}"'
        f' role="img" aria-label="{escape(drawn.summary)}">{"".join(canvas.parts)}</svg>'
    )


class Figure(NamedTuple):
    name: str
    title: str
    draw: Callable[[Canvas, Any], Drawn]  # takes the subject's givens
    controls: tuple[str, ...] = ()  # variables shown with it; choices become tabs
    needs_late_code: bool = False  # then it is too slow to draw ahead for every stop of a control

    def svg(self, givens: Givens, layout: str = "wide") -> str:
        return to_svg(lambda canvas: self.draw(canvas, givens), layout)
