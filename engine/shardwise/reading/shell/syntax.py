"""A script as a tree. It takes any text, and passes over what Bash would refuse."""

import re
from typing import NamedTuple

from shardwise.reading.shell.tokens import Token, tokens_of
from shardwise.reading.shell.words import bare

_MAX_DEPTH = 24
_ARM_ENDS = (";;", ";&", ";;&")


class Simple(NamedTuple):
    words: list[Token]
    arrays: dict[int, list[Token]]  # the items that follow a word such as NAME=
    delimiter: Token | None  # of its here-document


class Chain(NamedTuple):
    first: "Node"
    rest: list[tuple[str, "Node"]]  # each after && or ||


class If(NamedTuple):
    arms: list[tuple[list["Node"], list["Node"]]]  # a test and a body; `else` has no test


class Case(NamedTuple):
    word: Token
    arms: list[tuple[list[Token], list["Node"]]]


class Loop(NamedTuple):
    head: list[Token]  # from `for` or `while` up to `do`
    body: list["Node"]


class Function(NamedTuple):
    name: str
    body: "Node"


class Group(NamedTuple):
    body: list["Node"]


Node = Simple | Chain | If | Case | Loop | Function | Group


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens, self._at, self._depth = tokens_of(text), 0, 0

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return bare(self._tokens[at].text) if at < len(self._tokens) else ""

    def _more(self) -> bool:
        return self._at < len(self._tokens)

    def _take(self) -> Token:
        self._at += 1
        return self._tokens[self._at - 1] if self._at <= len(self._tokens) else Token("", 0)

    def _until(self, end: str) -> list[Token]:
        taken = []
        while self._more() and self._peek() != end:
            taken.append(self._take())
        self._take()
        return taken

    def _skip_lines(self) -> None:
        while self._peek() == "\n":
            self._take()

    def block(self, *ends: str) -> list[Node]:
        """Up to one of `ends`, which is left to take."""
        nodes: list[Node] = []
        while self._more() and self._peek() not in ends:
            if self._tokens[self._at].is_word or self._peek() == "(":
                nodes.append(self._chain())
            else:
                self._take()
        return nodes

    def _closed(self, end: str) -> list[Node]:
        body = self.block(end)
        self._take()
        return body

    def _chain(self) -> Node:
        first, rest = self._command(), []
        while self._peek() in ("&&", "||"):
            operator = self._take().text
            self._skip_lines()
            rest.append((operator, self._command()))
        return Chain(first, rest) if rest else first

    def _command(self) -> Node:
        if self._depth > _MAX_DEPTH:
            return Simple([self._take()], {}, None)
        self._depth += 1
        node = self._compound() or self._simple()
        self._depth -= 1
        return node

    def _compound(self) -> Node | None:
        word = self._peek()
        if word == "if":
            return self._if()
        if word == "case":
            return self._case()
        if word in ("for", "while", "until"):
            return Loop([token for token in self._until("do") if token.is_word], self._closed("done"))
        if word in ("{", "("):
            self._take()
            return Group(self._closed("}" if word == "{" else ")"))
        if word == "function" or (self._peek(1), self._peek(2), "=" in word) == ("(", ")", False):
            self._at += word == "function"
            name = bare(self._take().text)
            self._at += 2 * (self._peek() == "(")
            self._skip_lines()
            return Function(name, self._command())
        return None

    def _if(self) -> If:
        arms = []
        while (word := bare(self._take().text)) in ("if", "elif", "else"):
            test = [] if word == "else" else self._closed("then")
            arms.append((test, self.block("elif", "else", "fi")))
        return If(arms)

    def _case(self) -> Case:
        self._take()
        word, arms = self._take(), []
        self._until("in")
        self._skip_lines()
        while self._more() and self._peek() != "esac":
            patterns = [token for token in self._until(")") if token.is_word]
            arms.append((patterns, self.block("esac", *_ARM_ENDS)))
            self._at += self._peek() in _ARM_ENDS
            self._skip_lines()
        self._take()
        return Case(word, arms)

    def _simple(self) -> Simple:
        words: list[Token] = []
        arrays, delimiter = {}, None
        if self._peek() == "[[":
            return Simple([token for token in self._until("]]") if token.text != "\n"], {}, None)
        while self._more():
            token = self._tokens[self._at]
            if token.is_word:
                words.append(self._take())
            elif token.text == "(" and words and words[-1].text.endswith("="):
                arrays[len(words) - 1] = [item for item in self._until(")") if item.is_word]
            elif re.search("[<>]", token.text):
                self._take()
                target = self._take() if self._peek() != "\n" else token
                delimiter = target if target.document else delimiter
            else:
                break
        return Simple(words, arrays, delimiter)


def parse(text: str) -> list[Node]:
    return _Parser(text).block()
