"""What the parser's rules know of the text that they are in."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.ruler import StateBase
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from shardwise_site.markdown import limits
from shardwise_site.place import Place


@dataclass
class FileState:
    """What the passages of one file share."""

    roles: Collection[str]
    blocks: Collection[str]
    references: dict[str, Any] = field(default_factory=dict)  # the definitions of `[text][label]` links
    footnotes: dict[str, Place] = field(default_factory=dict)  # where each label's note stands
    # Counted as they are found, since a short row, a link's label or a macro can stand for much more.
    cells: int = 0
    address_bytes: int = 0
    macro_characters: int = 0


@dataclass
class Passage:
    """One run of Markdown: a file's text, or the body of a block."""

    file: FileState
    start: Place
    depth: int = 0  # the blocks, lists and quotes around the parser

    def __post_init__(self) -> None:
        self.paragraph = self.start  # where the run of text that is being parsed starts

    def place(self, token: Token) -> Place:
        place: Place | None = token.meta.get("place")
        return place or self.start.below((token.map or [0])[0])

    def inside(self, fence: Token, lines: int) -> "Passage":
        """The body of a block, from that many lines below its opening."""
        depth = self.depth + fence.meta.get("depth", 0) + 1
        with self.place(fence).blamed():
            limits.NESTING.check(depth)
        return Passage(self.file, self.place(fence).below(lines), depth)


def passage_of(state: StateBase) -> Passage:
    passage: Passage = state.env["passage"]
    return passage


def is_closed(fence: Token) -> bool:
    """Whether it has a line after its text as well as one before."""
    first, after_last = fence.map or (0, 0)
    return after_last - first - len(re.findall(r".*\n|.+", fence.content)) >= 2


def line_text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def push_paragraph(state: StateBlock, text: str, line: int) -> None:
    """Makes a paragraph of what follows a block's closing mark on its last line."""
    state.push("paragraph_open", "p", 1)
    run = state.push("inline", "", 0)
    run.content, run.map = text, [line, line + 1]
    state.push("paragraph_close", "p", -1)


def peek(rule: RuleFuncInlineType, state: StateInline) -> str:
    """The text that a rule would take here, or nothing."""
    start = state.pos
    found = rule(state, True) and state.pos <= state.posMax
    end, state.pos = state.pos, start
    return state.src[start:end] if found else ""


def inline_place(state: StateInline, at: int) -> Place:
    return passage_of(state).paragraph.below(state.src.count("\n", 0, at))
