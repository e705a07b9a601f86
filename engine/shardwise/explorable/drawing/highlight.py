"""What a reader can point at, as the attributes that js/figures/highlight.js reads.

A spot has `data-lights`, a list of keys, and `data-says`. While it is chosen, it and every mark whose
`data-key` it lists have the class "on", and the status line shows what it says. A figure draws its first
choice itself, so that it reads without a script.
"""

from shardwise.explorable.drawing.canvas import Canvas


def highlighted(style: str, chosen: bool) -> str:
    return f"{style} on" if chosen else style


def rect_path(x: float, y: float, w: float, h: float) -> str:
    """Path commands for a rectangle, so that many can share one element."""
    return f"M{x:.1f} {y:.1f}h{w:.1f}v{h:.1f}h{-w:.1f}z"


def status_line(
    canvas: Canvas, x: float, y: float, text: str, choice: str, style: str = "small muted"
) -> None:
    """`choice` names the keyboard's control: "chip", "token"."""
    canvas.text(x, y, text, style, choice=f'{{"name":"{choice}"}}')


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
