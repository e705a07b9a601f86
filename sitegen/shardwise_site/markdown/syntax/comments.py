"""HTML comments, which are left out of the page with all that they hold."""

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from shardwise_site.markdown.syntax.passage import inline_place, line_text, passage_of, push_paragraph

_OPENING, _CLOSING = "<!--", "-->"


def is_a_comment(line: str) -> bool:
    return line.startswith(_OPENING) and _CLOSING in line and not line.partition(_CLOSING)[2].strip()


def block_comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One that starts its line may hold blank lines, headings and blocks."""
    first = line_text(state, start)
    if state.is_code_block(start) or not first.startswith(_OPENING):
        return False
    # One of a single line does not end a paragraph or a table.
    if _CLOSING in first and (silent or not is_a_comment(first)):
        return False
    if silent:
        return True
    last = next((line for line in range(start, end) if _CLOSING in line_text(state, line)), None)
    if last is None:
        raise (
            passage_of(state)
            .start.below(start)
            .error(f"this comment is never closed; end it with {_CLOSING}")
        )
    state.line = last + 1
    if rest := line_text(state, last).partition(_CLOSING)[2].strip():
        push_paragraph(state, rest, last)
    return True


def inline_comment(state: StateInline, silent: bool) -> bool:
    if not state.src.startswith(_OPENING, state.pos):
        return False
    closing = state.src.find(_CLOSING, state.pos + 2, state.posMax)
    if closing >= 0:
        state.pos = closing + len(_CLOSING)
    elif not silent:
        inline_place(state, state.pos).warn(
            f"this comment is shown, as its paragraph has no {_CLOSING}; start a longer one on a new line"
        )
    return closing >= 0
