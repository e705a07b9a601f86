"""What the parser's rules know of the text that they are in."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from markdown_it.ruler import StateBase
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from shardwise_site.place import Place


@dataclass
class File:
    """What the passages of one file share."""

    roles: Collection[str]
    blocks: Collection[str]
    references: dict[str, Any] = field(default_factory=dict)  # the definitions of `[text][label]` links
    # Counted as they are found, since a short row, a macro or a link's label can stand for much more.
    cells: int = 0
    added_by_macros: int = 0
    address_bytes: int = 0


@dataclass
class Passage:
    """One run of Markdown: a file's text, or the body of a block."""

    file: File
    start: Place
    depth: int = 0  # the blocks, lists and quotes around the parser

    def __post_init__(self) -> None:
        self.paragraph = self.start  # where the run of text that is being parsed starts

    def place(self, token: Token) -> Place:
        place: Place | None = token.meta.get("place")
        return place or self.start.below((token.map or [0])[0])


def passage_of(state: StateBase) -> Passage:
    passage: Passage = state.env["passage"]
    return passage


def inline_place(state: StateInline, at: int) -> Place:
    return passage_of(state).paragraph.below(state.src.count("\n", 0, at))
