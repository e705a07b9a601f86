"""A script as a tree. It takes any text, and passes over what Bash would refuse."""

import re
from typing import NamedTuple

from shardwise.inputs.shell.tokens import Token, tokens_of
from shardwise.inputs.shell.words import bare

_ARM_ENDS = (";;", ";&", ";;&")
_REDIRECTION = re.compile(r"[0-9&]?[<>]")


class Redirections(NamedTuple):
    document: Token | None = None  # the delimiter of a here-document, or the word after <<<
    diverts_output: bool = False


class Simple(NamedTuple):
    words: list[Token]
    arrays: dict[int, list[Token]]  # the items that follow a word such as NAME=
    redirections: Redirections


class Condition(NamedTuple):
    words: list[Token]  # between [[ and ]]


class Arithmetic(NamedTuple):
    expression: Token


class PipedCommands(NamedTuple):
    stages: list["Node"]


class Not(NamedTuple):
    command: "Node"


class Chain(NamedTuple):
    first: "Node"
    rest: list[tuple[str, "Node"]]  # each after && or ||


class If(NamedTuple):
    arms: list[tuple[list["Node"], list["Node"]]]  # a test and a body; `else` has no test


class Case(NamedTuple):
    word: Token
    arms: list[tuple[list[Token], list["Node"], str]]  # patterns, a body, and what ends it


class For(NamedTuple):
    name: str
    items: list[Token]
    body: list["Node"]


class While(NamedTuple):
    test: list["Node"]
    body: list["Node"]
    step: list["Node"]  # of an arithmetic `for`


class Function(NamedTuple):
    name: str
    body: "Node"


class CommandGroup(NamedTuple):
    body: list["Node"]
    is_subshell: bool = False
    redirections: Redirections = Redirections()


Node = (
    Simple
    | Condition
    | Arithmetic
    | PipedCommands
    | Not
    | Chain
    | If
    | Case
    | For
    | While
    | Function
    | CommandGroup
)


