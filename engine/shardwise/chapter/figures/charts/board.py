"""Every scheme at a glance: how its traffic compares with its compute."""

from math import log10

from shardwise.chapter.figures.parts.verdict import verdict_of
from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.parallelism import pods
from shardwise.chapter.rooflines.schemes import SCHEMES
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.highlight import counted
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import NotApplicable
from shardwise.notation import count

_DECADES = 2  # shown on each side of the point where the clocks tie
_TICKS = {-2: "0.01×", -1: "0.1×", 0: "1×", 1: "10×", 2: "100×"}
_TOP = 22


def _degrees(s: Setup) -> dict[str, str]:
    domains = pods.count(s)
    return {
        "dp": f"{{DP}} {count(s.DP)}",
        "fsdp": f"{{DP}} {count(s.DP)}",
        "tp": f"{{TP}} {count(s.TP)}",
        "mixed": f"{count(s.DP)} × {count(s.TP)}",
        "ep": f"{{EP}} {count(s.EP)}",
        "pipeline": f"{{PP}} {count(s.PP)}",
        "cp": f"{{CP}} {count(s.CP)}",
        "pods": f"{count(s.DP)} × {count(s.TP)} in {counted(domains, words.domain(s))}",
    }


def _why_not(key: str, s: Setup) -> str:
    if key == "pipeline":
        return "more stages than layers"
    return "more chips than experts" if s.is_moe else "dense model"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    narrow = canvas.narrow
    row_px, centre, half = (53, 246, 62) if narrow else (31, 376, 118)
    bottom = _TOP + row_px * len(SCHEMES)
    canvas.text(centre - 7, 12, "← hidden" if narrow else "← traffic hidden", "small end compute")
    canvas.text(centre + 7, 12, "exposed →" if narrow else "traffic exposed →", "small network")
    for decade, label in _TICKS.items():
        x = centre + half * decade / _DECADES
        canvas.line(x, _TOP, x, bottom, "grid" if decade else "axis")
        if not (narrow and decade % 2):
            canvas.text(x, bottom + 15, label, "small muted middle")
    said = []
    for row, ((key, scheme), degree) in enumerate(zip(SCHEMES.items(), _degrees(s).values(), strict=True)):
        y = _TOP + row_px * (row + 0.5)
        verdict_x, verdict_y = (0, y + 20) if narrow else (centre + half + 24, y + 4.5)
        canvas.line(0, y + row_px / 2, canvas.width, y + row_px / 2, "grid")
        canvas.text(0, y - 11 if narrow else y + 4.5, scheme.title)
        if narrow:
            canvas.formula(0, y + 4.5, degree, "small muted")
        else:
            canvas.formula(centre - half - 12, y + 4.5, degree, "small muted end")
        try:
            math_seconds, comms_seconds = scheme.math_seconds(s), scheme.comms_seconds(s)
        except NotApplicable:
            if narrow:
                canvas.text(verdict_x, verdict_y, f"n/a: {_why_not(key, s)}", "small muted")
            else:
                canvas.text(verdict_x, verdict_y, "n/a", "muted")
                canvas.text(centre + 6, y + 4, _why_not(key, s), "small muted halo")
            said.append(f"{scheme.title}: not applicable")
            continue
        verdict = verdict_of(math_seconds, comms_seconds)
        style = f"strong {verdict.colour}" + (" small" if narrow else "")
        canvas.text(verdict_x, verdict_y, verdict.label, style, scheme=key)
        said.append(f"{scheme.title}: {verdict.words}")
        ratio = comms_seconds / math_seconds
        if ratio:
            length = half * min(1, abs(log10(ratio)) / _DECADES)
            hidden = verdict.colour == "compute"
            canvas.rect(
                centre - length if hidden else centre,
                y - 7,
                max(length, 1.5),
                14,
                f"solid {verdict.colour}",
                2,
            )
            label = "<0.001×" if ratio < 0.001 else f"{count(ratio)}×"
            canvas.text(
                centre + (6 if hidden else -6), y + 4, label, "small halo" + ("" if hidden else " end")
            )
        else:
            canvas.text(centre + 6, y + 4, "no traffic", "small muted halo")
    return Drawn(bottom + 20, "; ".join(said) + ".")


BOARD = Figure("board", "Which schemes are compute-bound", _draw, ("B", "DP", "TP", "PP", "EP", "CP", "axes"))
