"""Warns where a page would not show what was meant: a hook in nearly the right form, or lost markup."""

import re
from itertools import pairwise

from markdown_it import rules_inline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from shardwise.errors import quoted
from shardwise_site.markdown.syntax.passage import (
    FileState,
    Passage,
    inline_place,
    is_closed,
    passage_of,
    peek,
)

_TAGS = (
    "a|abbr|audio|b|blockquote|br|center|code|del|details|div|em|figcaption|figure|font|h[1-6]|hr|i|iframe|"
    "img|kbd|li|mark|ol|p|pre|script|small|span|strong|style|sub|summary|sup|table|u|ul|video"
)
_LATE_SETTINGS = "these settings are shown as text; front matter goes first in the file, between lines of ---"
# Markup that CommonMark shows as text, and the remedy. Code, math and escaped signs are never tried.
_IN_TEXT = {
    r"%%(?=[^%]{1,2000}%%)|\A%%|(?<![^\n])% (?=\w)": "write a comment between <!-- and -->",
    rf"<(?i:{_TAGS})(?:\s++[\w-]++=|\s*+/?>)": "HTML is not read, so use Markdown, or write \\< for <",
    r"\{%[- ]*\w+|\{\{[<%][ /]*\w+|\{\{ ?[\w./\"']+(?: ?\}\}| \|)": "templates are not run; write it out",
    r"\{:? ?(?:\.[a-z][\w:-]*[ }]|width=|height=)": "remove these attributes",
    r"!\[\[[^\[\]\n]{1,200}\]\]": "write an image as ![what it shows](file.png)",
    r"(?<!!)\[\[(?:[^\W\d]|\d+-\d+-)[^\[\],\n]{0,200}\]\]": "write a link as [text](file.md)",
    r"\]\((?!\{)(?=[^\n)]{0,200}[./][^\n)]{0,200}\))": "write it as [text](address), with %20 for a space",
    r"(?<![\w\]])\[[^\[\]\n]{2,200}\]\[[\w -]{0,80}\]": "no line of the form “[label]: address” defines it",
    r"\[\^[\w-]+\](?!\()": "give it a line of the form “[^label]: The note.”, outside any block",
    r"\[![A-Za-z]+\]|(?<![^\n])!!! ++\w+": "write :::{note}, the text, and ::: on lines of their own",
    r"\\(?:[A-Za-z]+\{|(?:alpha|times|cdot|approx|[lg]eq?|sum)\b)": "LaTeX goes between $ signs",
    r"(?<![^\n])(?:#{2,6}[^\s#]+|#[A-Z][a-z]+ \w)": "a heading needs a space after the #",
}
_ANY_IN_TEXT = re.compile("|".join(f"({pattern})" for pattern in _IN_TEXT))
# The same for whole lines of a paragraph.
_AS_LINES = {
    r"^\?\?\?\+? \w": "this is shown as typed; write :::{details}, the text, and ::: on lines of their own",
    r"^\([\w:-]+\)=$": "this label is shown as typed; name a heading as “## Heading {#name}”",
    r"^(?:defaults|variables|formulas|cases):(?: *\{|\n\s*+\w+:)|^page: [a-z0-9-]+$|\A--- ?[a-z]+: ": (
        _LATE_SETTINGS
    ),
    r"^(?=.*\|)\|?(?:[ \t]*+[:=–—-]++[ \t]*+[|+])++(?:[ \t]*+[:=–—-]++)?+[ \t]*+$": (
        "this table is shown as text; under its heading it needs one |---| for each column"
    ),
}
# A hook's name with a brace on at least one side, or between other brackets and before a backtick.
_NEAR_HOOK = re.compile(r"\{ ?(\w+)(?: ?\}|`|[: ]+[^{}\n]{0,80}\})|(?<![^\n]):(?::+ ?|\()(\w+)")
_BEFORE_BACKTICK = re.compile(r"(?<!\{)(?:[(\[:](\w+)[)\]:]|\b(\w+)\})\Z")


def hook_form(name: str, file: FileState) -> str:
    """How the hook of this name is written. It is empty if there is none."""
    if name in file.roles:
        return f"write {{{name}}}`…`, with the backtick straight after the brace"
    return f"write :::{{{name}}} to start a line, and end the block with :::" if name in file.blocks else ""


def lint_text(state: StateInline, silent: bool) -> bool:
    """An inline rule that takes no text."""
    if silent:
        return False
    text, at = state.src, state.pos
    if text[at] == "`":
        near = _BEFORE_BACKTICK.search(text, max(0, at - 20), at)
    else:
        near = _NEAR_HOOK.match(text, at)
    if near and (form := hook_form(near[near.lastindex or 0].lower(), passage_of(state).file)):
        inline_place(state, at).warn(f"{quoted(near[0])} is not a hook, so it is shown as typed; {form}")
    elif (found := _ANY_IN_TEXT.match(text, at)) and not peek(rules_inline.link, state):
        remedy = [*_IN_TEXT.values()][found.groups().index(found[0])]
        inline_place(state, at).warn(f"{quoted(found[0])} is shown as typed; {remedy}")
    return False


def _lint_fence(token: Token, passage: Passage) -> None:
    place = passage.place(token)
    named = re.match(r"\{([\w-]+)\}|mermaid\b", token.info.strip())
    if not is_closed(token):
        place.warn(
            f"this code is never closed, so all that follows is shown as code; end it with {token.markup}"
        )
    elif named and named[1] in passage.file.blocks:
        place.warn(f"this is shown as code; {hook_form(named[1], passage.file)}")
    elif named and named[1] not in ("code", "code-block", "r", "python"):
        place.warn(f"{quoted(token.markup + named[0])} is shown as code, and nothing runs or draws it")


def _lint_paragraph(token: Token, passage: Passage) -> None:
    def warn(found: re.Match[str], cause: str) -> None:
        passage.place(token).below(token.content.count("\n", 0, found.start())).warn(cause)

    children = token.children or []
    for pattern, cause in _AS_LINES.items():
        if found := re.search(pattern, token.content, re.MULTILINE):
            warn(found, cause)
    for child in children:
        if any(part.type == "myst_role" for part in child.children or ()):
            passage.place(child).warn("a hook in an image's description is dropped; put it in the text")
    has_italics_in_a_word = any(
        child.markup == "*" and child.nesting > 0 and before.type == "text" and before.content[-1:].isalnum()
        for before, child in pairwise(children)
    )
    if has_italics_in_a_word and (product := re.search(r"(?a)\w\*[\w.]++\*\w", token.content)):
        warn(product, f"the stars in {quoted(product[0])} make italics and vanish; write \\* or ×")


def lint_blocks(state: StateCore) -> None:
    passage = passage_of(state)
    # Front matter that is not first in its file reads as a rule and an underlined heading.
    for rule, heading, text in zip(state.tokens, state.tokens[1:], state.tokens[2:], strict=False):
        if (rule.markup, heading.markup) == ("---", "-") and re.match(r"[a-z]+: ", text.content):
            passage.place(heading).warn(_LATE_SETTINGS)
    for token in state.tokens:
        if token.type == "fence":
            _lint_fence(token, passage)
        elif token.type == "inline":
            _lint_paragraph(token, passage)
    if passage.depth and state.tokens and state.tokens[0].type == "code_block":
        passage.place(state.tokens[0]).warn(
            "this is shown as code because it is indented; a block's text needs no indent"
        )
