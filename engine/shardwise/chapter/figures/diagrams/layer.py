"""The layer that the chapter shards: two matmuls, with the reader's dimensions."""

from typing import NamedTuple

from shardwise.chapter.figures.parts.arrays import draw_sign, label
from shardwise.chapter.rooflines import layer
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted, rect_path
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import count, scientific, size

_COMPRESSION = 0.18  # a side goes with this power of its dimension, or B would dwarf the rest
_LEAST_SIDE = 14
_MOST_TICKS = 128
_COLOURS = {"B": "batch", "D": "residual", "F": "ffn"}


class _Matrix(NamedTuple):
    name: str
    rows: str
    columns: str
    bytes: float
    copies: float = 1  # one for each expert


def _matrix(canvas: Canvas, s: Setup, matrix: _Matrix, x: float, top: float, room: float) -> None:
    sizes = {"B": s.B, "D": s.D, "F": s.F}
    h, w = (
        max(_LEAST_SIDE, room * (sizes[name] / max(sizes.values())) ** _COMPRESSION)
        for name in (matrix.rows, matrix.columns)
    )
    left, upper = x - w / 2, top + 28 + (room - h) / 2
    label(canvas, x, top + 12, f"{matrix.name}[{matrix.rows}, {matrix.columns}]", "middle")
    for behind in range(min(round(matrix.copies) - 1, 2), 0, -1):
        canvas.rect(left + 4 * behind, upper - 4 * behind, w, h, "tint outline experts")
    canvas.rect(
        left, upper, w, h, "partial" if matrix.name[0] == "W" else "shard residual", array=matrix.name
    )
    canvas.line(left, upper, left, upper + h, f"thick {_COLOURS[matrix.rows]}")
    canvas.line(left, upper + h, left + w, upper + h, f"thick {_COLOURS[matrix.columns]}")
    y = top + room + 46
    canvas.text(x, y, f"{count(sizes[matrix.rows])} × {count(sizes[matrix.columns])}", "small middle")
    stack = f"all {count(matrix.copies)}: " if matrix.copies > 1 else ""
    canvas.text(x, y + 15, stack + size(matrix.bytes), "small muted middle")


def _matmul(canvas: Canvas, s: Setup, left: float, right: float, y: float, flops: float) -> None:
    canvas.path(f"M{left} {y - 5}v5H{right}v-5", "line compute")
    used = "" if not s.is_moe else "{k}·" if s.D_r == s.D else "{k_eff}·"
    text = f"2·{{B}}·{{D}}·{used}{{F}} = {scientific(flops)} FLOPs"
    canvas.formula((left + right) / 2, y + 16, text, "small middle")


def _experts(canvas: Canvas, s: Setup, top: float) -> str:
    """A tick an expert, with those of one token filled: the shared ones first, the routed ones spread."""
    ticks = min(round(s.E), _MOST_TICKS // (2 if canvas.narrow else 1))
    pitch = min(canvas.width / ticks, 28)
    idle = "".join([rect_path(i * pitch, top + 3, pitch - 1.5, 10) for i in range(ticks)])
    canvas.path(idle if ticks == s.E else rect_path(0, top + 3, ticks * pitch, 10), "cells")
    each = ticks * pitch / s.E
    used = [
        *range(round(s.shared)),
        *(s.shared + int((i + 0.5) * s.E_r / s.k_r) for i in range(round(s.k_r))),
    ]
    width = max(each - 1.5, 1.5)
    canvas.path(
        "".join([rect_path(min(i * each, canvas.width - width), top, width, 16) for i in used]),
        "solid experts",
    )
    shared = f", {s.shared:,.0f} shared" if s.shared else ""
    said = f"A token uses {{k}} = {s.k:,.0f} of {{E}} = {counted(s.E, 'expert')}{shared}."
    canvas.formula(0, top + 33, said, "small")
    if s.D_r != s.D:
        canvas.formula(0, top + 49, f"Routed experts have {count(s.D_r)} in place of {{D}}.", "small muted")
    return " " + said.replace("{", "").replace("}", "")


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    activations, weights = layer.activation_bytes(s), layer.weight_bytes(s) / 2
    matrices = (
        _Matrix("In", "B", "D", activations),
        _Matrix("W_in", "D", "F", weights, s.E),
        _Matrix("Tmp", "B", "F", activations * s.k * s.F / s.D, s.k),
        _Matrix("W_out", "F", "D", weights, s.E),
        _Matrix("Out", "B", "D", activations),
    )
    flops = layer.forward_flops(s) / 2
    rows, room = ((matrices[:3], matrices[2:]), 72) if canvas.narrow else ((matrices,), 100)
    row_px = room + 110
    for row, shown in enumerate(rows):
        pitch, top = canvas.width / len(shown), row * row_px
        for i, matrix in enumerate(shown):
            _matrix(canvas, s, matrix, (i + 0.5) * pitch, top, room)
            if i:
                draw_sign(canvas, i * pitch, top + 28 + room / 2, product=i % 2 == 1)
        spans = [(4, 324)] if canvas.narrow else [(20, 334), (346, 660)]
        for left, right in spans:
            _matmul(canvas, s, left, right, top + room + 74, flops)
    height = len(rows) * row_px - 12
    summary = (
        f"In, {count(s.B)} by {count(s.D)}, is {size(activations)}. W_in and W_out, {count(s.D)} by "
        f"{count(s.F)}, are {size(weights)} each. Each of the two matmuls takes {scientific(flops)} FLOPs."
    )
    if s.is_moe:
        summary += _experts(canvas, s, height + 12)
        height += 50 if s.D_r == s.D else 66
    return Drawn(height, summary)


LAYER = Figure("layer", "One layer, before any sharding", _draw, ("B", "D", "F"))
