"""What a drawing tells the page's scripts: the text of a crosshair, and where a marker can be dragged.

The scripts pick the entry nearest to the pointer and show or send it. They compute nothing.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.geometry import Box


class CrosshairStop(NamedTuple):
    """One place that the crosshair stops at. All of its text is shown as plain text."""

    x: float
    y: float
    heading: str
    values: Sequence[str]  # one for each series; "" leaves that row out
    dots: Sequence[float | None] = ()  # pixels down the canvas, coloured as the series in turn


class DragStops(NamedTuple):
    """The pixels at which a marker stops along one axis, and the numbers that each stop sets."""

    pixels: Sequence[float]
    settings: Mapping[str, Sequence[float]]


_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def _attach(canvas: Canvas, name: str, data: Mapping[str, object]) -> None:
    # In single quotes, JSON's own need no escape.
    text = _encode(data).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("'", "&#39;")
    canvas.parts.append(f"<g data-{name}='{text}'></g>")


def add_readout(
    canvas: Canvas,
    box: Box,
    series: Sequence[tuple[str, str]],
    readings: Sequence[CrosshairStop],
    pick: Literal["x", "y", "xy"] = "x",
    start: int = 0,
) -> None:
    """One to a drawing. `series` are names with colour classes; the keyboard begins at reading `start`.

    `pick` is how the nearest reading is found: across for curves, down for rows, both ways for points.
    """
    rows = [
        (round(x), round(y), heading, values, [dot and round(dot) for dot in dots])
        for x, y, heading, values, dots in readings
    ]
    if rows:
        edges = [round(edge) for edge in box]
        _attach(
            canvas, "readout", {"box": edges, "pick": pick, "start": start, "series": series, "rows": rows}
        )


def _plain(value: float) -> float:
    return round(value) if value % 1 == 0 and abs(value) < 1e16 else value


def add_marker(canvas: Canvas, x: float, y: float, name: str, text: str, *tracks: DragStops) -> None:
    """A marker to drag across, or with two tracks down too. `name` and `text` say what and where it is."""
    canvas.circle(x, y, 11, "grip")
    canvas.circle(x, y, 5.5, "solid ringed")
    listed = [
        {
            "pixels": list(map(round, pixels)),
            "settings": {variable: list(map(_plain, values)) for variable, values in settings.items()},
        }
        for pixels, settings in tracks
    ]
    _attach(canvas, "drag", {"name": name, "text": text, "at": (round(x), round(y)), "tracks": listed})
