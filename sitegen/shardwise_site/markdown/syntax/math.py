"""Finds equations: between $ or $$, between \\( \\) or \\[ \\], and as a bare environment.

mdit-py-plugins pairs the dollar signs within a paragraph. Its block rules are not used, since they know
neither \\[ nor `aligned`, and read on past a closing $$ that has text after it.

A token that has `or_text` may not be math. If it cannot be set, that text is shown instead.
"""

import re

from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath.index import math_inline_dollar

from shardwise.errors import quoted
from shardwise_site.markdown import limits
from shardwise_site.markdown.syntax.passage import (
    inline_place,
    is_closed,
    line_text,
    passage_of,
    peek,
    push_paragraph,
)
from shardwise_site.markdown.syntax.prose import has_latex, has_words, is_loose_math, is_prose
from shardwise_site.math.latex import check_size
from shardwise_site.place import Place

# Pandoc's rule: math has no space just inside its signs, and no digit just outside them.
_TIGHT_PAIR = math_inline_dollar(allow_space=False, allow_digits=False)
_ANY_PAIR = math_inline_dollar(allow_double=True)
_RUN = re.compile(r"\$+")
_BRACKETS = {
    "\\(": re.compile(r"\\\(((?:[^\\]++|\\[^()])++)\\\)"),
    "\\[": re.compile(r"\\\[((?:[^\\]++|\\[^\[\]])++)\\\]"),
}
_BLOCK_OPENING = re.compile(r"\$\$(?!\$)|\\\[[ \t]*$|\\begin\{([A-Za-z]+\*?)\}")
_TALL = re.compile(r"\A[ \t]*\n|\\begin\b|\\\\")
_LATEX_IN_BRACKETS = re.compile(r"\\[A-Za-z]|\^|\b[A-Za-z]_|(?<!\\)_\{|\A\s++[A-Za-z]\s++\Z")
_NEARLY_MATH = re.compile(r"[=+]|\((?:[A-Za-z]|\w+ ?/ ?\w+)\\\)")
# A number is shown. MyST's and Quarto's names for an equation are not.
_LABEL = re.compile(r"\(([\d.]+)\)|\((?:eqn?\d*|\w*[:_][\w:-]*|eq-[\w-]+)\)|\{#[\w:-]+\}")
_PUNCTUATION = (".", ",", ";")
_ESCAPE_IT = "write a dollar sign as \\$"


def _fill(token: Token, latex: str, place: Place, or_text: str = "") -> None:
    """The size is checked here, so that a file is refused before any of its figures is drawn."""
    with place.blamed():
        check_size(latex)
    token.content, token.meta = latex, {"place": place, "or_text": or_text}


def _push(state: StateInline, typed: str, latex: str, silent: bool, *, is_sure: bool = False) -> bool:
    if not silent:
        is_displayed = typed.startswith("\\[") or (typed.startswith("$$") and _TALL.search(latex))
        token = state.push("math_display" if is_displayed else "math_inline", "math", 0)
        _fill(token, latex, inline_place(state, state.pos), "" if is_sure else typed)
    state.pos += len(typed)
    return True


def _single(state: StateInline, silent: bool) -> bool:
    if not (typed := peek(_ANY_PAIR, state)):
        return False
    latex, end = typed[1:-1], state.pos + len(typed)
    before, after = state.src[max(0, state.pos - 2) : state.pos], state.src[end : end + 2]
    if re.fullmatch("`[^`]+`", latex):  # GitHub's form
        return _push(state, typed, latex[1:-1], silent)
    if not peek(_TIGHT_PAIR, state):
        return is_loose_math(latex, before, after) and _push(state, typed, latex, silent)
    if is_prose(latex, after):
        return False
    if has_words(latex) and not silent:
        inline_place(state, state.pos).warn(
            f"{quoted(typed)} is set as math, which drops the spaces between words; "
            f"{_ESCAPE_IT}, or put the words in \\text{{…}}"
        )
    return _push(state, typed, latex, silent, is_sure=True)


