"""Footnotes: `[^label]` in the text, and `[^label]: The note.` anywhere in the same file."""

import re

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.footnote.index import footnote_def

from shardwise.errors import quoted
from shardwise_site.markdown.syntax.passage import passage_of

_MARK = re.compile(r"\[\^([^\s\[\]]{1,200}+)\]")


def note(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    found = _MARK.match(state.src, state.bMarks[start] + state.tShift[start])
    if not found or not footnote_def(state, start, end, silent):
        return False
    if not silent:
        passage = passage_of(state)
        place = passage.start.below(start)
        first = passage.file.footnotes.setdefault(found[1], place)
        if first != place:
            place.warn(f"the footnote {quoted(found[0])} is also on line {first.line}; rename one")
    return True


def mark(state: StateInline, silent: bool) -> bool:
    """Without its note, this may be text, such as the pattern [^a-z]."""
    found = _MARK.match(state.src, state.pos, state.posMax)
    if not found or found[1] not in passage_of(state).file.footnotes:
        return False
    if not silent:
        state.push("footnote_ref", "", 0).meta = {"label": found[1]}
    state.pos = found.end()
    return True
