"""The chips of an expert group, with the routes of a few tokens over them. One route shows at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import hypot

from shardwise.figures.canvas import SMALL_PX, Canvas, Point, text_width
from shardwise.figures.spots import box, on
from shardwise.roofline.routes import Spread, copies

_SKY, _BAND, _FOOT = 40, 104, 18  # room for arcs, for chips, and for the domains' names
_MOST_PITCH, _MOST_CELLS = 46, 256
_MOST_COPIES = 16  # drawn of one token

_Tokens = Sequence[tuple[int, ...]]
_Locate = Callable[[int], Point]


def _curve(start: Point, end: Point, lift: float) -> str:
    """Bows upwards, or to the right if it runs straight down."""
    (x, y), (to_x, to_y) = start, end
    length = hypot(to_x - x, to_y - y) or 1
    bow = 2 * min(lift, 0.3 * length + 6) / length * (1 if to_x >= x else -1)
    via_x, via_y = (x + to_x) / 2 + (to_y - y) * bow, (y + to_y) / 2 - (to_x - x) * bow
    return f"M{x:.1f} {y:.1f}Q{via_x:.1f} {via_y:.1f} {to_x:.1f} {to_y:.1f}"


def _square(centre: Point, side: float) -> str:
    return box(centre[0] - side / 2, centre[1] - side / 2, side, side)


def _side(pitch: float) -> float:
    return max(pitch * 0.72, 4)


def _chips(canvas: Canvas, spread: Spread, at: _Locate, pitch: float) -> None:
    if spread.chips <= _MOST_CELLS and pitch >= 5:
        canvas.path("".join([_square(at(chip), _side(pitch)) for chip in range(spread.chips)]), "cells")


def _ends(canvas: Canvas, chips: list[int], at: _Locate, pitch: float) -> None:
    """The chips that hold a token's experts, each with how many where there is room, and the token's own."""
    held = Counter(chips)
    canvas.path("".join([_square(at(chip), _side(pitch)) for chip in held]), "solid experts")
    canvas.path(_square(at(0), _side(pitch) + 4), "line thick")
    for chip, experts in held.items() if pitch >= 22 else ():
        x, y = at(chip)
        canvas.text(x, y + 4, str(experts), "small strong middle paper")


def _drawn(spread: Spread, experts: tuple[int, ...]) -> tuple[int, ...]:
    """A token that needs very many chips is drawn with the first few of its experts."""
    return experts[:_MOST_COPIES] if len(set(spread.chips_for(experts))) > _MOST_COPIES else experts


def _note_cuts(canvas: Canvas, top: float, drawn: tuple[int, ...], experts: tuple[int, ...]) -> None:
    if drawn != experts:
        note = f"{len(drawn)} of its {len(experts)} experts drawn"
        canvas.text(canvas.width, top + 10, note, "small muted end halo")


def draw_domains(canvas: Canvas, top: float, spread: Spread, tokens: _Tokens, domain: str) -> float:
    """A box for each pod or node. Returns the bottom."""
    step = canvas.width / spread.domains
    gap = min(10, step / 6)
    each = spread.first_chip(1)

    def pitch_with(rows: int) -> float:
        return min(_MOST_PITCH, (step - 2 * gap) / -(-each // rows), (_BAND - 8) / rows)

    rows = max((1, 2, 4, 8, 16), key=pitch_with)
    columns, pitch = -(-each // rows), pitch_with(rows)
    band = top + _SKY

    def at(chip: int) -> Point:
        home = spread.domain_of(chip)
        row, column = divmod(chip - spread.first_chip(home), columns)
        return (home + 0.5) * step + (column - (columns - 1) / 2) * pitch, band + _BAND / 2 + (
            row - (rows - 1) / 2
        ) * pitch

    boxes = [box(i * step + gap / 2, band, step - gap, _BAND) for i in range(min(spread.domains, 128))]
    canvas.path("".join(boxes) if spread.domains <= 128 else box(0, band, canvas.width, _BAND), "panel")
    y = band + _BAND + 14
    if text_width(f"{domain} {spread.domains}", SMALL_PX) < step - 4:
        for i in range(spread.domains):
            canvas.text((i + 0.5) * step, y, f"{domain} {i + 1}", "small muted middle")
    else:
        canvas.text(0, y, f"{domain} 1", "small muted")
        canvas.text(canvas.width, y, f"{domain} {spread.domains:,}", "small muted end")
    _chips(canvas, spread, at, pitch)
    for token, experts in enumerate(tokens):
        drawn = _drawn(spread, experts)
        near, far = copies(spread, drawn)
        landings = [at(spread.first_chip(spread.domain_of(chip))) for chip in near]
        with canvas.group(on("route", not token), key=f"token{token}"):
            onward = [_curve(start, at(chip), 44) for start, chip in zip(landings, near, strict=True)]
            canvas.path("".join(onward), "line experts", copies=len(near))
            canvas.path(
                "".join([_curve(at(0), at(chip), 46) for chip in far]), "line thick network", copies=len(far)
            )
            canvas.path("".join([_square(at(chip), _side(pitch) * 0.6) for chip in far]), "solid network")
            _ends(canvas, spread.chips_for(drawn), at, pitch)
            _note_cuts(canvas, top, drawn, experts)
    return band + _BAND + _FOOT


def draw_torus(canvas: Canvas, top: float, spread: Spread, side: int, tokens: _Tokens) -> float:
    """A row for each ring along the longest side, turned so that chip 0 is central. Returns the bottom."""
    rings = spread.chips // side
    height = _SKY + _BAND + _FOOT - 26
    across, down = min(72, (canvas.width - 24) / side), min(_MOST_PITCH, height / rings)
    pitch = min(across, down)
    centre_y = top + 22 + height / 2 + (24 if rings == 1 else 0)

    def at(chip: int) -> Point:
        ring, place = divmod(chip, side)
        column, row = (place + (side - 1) // 2) % side, (ring + (rings - 1) // 2) % rings
        return canvas.width / 2 + (column - (side - 1) / 2) * across, centre_y + (
            row - (rings - 1) / 2
        ) * down

    left, length = canvas.width / 2 - (side - 1) / 2 * across, (side - 1) * across
    ys = [at(ring * side)[1] for ring in range(0, rings, -(-rings // 32))]
    if side > 1:
        canvas.path("".join([f"M{left:.1f} {y:.1f}h{length:.1f}" for y in ys]), "line axis")
        stub = across / 2 + 10
        wraps = [f"M{left:.1f} {y:.1f}h{-stub:.1f}M{left + length:.1f} {y:.1f}h{stub:.1f}" for y in ys]
        canvas.path("".join(wraps), "line axis dashed")
    _chips(canvas, spread, at, pitch)
    for token, experts in enumerate(tokens):
        drawn = _drawn(spread, experts)
        chips = spread.chips_for(drawn)
        with canvas.group(on("route", not token), key=f"token{token}"):
            lift = 64 if rings == 1 else 20
            canvas.path(
                "".join([_curve(at(0), at(chip), lift) for chip in sorted({*chips} - {0})]), "line experts"
            )
            _ends(canvas, chips, at, pitch)
            _note_cuts(canvas, top, drawn, experts)
    return top + _SKY + _BAND + _FOOT
