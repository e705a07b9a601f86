"""A collective on a ring of four chips, step by step. js/figures/player.js moves it without the engine.

A mark with `data-during="FIRST LAST"` shows in those steps only, and one with `data-travel="STEP DX DY"`
shows and moves during that step.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas, Point, wrap
from shardwise.explorable.drawing.highlight import rect_path
from shardwise.explorable.figure import Drawn, Figure

_CHIPS = 4
_NAMES = "ABCD"
_SLOT_W, _SLOT_H = 26, 28
_PHASES = {
    "allgather": ("AllGather",),
    "reducescatter": ("ReduceScatter",),
    "allreduce": ("ReduceScatter", "AllGather"),
}
_OPENINGS = {
    "AllGather": "Each chip starts with one shard of the array.",
    "ReduceScatter": "Each chip starts with its own term of a sum, for all four shards.",
}
_HOPS = {
    "AllGather": "each chip has passed on a copy of its newest shard.",
    "ReduceScatter": "each chip has added what arrived to its own term.",
}
_ENDINGS = {
    "allgather": "Every chip has the whole array, and has sent 3/4 of its size.",
    "reducescatter": "Every chip has one shard of the sum, and has sent 3/4 of the array.",
    "allreduce": "Every chip has the whole sum, and has sent 2 × 3/4 of the array.",
}


class Frame(NamedTuple):
    terms: tuple[tuple[int, ...], ...]  # by chip and shard: the chips' terms summed there; 0 if empty
    sent: tuple[int, ...] = ()  # by chip: the shard that it sent to the next, to reach this frame
    phase: str = ""


def frames(collective: str) -> Iterator[Frame]:
    """Runs the ring. A finished shard counts as all four terms."""
    chips = range(_CHIPS)
    gathering = collective == "allgather"
    own, others = (_CHIPS, 0) if gathering else (1, 1)
    terms = [[own if shard == chip else others for shard in chips] for chip in chips]
    yield Frame(tuple(map(tuple, terms)))
    for phase in _PHASES[collective]:
        reducing = phase == "ReduceScatter"
        for hop in range(_CHIPS - 1):
            sent = tuple((chip - hop - reducing) % _CHIPS for chip in chips)
            for chip, shard in enumerate(sent):
                terms[(chip + 1) % _CHIPS][shard] += terms[chip][shard]
                if reducing:
                    terms[chip][shard] = 0
            yield Frame(tuple(map(tuple, terms)), sent, phase)


def _fill(x: float, y: float, w: float, h: float, terms: int) -> str:
    return rect_path(x, y + h * (1 - terms / _CHIPS), w, h * terms / _CHIPS)


def _links(canvas: Canvas, corners: list[Point]) -> None:
    """Arrows from each chip to the next, clockwise."""
    (left, top), _, (right, bottom), _ = corners
    w, h = _CHIPS * _SLOT_W, _SLOT_H
    arrows = (
        f"M{left + w + 12} {top + h / 2}H{right - 12}m-6 -5l6 5l-6 5"
        f"M{right + w / 2} {top + h + 12}V{bottom - 12}m-5 -6l5 6l5 -6"
        f"M{right - 12} {bottom + h / 2}H{left + w + 12}m6 -5l-6 5l6 5"
        f"M{left + w / 2} {bottom - 12}V{top + h + 12}m-5 6l5 -6l5 6"
    )
    canvas.path(arrows, "line thick network")


def _ring(canvas: Canvas, film: list[Frame]) -> None:
    corners: list[Point] = [(8, 24), (216, 24), (216, 132), (8, 132)]
    _links(canvas, corners)
    for chip, (x, y) in enumerate(corners):
        canvas.rect(x - 6, y - 6, _CHIPS * _SLOT_W + 12, _SLOT_H + 12, "panel", radius=5)
        canvas.text(
            x + 2 * _SLOT_W, y - 12 if chip < 2 else y + _SLOT_H + 21, f"chip {chip}", "small muted middle"
        )
        canvas.path("".join([rect_path(x + i * _SLOT_W, y, _SLOT_W, _SLOT_H) for i in range(_CHIPS)]), "slot")
        for shard, name in enumerate(_NAMES):
            left = x + shard * _SLOT_W
            history = [frame.terms[chip][shard] for frame in film]
            for terms, run in groupby(range(len(film)), history.__getitem__):
                steps, whole = list(run), terms == _CHIPS
                if terms:
                    with canvas.group("off" if steps[0] else "", during=f"{steps[0]} {steps[-1]}"):
                        canvas.path(
                            _fill(left + 1, y + 1, _SLOT_W - 2, _SLOT_H - 2, terms),
                            "whole" if whole else "partial",
                        )
                        canvas.text(left + _SLOT_W / 2, y + 18.5, name, "middle paper" if whole else "middle")
    for step, frame in enumerate(film[1:]):
        for chip, shard in enumerate(frame.sent):
            (x, y), (to_x, to_y) = corners[chip], corners[(chip + 1) % _CHIPS]
            with canvas.group("off", travel=f"{step} {to_x - x} {to_y - y}"):
                canvas.rect(x + shard * _SLOT_W + 1, y + 1, _SLOT_W - 2, _SLOT_H - 2, "packet", radius=3)
                canvas.text(x + (shard + 0.5) * _SLOT_W, y + 18.5, _NAMES[shard], "middle paper")


def _filmstrip(canvas: Canvas, film: list[Frame], left: float, top: float, width: float) -> None:
    """Every step at once, for print and for comparing: a row a chip, a column a shard."""
    pitch = width / len(film)
    cell = min(14, (pitch - 8) // _CHIPS)
    side = cell * _CHIPS
    top += (14 - cell) * _CHIPS / 2
    for step, frame in enumerate(film):
        x = left + (step + 0.5) * pitch - side / 2
        shapes = {"slot": "", "partial": "", "whole": ""}
        for chip, row in enumerate(frame.terms):
            for shard, terms in enumerate(row):
                place = (x + shard * cell, top + chip * cell, cell - 1, cell - 1)
                if terms:
                    shapes["whole" if terms == _CHIPS else "partial"] += _fill(*place, terms)
        shapes["slot"] = rect_path(x - 0.5, top - 0.5, side, side) + "".join(
            [f"M{x - 0.5:.1f} {top + i * cell - 0.5:.1f}h{side:g}" for i in range(1, _CHIPS)]
        )
        for style, commands in shapes.items():
            if commands:
                canvas.path(commands, style)
        canvas.text(x + side / 2, top + side + 18, str(step) if step else "start", "small muted middle")
        canvas.rect(
            x - 3.5,
            top - 3.5,
            side + 6,
            side + 6,
            "line network off" if step else "line network",
            3,
            during=f"{step} {step}",
        )
    for i, (phase, _) in enumerate(groupby(frame.phase for frame in film[1:])):
        start = left + (1 + i * (_CHIPS - 1)) * pitch
        canvas.path(f"M{start + 4:.1f} {top - 7}v-4h{(_CHIPS - 1) * pitch - 8:.1f}v4", "line axis")
        canvas.text(start + (_CHIPS - 1) * pitch / 2, top - 17, phase, "small middle")


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    film = list(frames(s.collective))
    hops = len(film) - 1
    captions = [
        _OPENINGS[film[1].phase],
        *(f"After hop {step} of {hops}, {_HOPS[film[step].phase]}" for step in range(1, hops)),
        f"Done in {hops} hops. {_ENDINGS[s.collective]}",
    ]
    _ring(canvas, film)
    left, top = (0, 224) if canvas.narrow else (356, 54)
    _filmstrip(canvas, film, left, top, canvas.width - left)
    key = "A row is a chip." + (" A shard fills as terms add up." if s.collective != "allgather" else "")
    canvas.text((left + canvas.width) / 2, top + 94, key, "small muted middle")
    y = 346 if canvas.narrow else 210
    with canvas.group(steps=hops):
        for step, caption in enumerate(captions):
            with canvas.group("off" if step else "", during=f"{step} {step}", says=caption):
                for row, line in enumerate(wrap(caption, canvas.width)):
                    canvas.text(0, y + 17 * row, line)
    title = " and then ".join(_PHASES[s.collective])
    summary = f"{title} on a ring of {_CHIPS} chips, in {hops} hops. {captions[0]} {_ENDINGS[s.collective]}"
    return Drawn(y + (23 if canvas.narrow else 6), summary)


RING = Figure("ring", "A collective on a ring", _draw, ("collective",))
