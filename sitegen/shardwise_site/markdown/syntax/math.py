"""Finds equations: between $ or $$, between \\( \\) or \\[ \\], and as a bare environment.

A token that has `or_text` is less sure to be math. If it cannot be set, that text is shown instead.
"""

import re

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from shardwise.errors import quoted
from shardwise_site.markdown import limits
from shardwise_site.markdown.syntax.passage import inline_place, line_text, passage_of, push_paragraph
from shardwise_site.markdown.syntax.prose import has_command, has_latex, has_words, is_surely_prose

MATH_FENCES = ("math", "{math}")
_SINGLE = re.compile(r"\$((?:[^$\\]++|\\.)++)\$", re.DOTALL)
_DOUBLE = re.compile(r"\$\$((?:[^$\\]++|\\.|\$(?!\$))++)\$\$", re.DOTALL)
_RUN = re.compile(r"\$+")
_BRACKETS = {
    "\\(": re.compile(r"\\\(((?:[^\\]++|\\[^()])++)\\\)"),
    "\\[": re.compile(r"\\\[((?:[^\\]++|\\[^\[\]])++)\\\]"),
}
_BLOCK_OPENING = re.compile(r"\$\$(?!\$)|\\\[[ \t]*$|\\begin\{([A-Za-z]+\*?)\}")
_TALL = re.compile(r"\A[ \t]*\n|\\begin\b|\\\\")
_LATEX_IN_BRACKETS = re.compile(r"\\[A-Za-z]|\^|\b[A-Za-z]_|(?<!\\)_\{|\A\s++[A-Za-z]\s++\Z")
# A number is shown. MyST's and Quarto's names for an equation are not.
_LABEL = re.compile(r"\(([\d.]+)\)|\((?:eqn?\d*|\w*[:_][\w:-]*|eq-[\w-]+)\)|\{#[\w:-]+\}")
_PUNCTUATION = (".", ",", ";")
_ESCAPE_IT = "write a dollar sign as \\$"


def _push(state: StateInline, found: re.Match[str], latex: str, silent: bool, is_sure: bool) -> bool:
    if not silent:
        is_displayed = found[0].startswith("\\[") or (found[0].startswith("$$") and _TALL.search(latex))
        token = state.push("math_display" if is_displayed else "math_inline", "math", 0)
        token.content, token.meta = latex, {"place": inline_place(state, found.start())}
        if not is_sure:
            token.meta["or_text"] = found[0]
    state.pos = found.end()
    return True


def _is_math_though_loose(latex: str, before: str, after: str) -> bool:
    """For signs with a space on their inner side or a digit on their outer, as prices have."""
    if has_words(latex) or "`" in latex or not latex.strip() or re.search(r"\w:\\", latex):
        return False
    if has_command(latex):
        return not (latex[-1].isspace() and after[:1].isalnum() and latex[0].isdigit())
    if latex[0].isspace() != latex[-1].isspace():
        return "^" in latex and not after[:1].isalnum()
    if not latex[0].isspace():
        return latex[0] in "^_"
    is_price = before.rstrip()[-1:].isdigit() or after.lstrip()[:1].isdigit()
    has_name = re.search(r"[A-Za-z]", latex) and not re.search(r"[a-z]{2}", latex)
    return has_latex(latex) or bool(has_name and not is_price)


def _single(state: StateInline, silent: bool) -> bool:
    found = _SINGLE.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    latex, before, after = (
        found[1],
        state.src[max(0, state.pos - 2) : state.pos],
        state.src[found.end() : found.end() + 2],
    )
    if len(latex) > 2 and latex[0] == latex[-1] == "`" and "`" not in latex[1:-1]:
        return _push(state, found, latex[1:-1], silent, is_sure=False)  # GitHub's form
    if latex != latex.strip() or before[-1:].isdigit() or after[:1].isdigit():
        return _is_math_though_loose(latex, before, after) and _push(state, found, latex, silent, False)
    if is_surely_prose(latex, after):
        return False
    if has_words(latex) and not silent:
        inline_place(state, state.pos).warn(
            f"{quoted(found[0])} is set as math, which drops the spaces between words; "
            f"{_ESCAPE_IT}, or put the words in \\text{{…}}"
        )
    return _push(state, found, latex, silent, is_sure=True)


def dollars(state: StateInline, silent: bool) -> bool:
    run = _RUN.match(state.src, state.pos, state.posMax)
    if not run:
        return False
    if len(run[0]) == 1:
        return _single(state, silent)
    found = _DOUBLE.match(state.src, state.pos, state.posMax) if len(run[0]) == 2 else None
    if (
        found
        and found[1].strip()
        and "`" not in found[1]
        and (has_latex(found[1]) or not has_words(found[1]))
    ):
        return _push(state, found, found[1], silent, is_sure=has_latex(found[1]))
    if not silent:
        state.pending += run[0]
        if len(run[0]) == 2:
            inline_place(state, state.pos).warn(
                f"this $$ is shown as typed; close its equation, or {_ESCAPE_IT}"
            )
    state.pos = run.end()
    return True


def brackets(state: StateInline, silent: bool) -> bool:
    """In CommonMark these are only escaped brackets, so what is between must look like LaTeX."""
    pattern = _BRACKETS.get(state.src[state.pos : state.pos + 2])
    found = pattern and pattern.match(state.src, state.pos, state.posMax)
    if not found or has_words(found[1]):
        return False
    latex = found[1]
    if _LATEX_IN_BRACKETS.search(latex):
        return _push(state, found, latex, silent, is_sure=False)
    may_be_math = re.search("[=+]", latex) or (
        found[0][1] == "(" and re.fullmatch(r"[A-Za-z]|\w+ ?/ ?\w+", latex)
    )
    if may_be_math and not silent and not state.src[state.pos - 1 : state.pos].isalnum():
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
    token = state.push("math_block", "math", 0)
    token.content, token.map = found[0] + latex + closing if found[1] else latex, [start, state.line]
    if closing != "$$":
        token.meta["or_text"] = found[0] + latex + closing
    if has_words(latex) and not found[1]:
        place.warn("math drops the spaces between words; put the words of this equation in \\text{…}")
    if rest in _PUNCTUATION:
        token.content += rest
    elif rest:
        push_paragraph(state, rest, state.line - 1)
    return True


def _holds_text(lines: list[str]) -> bool:
    return any(
        (has_words(line) and not has_latex(line)) or re.match(r"#+ |:::|[A-Z][a-z]+ ?[a-z ]*[.:]$", line)
        for line in lines
    )
