"""What the split is worth: the days that one run takes on the same chips, split in three ways."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.rooflines import run
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.bars import Segment, legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import at_least
from shardwise.explorable.units import show
from shardwise.notation import count

_PARTS = (Segment("computing", "compute"), Segment("waiting for the network", "network"))
# In multiples of the compute. A longer bar is broken off, unless the best is nearly as long.
_SHORTEST_AXIS, _LONGEST_AXIS = 2.5, 12
_BAR = 22


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    total, busy = count(s.N), run.days(s)
    rows = {
        "fsdp": ("FSDP alone", f"{{DP}} {total}", run.days_under_fsdp(s)),
        "tp": ("TP alone", f"{{TP}} {total}", run.days_with_waiting(s.but(DP=1, TP=s.N))),
        "mixed": ("Both", f"{{DP}} {count(s.DP)} × {{TP}} {count(s.TP)}", run.days_with_waiting(s)),
    }
    longest = max(rows["fsdp"][2], rows["mixed"][2]) / busy
    shortest = min(days for *_, days in rows.values()) / busy
    reach = busy * min(max(1.1 * longest, _SHORTEST_AXIS), max(_LONGEST_AXIS, 5 * shortest))
    left, right, row_px = (0, canvas.width, 52) if canvas.narrow else (136, canvas.width - 112, 42)
    scale, said = Scale(Axis("", 0, reach), left, right), []
    for at, (key, (name, degrees, days)) in enumerate(rows.items()):
        y = at * row_px
        top = y + (21 if canvas.narrow else 6)
        waits = not at_least(busy, days)
        canvas.text(0, y + 14, name, "strong")
        canvas.formula(*((82, y + 14) if canvas.narrow else (0, y + 30)), degrees, "small muted")
        stacked_bar(canvas, scale, top, _BAR, _PARTS, (busy, days - busy))
        result = show(days, "days") if waits else f"✓ {show(days, 'days')}"
        style = f"strong end {'network' if waits else 'compute'}"
        canvas.text(canvas.width, y + 14 if canvas.narrow else top + 15.5, result, style, scheme=key)
        said.append(f"{name}: {show(days, 'days')}")
    summary = f"On {sweep.chips(s.N)} the matmuls take {show(busy, 'days')}. {'; '.join(said)}."
    return Drawn(legend(canvas, left, len(rows) * row_px, _PARTS), summary)


STAKES = Figure("stakes", "The same chips, split three ways", _draw, ("B", "DP", "TP"))
