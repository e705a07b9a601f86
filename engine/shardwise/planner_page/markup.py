"""HTML from small functions. A plain string is always text, so a model's name cannot become markup."""

import json
from collections.abc import Callable, Mapping

from shardwise.explorable.drawing.canvas import Canvas, escape
from shardwise.explorable.figure import WIDTHS, Drawn, to_svg


class Html(str):
    """Markup that is safe as it stands."""

    __slots__ = ()


def joined(*children: str | None) -> Html:
    return Html("".join([child if isinstance(child, Html) else escape(child or "") for child in children]))


def tag(name: str, /, *children: str | None, **attributes: object) -> Html:
    """`name` may carry classes, as in "p.small". An attribute that is None is left out."""
    name, _, classes = name.partition(".")
    given = {"class": classes.replace(".", " ") or None, **attributes}
    written = (
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in given.items()
        if value is not None
    )
    return Html(f"<{name}{''.join(written)}>{joined(*children)}</{name}>")


def void_tag(name: str, /, **attributes: object) -> Html:
    """An element that has no content, such as an input."""
    return Html(tag(name, **attributes).removesuffix(f"></{name}>") + "/>")


def button(
    label: str, settings: Mapping[str, object], key: str, style: str = "scenario", **more: object
) -> Html:
    """Sets variables. `key` finds the button again after its part is redrawn, so that it keeps the focus."""
    entries = json.dumps([[name, str(value)] for name, value in settings.items()])
    return tag(f"button.{style}", label, type="button", data_set=entries, data_key=key, **more)


def page_link(text: str, page: str, section: str = "", values: Mapping[str, object] | None = None) -> Html:
    """To another page of the site, with the reader's state and `values` on top of it."""
    entries = json.dumps([[name, str(value)] for name, value in values.items()]) if values else None
    return tag(
        "a", text, href=f"{page}.html{'#' * bool(section)}{section}", data_carry=section, data_with=entries
    )


def figure(title: str, draw: Callable[[Canvas], Drawn], caption: str | None = None) -> Html:
    drawings = (tag("div.drawing", Html(to_svg(draw, layout)), data_layout=layout) for layout in WIDTHS)
    head = tag("div.figure-head", tag("span.figure-title", title))
    return tag("figure", head, *drawings, caption and tag("figcaption", caption), aria_label=title)
