"""A picture with its title. It is drawn at several widths, and CSS shows the one that suits its place."""

from collections.abc import Callable, Sequence

from shardwise.explorable.drawing.canvas import Canvas, escape
from shardwise.explorable.figure import Drawn
from shardwise.explorable.quantity import NotApplicable
from shardwise.reports.render.tags import Html, tag

# The style sheet has a rule for each of these widths.
PHONE, THIRD, HALF, COLUMN, WHOLE = 340, 400, 480, 570, 990


def _drawing(draw: Callable[[Canvas], Drawn], width: int) -> Html:
    canvas = Canvas(width)
    height, summary = draw(canvas)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="sw" viewBox="0 0 {width} {height:.0f}" role="img"'
        f' aria-label="{escape(summary)}">{"".join(canvas.parts)}</svg>'
    )
    return tag("div.drawing", Html(svg), data_width=width)


def figure(
    title: str, draw: Callable[[Canvas], Drawn], widths: Sequence[int], caption: str | None = None
) -> Html:
    """`widths` rise. Where the picture has no meaning, the reason takes its place."""
    try:
        drawings = [_drawing(draw, width) for width in widths]
    except NotApplicable as reason:
        return tag("p.empty", str(reason))
    return tag("figure.picture", *drawings, caption and tag("figcaption", caption), aria_label=title)
