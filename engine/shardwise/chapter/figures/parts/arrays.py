"""Sharding notation, and arrays drawn as they are cut over a small mesh of chips."""

import re
from functools import cache
from typing import NamedTuple

from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import highlighted

_PIECE = re.compile(r"(?<![\w{])(?:([BDFE])(?:_(DP|TP))?\b|(d?W)_(in|out))|\{(\w+)\}")
_LOWERED = '<tspan class="sub" dy="3"{}>{}</tspan><tspan dy="-3">\u200b</tspan>'
_COLOURS = {"DP": "batch", "TP": "ffn"}


class Array(NamedTuple):
    """Each side is a dimension, with the mesh axis that cuts it if one does: "B" or "B_DP"."""

    name: str
    rows: str
    columns: str

    @property
    def notation(self) -> str:
        return f"{self.name}[{self.rows}, {self.columns}]"

    @property
    def axes(self) -> tuple[str, str]:
        return self.rows[2:], self.columns[2:]


class ChipGrid(NamedTuple):
    DP: int
    TP: int

    def ways(self, axis: str) -> int:
        return {"DP": self.DP, "TP": self.TP, "": 1}[axis]


def _piece(match: re.Match[str]) -> str:
    dimension, axis, matrix, which, symbol = match.groups()
    if matrix:  # plain, since the symbol W is a bandwidth
        return matrix + _LOWERED.format("", which)
    marked = f'<tspan data-sym="{dimension or symbol}">{dimension or symbol}</tspan>'
    return marked + (_LOWERED.format(f' data-sym="{axis}"', axis) if axis else "")


@cache
def _markup(text: str) -> str:
    return _PIECE.sub(_piece, text)


def label(canvas: Canvas, x: float, y: float, text: str, style: str = "") -> None:
    """Sets fixed text such as "W_in[D_DP, F]", where a dimension and its axis are symbols of their own."""
    canvas.parts.append(f'<text x="{x:.1f}" y="{y:.1f}" class="{style}">{_markup(text)}</text>')


def _key(axes: tuple[str, str], along: dict[str, int]) -> str:
    """Names a shard by its place on the axes that cut the array."""
    return "".join([f"{axis}{along[axis]}" for axis in ("DP", "TP") if axis in axes]) or "whole"


def draw_array(canvas: Canvas, x: float, y: float, w: float, h: float, array: Array, mesh: ChipGrid) -> None:
    down, across = array.axes
    rows, columns = mesh.ways(down), mesh.ways(across)
    for row in range(rows):
        for column in range(columns):
            canvas.rect(
                x + column * w / columns,
                y + row * h / rows,
                w / columns,
                h / rows,
                highlighted("shard residual", row == column == 0),
                key=_key(array.axes, {down: row, across: column}),
            )
    cuts = (
        (down, [f"M{x - 3:.1f} {y + row * h / rows:.1f}h{w + 6:.1f}" for row in range(1, rows)]),
        (
            across,
            [f"M{x + column * w / columns:.1f} {y - 3:.1f}v{h + 6:.1f}" for column in range(1, columns)],
        ),
    )
    for axis, lines in cuts:
        if lines:
            canvas.path("".join(lines), f"line cut {_COLOURS[axis]}")


def draw_sign(canvas: Canvas, x: float, y: float, product: bool) -> None:
    """Draws a matmul's dot, or the arrow to its result, between two arrays and centred on (x, y)."""
    if product:
        canvas.circle(x, y, 2.25, "solid")
    else:
        canvas.path(f"M{x - 8:.1f} {y:.1f}h16m-5 -4l5 4l-5 4", "line cut")


def chip_says(mesh: ChipGrid, dp: int, tp: int) -> str:
    places = [f"{axis} rank {at}" for axis, at in (("DP", dp), ("TP", tp)) if mesh.ways(axis) > 1]
    where = f" ({', '.join(places)})" if places else ""
    return f"Chip {dp * mesh.TP + tp}{where} holds the filled shards."


def draw_mesh(canvas: Canvas, x: float, y: float, pitch: float, mesh: ChipGrid, flat: bool = False) -> None:
    """DP runs down and TP across, or the other way if `flat`. The axes' names go above and to the left."""
    down, across = ("TP", "DP") if flat else ("DP", "TP")
    side = pitch - 4
    if mesh.ways(across) > 1:
        canvas.formula(x + (mesh.ways(across) * pitch - 4) / 2, y - 7, f"{{{across}}} →", "small middle")
    if mesh.ways(down) > 1:
        middle = y + mesh.ways(down) * pitch / 2
        canvas.formula(x - 14, middle - 6, f"{{{down}}}", "small middle")
        canvas.text(x - 14, middle + 10, "↓", "small middle")
    for dp in range(mesh.DP):
        for tp in range(mesh.TP):
            left, top = (x + dp * pitch, y + tp * pitch) if flat else (x + tp * pitch, y + dp * pitch)
            lights = f"whole DP{dp} TP{tp} DP{dp}TP{tp}"
            with canvas.group(
                highlighted("spot chip", dp == tp == 0), lights=lights, says=chip_says(mesh, dp, tp)
            ):
                canvas.rect(left + 0.5, top + 0.5, side, side, "", radius=4)
                number = str(dp * mesh.TP + tp)
                canvas.text(left + side / 2 + 0.5, top + side / 2 + 4.5, number, "small middle")
