"""What a drawing tells the page's scripts: the text of a crosshair, and where a marker can be dragged.

The scripts pick the entry nearest to the pointer and show or send it. They compute nothing.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from shardwise.figures.canvas import Canvas
from shardwise.figures.geometry import Box


class Reading(NamedTuple):
    """One place that the crosshair stops at. All of its text is shown as plain text."""

    x: float
    y: float
    heading: str
    values: Sequence[str]  # one for each series; "" leaves that row out
    dots: Sequence[float | None] = ()  # each series' pixel down the canvas, where it has one


class Stop(NamedTuple):
    """One place that a marker stops at, and the variables that it sets there."""

    pixel: float
    settings: Mapping[str, float]


def _attach(canvas: Canvas, name: str, data: Mapping[str, object]) -> None:
    with canvas.group(**{name: json.dumps(data, ensure_ascii=False, separators=(",", ":"))}):
        pass


def add_readout(
    canvas: Canvas,
    box: Box,
    series: Sequence[tuple[str, str]],
    readings: Sequence[Reading],
    pick: Literal["x", "y", "xy"] = "x",
    start: int = 0,
) -> None:
    """One to a drawing. `series` are names with colour classes; the keyboard begins at reading `start`.

    `pick` is how the nearest reading is found: across for curves, down for rows, both ways for points.
    """
    rows = [
        (round(x, 1), round(y), heading, values, [None if dot is None else round(dot) for dot in dots])
        for x, y, heading, values, dots in readings
    ]
    if rows:
        edges = [round(edge) for edge in box]
        _attach(
            canvas, "readout", {"box": edges, "pick": pick, "start": start, "series": series, "rows": rows}
        )


def add_marker(
    canvas: Canvas,
    x: float,
    y: float,
    name: str,
    text: str,
    across: Sequence[Stop],
    down: Sequence[Stop] = (),
) -> None:
    """A marker to drag, one to a drawing. `name` and `text` say what it is and where it stands."""
    canvas.circle(x, y, 11, "grip")
    canvas.circle(x, y, 5.5, "solid ringed")
    stops = [
        sorted(
            [(round(pixel, 1), [f"{value:.0f}" for value in settings.values()]) for pixel, settings in axis]
        )
        for axis in (across, down)
    ]
    names = [list(axis[0].settings) if axis else [] for axis in (across, down)]
    at = (round(x, 1), round(y, 1))
    _attach(canvas, "drag", {"name": name, "text": text, "at": at, "variables": names, "stops": stops})
