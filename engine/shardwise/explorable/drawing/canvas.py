"""The marks that figures are drawn with. Colours are class names, which the style sheet resolves."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

FONT_PX = 13
SMALL_PX = 11.5  # class "small": the least that a phone shows at 11 px or more
LINE_PX = 17

_SYMBOL = re.compile(r"\{(\w+)\}")
# Advance widths of the figures' typeface, in ems, rounded up.
_WIDTHS = {
    **dict.fromkeys("ijlI.,:;'’|·  \xa0", 0.29),
    **dict.fromkeys("ftr()[]/!", 0.39),
    **dict.fromkeys("0123456789+−×=≈≤≥<>ABCDEFGHJKLNOPQRSTUVXYZ", 0.68),
    **dict.fromkeys("mwMW%→←↔✓✗…", 0.97),
}
_FIRST_WIDE = "\u2e80"  # Chinese, Japanese and Korean letters are square, as are emoji

Point = tuple[float, float]
_HATCH_GAP = 6


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


@lru_cache(maxsize=4096)
def text_width(text: str, font_px: float = FONT_PX) -> float:
    """A slight overestimate, so that a label that fits by this measure fits on the page."""
    return font_px * sum(
        [_WIDTHS.get(character) or (0.6 if character < _FIRST_WIDE else 1.05) for character in text]
    )


@lru_cache(maxsize=1024)
def label_width(text: str, style: str = "") -> float:
    """The width of `Canvas.formula`'s text in a style. A symbol is bold, so it counts for a little more."""
    plain = _SYMBOL.sub(r"\1.", text).replace("_", "") if "{" in text else text
    return text_width(plain, SMALL_PX if "small" in style else FONT_PX) * (1.04 if "strong" in style else 1)


def wrap(text: str, width: float, font_px: float = FONT_PX) -> list[str]:
    lines: list[str] = []
    room = 0.0
    for word in text.split(" "):
        needed = text_width(" " + word, font_px)
        if lines and needed <= room:
            lines[-1] += " " + word
            room -= needed
        else:
            lines.append(word)
            room = width - text_width(word, font_px)
    return lines


def _attributes(style: str, data: dict[str, object]) -> str:
    if not data:
        return f' class="{style}"' if style else ""
    pairs = "".join([f' data-{key.replace("_", "-")}="{escape(str(value))}"' for key, value in data.items()])
    return f' class="{style}"{pairs}' if style else pairs


def _symbol(match: re.Match[str]) -> str:
    base, _, subscript = match[1].partition("_")
    lowered = (
        f'<tspan class="sub" dy="3">{subscript}</tspan><tspan dy="-3">\u200b</tspan>' if subscript else ""
    )
    return f'<tspan data-sym="{match[1]}">{base}{lowered}</tspan>'


class Canvas:
    """Collects marks in painting order. `style` is a list of classes; keywords become data attributes."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.parts: list[str] = []

    @property
    def narrow(self) -> bool:
        return self.width < 500

    def rect(
        self, x: float, y: float, w: float, h: float, style: str, radius: float = 0, **data: object
    ) -> None:
        corner = f' rx="{radius:g}"' if radius else ""
        box = f'x="{x:.1f}" y="{y:.1f}" width="{max(w, 0):.1f}" height="{max(h, 0):.1f}"'
        self.parts.append(f"<rect {box}{corner}{_attributes(style, data)}/>")

    def circle(self, x: float, y: float, radius: float, style: str, **data: object) -> None:
        self.parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:g}"{_attributes(style, data)}/>')

    def path(self, commands: str, style: str, **data: object) -> None:
        self.parts.append(f'<path d="{commands}"{_attributes(style, data)}/>')

    def line(self, x1: float, y1: float, x2: float, y2: float, style: str, **data: object) -> None:
        self.path(f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}", f"line {style}", **data)

    def polyline(self, points: Iterable[Point], style: str, **data: object) -> None:
        self.path("M" + "L".join([f"{x:.1f} {y:.1f}" for x, y in points]), f"line {style}", **data)

    def polygon(self, points: Iterable[Point], style: str, **data: object) -> None:
        self.path("M" + "L".join([f"{x:.1f} {y:.1f}" for x, y in points]) + "Z", style, **data)

    def hatch(self, x: float, y: float, w: float, h: float, style: str) -> None:
        """Diagonal strokes over a box. A pattern would need an id, and a page holds each figure twice."""
        # Each stroke starts from the end of the last, so most read alike and a page compresses well.
        strokes, pen_x, pen_y = [], 0.0, 0.0
        for i in range(1, int((w + h) / _HATCH_GAP) + 1):
            reach = i * _HATCH_GAP
            across, down = round(min(reach, w), 1), round(min(reach, h), 1)
            start_x, start_y, length = (
                round(x, 1) + across,
                round(y, 1) + reach - across,
                across + down - reach,
            )
            strokes.append(f"m{start_x - pen_x:.1f} {start_y - pen_y:.1f}l{-length:.1f} {length:.1f}")
            pen_x, pen_y = start_x - length, start_y + length
        if w > 0 and strokes:
            self.path("".join(strokes), f"line {style}")

    def text(self, x: float, y: float, text: str, style: str = "", **data: object) -> None:
        """Plain text on the baseline `y`. The classes "middle" and "end" anchor it."""
        self._text(x, y, escape(text), style, data)

    def formula(self, x: float, y: float, text: str, style: str = "", **data: object) -> None:
        """As `text`, but {D} or {W_ici} is a symbol, with its colour and definition. Not for users' text."""
        self._text(x, y, _SYMBOL.sub(_symbol, escape(text)), style, data)

    def labelled_value(self, x: float, y: float, label: str, value: str, style: str = "") -> None:
        """Plain text, followed by a value in bold."""
        self._text(x, y, f'{escape(label)} <tspan class="strong">{escape(value)}</tspan>', style, {})

    def _text(self, x: float, y: float, markup: str, style: str, data: dict[str, object]) -> None:
        self.parts.append(f'<text x="{x:.1f}" y="{y:.1f}"{_attributes(style, data)}>{markup}</text>')

    def paragraph(self, x: float, y: float, text: str, width: float, style: str = "") -> float:
        """Wrapped text from the baseline `y`. Returns the baseline after its last line."""
        for line in wrap(text, width, SMALL_PX if "small" in style else FONT_PX):
            self.text(x, y, line, style)
            y += LINE_PX
        return y

    @contextmanager
    def group(self, style: str = "", **data: object) -> Iterator[None]:
        self.parts.append(f"<g{_attributes(style, data)}>")
        yield
        self.parts.append("</g>")
