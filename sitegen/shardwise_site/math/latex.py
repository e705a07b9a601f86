"""Brings LaTeX, as MathJax and KaTeX take it, into the forms that latex2mathml sets rightly."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardwise.errors import InputError, quoted
from shardwise_site.markdown import limits

_TOKEN = re.compile(r"\\(?:begin|end) *\{[^{}]*\}|\\[A-Za-z]+|\\.|#\d|%.*|[\s\S]", re.ASCII)
_DEFINING = (
    *("\\newcommand", "\\renewcommand", "\\providecommand", "\\def"),
    *("\\DeclareMathOperator", "\\newenvironment"),
)
_MATRIX_BRACKETS = {
    "p": ("(", ")"),
    "b": ("[", "]"),
    "B": ("\\{", "\\}"),
    "v": ("|", "|"),
    "V": ("\\|", "\\|"),
}
_ALIGNED, _STACKED = ("\\begin{align*}", "\\end{align*}"), ("\\begin{displaylines}", "\\end{displaylines}")
# What each environment's two ends become.
_ENVIRONMENTS = {
    **{
        name: (f"\\begin{{{name}}}", f"\\end{{{name}}}")
        for name in (
            *("align", "align*", "split", "cases", "array", "smallmatrix"),
            *("displaylines", "eqalign", "substack", "matrix", "matrix*"),
        )
    },
    **{
        f"{kind}{matrix}": (f"\\left{left}\\begin{{{matrix}}}", f"\\end{{{matrix}}}\\right{right}")
        for kind, (left, right) in _MATRIX_BRACKETS.items()
        for matrix in ("matrix", "matrix*")
    },
    **dict.fromkeys(("aligned", "alignedat", "alignat", "alignat*", "flalign", "flalign*"), _ALIGNED),
    **dict.fromkeys(("gather", "gather*", "gathered", "multline", "multline*", "multlined"), _STACKED),
    **dict.fromkeys(("eqnarray", "eqnarray*"), ("\\begin{array}{rcl}", "\\end{array}")),
    **dict.fromkeys(("equation", "equation*", "subequations", "displaymath", "math", "center"), (" ", " ")),
    "dcases": ("\\begin{cases}", "\\end{cases}"),
    "rcases": ("\\left.\\begin{array}{ll}", "\\end{array}\\right\\}"),
    "subarray": ("\\begin{smallmatrix}", "\\end{smallmatrix}"),
}
_SOME_ENVIRONMENTS = "use aligned, gathered, cases, array or a matrix"
_TEXT_COMMANDS = (
    "\\mbox",
    "\\emph",
    *(f"\\text{font}" for font in ("", "bf", "it", "rm", "sf", "tt", "normal")),
)
_IN_TEXT = {
    **{f"\\{sign}": f"&#{ord(sign)};" for sign in "{}%&_#$"},
    **dict.fromkeys(("~", "\\ ", "\\,", "\\;", "\\:", "\\quad", "\n"), " "),
}
# These change no symbol, and the converter would print them.
_UNSEEN = re.compile(
    r"\\label *\{[^{}]*\}|(?<=\\\\)\*?\[ *-?[\d.]+ *[a-z]{2} *\]"
    r"|\\(?:nonumber|notag)\b(?![\s\S]*\\end\{align\})"
    r"|(?<=ed\})\[[tbc]\]"
)


class Macro(NamedTuple):
    arguments: int
    body: list[str]


def tokens_of(latex: str) -> list[str]:
    """Comments are dropped, but nobody means the sign in 50% as the start of one."""
    found = (token[0] for token in _TOKEN.finditer(re.sub(r"(?<=\d)%", r"\\%", latex)))
    return [re.sub(r" +\{", "{", token) for token in found if not token.startswith("%")]


def _joined(tokens: list[str]) -> str:
    """Puts a space wherever a command would run into a letter."""
    spaced = (
        f"{token} " if token[1:].isalpha() and after[:1].isalpha() else token
        for token, after in zip(tokens, [*tokens[1:], ""], strict=False)
    )
    return "".join(spaced)


def _argument(ahead: list[str], opening: str = "{", closing: str = "}") -> list[str]:
    """Takes one token or group off the end of `ahead`, which holds the tokens to come in reverse."""
    while ahead and ahead[-1].isspace():
        ahead.pop()
    if not ahead or ahead[-1] != opening:
        return [ahead.pop()] if ahead and opening == "{" else []
    taken, depth = [ahead.pop()], 1
    while ahead and depth:
        depth += (ahead[-1] == opening) - (ahead[-1] == closing)
        taken.append(ahead.pop())
    return taken[1:-1]


def _define(command: str, ahead: list[str], macros: dict[str, Macro]) -> None:
    star = ahead.pop() if ahead[-1:] == ["*"] else ""
    name = "".join(_argument(ahead)).strip()
    if command == "\\DeclareMathOperator":
        macros[name] = Macro(0, tokens_of(f"\\operatorname{star}{{{''.join(_argument(ahead))}}}"))
        return
    count = "".join(_argument(ahead, "[", "]")).strip() or "0"
    while command == "\\def" and ahead and ahead[-1].startswith("#"):
        count = ahead.pop()[1:]
    if not re.fullmatch(r"[0-9]", count) or _argument(ahead, "[", "]"):
        raise InputError(f"cannot read the definition of {quoted(name)}; give it up to 9 plain arguments")
    if command == "\\newenvironment":
        macros[f"\\begin{{{name}}}"] = Macro(int(count), _argument(ahead))
        name, count = f"\\end{{{name}}}", "0"
    macros[name] = Macro(int(count), _argument(ahead))


def expanded(latex: str, macros: dict[str, Macro]) -> tuple[str, int]:
    """Writes each macro out, and counts the characters that this adds. New definitions join `macros`."""
    size = len(latex)
    limits.EQUATION.check(size)
    done, ahead = [], tokens_of(latex)[::-1]
    while ahead:
        token = ahead.pop()
        if token in _DEFINING:
            _define(token, ahead, macros)
        elif token in macros:
            given = {f"#{number + 1}": _argument(ahead) for number in range(macros[token].arguments)}
            for part in reversed(macros[token].body):
                size += sum(map(len, given.get(part, [part]))) or 1
                limits.EQUATION.check(size)
                ahead.extend(reversed(given.get(part, [part])))
        else:
            done.append(token)
    return _joined(done), size - len(latex)


def _with_depths(tokens: list[str]) -> Iterator[tuple[str, int]]:
    """Each token, and the number of groups that are open after it."""
    depth = 0
    for token in tokens:
        depth += token in ("{", "\\left") or token.startswith("\\begin{")
        depth -= token in ("}", "\\right") or token.startswith("\\end{")
        limits.EQUATION_NESTING.check(depth)
        yield token, depth


def check_size(latex: str) -> None:
    limits.EQUATION.check(len(latex))
    list(_with_depths(tokens_of(latex)))


def split_at(latex: str, command: str) -> list[str]:
    """It splits only outside every group."""
    parts = [""]
    for token, depth in _with_depths(tokens_of(latex)):
        if token == command and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def _beginning(name: str, ahead: list[str]) -> str:
    """The converter takes a first group for the columns' alignment, so each environment is given one."""
    opening = _ENVIRONMENTS[name][0]
    if name in ("array", "subarray"):
        _argument(ahead, "[", "]")
        columns = re.sub(r"[@!<>]\{[^{}]*\}|\s", "", "".join(_argument(ahead)))
        columns = re.sub(r"[pmb]\{[^{}]*\}", "l", columns).replace(":", "|")
        if not re.fullmatch(r"[lcr|]*", columns):
            raise InputError(f"\\begin{{{name}}} needs its columns, as in \\begin{{{name}}}{{rl}}")
        return f"{opening}{{{columns}}}"
    if name.startswith(("alignat", "alignedat")):
        _argument(ahead)
    has_its_own = name.endswith("matrix*") or opening.isspace() or "{array}" in opening
    return opening if has_its_own else f"{opening}{{}}"


