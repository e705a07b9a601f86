"""Warns of what CommonMark shows as plain text, though it was likely meant as markup.

That is a hook in nearly the right form, or the syntax of another tool.
"""

import re
from itertools import pairwise

from markdown_it import rules_inline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from shardwise.errors import quoted
from shardwise_site.markdown.syntax.math import MATH_FENCES
from shardwise_site.markdown.syntax.passage import File, Passage, inline_place, is_closed, passage_of

_TAGS = (
    "a|abbr|audio|b|blockquote|br|center|code|del|details|div|em|figcaption|figure|font|h[1-6]|hr|i|iframe|"
    "img|kbd|li|mark|ol|p|pre|script|small|span|strong|style|sub|summary|sup|table|u|ul|video"
)
_LATE_SETTINGS = "these settings are shown as text; front matter goes first in the file, between lines of ---"
_A_NOTE = "write :::{note}, the text, and ::: on lines of their own"
_A_COMMENT = "write a comment between <!-- and -->"
# Each is tried where the parser stands in plain text, so never in code or math, nor after a backslash.
_FOREIGN = [
    (re.compile(pattern), remedy)
    for pattern, remedy in (
        (r"%%(?=[^%]{1,2000}%%)|\A%%", _A_COMMENT),
        (rf"<(?i:{_TAGS})(?:\s++[\w-]++=|\s*+/?>)", "HTML is not read, so use Markdown, or write \\< for <"),
        (
            r"\{%[- ]*\w+|\{\{[<%][ /]*\w+|\{\{ ?[\w./\"']+(?: ?\}\}| \|)",
            "templates are not run, so write it out",
        ),
        (
            r"(?!\{:? ?#[\w-]+ ?\} *(?:\Z|<!--))"
            r"\{(?::[ .#\w][\w.#-]*| ?[.#][a-z][\w:-]*[ }]| ?(?:width|height)=)",
            "remove these attributes",
        ),
        (r"!\[\[[^\[\]\n]{1,200}\]\]", "write an image as ![what it shows](file.png)"),
        (r"(?<!!)\[\[(?:[^\W\d]|\d+-\d+-)[^\[\],\n]{0,200}\]\]", "write a link as [text](file.md)"),
        (r"\[(?i:toc)\]", "remove it, since a page lists its own contents"),
        (r"\[@\w+[\];, ]|\*\[\w+\]:|--8<--", "write out what it stands for"),
        (r"\\\\[(\[](?=.{0,200}\\\\[)\]])", "math goes between $ signs"),
        (r"\[![A-Za-z]+\]", _A_NOTE),
        (r"(?<![^\n])(?:!!!|===) ++[\w\"]+", _A_NOTE),
        (r"\[\^[\w-]+\](?!\()", "give it a line of the form “[^label]: The note.”, outside any block"),
        (r"\^\[(?=\w+ )", "write a footnote as [^1], with a line of the form “[^1]: The note.”"),
        (r"(?<![\w=])==[^\s=][^=\n]{0,200}(?<!\s)==(?![\w=])", "for emphasis, write **this**"),
        (r"\\(?:[A-Za-z]+\{|(?:alpha|times|cdot|approx|[lg]eq?|sum)\b)", "LaTeX goes between $ signs"),
        (
            r"\]\((?!\{)(?=[^\n)]{0,200}[./][^\n)]{0,200}\))",
            "write a link as [text](address), with %20 for a space",
        ),
        (
            r"(?<![\w\]])\[[^\[\]\n]{2,200}\]\[[\w -]{0,80}\]",
            "no line of the form “[label]: address” defines it",
        ),
        (r"(?<![^\n])(?:#{2,6}[^\s#]+|#[A-Z][a-z]+ \w)", "a heading needs a space after the #"),
        (r"(?<![^\n]):(?:class|name|label|align|width|open|alt):", "this block takes no options"),
        (r"(?<![^\n])% (?=\w)", _A_COMMENT),
    )
]
_ANY_FOREIGN = re.compile("|".join(pattern.pattern for pattern, _ in _FOREIGN))
# A hook's name with a brace on at least one side, or between other brackets and before a backtick.
_NEAR_HOOK = re.compile(r"\{ ?(\w+)(?: ?\}|`|[: ]+[^{}\n]{0,80}\})")
_BEFORE_BACKTICK = re.compile(r"(?:[(\[:](\w+)[)\]:]|\b(\w+)\})\Z")
_BEFORE_FENCE = re.compile(r"::+ ?(\w+)\b|:\((\w+)\)")
_TABLE_RULE = re.compile(r"^\|?(?:[ \t]*+[:=–—-]++[ \t]*+[|+])++(?:[ \t]*+[:=–—-]++)?+[ \t]*+$", re.MULTILINE)
_LINE_FORMS = [
    (re.compile(pattern, re.MULTILINE), cause)
    for pattern, cause in (
        (
            r"^\?\?\?\+? \w",
            "this is shown as typed; write :::{details}, the text, and ::: on lines of their own",
        ),
        (r"^/// \w", f"this is shown as typed; {_A_NOTE}"),
        (r"^\([\w:-]+\)=$", "this label is shown as typed; name a heading as “## Heading {#name}”"),
        (
            r"^(?:defaults|variables|formulas|cases):(?: *\{|\n\s*+\w+:)|^page: [a-z0-9-]+$|\A--- ?[a-z]+: ",
            _LATE_SETTINGS,
        ),
    )
]


