"""Quotes, variables, arithmetic and commands' output in a word."""

import re
from collections.abc import Callable, Iterable

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.fields import (
    EXPANDED,
    LITERAL,
    QUOTED,
    Piece,
    fields_of,
    with_braces_expanded,
)
from shardwise.inputs.shell.parameters import NAME, Parameter
from shardwise.inputs.shell.patterns import escaped
from shardwise.inputs.shell.shell import Shell
from shardwise.inputs.shell.tokens import Token, end_of, expansion_end
from shardwise.inputs.shell.words import CALLERS, MANY, UNSET, bare, known

_BARE_PARAMETER = re.compile(rf"{NAME.pattern}|[0-9@*#?!$-]")
_LITERAL = re.compile(r"""[^"'`$\\]+|.""", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
# Bash leaves a pattern that finds no file as it is, as it does the pattern of a model's layers.
_OF_FILES = re.compile(r"(?!--)(?:\*|.*[/.]|.*\*$)")
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


def unescaped(text: str) -> str:
    """Reads the escapes of `$'...'` and a format of printf. Rarer escapes are unknown."""
    return re.sub(r"\\(.?)", lambda found: _ESCAPES.get(found[1], UNKNOWN), text, flags=re.DOTALL)


class Expander:
    def __init__(self, shell: Shell, output_of: Callable[[str, int], str]) -> None:
        """`output_of` follows the commands in a text that starts at a line."""
        self.shell, self._output_of = shell, output_of

    def _words(self, token: Token) -> list[list[Piece]]:
        return [self.pieces(word, self.shell.line_of(token)) for word in with_braces_expanded(token.text)]

    def fields(self, token: Token) -> list[str]:
        """The words that a command gets."""
        return [field for pieces in self._words(token) for field in fields_of(pieces, self.shell.separators)]

    def items(self, tokens: Iterable[Token]) -> list[str]:
        """The same, where their number matters: a pattern of files' names stands for any number."""
        items = []
        for pieces in (pieces for token in tokens for pieces in self._words(token)):
            is_pattern = any(piece.kind != QUOTED and _WILDCARD.search(piece.text) for piece in pieces)
            for field in fields_of(pieces, self.shell.separators):
                names_files = is_pattern and _WILDCARD.search(field) and _OF_FILES.match(bare(field))
                items.append(field + MANY if names_files else field)
        return items

    def text(self, token: Token) -> str:
        """As the value of an assignment, which is not split."""
        return self.joined(self.pieces(token.text, self.shell.line_of(token)))

    def joined(self, pieces: Iterable[Piece]) -> str:
        return "".join(piece.text for piece in pieces).replace(CALLERS, UNSET).replace(MANY, UNKNOWN)

    def pattern(self, token: Token) -> str:
        pieces = self.pieces(token.text, 0)
        return "".join(escaped(piece.text) if piece.kind == QUOTED else piece.text for piece in pieces)

    def number(self, token: Token) -> int | None:
        return self.shell.number(self.joined(self.pieces(bare(token.text), 0, quoted=True)))

    def key(self, name: str, index: str) -> int | str | None:
        """What stands between the brackets of an array's item. It is None if that is not known."""
        variable = self.shell.state.get(name)
        if variable and variable.keys is not None:
            return known(self.text(Token(index, 0))) or None
        return self.number(Token(index, 0))

    def document(self, token: Token) -> str:
        """A here-document, or the word after <<<."""
        if token.document is None:
            return self.text(token) + "\n"
        text, line = token.document.text, self.shell.line_of(token.document)
        if re.search(r"""["'\\]""", token.text):
            return self.shell.lines.marked(text, line)
        return self.joined(self.pieces(text, line, quoted=True, is_document=True))

    def pieces(self, word: str, line: int, *, quoted: bool = False, is_document: bool = False) -> list[Piece]:
        """`quoted` text lies within double quotes. In a here-document, quotes are plain characters."""
        pieces: list[Piece] = []
        at = 0
        if not quoted and (word.startswith(("<(", ">(")) or re.match(r"~[\w+-]*(?:/|$)", word)):
            pieces, at = [Piece(UNKNOWN, QUOTED)], 1 if word[0] == "~" else len(word)
        while at < len(word):
            found, end = self._next(word, at, line, quoted, is_document)
            pieces += found
            self.shell.spend(5 + end - at)
            line += word.count("\n", at, end) if line else 0
            at = end
        return pieces

    def _next(
        self, word: str, at: int, line: int, quoted: bool, is_document: bool
    ) -> tuple[list[Piece], int]:
        char, following, marked = word[at], word[at + 1 : at + 2], self.shell.lines.marked
        if char == "\\":
            is_escape = not quoted or following in ("$`\\" if is_document else '$`\\"')
            text = following if is_escape else char + following
            return [] if following == "\n" else [Piece(text, QUOTED)], at + 2
        if char == "'" and not quoted:
            end = end_of(word, at)
            return [Piece(marked(word[at + 1 : end - 1], line), QUOTED)], end
        if char == '"' and not is_document:
            end = end_of(word, at)
            inner = word[at + 1 : end - 1]
            return self.pieces(inner, line, quoted=True) if inner else [Piece("", QUOTED)], end
        if char == "`":
            end = end_of(word, at)
            command = re.sub(r"\\([$`\\])", r"\1", word[at + 1 : end - 1])
            return [Piece(self._output_of(command, line), QUOTED if quoted else EXPANDED)], end
        if char == "$" and (end := expansion_end(word, at, quoted)) > at + 1:
            return self._substituted(word[at + 1 : end], line, quoted), end
        if char == "$" and (name := _BARE_PARAMETER.match(word, at + 1)):
            return Parameter(self, line, quoted).expanded(name[0]), name.end()
        if char == "$" and following == '"' and not quoted:
            return [], at + 1
        literal = _LITERAL.match(word, at)
        assert literal
        return [Piece(marked(literal[0], line), QUOTED if quoted else LITERAL)], literal.end()

    def _substituted(self, text: str, line: int, quoted: bool) -> list[Piece]:
        """Expands from the bracket or quote after a dollar sign."""
        inner = text[1:-1]
        if text[0] == "{":
            return Parameter(self, line, quoted).expanded(inner)
        if text[0] == "'":
            return [Piece(self.shell.lines.marked(unescaped(inner), line), QUOTED)]
        if text[0] == "[" or (text.startswith("((") and end_of(text, 1) == len(text) - 1):
            number = self.number(Token(inner if text[0] == "[" else inner[1:-1], 0))
            value = UNKNOWN if number is None else self.shell.lines.marked(str(number), line)
            # A number is one word, even where it is not known.
            return [Piece(value, QUOTED if quoted or number is None else EXPANDED)]
        return [Piece(self._output_of(inner, line), QUOTED if quoted else EXPANDED)]
