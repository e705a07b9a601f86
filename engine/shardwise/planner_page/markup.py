"""The page's own elements: buttons that set variables, and figures."""

import json
from collections.abc import Callable, Mapping

from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import WIDTHS, Drawn, to_svg
from shardwise.reports.render.tags import Html, tag


def button(
    label: str, settings: Mapping[str, object], key: str, style: str = "scenario", **more: object
) -> Html:
    """Sets variables. `key` finds the button again after its part is redrawn, so that it keeps the focus."""
    entries = json.dumps([[name, str(value)] for name, value in settings.items()])
    return tag(f"button.{style}", label, type="button", data_set=entries, data_key=key, **more)


def figure(title: str, draw: Callable[[Canvas], Drawn], caption: str | None = None) -> Html:
    drawings = (tag("div.drawing", Html(to_svg(draw, layout)), data_layout=layout) for layout in WIDTHS)
    head = tag("div.figure-head", tag("span.figure-title", title))
    return tag("figure", head, *drawings, caption and tag("figcaption", caption), aria_label=title)
