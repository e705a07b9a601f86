"""Puts labels beside what they name: never on each other, and off the lines where there is room."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import dist

from shardwise.explorable.drawing.canvas import Canvas, Point, label_width
from shardwise.explorable.drawing.geometry import Box, clip_segment

# A point, and the side of it that a label takes: across and down, each -1, 0 or 1.
LabelPosition = tuple[float, float, int, int]

_HEIGHT = 15
_BASELINE = 11.5
_ANCHORS = {-1: " end", 0: " middle", 1: ""}
_SIDES = ((0, -1), (1, -1), (-1, -1), (1, 1), (-1, 1), (0, 1), (1, 0), (-1, 0))
_SHIFTS = (0, -0.12, 0.12, -0.25, 0.25, -0.4, 0.4, -0.6, 0.6, -0.8, 0.8)


def around(
    x: float, y: float, gap: float = 8, sides: Sequence[tuple[int, int]] = _SIDES
) -> Iterator[LabelPosition]:
    """The spots round a point, then the same further off."""
    for reach in (gap, gap + _HEIGHT):
        for across, down in sides:
            slant = 0.7 if across and down else 1
            yield x + across * gap * slant, y + down * reach * slant, across, down


def along(line: Sequence[Point], share: float, sides: Sequence[tuple[int, int]]) -> Iterator[LabelPosition]:
    """The spots beside a line, starting `share` of the way along it."""
    lengths = [dist(start, end) for start, end in pairwise(line)]
    total = sum(lengths)
    for shift in _SHIFTS:
        if not 0 <= share + shift <= 1:
            continue
        ahead = (share + shift) * total
        for ((x, y), (end_x, end_y)), length in zip(pairwise(line), lengths, strict=True):
            if length and ahead <= length + 1e-6:
                x, y = x + (end_x - x) * ahead / length, y + (end_y - y) * ahead / length
                for across, down in sides:
                    yield x + across * (2 if down else 5), y + down * 2, across, down
                break
            ahead -= length


class Labels:
    """Tell it of lines and marks first, then place labels, the most important first."""

    def __init__(self, canvas: Canvas, bounds: Box) -> None:
        self._canvas, self._bounds = canvas, bounds
        self._taken: list[Box] = []
        self._segments: list[tuple[float, float, float, float, Point, Point]] = []

    def reserve(self, box: Box) -> None:
        self._taken.append(box)

    def avoid(self, line: Sequence[Point]) -> None:
        for start, end in pairwise(line):
            left, right = (start[0], end[0]) if start[0] < end[0] else (end[0], start[0])
            top, bottom = (start[1], end[1]) if start[1] < end[1] else (end[1], start[1])
            self._segments.append((left, top, right, bottom, start, end))

    def place(
        self, text: str, style: str, spots: Iterable[LabelPosition], symbols: bool = True, clear: bool = False
    ) -> bool:
        """Takes the first clear spot, or else, unless it must be `clear`, the one on fewest lines.

        Returns whether there was one. Users' text needs `symbols` off.
        """
        width, bounds = label_width(text, style), self._bounds
        best: tuple[int, Box, float, int] | None = None
        for x, y, across, down in spots:
            left, top = x + (across - 1) * width / 2, y + (down - 1) * _HEIGHT / 2
            right, bottom = left + width, top + _HEIGHT
            if left < bounds.left or right > bounds.right or top < bounds.top or bottom > bounds.bottom:
                continue
            box = Box(left, top, right, bottom)
            if self._is_taken(box):
                continue
            crossings = self._crossings(box)
            if best is None or crossings < best[0]:
                best = (crossings, box, x, across)
            if not crossings:
                break
        if best is None or (clear and best[0]):
            return False
        crossings, box, x, across = best
        self.reserve(box)
        write = self._canvas.formula if symbols else self._canvas.text
        write(x, box.top + _BASELINE, text, style + _ANCHORS[across] + (" halo" if crossings else ""))
        return True

    def _is_taken(self, box: Box) -> bool:
        left, top, right, bottom = box
        for other_left, other_top, other_right, other_bottom in self._taken:
            if (
                left < other_right + 4
                and other_left < right + 4
                and top < other_bottom
                and other_top < bottom
            ):
                return True
        return False

    def _crossings(self, box: Box) -> int:
        left, top, right, bottom = box
        near = [
            (start, end)
            for low_x, low_y, high_x, high_y, start, end in self._segments
            if low_x < right and left < high_x and low_y < bottom and top < high_y
        ]
        return sum([clip_segment(start, end, box) is not None for start, end in near])
