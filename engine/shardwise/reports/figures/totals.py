"""A total as a stacked bar of its parts, with thinner bars to compare it with."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

from shardwise.explorable.drawing.bars import Segment, block, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn

_BAR_TOP, _BAR, _THIN_BAR, _ROW = 24, 24, 8, 19
_LONGEST = 25  # times the shortest bar, or the limit; a longer bar is cut
_MEASURED = Segment("measured", "muted")
_HEADROOM = Segment("headroom", "network", "tint")


class Bar(NamedTuple):
    label: str
    values: Sequence[float]  # one for each part, or only one for a measured total


class MemoryLimit(NamedTuple):
    amount: float
    headroom: float  # the share of it that a plan leaves free


def _itemised(
    canvas: Canvas, top: float, amounts: Sequence[tuple[Segment, float]], show: Callable[[float], str]
) -> float:
    """A legend with each part's amount, in columns."""
    present = [(part, value) for part, value in amounts if value]
    columns, gap = (2, 24) if canvas.width < 450 else (3, 18)
    width = (canvas.width + gap) / columns - gap
    for at, (part, value) in enumerate(present):
        x, y = at % columns * (width + gap), top + at // columns * _ROW
        block(canvas, x, y + 3, 10, 10, part)
        canvas.text(x + 15, y + 12, part.name, "small muted")
        canvas.text(x + width, y + 12, show(value), "small end")
    return top + _ROW * ceil(len(present) / columns)


def _draw_room(canvas: Canvas, scale: Scale, limit: MemoryLimit) -> None:
    """The empty chip, which the bar is drawn over."""
    end, planned = scale(limit.amount), scale(limit.amount * (1 - limit.headroom))
    canvas.rect(0, _BAR_TOP, end, _BAR, "panel")
    canvas.rect(planned, _BAR_TOP, end - planned, _BAR, "wash network", mark="headroom")


def _draw_limit(canvas: Canvas, x: float, words: str, heading_end: float, style: str) -> None:
    canvas.line(x, _BAR_TOP - 4, x, _BAR_TOP + _BAR + 3, "paper casing")
    canvas.line(x, _BAR_TOP - 4, x, _BAR_TOP + _BAR + 3, f"thick {style}", mark="HBM")
    end = max(x, heading_end + label_width(words, "small"))
    canvas.text(min(end, canvas.width), 14, words, f"small end {style or 'muted'}")


def _in_words(bar: Bar, parts: Sequence[Segment], show: Callable[[float], str]) -> str:
    total = f"{bar.label} {show(sum(bar.values))}"
    if len(bar.values) < len(parts):
        return f"{total}."
    shares = (f"{part.name} {show(value)}" for part, value in zip(parts, bar.values, strict=True) if value)
    return f"{total}: {', '.join(shares)}."


def draw_totals(
    canvas: Canvas,
    bars: Sequence[Bar],
    parts: Sequence[Segment],
    show: Callable[[float], str],
    limit: MemoryLimit | None = None,
) -> Drawn:
    """The first bar is itemised, and the others stand under it on the same scale."""
    totals, room = [sum(bar.values) for bar in bars], limit.amount if limit else 0
    reach = max(room, min(max(totals), _LONGEST * (room or min(totals))))
    scale = Scale(Axis("", 0, reach), 0, canvas.width - 2)
    first, *others = bars
    canvas.labelled_value(0, 14, first.label, show(totals[0]))
    if limit:
        _draw_room(canvas, scale, limit)
    with canvas.group(row=first.label):
        stacked_bar(canvas, scale, _BAR_TOP, _BAR, parts, first.values)
    if limit:
        is_over = totals[0] > room
        words = f"{'over' if is_over else 'of'} {show(room)} usable"
        heading_end = label_width(f"{first.label} {show(totals[0])}")
        _draw_limit(canvas, scale(room), words, heading_end, "network" if is_over else "")
    amounts = list(zip(parts, first.values, strict=True))
    if limit and totals[0] < room:
        amounts.append((_HEADROOM, limit.headroom * room))
    y = _itemised(canvas, _BAR_TOP + _BAR + 8, amounts, show)
    for bar, total in zip(others, totals[1:], strict=True):
        canvas.labelled_value(0, y + 14, bar.label, show(total), "small")
        with canvas.group(row=bar.label):
            own_parts = parts if len(bar.values) == len(parts) else [_MEASURED]
            stacked_bar(canvas, scale, y + 19, _THIN_BAR, own_parts, bar.values)
        y += _THIN_BAR + 20
    return Drawn(y, " ".join(_in_words(bar, parts, show) for bar in bars))
