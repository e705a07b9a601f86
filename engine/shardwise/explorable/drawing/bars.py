"""Stacked bars, and the legend that names their parts."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, text_width
from shardwise.explorable.drawing.scales import Scale

_SWATCH = 12
_LEGEND_ROW = 19


class Segment(NamedTuple):
    """Give neighbours different fills, so that they differ without their colours."""

    name: str
    colour: str
    fill: Literal["solid", "hatched", "tint"] = "solid"


def block(canvas: Canvas, x: float, y: float, w: float, h: float, part: Segment) -> None:
    style = f"tint outline {part.colour}" if part.fill == "tint" else f"solid {part.colour}"
    inset = 0.5 if part.fill == "tint" and w > 1 else 0
    canvas.rect(x + inset, y + inset, w - 2 * inset, h - 2 * inset, style, part=part.name)
    if part.fill == "hatched":
        canvas.hatch(x, y, w, h, "paper")


def legend(canvas: Canvas, x: float, top: float, parts: Sequence[Segment]) -> float:
    """Swatches and names from `x` on, in as many rows as they need. Returns where they end, going down."""
    left = x
    with canvas.group("legend"):
        for part in parts:
            width = _SWATCH + 5 + text_width(part.name, SMALL_PX)
            if x > left and x + width > canvas.width:
                x, top = left, top + _LEGEND_ROW
            block(canvas, x, top + 2, _SWATCH, _SWATCH, part)
            canvas.text(x + _SWATCH + 5, top + 12, part.name, "small")
            x += width + (8 if canvas.narrow else 14)
    return top + _LEGEND_ROW


def stacked_bar(
    canvas: Canvas, scale: Scale, top: float, height: float, parts: Sequence[Segment], values: Sequence[float]
) -> float:
    """One bar on a linear scale. One that outruns the axis ends in a break. Returns the pixel of its end."""
    total, x = 0.0, scale.clamped(0)
    for part, value in zip(parts, values, strict=True):
        total += value
        end = scale.clamped(total)
        if end - x >= 0.05:
            block(canvas, x, top, end - x, height, part)
        x = end
    if not scale.contains(total):
        canvas.line(x - 6, top - 2, x - 13, top + height + 2, "paper break")
        canvas.path(f"M{x - 9:.1f} {top - 2:.1f}l-7 {height + 4:g}m6 0l7 {-height - 4:g}", "line")
    return x
