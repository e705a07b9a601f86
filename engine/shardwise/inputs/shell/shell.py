"""The shell that a script is followed in: its state, the branches that have jumped, and assignment."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.arithmetic import calculate
from shardwise.inputs.shell.tokens import Token
from shardwise.inputs.shell.variables import BLANKS, ShellState, ShellVariable, merged
from shardwise.inputs.shell.words import UNSET, Lines, known

BREAK, CONTINUE, RETURN, EXIT, ERROR = "break", "continue", "return", "exit", "error"
_MOST_WORK = 6_000_000


class Jump(NamedTuple):
    kind: str
    state: ShellState
    loop: int  # the depth of the loop that it leaves or continues


class Shell:
    def __init__(self) -> None:
        self.state, self.lines = ShellState(), Lines()
        self.jumps: list[Jump] = []  # those that have not landed yet
        self.offset: int | None = 0  # of the lines of the file that is followed; None in text parsed again
        self.function_frame: int | None = None
        self._work = 0

    def spend(self, work: int) -> None:
        """In about the time that a character takes to expand."""
        self._work += work
        if self._work > _MOST_WORK:
            raise RecursionError

    def line_of(self, token: Token) -> int:
        return 0 if self.offset is None else self.offset + token.line

    def saved(self) -> ShellState:
        self.spend(10 + len(self.state.variables))
        return self.state.copy()

    def join(self, *others: ShellState) -> None:
        self.spend(sum(len(variable.items) for state in others for variable in state.variables.values()))
        self.state = merged([self.state, *others])

    def branch(
        self, outcome: bool | None, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        """Where the outcome is unknown it walks both arms, and keeps what they share."""
        if outcome is not None:
            (then if outcome else otherwise)()
            return
        before = self.saved()
        then()
        after_then, self.state = self.state, before
        otherwise()
        self.state, after_otherwise = after_then, self.state
        self.join(after_otherwise)

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """Follows code that may or may not be run."""
        before = self.saved()
        yield
        self.join(before)

    def jump(self, kind: str, loop: int = 0) -> None:
        self.jumps.append(Jump(kind, self.saved(), loop))
        self.state.is_live = False

    def may_fail(self) -> None:
        """After an error in an expansion or an assignment, Bash drops the rest of the line."""
        self.jumps.append(Jump(ERROR, self.saved(), 0))
        self.jumps[-1].state.status = False

    def landing(self, since: int, kind: str, loop: int = 0) -> list[ShellState]:
        """Takes the jumps of this kind that were made after the first `since`."""
        made, self.jumps[since:] = self.jumps[since:], []
        self.jumps += [jump for jump in made if (jump.kind, jump.loop) != (kind, loop)]
        return [jump.state for jump in made if (jump.kind, jump.loop) == (kind, loop)]

    @contextmanager
    def frame(self) -> Iterator[None]:
        since = len(self.jumps)
        self.state.frames.append({})
        yield
        for state in (self.state, *(jump.state for jump in self.jumps[since:])):
            state.leave_frame()

    def text_of(self, name: str, key: int | str | None = 0) -> str:
        variable = self.state.get(name)
        return UNSET if variable is None else variable.item(key) or ""

    @property
    def separators(self) -> str | None:
        """IFS, or None if it is not known."""
        text = (self.state.get("IFS") or ShellVariable()).item()
        return BLANKS if text is None else known(text)

    def print(self, text: str) -> None:
        self.spend(len(text))
        self.state.output = (
            (self.state.output + text) if len(self.state.output) < _MOST_WORK // 50 else UNKNOWN
        )

    def store(self, name: str, variable: ShellVariable) -> bool | None:
        """Whether it could. A variable that is read-only keeps its value."""
        if variable.is_readonly is not False:
            if variable.is_readonly is None:
                self.state.put(name, variable.unknown())
            return None if variable.is_readonly is None else False
        exports = self.state.exports_all
        exported = variable.is_exported if exports is False else variable.is_exported or exports
        self.state.put(name, variable._replace(is_exported=exported))
        return True

    def assign(self, name: str, text: str, key: int | str | None = 0, *, adds: bool = False) -> bool | None:
        held = self.state.get(name) or ShellVariable()
        before = (held.item(key) or "") if adds else ""
        if held.is_integer:
            text = self.calculated(f"({before or 0})+({text or 0})")
        else:
            text = before + text if held.is_integer is False else UNKNOWN
        return self.store(name, held.with_item(key, text))

    def number(self, expression: str) -> int | None:
        self.spend(10 * len(expression))
        return calculate(expression, self)

    def calculated(self, expression: str) -> str:
        value = self.number(expression)
        return UNKNOWN if value is None else self.lines.marked(str(value), 0)
