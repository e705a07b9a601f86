"""A layout's groups on the cluster: the same few pods or nodes, drawn once for each kind of group."""

from functools import lru_cache
from typing import NamedTuple, cast

from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, text_width
from shardwise.explorable.drawing.highlight import counted, highlighted, rect_path, status_line
from shardwise.explorable.figure import Drawn
from shardwise.parallel.fabric import Fabric
from shardwise.parallel.mesh import Mesh

_MOST_CHIPS = 72  # drawn of one domain
_COLOURS = {"TP": "ffn", "CP": "context", "DP": "batch", "PP": "layers", "EP": "experts"}
_TOP, _PAD, _GAP, _MOST_PITCH = 20, 4, 10, 32


class Grouping(NamedTuple):
    """Groups of `size` chips that are `stride` ranks apart."""

    name: str
    size: int
    stride: int

    def first_of(self, rank: int) -> int:
        """The lowest rank in the group of `rank`."""
        return rank - rank // self.stride % self.size * self.stride


class _Strip(NamedTuple):
    domains: tuple[int, ...]  # those drawn
    chips: int  # drawn of each
    box_px: float
    height: float


def groupings(
    tp: int = 1, cp: int = 1, dp: int = 1, pp: int = 1, ep: int = 1, expert_tp: int = 1
) -> tuple[Grouping, ...]:
    """TP is innermost, then CP, DP and PP; EP is packed as tightly as it fits."""
    sizes = {
        "TP": (tp, 1),
        "CP": (cp, tp),
        "DP": (dp, tp * cp),
        "PP": (pp, tp * cp * dp),
        "EP": (ep, expert_tp),
    }
    return tuple(Grouping(name, *pair) for name, pair in sizes.items())


