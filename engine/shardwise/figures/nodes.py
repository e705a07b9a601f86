"""The mix's groups, and an MoE model's expert groups, placed on nodes, racks or pods."""

from math import lcm

from shardwise.drawing.canvas import Canvas
from shardwise.figures.cluster import draw_groups, groupings
from shardwise.figures.figure import Drawn, Figure
from shardwise.roofline.setup import Setup


def _per_domain(domain: int, inner: list[int]) -> int:
    """The chapter keeps a group that fits a domain inside one, which may leave a few chips spare."""
    together = 1
    for size in inner:
        if lcm(together, size) <= domain:
            together = lcm(together, size)
    return domain - domain % together


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    has_ep = s.is_moe and s.EP <= min(s.E_r, s.N)
    names = ("TP", "DP", "EP") if has_ep else ("TP", "DP")
    kinds = [kind for kind in groupings(tp=round(s.TP), dp=round(s.DP), ep=round(s.EP)) if kind.name in names]
    inner = [kind.size for kind in kinds if kind.name != "DP"] if s.N > s.domain else []
    drawn = draw_groups(canvas, s.fabric, round(s.N), _per_domain(round(s.domain), inner), kinds)
    if has_ep or not s.is_moe:
        return drawn
    reason = f"EP {s.EP:,.0f} is more than the {'routed experts' if s.EP > s.E_r else 'chips'}."
    canvas.text(0, drawn.height + 14, reason, "small muted")
    return Drawn(drawn.height + 20, f"{drawn.summary} {reason}")


NODES = Figure("nodes", "Which groups stay on the fast link", _draw, ("TP", "DP", "EP", "domain"))
