"""The chips of an expert group, with the routes of a few tokens over them. One route shows at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from math import hypot

from shardwise.chapter.rooflines.routes import ExpertPlacement, copies
from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, Point, text_width
from shardwise.explorable.drawing.highlight import highlighted, rect_path

_SKY, _BAND, _FOOT = 40, 104, 18  # room for arcs, for chips, and for the domains' names
_MOST_CELLS = 512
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
    return rect_path(centre[0] - side / 2, centre[1] - side / 2, side, side)


def _most_pitch(canvas: Canvas) -> float:
    return 38 if canvas.narrow else 60


def _side(pitch: float) -> float:
    return max(pitch * 0.72, 4)


def _chips(canvas: Canvas, spread: ExpertPlacement, at: _Locate, pitch: float) -> None:
    if spread.chips <= _MOST_CELLS and pitch >= 5:
        side = _side(pitch)
        shape = f"m{-side / 2:.1f} {-side / 2:.1f}h{side:.1f}v{side:.1f}h{-side:.1f}z"
        canvas.path("".join([f"M{x:.1f} {y:.1f}{shape}" for x, y in map(at, range(spread.chips))]), "cells")


def _ends(canvas: Canvas, chips: list[int], at: _Locate, pitch: float) -> None:
    """The chips that hold a token's experts, each with how many where there is room, and the token's own."""
    held = Counter(chips)
    canvas.path("".join([_square(at(chip), _side(pitch)) for chip in held]), "solid experts")
    canvas.path(_square(at(0), _side(pitch) + 4), "line thick")
    for chip, experts in held.items() if pitch >= 22 else ():
        x, y = at(chip)
        canvas.text(x, y + 4, str(experts), "small strong middle paper")


def _drawn(spread: ExpertPlacement, experts: tuple[int, ...]) -> tuple[int, ...]:
    """A token that needs very many chips is drawn with the first few of its experts."""
    return experts[:_MOST_COPIES] if len(set(spread.chips_for(experts))) > _MOST_COPIES else experts


def _note_cuts(canvas: Canvas, top: float, drawn: tuple[int, ...], experts: tuple[int, ...]) -> None:
    if drawn != experts:
        note = f"{len(drawn)} of its {len(experts)} experts drawn"
        canvas.text(canvas.width, top + 10, note, "small muted end halo")


def draw_domains(canvas: Canvas, top: float, spread: ExpertPlacement, tokens: _Tokens, domain: str) -> float:
    """A box for each pod or node. Returns the bottom."""
    step = canvas.width / spread.domains
    gap = min(10, step / 6)
    each = spread.first_chip(1)

    def pitch_with(rows: int) -> float:
        return min(_most_pitch(canvas), (step - 2 * gap) / -(-each // rows), (_BAND - 8) / rows)

    rows = max((1, 2, 4, 8, 16), key=pitch_with)
    columns, pitch = -(-each // rows), pitch_with(rows)
    band = top + _SKY

    @cache
    def at(chip: int) -> Point:
        home = spread.domain_of(chip)
        row, column = divmod(chip - spread.first_chip(home), columns)
        return (home + 0.5) * step + (column - (columns - 1) / 2) * pitch, band + _BAND / 2 + (
            row - (rows - 1) / 2
        ) * pitch

    boxes = [rect_path(i * step + gap / 2, band, step - gap, _BAND) for i in range(min(spread.domains, 128))]
    canvas.path("".join(boxes) if spread.domains <= 128 else rect_path(0, band, canvas.width, _BAND), "panel")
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
        with canvas.group(highlighted("route", not token), key=f"token{token}"):
            onward = [_curve(start, at(chip), 44) for start, chip in zip(landings, near, strict=True)]
            canvas.path("".join(onward), "line experts", copies=len(near))
            canvas.path(
                "".join([_curve(at(0), at(chip), 42) for chip in far]), "line thick network", copies=len(far)
            )
            canvas.path("".join([_square(at(chip), _side(pitch) * 0.6) for chip in far]), "solid network")
            _ends(canvas, spread.chips_for(drawn), at, pitch)
            _note_cuts(canvas, top, drawn, experts)
    return band + _BAND + _FOOT


def draw_torus(
    canvas: Canvas, top: float, spread: ExpertPlacement, shape: tuple[int, int, int], tokens: _Tokens
) -> float:
    """The block's planes side by side, each with its longest side across. Returns the bottom.

    A torus has no edge, so it is turned until chip 0 is in the middle and the short way round is straight.
    """
    side, rows, planes = shape
    height = _SKY + _BAND + _FOOT - 22
    across = min(72, canvas.width / (planes * (side + 1)))
    down = min(across, _most_pitch(canvas), height / rows)
    centre_y = top + 18 + height / 2 + (24 if rows == 1 else 0)

    def offset(place: int, length: int) -> float:
        return (place + (length - 1) // 2) % length - (length - 1) / 2

    @cache
    def at(chip: int) -> Point:
        columns = offset(chip // (side * rows), planes) * (side + 1) + offset(chip, side)
        return canvas.width / 2 + columns * across, centre_y + offset(chip // side, rows) * down

    links = wraps = ""
    w, h, stub = (side - 1) * across, (rows - 1) * down, 0.45 * across
    for plane in range(planes if down >= 5 or rows == 1 else 0):
        left, upper = canvas.width / 2 + offset(plane, planes) * (side + 1) * across - w / 2, centre_y - h / 2
        for y in [upper + row * down for row in range(rows)] if side > 1 else ():
            links += f"M{left:.1f} {y:.1f}h{w:.1f}"
            wraps += f"M{left:.1f} {y:.1f}h{-stub - 2:.1f}M{left + w:.1f} {y:.1f}h{stub + 2:.1f}"
        if rows > 1:
            links += "".join([f"M{left + i * across:.1f} {upper:.1f}v{h:.1f}" for i in range(side)])
    if not links and side > 1:
        wide = planes * (side + 1) * across
        canvas.rect((canvas.width - wide) / 2, centre_y - h / 2 - 4, wide, h + 8, "panel")
    canvas.path(links, "line axis faint")
    canvas.path(wraps, "line axis faint dashed")
    _chips(canvas, spread, at, down)
    for token, experts in enumerate(tokens):
        drawn = _drawn(spread, experts)
        chips = spread.chips_for(drawn)
        with canvas.group(highlighted("route", not token), key=f"token{token}"):
            arcs = [_curve(at(0), at(chip), 64 if rows == 1 else 16) for chip in sorted({*chips} - {0})]
            canvas.path("".join(arcs), "line experts")
            _ends(canvas, chips, at, down)
            _note_cuts(canvas, top, drawn, experts)
    return top + _SKY + _BAND + _FOOT
