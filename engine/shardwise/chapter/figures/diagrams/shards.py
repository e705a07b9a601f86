"""The sharding notation: one array, cut four ways over a mesh of eight chips."""

from shardwise.chapter.figures.parts.arrays import Array, ChipGrid, chip_says, draw_array, draw_mesh, label
from shardwise.chapter.rooflines.layer import activation_bytes
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted, status_line
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, size

_MESH = ChipGrid(DP=4, TP=2)
_CUTS = [Array("In", rows, columns) for columns in ("D", "D_TP") for rows in ("B", "B_DP")]


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    if canvas.narrow:
        draw_mesh(canvas, 78, 20, 44, _MESH, flat=True)
        places, w, h = [(82 + 164 * (i % 2), 162 + 176 * (i // 2)) for i in range(4)], 96, 84
        status_line(canvas, 0, 128, chip_says(_MESH, 0, 0), "chip")
    else:
        draw_mesh(canvas, 28, 24, 33, _MESH)
        canvas.text(59, 172, "8 chips", "small muted middle")
        places, w, h = [(190 + 140 * i, 14) for i in range(4)], 88, 112
        status_line(canvas, 0, 216, f"{chip_says(_MESH, 0, 0)} Point at another.", "chip")
    said = []
    for array, (x, y) in zip(_CUTS, places, strict=True):
        rows, columns = (_MESH.ways(axis) for axis in array.axes)
        held = f"{size(activation_bytes(s) / (rows * columns))} a chip"
        copies = counted(_MESH.DP * _MESH.TP // (rows * columns), "copy", "copies")
        label(canvas, x, y, array.notation, "middle")
        draw_array(canvas, x - w / 2, y + 12, w, h, array, _MESH)
        canvas.text(x, y + h + 30, f"{count(s.B / rows)} × {count(s.D / columns)}", "small middle")
        canvas.text(x, y + h + 45, held, "small middle")
        canvas.text(x, y + h + 60, copies, "small muted middle")
        said.append(f"{array.notation}: {held}, {copies}")
    height = 488 if canvas.narrow else 222
    return Drawn(height, f"One array on a mesh of DP {_MESH.DP} by TP {_MESH.TP}. {'; '.join(said)}.")


SHARDS = Figure("shards", "Four ways to hold one array on eight chips", _draw, ("B", "D"))
