"""A plot of one value against another. Draw in this order: shading, `frame`, curves and marks, labels."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import dist
from typing import NamedTuple, Self

from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, Point, text_width
from shardwise.explorable.drawing.geometry import Box, clip_line
from shardwise.explorable.drawing.labels import Labels, along, around
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, Scale, cached_text

Line = list[Point]

_TITLE_ROOM = 26
_LEAST_LEFT = 48
_TICK_GAP_DOWN = 26


class Series(NamedTuple):
    """A row of the crosshair's readout: a value, or None, for each place that it stops at."""

    name: str
    colour: str
    values: Sequence[float | None]
    show: Callable[[float], str]
    scale: Scale | None = None  # given, the crosshair puts a dot at the value


def _hashable(axis: Axis) -> Axis:
    return axis._replace(ticks=tuple(axis.ticks)) if isinstance(axis.ticks, list) else axis


@lru_cache(maxsize=64)
def _room_for_ticks(y: Axis, height: float) -> float:
    ticks = Scale(y, height, 0).ticks(_TICK_GAP_DOWN)
    return max([_LEAST_LEFT, *[text_width(y.show(value), SMALL_PX) + 6 for value in ticks]])


def draw_x_axis(canvas: Canvas, scale: Scale, y: float, gap: float, labels: bool = True) -> None:
    """A line with ticks at least `gap` apart. A label that would touch the one before it is left out."""
    values = scale.ticks(gap)
    stubs = "".join([f"M{x:.1f} {y:.0f}v4" for x in scale.pixels(values)])
    canvas.path(f"M{scale.start:.1f} {y:.0f}H{scale.end:.1f}{stubs}", "line axis")
    free_from = 0.0
    for value in values if labels else ():
        text = scale.axis.show(value)
        half = text_width(text, SMALL_PX) / 2
        x = min(max(scale(value), half), canvas.width - half)
        if x - half >= free_from:
            canvas.text(x, y + 19, text, "small muted middle")
            free_from = x + half + 4


@lru_cache(maxsize=64)
def _frame(width: int, box: Box, x: Axis, y: Axis, x_labels: bool) -> list[str]:
    """Axes seldom change with the state, so their marks are kept."""
    canvas, down = Canvas(width), Scale(y, box.bottom, box.top)
    canvas.formula(0, box.top - 13, y.title, "small muted")
    values = [value for value in down.ticks(_TICK_GAP_DOWN) if y.show(value)]
    canvas.path("".join([f"M{box.left:.1f} {at:.1f}H{box.right}" for at in down.pixels(values)]), "line grid")
    for value in values:
        canvas.text(box.left - 6, down(value) + 4, y.show(value), "small muted end")
    draw_x_axis(canvas, Scale(x, box.left, box.right), box.bottom, 38 if canvas.narrow else 46, x_labels)
    if x_labels:
        canvas.formula((box.left + box.right) / 2, box.bottom + 37, x.title, "small muted middle")
    return canvas.parts