def dollars(state: StateInline, silent: bool) -> bool:
    if not (run := _RUN.match(state.src, state.pos, state.posMax)):
        return False
    if run[0] == "$":
        return _single(state, silent)
    if run[0] == "$$":
        typed = peek(_ANY_PAIR, state)
        latex = typed[2:-2]
        if latex.strip() and "`" not in latex and (has_latex(latex) or not has_words(latex)):
            return _push(state, typed, latex, silent, is_sure=has_latex(latex))
        if not silent:
            inline_place(state, state.pos).warn(f"this $$ is shown as typed; close it, or {_ESCAPE_IT}")
    if not silent:
        state.pending += run[0]
    state.pos = run.end()
    return True


def brackets(state: StateInline, silent: bool) -> bool:
    """In CommonMark these are only escaped brackets, so what is between must look like LaTeX."""
    pattern = _BRACKETS.get(state.src[state.pos : state.pos + 2])
    found = pattern and pattern.match(state.src, state.pos, state.posMax)
    if not found or has_words(found[1]):
        return False
    if _LATEX_IN_BRACKETS.search(found[1]):
        return _push(state, found[0], found[1], silent)
    if _NEARLY_MATH.search(found[0]) and not silent and not state.src[state.pos - 1 : state.pos].isalnum():
        inline_place(state, state.pos).warn(f"{quoted(found[0])} is shown as text; math goes between $ signs")
    return False


def _closes_one_above(state: StateBlock, line: int) -> bool:
    """Whether the paragraph that this line would end has a $$ still open."""
    first, last = state.bMarks[state.line], state.bMarks[line]
    if last - first > limits.PARAGRAPH.most:
        return False
    return state.src.count("$$", first, last) % 2 == 1


def _until(state: StateBlock, start: int, end: int, opening: str, closing: str) -> tuple[list[str], str]:
    """The lines up to the closing mark, and the rest of the last one. No lines if it never comes."""
    lines: list[str] = []
    for line in range(start, end):
        text = line_text(state, line)[len(opening) if line == start else 0 :]
        inside, mark, rest = text.partition(closing)
        lines.append(inside)
        if mark:
            return lines, rest.strip()
        if closing != "$$" and ((not text.strip() and line > start) or opening in text):
            break
    return [], ""


def displayed(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if state.is_code_block(start):
        return False
    found = _BLOCK_OPENING.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
    if not found:
        return False
    closing = f"\\end{{{found[1]}}}" if found[1] else "$$" if found[0] == "$$" else "\\]"
    lines, rest = _until(state, start, end, found[0], closing)
    if lines and (label := _LABEL.fullmatch(rest)):
        lines[-1], rest = lines[-1] + (f"\\tag{{{label[1]}}}" if label[1] else ""), ""
    if not lines or (len(lines) == 1 and (rest not in ("", *_PUNCTUATION) or not lines[0].strip())):
        return False
    if silent and state.parentType == "paragraph" and _closes_one_above(state, start):
        return False
    latex, place = "\n".join(lines), passage_of(state).start.below(start)
    runs_on = closing == "$$" and "" in map(str.strip, lines[1:-1]) and _holds_text(lines)
    if runs_on and has_words(lines[0]):
        return False
    if silent:
        return True
    if runs_on:
        raise place.error(f"this $$ is not closed before the text that follows; close it, or {_ESCAPE_IT}")
    state.line = start + len(lines)
    typed = found[0] + latex + closing
    token = state.push("math_block", "math", 0)
    _fill(token, typed if found[1] else latex, place, "" if closing == "$$" else typed)
    if has_words(latex) and not found[1]:
        place.warn("math drops the spaces between words; put the words of this equation in \\text{…}")
    if rest in _PUNCTUATION:
        token.content += rest
    elif rest:
        push_paragraph(state, rest, state.line - 1)
    return True


def _holds_text(lines: list[str]) -> bool:
    """Whether a sentence, a heading or a block is among the lines, as it is after a $$ that was left open."""
    return any(
        (has_words(line) and not has_latex(line)) or re.match(r"#+ |:::|[A-Z][a-z]+ ?[a-z ]*[.:]$", line)
        for line in lines
    )


def fenced(state: StateCore) -> None:
    """Turns code blocks that are marked as math into equations, without MyST's options."""
    for token in state.tokens:
        if token.type == "fence" and token.info.strip() in ("math", "{math}") and is_closed(token):
            token.type, latex = "math_block", re.sub(r"\A(?::\w+:.*\n)++", "", token.content)
            _fill(token, latex, passage_of(state).place(token), token.content)
