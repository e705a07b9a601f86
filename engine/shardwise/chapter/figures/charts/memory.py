"""What one chip holds under each stage of ZeRO and under the mix, against its HBM."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.memory_colours import ACTIVATIONS, GRADIENTS, OPTIMIZER, WEIGHTS
from shardwise.chapter.rooflines.memory import footprint
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.bars import legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.geometry import Box
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import at_least
from shardwise.notation import percent, size

_PARTS = (WEIGHTS, GRADIENTS, OPTIMIZER, ACTIVATIONS._replace(name="checkpoints"))
_STAGES = ("DP (ZeRO-0)", "ZeRO-1", "ZeRO-2", "FSDP (ZeRO-3)")
# In multiples of HBM. Longer bars are broken off, so that the line and the short bars stay in view.
_SHORTEST_AXIS, _USUAL_AXIS, _LONGEST_AXIS = 1.25, 10, 24
_BAR, _TOP = 18, 22


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    narrow = canvas.narrow
    rows = [(name, s.DP, footprint(s, stage)) for stage, name in enumerate(_STAGES)]
    rows.append(("FSDP + TP", s.N, footprint(s, 3, s.TP)))
    whole, zero1 = (held.total / s.HBM for _, _, held in rows[:2])
    reach = s.HBM * min(max(whole, _SHORTEST_AXIS), max(1.15 * zero1, _USUAL_AXIS), _LONGEST_AXIS)
    left, right, row_px = (0, canvas.width, 50) if narrow else (108, canvas.width - 156, 34)
    scale = Scale(Axis("", 0, reach), left, right)
    limit, bottom = scale(s.HBM), _TOP + row_px * len(rows)

    label = f"HBM: {size(s.HBM)}"
    half = label_width(label, "small strong") / 2
    canvas.text(min(max(limit, half), canvas.width - half), 12, label, "small strong middle")
    readings, said = [], []
    for at, (name, chips, held) in enumerate(rows):
        top = _TOP + row_px * at + (22 if narrow else 8)
        baseline = top - 7 if narrow else top + 13.5
        fits = at_least(s.HBM, held.total)
        outcome = "fits" if fits else "too big"
        canvas.rect(left, top, limit - left, _BAR, "panel")
        with canvas.group(row=name):
            stacked_bar(canvas, scale, top, _BAR, _PARTS, held)
        canvas.text(0, baseline, name)
        canvas.text(canvas.width - 68, baseline, size(held.total), "end")
        sign = "✓" if fits else "✗"
        canvas.text(
            canvas.width - 60, baseline, f"{sign} {outcome}", "small strong" if fits else "small muted"
        )
        values = [*map(size, held), percent(held.total / s.HBM)]
        readings.append(
            CrosshairStop(
                left + 0.75 * (right - left), top + _BAR / 2, f"{name}, on {sweep.chips(chips)}", values
            )
        )
        said.append(f"{name} {size(held.total)} ({outcome})")
    # On a phone the names stand between the bars, so the line is drawn bar by bar.
    pieces = [(reading.y - _BAR / 2 - 3, _BAR + 6) for reading in readings] if narrow else [(17, bottom - 17)]
    rule = "".join([f"M{limit:.1f} {top:.0f}v{length}" for top, length in pieces])
    canvas.path(rule, "line paper casing")
    canvas.path(rule, "line", mark="HBM")

    series = [*[(part.name, part.colour) for part in _PARTS], ("share of HBM", "")]
    add_readout(canvas, Box(left, _TOP, right, bottom), series, readings, "y")
    return Drawn(
        legend(canvas, left, bottom + 6, _PARTS),
        f"What a chip holds, against {size(s.HBM)} of HBM: {'; '.join(said)}.",
    )


MEMORY = Figure("memory", "What each chip holds", _draw, ("param_bytes", "B", "DP", "TP", "HBM"))
