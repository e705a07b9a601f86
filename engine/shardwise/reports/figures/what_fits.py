"""What fits, by sequence length and microbatch, and which saving of memory each cell takes."""

from collections.abc import Callable

from shardwise.explorable.drawing.bars import Segment, block, legend
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.geometry import Box
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.figure import Drawn
from shardwise.planner.fit.limits import CHECKPOINTING, NOTHING, OFFLOADING, Grid

Cell = tuple[int, int]  # a length and a microbatch

_SAVINGS = {
    NOTHING: Segment("fits as it is", "compute"),
    CHECKPOINTING: Segment("with checkpointing", "compute faint"),
    OFFLOADING: Segment("with offloading too", "residual", "tint"),
}
_LEFT, _TOP, _ROW, _GAP = 26, 20, 19, 2


def _length_words(length: int) -> str:
    return f"{length // 1024}k" if length % 1024 == 0 else f"{length:,}"


def draw_what_fits(canvas: Canvas, grid: Grid, own: Cell | None, picks: Callable[[Cell], str]) -> Drawn:
    """`own` is the job's cell. `picks` gives what the page sets to try a cell that fits."""
    pitch = (canvas.width - _LEFT) / len(grid.lengths)
    bottom = _TOP + _ROW * len(grid.microbatches)
    canvas.text(0, 11, "batch per device", "small muted")
    for row, microbatch in enumerate(grid.microbatches):
        canvas.text(_LEFT - 7, bottom - _ROW * row - 6, str(microbatch), "small muted end")
    stops: list[CrosshairStop] = []
    start = 0
    for column, length in enumerate(grid.lengths):
        x = _LEFT + column * pitch
        canvas.text(x + pitch / 2, bottom + 14, _length_words(length), "small muted middle")
        for row, microbatch in enumerate(grid.microbatches):
            y, saving = bottom - _ROW * (row + 1), grid.cells.get((length, microbatch))
            if saving:
                with canvas.group(point=len(stops), picks=picks((length, microbatch))):
                    block(canvas, x + _GAP / 2, y, pitch - _GAP, _ROW - _GAP, _SAVINGS[saving])
            else:
                canvas.rect(x + _GAP / 2, y, pitch - _GAP, _ROW - _GAP, "panel")
            middle = x + pitch / 2, y + (_ROW - _GAP) / 2
            if own == (length, microbatch):
                start = len(stops)
                canvas.circle(*middle, 5, "solid ringed", mark="own")
            said = _SAVINGS[saving].name if saving else "not sure to fit"
            stops.append(CrosshairStop(*middle, f"{microbatch} × {length:,} tokens", [said]))
    canvas.text(canvas.width, 11, "by sequence length, in tokens", "small muted end")
    add_readout(canvas, Box(_LEFT, _TOP, canvas.width, bottom), [("memory", "")], stops, "xy", start)
    used = [part for saving, part in _SAVINGS.items() if saving in grid.cells.values()]
    largest = (
        f"{max(size for at, size in grid.cells if at == length)} at {length:,} tokens"
        for length in sorted({length for length, _ in grid.cells})
    )
    summary = f"The largest batch per device that fits: {', '.join(largest) or 'none'}."
    return Drawn(legend(canvas, 0 if canvas.narrow else _LEFT, bottom + 22, used), summary)
