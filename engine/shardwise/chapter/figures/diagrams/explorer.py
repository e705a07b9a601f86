"""One scheme at a time: how it cuts the layer's arrays, what it moves, and whether that hides."""

from shardwise.chapter.figures.parts.arrays import (
    Array,
    ChipGrid,
    chip_says,
    draw_array,
    draw_mesh,
    draw_sign,
    label,
)
from shardwise.chapter.figures.parts.clocks import draw_clocks
from shardwise.chapter.rooflines.layer import activation_bytes, weight_bytes
from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.rooflines.transfers import LayerCollective, degrees, transfers
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted, status_line
from shardwise.explorable.figure import Drawn, Figure
from shardwise.notation import size

# The sides of In (and of Out), of W_in and of W_out.
_CUTS = {
    "dp": (("B_DP", "D"), ("D", "F"), ("F", "D")),
    "fsdp": (("B_DP", "D"), ("D_DP", "F"), ("F", "D_DP")),
    "tp": (("B", "D_TP"), ("D", "F_TP"), ("F_TP", "D")),
    "mixed": (("B_DP", "D_TP"), ("D_DP", "F_TP"), ("F_TP", "D_DP")),
}
_SIDE_PX = {"B": 88, "D": 56, "F": 88}
_ROW_PX = 20


def _arrays(canvas: Canvas, s: Setup, mesh: ChipGrid, top: float) -> list[str]:
    ways = degrees(s, s.scheme) | {"": 1}
    activations, w_in, w_out = _CUTS[s.scheme]
    arrays = [
        Array("In", *activations),
        Array("W_in", *w_in),
        Array("W_out", *w_out),
        Array("Out", *activations),
    ]
    centres, scale = ((48, 157, 273), 0.8) if canvas.narrow else ((222, 352, 486, 620), 1.0)
    middle = top + 24 + 44 * scale
    said = []
    edge = 0.0
    for array, x in zip(arrays, centres, strict=False):
        w, h = (_SIDE_PX[side[0]] * scale for side in (array.columns, array.rows))
        whole = weight_bytes(s) / 2 if array.name[0] == "W" else activation_bytes(s)
        share = whole / (ways[array.axes[0]] * ways[array.axes[1]])
        held = f"{size(share)} a chip" if share >= 1 else "under a byte"
        label(canvas, x, top + 12, array.notation, "middle")
        draw_array(canvas, x - w / 2, middle - h / 2, w, h, array, mesh)
        canvas.text(x, middle + 44 * scale + 17, held, "small middle")
        if s.is_moe and array.name[0] == "W":
            canvas.text(x, middle + 44 * scale + 32, counted(s.E, "expert"), "small experts middle")
        if edge:
            draw_sign(canvas, (edge + x - w / 2) / 2, middle, product=array.name != "Out")
        edge = x + w / 2
        said.append(f"{array.notation}, {held}")
    return said


def _moves(canvas: Canvas, x: float, y: float, w: float, title: str, moves: list[LayerCollective]) -> str:
    canvas.text(x, y, title, "strong")
    canvas.text(x + w, y, "a chip sends", "small muted end")
    canvas.line(x, y + 6, x + w, y + 6, "grid")
    if not moves:
        canvas.text(x, y + _ROW_PX + 2, "Nothing moves.", "small muted")
    for row, move in enumerate(moves, 1):
        baseline = y + row * _ROW_PX + 2
        canvas.text(x, baseline, move.collective, "small network")
        label(canvas, x + 94, baseline, move.arrays, "small")
        canvas.formula(x + 198, baseline, f"over {{{move.axis}}}", "small muted")
        canvas.text(x + w, baseline, size(move.bytes), "small end", sent=title.lower())
    listed = [f"{move.collective} of {move.arrays} over {move.axis}, {size(move.bytes)}" for move in moves]
    return f"{title}: {'; '.join(listed) or 'nothing moves'}."


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    ways = degrees(s, s.scheme)
    mesh = ChipGrid(DP=min(round(ways["DP"]), 4), TP=min(round(ways["TP"]), 2 if s.scheme == "mixed" else 4))
    real = " × ".join(
        f"{{{axis}}} {n:,.0f}" for axis, n in ways.items() if axis in "".join(_CUTS[s.scheme][0])
    )
    drawn = mesh.DP * mesh.TP
    note = f"Bytes are for {real}" + (f"; {drawn} chips drawn." if drawn < ways["DP"] * ways["TP"] else ".")
    forward, backward = transfers(s, s.scheme)
    if canvas.narrow:
        flat = s.scheme != "tp"
        rows, columns = (mesh.TP, mesh.DP) if flat else mesh
        draw_mesh(canvas, 166 - 22 * columns, 20, 44, mesh, flat)
        top = 32 + 44 * (2 if s.scheme == "mixed" else rows)
        cuts = _arrays(canvas, s, mesh, top)
        status_line(canvas, 0, top + 146, chip_says(mesh, 0, 0), "chip")
        canvas.formula(0, top + 162, note, "small muted")
        y = top + 192
        said = [_moves(canvas, 0, y, canvas.width, "Forward", forward)]
        y += _ROW_PX * max(1, len(forward)) + 32
        said.append(_moves(canvas, 0, y, canvas.width, "Backward", backward))
        y += _ROW_PX * len(backward) + 32
    else:
        draw_mesh(canvas, 80 - 15 * mesh.TP, 84 - 15 * mesh.DP, 30, mesh)
        cuts = _arrays(canvas, s, mesh, 2)
        status_line(canvas, 0, 168, chip_says(mesh, 0, 0), "chip")
        canvas.formula(canvas.width, 168, note, "small muted end")
        said = [
            _moves(canvas, 0, 202, 324, "Forward", forward),
            _moves(canvas, 356, 202, 324, "Backward", backward),
        ]
        y = 202 + 4 * _ROW_PX + 30
    scheme = SCHEMES[s.scheme]
    canvas.text(0, y, f"One layer’s {'backward' if s.scheme == 'dp' else 'forward'} pass", "strong")
    clocks = draw_clocks(canvas, y + 10, scheme.math_seconds(s), scheme.comms_seconds(s))
    return Drawn(clocks.height, f"{scheme.title}: {'; '.join(cuts)}. {' '.join(said)} It is {clocks.summary}")


EXPLORER = Figure(
    "explorer", "What each scheme cuts and moves", _draw, ("scheme", "B", "DP", "TP", "axes", "M_TP")
)
