"""Compute against communication for one scheme: two bars on one time axis."""

from functools import partial

from shardwise.chapter.figures.parts.clocks import draw_clocks
from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn, Figure

_CONTROLS = {
    "dp": ("B", "DP", "axes"),
    "fsdp": ("B", "DP", "axes"),
    "tp": ("B", "TP", "F", "axes"),
    "mixed": ("B", "DP", "TP", "M_TP"),
    "ep": ("EP", "F", "k", "axes"),
    "pipeline": ("PP", "L", "W_dcn"),
    "cp": ("T", "CP", "axes"),
    "pods": ("B", "DP", "TP", "W_dcn"),
}


def _draw(key: str, canvas: Canvas, s: Setup) -> Drawn:
    scheme = SCHEMES[key]
    drawn = draw_clocks(canvas, 2, scheme.math_seconds(s), scheme.comms_seconds(s))
    return drawn._replace(summary=f"{scheme.title} is {drawn.summary}")


METERS = tuple(
    Figure(
        f"meter-{key}", f"{SCHEMES[key].title}: compute against communication", partial(_draw, key), controls
    )
    for key, controls in _CONTROLS.items()
)
