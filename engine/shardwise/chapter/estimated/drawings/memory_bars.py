"""Rows of stacked bars, each a chip's memory, against the most that fits."""

from collections.abc import Sequence
from typing import NamedTuple

from shardwise.chapter.figures.parts.memory_colours import MEMORY_PARTS
from shardwise.estimator.memory.peak import Memory
from shardwise.explorable.drawing.bars import legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn
from shardwise.notation import size

TOP, _BAR = 22, 16


class MemoryRow(NamedTuple):
    name: str
    memory: Memory | None
    remark: str = ""  # stands in place of a bar


def row_px(canvas: Canvas) -> int:
    return 44 if canvas.narrow else 30


def draw_rows(canvas: Canvas, rows: Sequence[MemoryRow], limit: float, reach: float, lit: int = -1) -> Drawn:
    """A bar that passes `reach` is broken, and keeps its proportions. Row `lit` is picked out."""
    left, right = (6, canvas.width - 6) if canvas.narrow else (178, canvas.width - 96)
    scale, pitch = Scale(Axis("", 0, reach), left, right), row_px(canvas)
    limit_x, said, rule = scale(limit), [], []
    for at, (name, memory, remark) in enumerate(rows):
        y = TOP + at * pitch
        top, baseline = (y + 22, y + 16) if canvas.narrow else (y + 7, y + 19.5)
        if at == lit:
            canvas.rect(0, y, canvas.width, pitch, "panel", radius=5)
        with canvas.group(row=name):
            canvas.text(6, baseline, name, "strong" if at == lit else "" if memory else "muted")
            if memory is None:
                canvas.text(canvas.width - 6, baseline, remark, "small muted end")
                continue
            shrink = min(1, 1.001 * reach / memory.total)
            stacked_bar(canvas, scale, top, _BAR, MEMORY_PARTS, [shrink * held for held in memory])
            fits = memory.total <= limit
            result = f"✓ {size(memory.total)}" if fits else size(memory.total)
            style = "end strong" if fits else "end muted"
            canvas.text(canvas.width - 6, baseline, result, style, total=round(memory.total))
        rule.append(f"M{limit_x:.1f} {top - 3}v{_BAR + 6}")
        said.append(f"{name}: {size(memory.total)}, which {'fits' if fits else 'does not fit'}.")
    bottom = TOP + len(rows) * pitch
    # On a phone the names stand between the bars, so the line is drawn bar by bar.
    line = "".join(rule) if canvas.narrow else f"M{limit_x:.1f} {TOP - 5}V{bottom}"
    canvas.path(line, "line paper casing")
    canvas.path(line, "line", mark="HBM")
    label = f"the most that fits: {size(limit)}"
    half = label_width(label, "small strong") / 2
    canvas.text(min(max(limit_x, half), canvas.width - half), 12, label, "small strong middle")
    return Drawn(legend(canvas, 6 if canvas.narrow else left, bottom + 6, MEMORY_PARTS), " ".join(said))
