"""A waterfall: a first total, the steps that change it, and the total that they add up to."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import floor, log10
from typing import NamedTuple

from shardwise.explorable.drawing.bars import Segment, block
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn

_NAME_ROOM, _AMOUNT_ROOM = 218, 76


class WaterfallStep(NamedTuple):
    part: Segment
    amount: float


class Unit(NamedTuple):
    name: str
    size: float


def _amounts(totals: Sequence[float], units: Sequence[Unit]) -> list[str]:
    """Each step is a difference of rounded totals, so that the digits that are shown add up too."""
    rounded_total = float(f"{totals[-1]:.3g}")
    unit = next((unit for unit in reversed(units) if unit.size <= rounded_total), units[0])
    decimals = max(0, 2 - floor(log10(rounded_total / unit.size)))
    shown = [round(total / unit.size, decimals) for total in totals]

    def written(value: float) -> str:
        return f"{abs(value):,.{decimals}f}\xa0{unit.name}"

    steps = [("−" if after < before else "+") + written(after - before) for before, after in pairwise(shown)]
    return [written(shown[0]), *steps, written(shown[-1])]


def draw_waterfall(
    canvas: Canvas, steps: Sequence[WaterfallStep], end: Segment, units: Sequence[Unit], limit: float = 0
) -> Drawn:
    """The first step is the first total. `units` rise in size. A `limit` is marked if the totals near it."""
    noise = 1e-9 * steps[0].amount  # a step may be the difference of two equal sums
    totals = list(accumulate(step.amount if abs(step.amount) > noise else 0.0 for step in steps))
    spans = [(0.0, totals[0]), *pairwise(totals), (0.0, totals[-1])]
    parts, amounts = [*(step.part for step in steps), end], _amounts(totals, units)
    marks_limit = 0 < limit <= 2 * max(totals)
    # On a phone, each bar goes under its name.
    left, right = (0, canvas.width - 1) if canvas.narrow else (_NAME_ROOM, canvas.width - _AMOUNT_ROOM)
    row_px, bar_top, bar_px = (31, 18, 9) if canvas.narrow else (23, 2, 16)
    scale = Scale(Axis("", 0, max(*totals, limit if marks_limit else 0)), left, right)
    for row, (part, (before, after), amount) in enumerate(zip(parts, spans, amounts, strict=True)):
        y, is_total = row * row_px, row in (0, len(steps))
        style = "strong" if is_total else "" if before != after else "muted"
        start, stop = sorted((scale.clamped(before), scale.clamped(after)))
        with canvas.group(row=part.name, amount=after - before):
            canvas.rect(left, y + bar_top, right - left, bar_px, "panel")
            canvas.text(0, y + 14, part.name, style)
            canvas.text(canvas.width, y + 14, amount if before != after else "none", f"{style} end")
            if before != after:
                block(canvas, start, y + bar_top, max(stop - start, 1), bar_px, part)
            if not canvas.narrow and row < len(steps):
                x = scale.clamped(after)
                canvas.line(x, y + bar_top, x, y + row_px + bar_top + bar_px, "axis")
    bottom = len(parts) * row_px
    if marks_limit:
        x, words = scale(limit), "the most that fits"
        top = bottom - row_px + bar_top - 2 if canvas.narrow else 0
        canvas.line(x, top, x, bottom, "paper casing")
        canvas.line(x, top, x, bottom, "", mark="HBM")
        canvas.text(max(x, label_width(words, "small")), bottom + 13, words, "small muted end")
    said = (
        f"{part.name}: {amount}."
        for part, amount, (a, b) in zip(parts, amounts, spans, strict=True)
        if a != b
    )
    return Drawn(bottom + (18 if limit else 0), " ".join(said))
