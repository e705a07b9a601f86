"""Tells the page's script where a drawing can be pressed. js/figures/buttons.js lays real buttons there."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from shardwise.explorable.drawing.canvas import Canvas


class Button(NamedTuple):
    box: tuple[float, float, float, float]  # left, top, width and height
    name: str
    value: str
    pressed: bool | None = None  # None for a button that has no state


def add_buttons(canvas: Canvas, variable: str, buttons: Sequence[Button], nothing: str = "") -> None:
    """A button sets the variable to its value.

    Given the value that stands for `nothing`, the buttons are toggles, and set it to those that are pressed.
    """
    rows = [(list(map(round, box)), *rest) for box, *rest in buttons]
    listed = {"variable": variable, "nothing": nothing, "buttons": rows}
    with canvas.group(buttons=json.dumps(listed, ensure_ascii=False, separators=(",", ":"))):
        pass
