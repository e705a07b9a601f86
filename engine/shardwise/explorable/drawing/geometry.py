"""Boxes and lines, in pixels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from shardwise.explorable.drawing.canvas import Point

_UNSEEN_PX = 0.05


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


def clip_segment(start: Point, end: Point, box: Box) -> tuple[Point, Point] | None:
    """The part of a segment that lies in the box, if any."""
    (x, y), (left, top, right, bottom) = start, box
    dx, dy = end[0] - x, end[1] - y
    enter, leave = 0.0, 1.0
    for step, low, high in ((dx, left - x, right - x), (dy, top - y, bottom - y)):
        if step:
            near, far = (low / step, high / step) if step > 0 else (high / step, low / step)
            enter, leave = max(enter, near), min(leave, far)
        elif low > 0 or high < 0:
            return None
    if enter > leave:
        return None
    return (x + enter * dx, y + enter * dy) if enter else start, (
        end if leave == 1 else (x + leave * dx, y + leave * dy)
    )


def simplified(points: Sequence[Point]) -> list[Point]:
    """The line without the points at which it runs straight on."""
    if len(points) < 3:
        return list(points)
    kept = [points[0]]
    for (x, y), (next_x, next_y) in pairwise(points[1:]):
        last_x, last_y = kept[-1]
        dx, dy = next_x - last_x, next_y - last_y
        if abs((x - last_x) * dy - (y - last_y) * dx) > _UNSEEN_PX * (abs(dx) + abs(dy)):
            kept.append((x, y))
    return [*kept, points[-1]]


def clip_line(points: Sequence[Point], box: Box) -> list[list[Point]]:
    """The runs of a line that lie in the box."""
    left, top, right, bottom = roomy = Box(
        box.left - 0.01, box.top - 0.01, box.right + 0.01, box.bottom + 0.01
    )
    turns = simplified(points)
    if all(left <= x <= right and top <= y <= bottom for x, y in turns):
        return [turns] if turns[1:] else []
    runs: list[list[Point]] = []
    for start, end in pairwise(turns):
        if inside := clip_segment(start, end, roomy):
            if runs and runs[-1][-1] == inside[0]:
                runs[-1].append(inside[1])
            else:
                runs.append(list(inside))
    return runs


def clamp_line(points: Sequence[Point], box: Box) -> list[Point]:
    """A line from left to right that follows the box's top or bottom wherever it would leave by it."""
    held = [(x, min(max(y, box.top), box.bottom)) for x, y in points[:1]]
    for start, (x, y) in pairwise(simplified(points)):
        held += [*(clip_segment(start, (x, y), box) or ()), (x, min(max(y, box.top), box.bottom))]
    return list(dict.fromkeys(held))
