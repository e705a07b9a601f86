"""markdown-it's tables, with a warning where it would drop a cell."""

import re
from collections.abc import Iterator

from markdown_it import rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from shardwise_site.markdown import limits
from shardwise_site.markdown.syntax.comments import is_a_comment
from shardwise_site.markdown.syntax.passage import line_text, passage_of


def _cells(state: StateBlock, line: int) -> list[str]:
    row = line_text(state, line).strip()
    return re.split(r"(?<!\\)\|", row.removeprefix("|").removesuffix("|"))


def _check_rows(state: StateBlock, start: int, end: int) -> None:
    """This comes before parsing, since markdown-it fills each short row with empty cells."""
    passage, columns = passage_of(state), len(_cells(state, start + 1))
    enders = state.md.block.ruler.getRules("blockquote")
    passage.file.cells += columns
    for line in range(start + 2, end):
        if state.isEmpty(line) or any(ends(state, line, end, True) for ends in enders):
            break
        passage.file.cells += columns
        if passage.file.cells > limits.CELLS.most:
            break
        if "".join(_cells(state, line)[columns:]).strip() and not is_a_comment(line_text(state, line)):
            passage.start.below(line).warn(
                "this row has more cells than the table's heading, and the last are dropped; "
                "write a | that is not a border as \\|, even in code or math"
            )
    with passage.start.below(start).blamed():
        limits.CELLS.check(passage.file.cells)


def _without_commented_rows(state: StateBlock, tokens: list[Token]) -> Iterator[Token]:
    is_hidden = False
    for token in tokens:
        if token.type == "tr_open" and token.map:
            is_hidden = is_a_comment(line_text(state, token.map[0]))
        if not is_hidden:
            yield token
        is_hidden = is_hidden and token.type != "tr_close"


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not rules_block.table(state, start, end, True):
        return False
    if not silent:
        _check_rows(state, start, end)
        first = len(state.tokens)
        rules_block.table(state, start, end, False)
        state.tokens[first:] = _without_commented_rows(state, state.tokens[first:])
    return True
