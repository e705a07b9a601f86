"""Walks a script's tree. Where a test's outcome is unknown it walks every arm, and keeps what they share."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shardwise.errors import InputError, quoted
from shardwise.reading.settings import UNKNOWN
from shardwise.reading.shell.arithmetic import any_of, holds, matches, negated
from shardwise.reading.shell.expansion import Variables
from shardwise.reading.shell.syntax import Case, Chain, Function, Group, If, Loop, Node, Simple, parse
from shardwise.reading.shell.tokens import Token
from shardwise.reading.shell.words import UNSET, Lines, Word, bare, either, known

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^\]]*\])?(\+?)=")
_DECLARATIONS = ("export", "declare", "local", "readonly", "typeset", "env")
_SILENT = ("echo", "printf", ":", "mkdir", "cd", "set")
_MAX_DEPTH = 40
_MOST_WORK = 4_000_000
_STEP_WORK = 40


class Script(NamedTuple):
    commands: list[list[Word]]
    variables: dict[str, list[Word]]  # as they are at its end
    documents: list[Word]  # its here-documents, each with its first line
    sourced: dict[str, bool]  # the files that it reads in, and whether each was given


class _Walk:
    def __init__(self, others: Mapping[str, str]) -> None:
        self.lines = Lines()
        self.variables = Variables(self.lines)
        self.script = Script([], {}, [], {})
        self.functions: dict[str, tuple[Node, int | None]] = {}
        self.called: set[str] = set()
        self._others, self._depth, self._left = others, 0, False
        self._offset: int | None = 0  # of the file's lines; None in text that is parsed again

    def _line(self, token: Token) -> int:
        return 0 if self._offset is None else self._offset + token.line

    def _expanded(self, token: Token) -> str:
        return self.variables.expanded(token.text, self._line(token))

    def follow(self, nodes: list[Node], offset: int | None) -> None:
        before, self._offset = self._offset, offset
        self._run(nodes)
        self._offset = before

    def _run(self, nodes: list[Node]) -> bool | None:
        """Whether the last command succeeds, or None if that is unknown."""
        outcome = None
        self._depth += 1
        for node in nodes:
            self.variables.work += _STEP_WORK
            if self._depth > _MAX_DEPTH or self.variables.work > _MOST_WORK:
                raise RecursionError
            outcome = self._step(node)
        self._depth -= 1
        return outcome

    def _step(self, node: Node) -> bool | None:
        match node:
            case Simple():
                return self._simple(node)
            case Group(body=body):
                return self._run(body)
            case Chain():
                return self._chain(node)
            case Function(name=name, body=body):
                self.functions[name] = body, self._offset
            case If(arms=arms):
                self._branch((self._test(test, body), body) for test, body in arms)
            case Case(word=word, arms=arms):
                text = self._expanded(word)
                self._branch(
                    (any_of(matches(text, self._expanded(one)) for one in patterns), body)
                    for patterns, body in arms
                )
            case Loop():
                self._loop(node)
        return None

    def _test(self, test: list[Node], body: list[Node]) -> bool | None:
        """`if [ -z "$X" ]; then X=1; fi` gives a default, as `${X:-1}` does."""
        words = " ".join(word.text for node in test if isinstance(node, Simple) for word in node.words)
        if (empty := re.search(r"-z \W{1,3}(\w+)", words)) and self.variables.first(empty[1]) == UNSET:
            texts = [word.text for node in body if isinstance(node, Simple) for word in node.words]
            if any(text.startswith(f"{empty[1]}=") for text in texts):
                return True
        return self._run(test) if test else True

    def _branch(self, arms: Iterator[tuple[bool | None, list[Node]]]) -> None:
        """An arm that exits leaves nothing behind."""
        before, had_left, ends = self.variables.values, self._left, []
        for outcome, body in (*_possible(arms), (True, [])):
            self.variables.values, self._left = dict(before), False
            self.variables.work += len(before)
            self._run(body)
            ends += [self.variables.values] * (not self._left)
            if outcome:
                break
        self.variables.values, self._left = dict(before), had_left or not ends
        for name in dict.fromkeys(name for end in ends for name in end if end[name] is not before.get(name)):
            arms_values = [end.get(name, [UNSET]) for end in ends]
            self.variables.work += sum(len(word) for value in arms_values for word in value)
            self.variables.set(name, either(arms_values))

    def _chain(self, chain: Chain) -> bool | None:
        outcome = self._run([chain.first])
        for sign, node in chain.rest:
            goes_on = outcome if sign == "&&" else negated(outcome)
            if goes_on or _is_test(node):
                both = goes_on, self._run([node])
                outcome = negated(any_of(map(negated, both))) if sign == "&&" else any_of((outcome, both[1]))
            else:
                self._branch(iter([(goes_on, [node])]))
        return outcome

    def _loop(self, loop: Loop) -> None:
        """A loop over the script's arguments has none to go through. Any other is walked once."""
        texts = [token.text for token in loop.head]
        if re.search(r"\$\{?[@#*1]|getopts", " ".join(texts)) or len(texts) < 3:
            return
        items = [word for token in loop.head[3:] for word in self._expanded(token).split()]
        if bare(texts[0]) == "for":
            is_single = len(items) == 1 and "{" not in items[0]
            self.variables.set(bare(texts[1]), items if is_single else [UNKNOWN])
        self._branch(iter([(bool(items) if bare(texts[0]) == "for" else None, loop.body)]))

    def _assign(self, command: Simple, at: int, found: re.Match[str]) -> None:
        token, (name, index, adds) = command.words[at], found.groups()
        held = [word for word in self.variables.values.get(name, []) if adds and word != UNSET]
        if at in command.arrays:
            self.variables.set(name, held + [self._expanded(item) for item in command.arrays[at]])
            return
        value = self.variables.expanded(token.text[found.end() :], self._line(token))
        self.variables.set(name, [UNKNOWN] if index else ["".join(held[:1]) + value, *held[1:]])

    def _simple(self, command: Simple) -> bool | None:
        tokens: list[Token] = []
        for at, token in enumerate(command.words):
            if not tokens and (found := _ASSIGNMENT.match(token.text)):
                self._assign(command, at, found)
            elif tokens or not (bare(token.text) in _DECLARATIONS or (at and token.text.startswith("-"))):
                tokens.append(token)
        if tokens and (tokens[0].text.startswith("((") or bare(tokens[0].text) == "let"):
            return self._arithmetic(tokens[-1])
        words = [self._expanded(token) for token in tokens]
        document = self._document(command.delimiter)
        return self._command(words, self._line(tokens[0]), document) if words else True

    def _arithmetic(self, token: Token) -> bool | None:
        text = token.text[2:-2] if token.text.startswith("((") else token.text.strip("\"'")
        if found := re.fullmatch(r"\s*(\w+)\s*([-+*/]?)=(?!=)(.*)", text, re.DOTALL):
            text = f"{found[1]}{found[2]}({found[3]})" if found[2] else found[3]
        value = self.variables.calculated(text, self._line(token))
        if changed := found or re.search(r"\b(\w+)(?:\+\+|--)", text):
            self.variables.set(changed[1], [value])
        return None if known(value) is None else known(value) != "0"

    def _document(self, delimiter: Token | None) -> str | None:
        if not delimiter or not (body := delimiter.document):
            return None
        line = self._line(body)
        if re.search(r"""["'\\]""", delimiter.text):
            text = self.lines.marked(body.text, line)
        else:
            text = self.variables.expanded(body.text, line, is_document=True)
        self.script.documents.append(Word(self.lines.word(text, line).text, self.lines.word("", line).source))
        return text

    def _command(self, words: list[str], line: int, document: str | None) -> bool | None:
        name = bare(words[0])
        if name in ("[", "[[", "test"):
            return holds([word for word in words[1:] if word != "]"])
        if name in ("read", "unset"):
            for variable in words[1:]:
                self.variables.set(bare(variable), [document or (UNKNOWN if name == "read" else "")])
        elif name in ("exit", "return"):
            self._left = self._left or name == "exit"
        elif name in self.functions:
            self.call(name, words[1:])
        elif name in ("source", ".") and words[1:]:
            self._source(bare(words[1]).rpartition("/")[2])
        elif name not in _SILENT:
            self._launch(words, line, document)
        return {"true": True, "false": False}.get(name)

    def call(self, name: str, arguments: list[str]) -> None:
        body, offset = self.functions[name]
        self.called.add(name)
        given = {str(at): [word] for at, word in enumerate(arguments, 1)} | {"@": [" ".join(arguments)]}
        self.variables.values.update(given)
        self.follow([body], offset)
        for position in given:
            self.variables.values.pop(position, None)

    def _source(self, file: str) -> None:
        is_new = file not in self.script.sourced
        self.script.sourced[file] = file in self._others
        if is_new and file in self._others:
            self.follow(parse(self._others[file]), self.lines.add(file, self._others[file]))

    def _launch(self, words: list[str], line: int, document: str | None) -> None:
        """A command may hand a whole script to another shell, whose words then count as its own."""
        own, scripts = [], [document] if document and not document.lstrip().startswith("{") else []
        for before, word in zip(["", *words], words, strict=False):
            if handed := re.match(r"--(?:command|wrap)\W?=", word):
                scripts.append(word[handed.end() :])
            elif re.fullmatch(r"-[a-z]{0,3}c|--command|--wrap", bare(before)) and len(word.split()) > 1:
                scripts.append(word)
            else:
                own += word.split()
        if own and bare(own[0]) == "eval":
            own, scripts = [], [" ".join(own[1:])]
        self.variables.work += _STEP_WORK * len(own)
        self.script.commands.append([self.lines.word(word, line) for word in own])
        for text in scripts:
            self.follow(parse(re.sub(r"\n\s*(?=--)", " ", text)), None)


def _possible(arms: Iterator[tuple[bool | None, list[Node]]]) -> Iterator[tuple[bool | None, list[Node]]]:
    for outcome, body in arms:
        if outcome is not False:
            yield outcome, body
        if outcome:
            return


def _is_test(node: Node) -> bool:
    return isinstance(node, Simple) and any(bare(word.text) in ("[", "[[", "test") for word in node.words[:1])


def read_script(file: str, text: str, others: Mapping[str, str], preset: Mapping[str, str]) -> Script:
    """`others` are the files that it may source, by name. `preset` holds what the scheduler would set."""
    walk = _Walk(others)
    walk.variables.values = {name: [value] for name, value in preset.items()}
    try:
        walk.follow(parse(text), walk.lines.add(file, text))
        # A file that is meant to be sourced leaves the call to its user.
        for name in list(walk.functions):
            launched = any(len(command) > 8 for command in walk.script.commands)
            if name not in walk.called and not launched:
                walk.call(name, [])
    except RecursionError:
        raise InputError(
            f"{quoted(file, 80)} is too long or too deeply nested to follow as a script"
        ) from None
    for name, value in walk.variables.values.items():
        walk.script.variables[name] = [walk.lines.word(word, 1) for word in " ".join(value).split()]
    return walk.script