def _text(command: str, inside: list[str]) -> str:
    """The converter ends text at its first closing brace, and reads no math in it."""
    parts = [""]
    for token in inside:
        if token == "$":
            parts.append("")
        elif len(parts) % 2 == 0:
            parts[-1] += token
        elif token not in ("{", "}", *_TEXT_COMMANDS):
            parts[-1] += _IN_TEXT.get(token, token)
    written = "".join(part if at % 2 else f"{command}{{{part}}}" for at, part in enumerate(parts))
    return written if len(parts) == 1 else f"{{{written}}}"


def _rewritten(latex: str) -> str:
    done: list[str] = []
    opened: list[str] = []
    ahead = tokens_of(_UNSEEN.sub("", latex))[::-1]
    while ahead:
        token = ahead.pop()
        if token in _TEXT_COMMANDS:
            done.append(_text(token, _argument(ahead)))
            continue
        if not token.startswith(("\\begin{", "\\end{")):
            done.append("\\quad\\tag" if token == "\\tag" else token)
            continue
        name = token[token.index("{") + 1 : -1].strip()
        if name not in _ENVIRONMENTS:
            raise InputError(f"the LaTeX environment {quoted(name)} cannot be set; {_SOME_ENVIRONMENTS}")
        if token.startswith("\\begin"):
            opened.append(name)
            done.append(_beginning(name, ahead))
        elif opened[-1:] == [name]:
            # The converter drops a last row whose last cell is empty.
            filler = "{}" if "".join(done[-9:]).rstrip().endswith("&") else ""
            done.append(filler + _ENVIRONMENTS[opened.pop()][1])
        else:
            raise InputError(
                f"{token} does not match " + (f"\\begin{{{opened[-1]}}}" if opened else "any \\begin")
            )
    if opened:
        raise InputError(f"\\begin{{{opened[-1]}}} has no \\end{{{opened[-1]}}}")
    return "".join(done)


def plain(latex: str) -> str:
    """Rows outside any environment are given one."""
    if len(split_at(latex.rstrip().removesuffix("\\\\"), "\\\\")) > 1:
        name = "aligned" if len(split_at(latex, "&")) > 1 else "gathered"
        latex = f"\\begin{{{name}}}{latex}\n\\end{{{name}}}"
    return _rewritten(latex)


def warnings_about(latex: str) -> Iterator[str]:
    """What TeX would refuse or drop, though a part of the equation can be set."""
    tokens = tokens_of(latex)
    if tokens.count("{") != tokens.count("}"):
        yield f"the braces of the equation {quoted(latex.strip())} do not pair up"
    if "&" in tokens and "\\\\" not in tokens and "\\begin" not in latex and "\\text" not in latex:
        yield "an & outside an environment is shown as typed; write \\& for the sign"
    if "\n" not in latex and re.search(r"(?<![\\\d])%", latex):
        yield "in math, % starts a comment and the rest is dropped; write \\% for the sign"