def _domains_to_draw(kinds: list[Grouping], per_domain: int, total: int, room: int) -> tuple[int, ...]:
    """The first, then the next that each of the first chip's groups reaches, then the lowest."""
    steps = [(-(-per_domain // kind.stride), kind) for kind in kinds]
    reached = sorted(step * kind.stride // per_domain for step, kind in steps if step < kind.size)
    return tuple(sorted([*dict.fromkeys([0, *reached, *range(min(total, room))])][:room]))


@lru_cache(maxsize=32)
def _cells(boxes: int, chips: int, box_px: float, height: float, top: float) -> tuple[str, ...]:
    """Each chip's square, box after box, filled a column at a time."""

    def pitch_with(rows: int) -> float:
        return min(_MOST_PITCH, (box_px - 2 * _PAD) / -(-chips // rows), (height - 2 * _PAD) / rows)

    rows = max((1, 2, 4), key=pitch_with)
    pitch = pitch_with(rows)
    side = pitch - (3 if pitch > 14 else 1.5)
    left = (box_px - pitch * -(-chips // rows) + pitch - side) / 2
    top += (height - pitch * rows + pitch - side) / 2
    return tuple(
        rect_path(i * (box_px + _GAP) + left + chip // rows * pitch, top + chip % rows * pitch, side, side)
        for i in range(boxes)
        for chip in range(chips)
    )


def _route(kind: Grouping, mesh: Mesh, place: Setup) -> tuple[bool, str, str]:
    """Whether any group of this kind leaves its domain, the link that it uses, and where it sits."""
    chips, per_domain = mesh.chips, mesh.domain_chips
    span, domain = kind.size * kind.stride, words.domain(place)
    network = "scale-out" if place.is_torus else words.network(place)
    if kind.size == 1:
        return False, "no traffic", "a group of one"
    if mesh.group(kind.size, kind.stride).domains == 1:
        return False, f"stays on {words.link(place)}", f"inside one {domain}"
    spanned = (span - kind.stride) // per_domain + 1 if kind.stride < per_domain else kind.size
    if spanned == 1:
        return True, f"some cross {network}", f"split by a {domain}’s edge"
    each = (
        f"{kind.size // spanned:,} in each of"
        if _even(kind, per_domain)
        else "spread over about"
        if span < chips
        else "spread over"
    )
    return True, f"crosses {network}", f"{each} {counted(spanned, domain)}"


def _even(kind: Grouping, per_domain: int) -> bool:
    whole = per_domain % kind.stride == 0 and kind.size * kind.stride % per_domain == 0
    return whole or kind.stride >= per_domain


def _frames(canvas: Canvas, strip: _Strip, top: float, crosses: bool) -> None:
    """The domains, and the scale-out network under them."""
    lefts = [i * (strip.box_px + _GAP) for i in range(len(strip.domains))]
    for left in lefts:
        canvas.rect(left, top, strip.box_px, strip.height, "panel", radius=5)
    if len(lefts) > 1:
        y = top + strip.height
        stubs = "".join([f"M{left + strip.box_px / 2:.1f} {y:.1f}v6" for left in lefts])
        trunk = f"M{strip.box_px / 2 - 1:.1f} {y + 6:.1f}h{lefts[-1] + 2:.1f}"
        canvas.path(stubs + trunk, "line network thick" if crosses else "line grid")


def draw_groups(canvas: Canvas, mesh: Mesh, kinds: list[Grouping]) -> Drawn:
    """One strip for each of `kinds`."""
    fabric, chips, per_domain, total = mesh.fabric, mesh.chips, mesh.domain_chips, mesh.domains
    place = cast(Setup, fabric)  # the words read only what a fabric has too
    domain, chip = words.domain(place), "chip" if fabric.is_torus else "GPU"
    drawn = min(per_domain, chips, _MOST_CHIPS if per_domain <= _MOST_CHIPS else 64)
    room = 2 if drawn > 16 else 4 if canvas.narrow or drawn > 8 else 6
    domains = _domains_to_draw(kinds, per_domain, total, room)
    box_px = (canvas.width + _GAP) / max(2, len(domains)) - _GAP
    if len(domains) == 1 and (canvas.narrow or drawn > 36):
        box_px = canvas.width
    strip = _Strip(domains, drawn, box_px, (48 if canvas.narrow else 56) + (20 if fabric.domain > 36 else 0))
    ranks = [one * per_domain + i for one in domains for i in range(drawn)]
    for i, one in enumerate(domains):
        name = f"{domain} {one + 1:,}"
        fits = text_width(name, SMALL_PX) < box_px
        canvas.text(
            i * (box_px + _GAP) + box_px / 2, 12, name if fits else f"{one + 1:,}", "small muted middle"
        )

    heading_px = 38 if canvas.narrow else 24
    row_px = heading_px + strip.height + 14
    rows, said = [], []
    for row, kind in enumerate(kinds):
        top = _TOP + row * row_px
        crosses, link, where = _route(kind, mesh, place)
        style = "strong network" if crosses else "strong"
        canvas.formula(0, top + 15, f"{{{kind.name}}} {kind.size:,}")
        canvas.text(96, top + 15, link, style, route=kind.name)
        if canvas.narrow:
            canvas.text(96, top + 31, where, "small muted")
        else:
            canvas.text(108 + text_width(link), top + 15, where, "muted")
        _frames(canvas, strip, top + heading_px, crosses)
        rows.append(_cells(len(domains), drawn, box_px, strip.height, top + heading_px))
        said.append(f"{kind.name} {kind.size:,}: {link}, {where}.")

    firsts = [[f"{kind.name}{kind.first_of(rank)}" for rank in ranks] for kind in kinds]
    for kind, keys, cells in zip(kinds, firsts, rows, strict=True):
        members: dict[str, list[str]] = {}
        for rank, key, cell in zip(ranks, keys, cells, strict=True):
            if rank < chips:
                members.setdefault(key, []).append(cell)
        for key, squares in members.items():
            if len(squares) > 1:  # the chosen chip marks itself
                canvas.path(
                    "".join(squares), highlighted(f"mates {_COLOURS[kind.name]}", key == keys[0]), key=key
                )
    for rank, lights, places in zip(ranks, zip(*firsts, strict=True), zip(*rows, strict=True), strict=True):
        if rank < chips:
            says = f"The groups of {chip} {rank % per_domain + 1} in {domain} {rank // per_domain + 1:,}."
            canvas.path(
                "".join(places), highlighted("spot rank", rank == 0), lights=" ".join(lights), says=says
            )

    y = _TOP + len(kinds) * row_px + 12
    status_line(canvas, 0, y, f"The groups of {chip} 1 in {domain} 1. Point at another.", chip)
    size = f"{counted(chips, chip)} in {counted(total, domain)}"
    if total > 1 and per_domain in fabric.slices:
        size += f", a slice of {per_domain:,} in each"
    elif per_domain < min(chips, fabric.domain):
        size += f", {per_domain:,} of {fabric.domain:,.0f} in each"
    note = f"{size}; {drawn} of each drawn." if drawn < min(per_domain, chips) else f"{size}."
    if drawn < chips <= per_domain:
        note = f"{size}; the first {drawn} drawn."
    end = canvas.paragraph(0, y + 17, note, canvas.width, "small muted")
    return Drawn(end - 11, f"{size}. {' '.join(said)}")


def draw_cluster(
    canvas: Canvas,
    fabric: Fabric,
    *,
    tp: int = 1,
    cp: int = 1,
    dp: int = 1,
    pp: int = 1,
    ep: int = 1,
    expert_tp: int = 1,
) -> Drawn:
    """A planner's layout, placed as the planner places it. A degree of 1 gets no strip."""
    kinds = [kind for kind in groupings(tp, cp, dp, pp, ep, expert_tp) if kind.size > 1]
    return draw_groups(canvas, Mesh(fabric, tp * cp * dp * pp), kinds or [Grouping("DP", 1, 1)])
