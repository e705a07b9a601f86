"""Quotes, variables, defaults and arithmetic in a word. A command's output is unknown."""

import re

from shardwise.reading.settings import UNKNOWN
from shardwise.reading.shell.arithmetic import calculate
from shardwise.reading.shell.tokens import end_of
from shardwise.reading.shell.words import UNSET, Lines, bare, known

_LONGEST = 200_000
_MAX_DEPTH = 12
_NAME = re.compile(r"[A-Za-z_]\w*|[0-9@*#?!$]")
_BRACED = re.compile(r"(#?)([A-Za-z_]\w*|[0-9]+|[@*])(?:\[([^\]]*)\])?(:?[-=+?]|,,|\^\^)?(.*)", re.DOTALL)
_LITERAL = re.compile(r"""[^"'`$\\]+|.""", re.DOTALL)
_CAT = re.compile(r"""\(\s*cat\s*<<-?\s*['"]?(\w+)['"]?[ \t]*\n(.*)\n\s*\1\s*\)""", re.DOTALL)


class Variables:
    """Every variable is a list of words, as an array is."""

    def __init__(self, lines: Lines) -> None:
        self.values: dict[str, list[str]] = {}
        self.work = 0  # characters that were expanded
        self._lines, self._depth = lines, 0

    def first(self, name: str) -> str:
        return next(iter(self.values.get(name, [UNSET])), "")

    def set(self, name: str, words: list[str]) -> None:
        self.values[name] = words if sum(map(len, words)) + len(words) < _LONGEST else [UNKNOWN]

    def calculated(self, expression: str, line: int) -> str:
        value = calculate(bare(self.expanded(expression, line)), self.first)
        return UNKNOWN if value is None else self._lines.marked(str(value), line)

    def expanded(self, word: str, line: int, *, quoted: bool = False, is_document: bool = False) -> str:
        """`quoted` text lies within double quotes. In a here-document, quotes are plain characters."""
        if self._depth > _MAX_DEPTH:
            return UNKNOWN
        self._depth += 1
        pieces, at, size = [], 0, 0
        while at < len(word) and size < _LONGEST:
            piece, end = self._piece(word, at, line, quoted or is_document, is_document)
            pieces.append(piece)
            size += len(piece)
            line += word.count("\n", at, end) if line else 0
            at = end
        self._depth -= 1
        self.work += size + len(word)
        return "".join(pieces) if size < _LONGEST else UNKNOWN

    def _piece(self, word: str, at: int, line: int, quoted: bool, is_document: bool) -> tuple[str, int]:
        char, following = word[at], word[at + 1 : at + 2]
        if char == "\\":
            escapes = not quoted or following in '$`"\\'
            return "" if following == "\n" else following if escapes else char + following, at + 2
        if char == "'" and not quoted:
            end = end_of(word, at)
            return self._lines.marked(word[at + 1 : end - 1], line), end
        if char == '"' and not is_document:
            end = end_of(word, at)
            return self.expanded(word[at + 1 : end - 1], line, quoted=True), end
        if char == "`":
            end = end_of(word, at)
            return "" if word[at + 1 : end].lstrip().startswith("#") else UNKNOWN, end
        if char == "$" and following in ("(", "{"):
            end = end_of(word, at + 1)
            return self._substituted(word[at + 1 : end], line, quoted), end
        if char == "$" and (name := _NAME.match(word, at + 1)):
            return self.first(name[0].replace("*", "@")), name.end()
        literal = _LITERAL.match(word, at)
        assert literal
        return self._lines.marked(literal[0], line), literal.end()

    def _substituted(self, text: str, line: int, quoted: bool) -> str:
        if text.startswith("(("):
            return self.calculated(text, line)
        if cat := _CAT.fullmatch(text):
            return self.expanded(cat[2], line and line + 1, is_document=True)
        found = _BRACED.fullmatch(text[1:-1]) if text[0] == "{" else None
        if not found:
            return UNKNOWN
        counted, name, index, sign, rest = found.groups()
        words = self.values.get(name, [UNSET])
        if index not in ("@", "*"):
            position = known(self.calculated(index, 0)) if index else "0"
            words = [UNKNOWN] if position is None else words[int(position) :][:1]
        value = " ".join(words)
        if counted or (rest and not sign):
            return str(len(words)) if counted and index == "@" and known(value) is not None else UNKNOWN
        return self._defaulted(name, value, sign or "", rest, line, quoted)

    def _defaulted(self, name: str, value: str, sign: str, rest: str, line: int, quoted: bool) -> str:
        if sign in (",,", "^^"):
            return value.lower() if sign == ",," else value.upper()
        is_absent = value == UNSET or (sign.startswith(":") and not value)
        if sign.endswith("+"):
            return "" if is_absent else self.expanded(rest, line, quoted=quoted)
        if not is_absent or not sign.endswith(("-", "=")):
            return value
        default = self.expanded(rest, line, quoted=quoted)
        if sign.endswith("="):
            self.set(name, [default])
        return default