class Chart:
    """The y axis's title stands at `top`, over a plot `height` tall. Methods take values, not pixels."""

    def __init__(
        self, canvas: Canvas, x: Axis, y: Axis, height: float, top: float = 0, left: float = 0
    ) -> None:
        top += _TITLE_ROOM
        self.canvas = canvas
        self.y = Scale(y, top + height, top)
        left = max(left, _room_for_ticks(_hashable(y), height))
        self.box = Box(left, top, canvas.width - 12, top + height)
        self.x = Scale(x, self.box.left, self.box.right)
        self.labels = Labels(canvas, Box(left + 2, top, canvas.width, top + height - 1))

    @classmethod
    def pair(cls, canvas: Canvas, x: Axis, upper: Axis, lower: Axis, height: float) -> tuple[Self, Self]:
        """Two plots, one over the other, whose x axes line up."""
        left = max(_room_for_ticks(_hashable(y), height) for y in (upper, lower))
        first = cls(canvas, x, upper, height, left=left)
        return first, cls(canvas, x, lower, height, first.box.bottom + 12, left)

    @property
    def bottom(self) -> float:
        """Where the chart ends, under the x axis's title."""
        return self.box.bottom + 42

    def frame(self, x_labels: bool = True) -> None:
        """The grid, the ticks and the titles. A chart that shares its x with one below needs no labels."""
        x, y = _hashable(self.x.axis), _hashable(self.y.axis)
        self.canvas.parts += _frame(self.canvas.width, self.box, x, y, x_labels)

    def curve(self, points: Iterable[tuple[float, float | None]], style: str, **data: object) -> Line:
        """Clipped to the plot, and broken where a value is None. Returns its longest run, for `name`."""
        pieces: list[Line] = [[]]
        for x, y in points:
            if y is None:
                pieces.append([])
            else:
                pieces[-1].append((self.x(x), self.y(y)))
        runs = [run for piece in pieces if piece for run in clip_line(piece, self.box)]
        for run in runs:
            self.canvas.polyline(run, style, **data)
            self.labels.avoid(run)
        return max(runs, key=lambda run: dist(run[0], run[-1]), default=[])

    def vertical_rule(self, x: float, style: str, **data: object) -> Line:
        """A rule from the top of the plot to the bottom, if `x` is on the axis."""
        return self.curve([(x, self.y.axis.high), (x, self.y.axis.low)], style, **data)

    def horizontal_rule(self, y: float, style: str, **data: object) -> Line:
        """A rule from the left of the plot to the right, if `y` is on the axis."""
        return self.curve([(self.x.axis.low, y), (self.x.axis.high, y)], style, **data)

    def shade(self, style: str, x: Point | None = None, y: Point | None = None, **data: object) -> Box:
        """Fills the plot between two values of x, two of y, or both."""
        left, right = map(self.x.clamped, x) if x else (self.box.left, self.box.right)
        bottom, top = map(self.y.clamped, y) if y else (self.box.bottom, self.box.top)
        if left < right and top < bottom:
            self.canvas.rect(left, top, right - left, bottom - top, style, 0, **data)
        return Box(left, top, right, bottom)

    def pin(self, x: float, y: float, radius: float) -> Point:
        """The pixel of a point, held inside the plot. Labels keep `radius` away from it."""
        at_x, at_y = self.x.clamped(x), self.y.clamped(y)
        self.labels.reserve(Box(at_x - radius + 4, at_y - radius, at_x + radius - 4, at_y + radius))
        return at_x, at_y

    def dot(self, x: float, y: float, style: str = "", radius: float = 4.5, **data: object) -> Point:
        """Hollow, and at the edge, if the point is off the plot."""
        at = self.pin(x, y, radius)
        fill = "solid ringed" if self.x.contains(x) and self.y.contains(y) else "hollow"
        self.canvas.circle(at[0], at[1], radius, f"{fill} {style}".strip(), **data)
        return at

    def name(self, line: Line, text: str, style: str, share: float = 0.85, side: int = 0) -> bool:
        """Labels a line near `share` of the way along it.

        `side` keeps the label under the line (1) or over it (-1); for an upright, right or left.
        """
        if line and line[0][0] == line[-1][0]:
            sides = [(across, 0) for across in ([side] if side else (1, -1))]
        else:
            sides = [(across, down) for down in ([side] if side else (-1, 1)) for across in (1, -1)]
        return self.labels.place(text, f"small {style}", along(line, share, sides))

    def note(self, at: Point, text: str, style: str = "strong", gap: float = 9) -> bool:
        """Labels the pixel that `dot` or `pin` returned."""
        return self.labels.place(text, f"small {style}", around(*at, gap))

    def readout(
        self,
        xs: Sequence[float],
        heading: Callable[[float], str],
        series: Sequence[Series],
        present: float = 0,
        bottom: float = 0,
    ) -> None:
        """A crosshair that stops at `xs`, from `present` on. `bottom` carries it over a chart below."""
        texts = [[cached_text(one.show, value) for value in one.values] for one in series]
        dots = [one.scale.visible_pixels(one.values) if one.scale else [None] * len(xs) for one in series]
        columns = zip(self.x.pixels(xs), xs, zip(*texts, strict=True), zip(*dots, strict=True), strict=True)
        readings = [
            CrosshairStop(pixel, 0, cached_text(heading, x), values, at) for pixel, x, values, at in columns
        ]
        box = self.box._replace(bottom=bottom or self.box.bottom)
        start = min(sum([x < present for x in xs]), len(xs) - 1)
        add_readout(self.canvas, box, [(one.name, one.colour) for one in series], readings, start=start)