def hook_form(name: str, file: File) -> str:
    """How the hook of this name is written. Empty if there is none."""
    if name in file.roles:
        return f"write {{{name}}}`…`, with the backtick straight after the brace"
    return f"write :::{{{name}}} to start a line, and end the block with :::" if name in file.blocks else ""


def _near_hook(state: StateInline) -> tuple[str, str]:
    """The text, and the name in it."""
    found = None
    if state.src[state.pos] == "{":
        found = _NEAR_HOOK.match(state.src, state.pos)
    elif state.src[state.pos] == "`":
        found = _BEFORE_BACKTICK.search(state.src, max(0, state.pos - 20), state.pos)
        found = None if found and state.src[found.start() - 1 : found.start()] == "{" else found
    elif state.src[state.pos - 1 : state.pos] in "\n":
        found = _BEFORE_FENCE.match(state.src, state.pos)
    return (found[0], found[found.lastindex or 0].lower()) if found else ("", "")


def _is_a_link(state: StateInline) -> bool:
    at = state.pos
    is_link = rules_inline.link(state, True)
    state.pos = at
    return is_link


def inline_slips(state: StateInline, silent: bool) -> bool:
    """Takes no text; it only looks."""
    if silent:
        return False
    text, name = _near_hook(state)
    if form := hook_form(name, passage_of(state).file):
        inline_place(state, state.pos).warn(f"{quoted(text)} is not a hook, so it is shown as typed; {form}")
        return False
    for pattern, remedy in _FOREIGN if _ANY_FOREIGN.match(state.src, state.pos) else ():
        if (found := pattern.match(state.src, state.pos)) and not _is_a_link(state):
            inline_place(state, state.pos).warn(f"{quoted(found[0])} is shown as typed; {remedy}")
            break
    return False


def _check_fence(token: Token, passage: Passage) -> None:
    place = passage.place(token)
    named = re.match(r"\{([\w-]+)\}|mermaid\b", token.info.strip())
    if not is_closed(token):
        place.warn(
            f"this code is never closed, so all that follows is shown as code; end it with {token.markup}"
        )
    elif token.info.strip() in MATH_FENCES:
        token.type, token.meta["or_text"] = "math_block", token.content
        token.content = re.sub(r"\A(?::\w+:.*\n)++", "", token.content)  # MyST's options
    elif named and named[1] in passage.file.blocks:
        place.warn(f"this is shown as code; {hook_form(named[1], passage.file)}")
    elif named and named[1] not in ("code", "code-block", "r", "python"):
        place.warn(f"{quoted(token.markup + named[0])} is shown as code, and nothing runs or draws it")


def _check_run(token: Token, passage: Passage) -> None:
    place, children = passage.place(token), token.children or []
    for pattern, cause in _LINE_FORMS:
        if found := pattern.search(token.content):
            place.below(token.content.count("\n", 0, found.start())).warn(cause)
    if "|" in token.content and (rule := _TABLE_RULE.search(token.content)):
        place.below(token.content.count("\n", 0, rule.start())).warn(
            "this table is shown as text; under its heading it needs one |---| for each column"
        )
    for image in (child for child in children if child.type == "image"):
        if any(part.type == "myst_role" for part in image.children or ()):
            passage.place(image).warn("a hook in an image's description is dropped; put it in the text")
    for before, child in pairwise(children):
        if before.type == "link_open" and child.type == "link_close":
            passage.place(before).warn("this link has no text, so it cannot be seen; write [text](address)")
    for before, child in pairwise(children):
        is_star = child.type == "em_open" and child.markup == "*" and before.type == "text"
        if is_star and re.match(r"[A-Za-z0-9]", before.content[-1:]):
            if product := re.search(r"\w\*[\w.]++\*\w", token.content):
                place.below(token.content.count("\n", 0, product.start())).warn(
                    f"the stars in {quoted(product[0])} make italics and vanish; write \\* or ×"
                )
            break


def block_slips(state: StateCore) -> None:
    passage = passage_of(state)
    for rule, heading, text in zip(state.tokens, state.tokens[1:], state.tokens[2:], strict=False):
        is_late = rule.type == "hr" and rule.markup == "---" and heading.markup == "-"
        if is_late and re.match(r"[a-z]+: ", text.content):
            passage.place(heading).warn(_LATE_SETTINGS)
    for token in state.tokens:
        if token.type == "fence":
            _check_fence(token, passage)
        elif token.type == "inline":
            _check_run(token, passage)
    if passage.depth and [token.type for token in state.tokens[:1]] == ["code_block"]:
        passage.place(state.tokens[0]).warn(
            "this is shown as code because it is indented; a block's text needs no indent"
        )