class _ScriptParser:
    def __init__(self, text: str) -> None:
        self._tokens, self._at = tokens_of(text), 0

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return bare(self._tokens[at].text).removesuffix("\\\n") if at < len(self._tokens) else ""

    def _more(self) -> bool:
        return self._at < len(self._tokens)

    def _take(self) -> Token:
        self._at += 1
        return self._tokens[self._at - 1] if self._at <= len(self._tokens) else Token("", 0)

    def _accept(self, *words: str) -> str:
        return bare(self._take().text) if self._peek() in words else ""

    def _until(self, *ends: str) -> list[Token]:
        taken = []
        while self._more() and self._peek() not in ends:
            taken.append(self._take())
        self._take()
        return taken

    def _skip_lines(self) -> None:
        while self._accept("\n"):
            pass

    def lines(self) -> list[list[Node]]:
        """Bash reads and runs a line at a time, and some errors drop the rest of the line."""
        lines = []
        while self._more():
            lines.append(self._closed("\n"))
        return [line for line in lines if line]

    def _block(self, *ends: str) -> list[Node]:
        """Up to one of `ends`, which is left to take."""
        nodes: list[Node] = []
        while self._more() and self._peek() not in ends:
            if self._tokens[self._at].is_word or self._peek() == "(" or _REDIRECTION.match(self._peek()):
                node = self._chain()
                nodes.append(CommandGroup([node], is_subshell=True) if self._accept("&") else node)
            else:
                self._take()
        return nodes

    def _closed(self, end: str) -> list[Node]:
        body = self._block(end)
        self._take()
        return body

    def _chain(self) -> Node:
        first, rest = self._pipeline(), []
        while operator := self._accept("&&", "||"):
            self._skip_lines()
            rest.append((operator, self._pipeline()))
        return Chain(first, rest) if rest else first

    def _pipeline(self) -> Node:
        self._accept("time")
        if self._accept("!"):
            return Not(self._pipeline())
        stages = [self._command()]
        while self._accept("|", "|&"):
            self._skip_lines()
            stages.append(self._command())
        return PipedCommands(stages) if len(stages) > 1 else stages[0]

    def _command(self) -> Node:
        compound = self._compound()
        if compound is None:
            return self._simple()
        redirections = Redirections()
        while self._is_at_redirection():
            redirections = self._redirected(redirections)
        return CommandGroup([compound], redirections=redirections) if any(redirections) else compound

    def _compound(self) -> Node | None:
        word = self._peek()
        if word == "if":
            return self._if()
        if self._accept("case"):
            return self._case()
        if self._accept("for", "select"):
            return self._for(is_chosen=word == "select")
        if self._accept("while", "until"):
            test = self._closed("do")
            return While([Not(CommandGroup(test))] if word == "until" else test, self._closed("done"), [])
        if self._accept("{", "("):
            return CommandGroup(self._closed("}" if word == "{" else ")"), is_subshell=word == "(")
        if self._accept("[["):
            return Condition([token for token in self._until("]]") if token.text != "\n"])
        if word.startswith("(("):
            token = self._take()
            return Arithmetic(Token(token.text[2:-2], token.line))
        if self._accept("function") or (self._peek(1), self._peek(2), "=" in word) == ("(", ")", False):
            name = bare(self._take().text)
            if (self._peek(), self._peek(1)) == ("(", ")"):
                self._at += 2
            self._skip_lines()
            return Function(name, self._command())
        return None

    def _if(self) -> If:
        arms = []
        while (word := bare(self._take().text)) in ("if", "elif", "else"):
            test = [] if word == "else" else self._closed("then")
            arms.append((test, self._block("elif", "else", "fi")))
        return If(arms)

    def _case(self) -> Case:
        word, arms = self._take(), []
        self._until("in")
        self._skip_lines()
        while self._more() and self._peek() != "esac":
            patterns = [token for token in self._until(")") if token.is_word]
            arms.append((patterns, self._block("esac", *_ARM_ENDS), self._accept(*_ARM_ENDS)))
            self._skip_lines()
        self._take()
        return Case(word, arms)

    def _loop_body(self) -> list[Node]:
        while self._accept(";", "\n"):
            pass
        return self._closed("}" if self._accept("do", "{") == "{" else "done")

    def _for(self, is_chosen: bool) -> Node:
        head = self._take()
        if head.text.startswith("(("):
            parts = [*head.text[2:-2].split(";"), "", ""][:3]
            start, test, step = (Arithmetic(Token(part.strip() or "1", head.line)) for part in parts)
            return CommandGroup([start, While([test], self._loop_body(), [step])])
        self._skip_lines()
        items = self._until(";", "\n") if self._accept("in") else [Token('"$@"', head.line)]
        # What a user picks from the menu of `select` is as unknown as a command's output.
        return For(bare(head.text), [Token("$(ask)", head.line)] if is_chosen else items, self._loop_body())

    def _is_at_redirection(self) -> bool:
        return self._more() and not self._tokens[self._at].is_word and bool(_REDIRECTION.match(self._peek()))

    def _redirected(self, so_far: Redirections) -> Redirections:
        operator = self._take().text
        target = self._take() if self._more() and self._tokens[self._at].is_word else None
        if operator.lstrip("0").startswith("<"):
            return so_far._replace(document=target if "<<" in operator else None)
        return so_far._replace(diverts_output=True) if operator.startswith((">", "1>", "&>")) else so_far

    def _simple(self) -> Simple:
        words: list[Token] = []
        arrays, redirections = {}, Redirections()
        while self._more():
            if self._tokens[self._at].is_word:
                words.append(self._take())
            elif self._peek() == "(" and words and words[-1].text.endswith("="):
                arrays[len(words) - 1] = [item for item in self._until(")") if item.is_word]
            elif self._is_at_redirection():
                redirections = self._redirected(redirections)
            else:
                break
        return Simple(words, arrays, redirections)


def parse(text: str) -> list[list[Node]]:
    """The commands of each line."""
    return _ScriptParser(text).lines()
