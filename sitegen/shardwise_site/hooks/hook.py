"""What a rule receives, and what it is."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from shardwise_site.page import Page
from shardwise_site.place import Place
from shardwise_site.subject import App


class Hook(NamedTuple):
    """{name}`argument`, or a block that opens with :::{name} argument."""

    name: str
    argument: str
    body: Callable[..., Markup] = Markup  # renders the block's Markdown, less any number of its first lines
    inline: Callable[[str], Markup] = Markup.escape  # renders one line of Markdown
    previous: "Hook | None" = None  # the block directly before this one
    place: Place = Place(Path(), 0)
    source: str = ""  # the block's Markdown


class HookRule(NamedTuple):
    render: Callable[[Hook, Page], Markup]
    example: str
    meaning: str
    app: App | None = None  # for a block that brings variables and code of its own
