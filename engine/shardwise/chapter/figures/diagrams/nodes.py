"""The mix's groups, and an MoE model's expert groups, placed on nodes, racks or pods."""

from collections.abc import Iterator

from shardwise.chapter.figures.parts.cluster import Grouping, draw_groups, groupings
from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.parallelism import pods
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import LINE_PX, Canvas
from shardwise.explorable.drawing.highlight import counted
from shardwise.explorable.figure import Drawn, Figure


def _differences(s: Setup, kinds: list[Grouping]) -> Iterator[str]:
    """The formulas take every domain as full, and a group that fits in one as inside it."""
    mesh, domain = s.mesh, words.domain(s)
    if mesh.domains > pods.count(s):
        yield f"Packed full, as the formulas take them, they would need {counted(pods.count(s), domain)}."
    for kind in kinds:
        if kind.name != "DP" and kind.size <= s.domain and mesh.group(kind.size, kind.stride).domains > 1:
            needed = -(-mesh.chips // (s.domain // kind.size * kind.size))
            yield (
                f"The formulas keep each {kind.name} group inside one {domain}, "
                f"which would take {counted(needed, domain)} and leave chips idle."
            )


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    has_ep = s.is_moe and s.EP <= min(s.E_r, s.N)
    names = ("TP", "DP", "EP") if has_ep else ("TP", "DP")
    kinds = [kind for kind in groupings(tp=round(s.TP), dp=round(s.DP), ep=round(s.EP)) if kind.name in names]
    drawn = draw_groups(canvas, s.mesh, kinds)
    notes = list(_differences(s, kinds))
    if s.is_moe and not has_ep:
        notes.append(f"EP {s.EP:,.0f} is more than the {'routed experts' if s.EP > s.E_r else 'chips'}.")
    if not notes:
        return drawn
    end = canvas.paragraph(0, drawn.height + 11, " ".join(notes), canvas.width, "small muted")
    return Drawn(end - LINE_PX + 6, " ".join([drawn.summary, *notes]))


NODES = Figure("nodes", "Which groups stay on the fast link", _draw, ("TP", "DP", "EP", "domain"))
