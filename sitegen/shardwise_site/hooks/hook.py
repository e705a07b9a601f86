"""What a rule receives, and what it is."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from shardwise_site.page import Page
from shardwise_site.place import Place


class Hook(NamedTuple):
    """{name}`argument`, or a block that opens with :::{name} argument."""

    name: str
    argument: str
    body: Callable[[], Markup] = Markup
    inline: Callable[[str], Markup] = Markup.escape  # renders one line of Markdown
    previous: "Hook | None" = None  # the block directly before this one
    place: Place = Place(Path(), 0)


class Rule(NamedTuple):
    render: Callable[[Hook, Page], Markup]
    example: str
    meaning: str
