"""Totals to compare, each a stacked bar of its parts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shardwise.explorable.drawing.bars import Segment, block, legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn

_BAR, _ROW = 22, 20
_LONGEST = 25  # times the shortest bar, or the HBM; a longer bar is cut


class Bar(NamedTuple):
    label: str
    values: Sequence[float]


def _itemised(
    canvas: Canvas,
    top: float,
    parts: Sequence[Segment],
    values: Sequence[float],
    show: Callable[[float], str],
) -> float:
    """A legend with each part's amount, in columns."""
    present = [(part, value) for part, value in zip(parts, values, strict=True) if value]
    columns, gap = (2, 14) if canvas.narrow else (3, 34)
    width = (canvas.width + gap) / columns - gap
    for at, (part, value) in enumerate(present):
        x, y = at % columns * (width + gap), top + at // columns * _ROW
        block(canvas, x, y + 2, 12, 12, part)
        canvas.text(x + 18, y + 12, part.name, "small")
        canvas.text(x + width - (0 if canvas.narrow else 42), y + 12, show(value), "small end")
        if not canvas.narrow:
            share = value / sum(values)
            canvas.text(x + width, y + 12, f"{share:.0%}" if share >= 0.005 else "<1%", "small muted end")
    return top + _ROW * -(-len(present) // columns)


def draw_totals(
    canvas: Canvas,
    bars: Sequence[Bar],
    parts: Sequence[Segment],
    show: Callable[[float], str],
    limit: float = 0,
) -> Drawn:
    totals = [sum(bar.values) for bar in bars]
    reach = max(limit, min(max(totals), _LONGEST * (limit or min(totals))))
    scale = Scale(Axis("", 0, reach), 0, canvas.width - 1)
    y, said = 0.0, []
    for (label, values), total in zip(bars, totals, strict=True):
        heading = f"{label} {show(total)}"
        canvas.text(0, y + 13, heading)
        if limit:
            canvas.rect(0, y + 20, scale(limit), _BAR, "panel")
        with canvas.group(row=label):
            stacked_bar(canvas, scale, y + 20, _BAR, parts, values)
        if limit:
            canvas.line(scale(limit), y + 17, scale(limit), y + 23 + _BAR, "paper casing")
            canvas.line(scale(limit), y + 17, scale(limit), y + 23 + _BAR, "", mark="HBM")
            words = f"{'over' if total > limit else 'of'} {show(limit)} for tensors"
            end = max(scale(limit), label_width(heading) + label_width(words, "small") + 4)
            canvas.text(min(end, canvas.width), y + 13, words, "small muted end")
        shares = (f"{part.name} {show(value)}" for part, value in zip(parts, values, strict=True) if value)
        said.append(f"{heading}: {', '.join(shares)}.")
        y += 30 + _BAR
    if len(bars) == 1:
        return Drawn(_itemised(canvas, y, parts, bars[0].values, show), said[0])
    used = [part for at, part in enumerate(parts) if any(bar.values[at] for bar in bars)]
    return Drawn(legend(canvas, 0, y, used), " ".join(said))


def with_measured(
    bars: list[Bar], parts: Sequence[Segment], measured: float | None
) -> tuple[list[Bar], Sequence[Segment]]:
    """A measurement is a total, so its bar has one part of its own."""
    if not measured:
        return bars, parts
    first = Bar("Measured:", [0.0] * len(parts) + [measured])
    return [first, *(Bar(bar.label, [*bar.values, 0.0]) for bar in bars)], (
        *parts,
        Segment("measured", "muted"),
    )
