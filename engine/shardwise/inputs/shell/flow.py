"""Walks a script's tree: its lists, branches, loops and subshells. commands.py has the simple commands."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell import syntax
from shardwise.inputs.shell.conditions import any_of, condition_holds, negated
from shardwise.inputs.shell.expansion import Expander
from shardwise.inputs.shell.patterns import matches
from shardwise.inputs.shell.shell import BREAK, CONTINUE, ERROR, Shell
from shardwise.inputs.shell.syntax import Node, parse
from shardwise.inputs.shell.variables import ARGUMENTS, Definition, ShellState, ShellVariable, merged
from shardwise.inputs.shell.words import CALLERS, MANY

_STEP_WORK = 40
_MAX_DEPTH = 60
_MOST_TURNS = 1500  # of all loops together; later ones are taken to turn an unknown number of times
_MOST_TURNS_OF_ONE = 300
_TURNS_TO_SETTLE = 3


def _written(nodes: Sequence[Node]) -> str:
    """The words of these commands, as far as they are simple ones or tests."""
    parts = []
    for node in nodes:
        match node:
            case syntax.Simple(words=words) | syntax.Condition(words=words):
                parts += [word.text for word in words]
            case syntax.Arithmetic(expression=expression):
                parts.append(expression.text)
            case syntax.Chain(first=first, rest=rest):
                parts.append(_written([first, *(one for _, one in rest)]))
            case syntax.Not(command=command):
                parts.append(_written([command]))
            case syntax.CommandGroup(body=body):
                parts.append(_written(body))
    return " ".join(parts)


class Flow:
    def __init__(self, shell: Shell, run_simple: Callable[[syntax.Simple], bool | None]) -> None:
        self.shell, self.expander, self._run_simple = shell, Expander(shell, self._output_of), run_simple
        self.loops = 0  # that a `break` here can leave
        self.is_piped = False  # whether the output goes to a file or to another command
        self.substitutions = 0
        self._depth = self._turns = 0

    def follow(self, text: str, offset: int | None) -> None:
        shell = self.shell
        shell.spend(3 * len(text))
        before, shell.offset = shell.offset, offset
        for line in parse(text):
            since = len(shell.jumps)
            self.run(line)
            shell.join(*shell.landing(since, ERROR))
        shell.offset = before

    def run(self, nodes: Sequence[Node]) -> bool | None:
        """Whether the last command succeeds, or None if that is unknown."""
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise RecursionError
        for node in nodes:
            if self.shell.state.is_live:
                self.shell.spend(_STEP_WORK)
                status = self._step(node)
                self.shell.state.status = status
        self._depth -= 1
        return self.shell.state.status

    @contextmanager
    def subshell(self, inner: ShellState | None = None) -> Iterator[None]:
        """Nothing that happens in it outlasts it, except what it prints."""
        shell = self.shell
        outer, since, loops = shell.state, len(shell.jumps), self.loops
        shell.state, self.loops = inner or shell.saved(), 0
        shell.state.output = ""
        yield
        ends = [shell.state, *(jump.state for jump in shell.jumps[since:])]
        printed = merged([ShellState(output=end.output, is_live=end.is_live) for end in ends]).output
        shell.state, shell.jumps[since:], self.loops = outer, [], loops
        shell.print(printed)

    @contextmanager
    def diverted(self, is_piped: bool = True) -> Iterator[None]:
        shell = self.shell
        output, since, was_piped, self.is_piped = (
            shell.state.output,
            len(shell.jumps),
            self.is_piped,
            is_piped,
        )
        yield
        for state in (shell.state, *(jump.state for jump in shell.jumps[since:])):
            state.output = output
        self.is_piped = was_piped

    def _output_of(self, text: str, line: int) -> str:
        shell = self.shell
        with self.diverted(is_piped=False):
            shell.state.output = ""
            with self.subshell():
                since, before = len(shell.jumps), shell.offset
                shell.offset = line - 1 if line else None
                shell.spend(3 * len(text))
                self.run([node for nodes in parse(text) for node in nodes])
                shell.offset = before
                if any(jump.kind == ERROR for jump in shell.jumps[since:]):
                    shell.print(UNKNOWN)
            printed = shell.state.output
        self.substitutions += 1
        shell.state.status = None
        # With `set -e`, a command that fails may end it early, but scripts do not count on that.
        return printed.rstrip("\n")

    def _step(self, node: Node) -> bool | None:
        shell = self.shell
        match node:
            case syntax.Simple():
                return self._run_simple(node)
            case syntax.Condition(words=words):
                return condition_holds(words, self.expander)
            case syntax.Arithmetic(expression=expression):
                value = self.expander.number(expression)
                return None if value is None else value != 0
            case syntax.Not(command=command):
                return negated(self.run([command]))
            case syntax.Function(name=name, body=body):
                shell.state.functions[name] = (Definition(body, shell.offset),)
                return True
            case syntax.CommandGroup(body=body, is_subshell=False, redirections=redirections):
                if redirections.document:
                    self.expander.document(redirections.document)  # It may run commands.
                with self.diverted() if redirections.diverts_output else nullcontext():
                    return self.run(body)
            case syntax.CommandGroup(body=body):
                with self.subshell():
                    self.run(body)
            case syntax.PipedCommands(stages=stages):
                for stage in stages[:-1]:
                    with self.diverted(), self.subshell():
                        self.run([stage])
                with self.subshell():
                    self.run(stages[-1:])
            case syntax.Chain():
                return self._chain(node)
            case syntax.If(arms=arms):
                self._if(arms)
                return shell.state.status
            case syntax.Case():
                self._case(node)
            case syntax.For():
                self._for(node)
            case syntax.While():
                self._while(node)
        return None

    def _test(self, test: Sequence[Node], body: Sequence[Node]) -> bool | None:
        """`if [ -z "$X" ]; then X=1; fi` gives a default, as `${X:-1}` does."""
        shell, empty = self.shell, re.search(r"-z \W{1,3}([A-Za-z_]\w*)", _written(test))
        if not empty or shell.state.get(empty[1]) or not re.search(rf"\b{empty[1]}=", _written(body)):
            return self.run(test)
        shell.state.put(empty[1], ShellVariable())
        return self.run(test)

    def _if(self, arms: Sequence[tuple[list[Node], list[Node]]]) -> None:
        """The arms that are left are walked in a loop, since a script may have hundreds."""
        shell, ends = self.shell, []
        for test, body in arms:
            outcome = self._test(test, body) if test else True
            if outcome is False or not shell.state.is_live:
                continue
            otherwise = shell.saved()
            self.run(body)
            if outcome:
                break
            ends.append(shell.state)
            shell.state = otherwise
        else:
            shell.state.status = True
        shell.join(*ends)

    def _chain(self, chain: syntax.Chain) -> bool | None:
        shell = self.shell
        self._test([chain.first], [node for _, node in chain.rest])
        for sign, node in chain.rest:
            goes_on = shell.state.status if sign == "&&" else negated(shell.state.status)
            stop = partial(self._set_status, sign == "||")
            shell.branch(goes_on, partial(self.run, [node]), stop)
        return shell.state.status

    def _set_status(self, status: bool) -> None:
        self.shell.state.status = status

    def _case(self, case: syntax.Case) -> None:
        shell, text = self.shell, self.expander.text(case.word)
        ends: list[ShellState] = []
        falling: list[ShellState] = []  # those that enter the next arm untested
        for patterns, body, ending in case.arms:
            is_tested = shell.state.is_live
            outcome = is_tested and any_of(matches(text, self.expander.pattern(one)) for one in patterns)
            if outcome is False and not falling:
                continue
            unmatched = shell.saved()
            unmatched.is_live, shell.state.is_live = is_tested and not outcome, outcome is not False
            shell.join(*falling)
            self.run(body)
            after, shell.state, falling = shell.state, unmatched, []
            if ending == ";;&":
                shell.join(after)
            else:
                (falling if ending == ";&" else ends).append(after)
        shell.join(*ends, *falling)

    def _for(self, loop: syntax.For) -> None:
        items = self.expander.items(loop.items)
        if self._turns + len(items) > _MOST_TURNS or len(items) > _MOST_TURNS_OF_ONE:
            items = [MANY]
        items.reverse()

        def next_item() -> bool | None:
            if not items:
                return False
            is_listed = MANY not in items[-1]
            could = self.shell.assign(loop.name, items.pop() if is_listed else UNKNOWN)
            if not (could and is_listed):
                items[:] = [MANY]
            return True if could and is_listed else None

        self._repeat(next_item, loop.body, (), is_counted=True)

    def _while(self, loop: syntax.While) -> None:
        """A loop over the script's own arguments has none to go through."""
        held = self.shell.state.get(ARGUMENTS)
        reads_arguments = re.search(r"\$\{?[@#*1]|getopts", _written(loop.test))
        if held and held.items == (CALLERS,) and reads_arguments:
            with self.shell.frame():
                self.shell.state.hide(ARGUMENTS)
                self.shell.state.put(ARGUMENTS, ShellVariable(is_array=True))
                self._repeat(partial(self.run, loop.test), loop.body, loop.step)
        else:
            self._repeat(partial(self.run, loop.test), loop.body, loop.step)

    def _repeat(
        self,
        test: Callable[[], bool | None],
        body: Sequence[Node],
        step: Sequence[Node],
        is_counted: bool = False,
    ) -> None:
        """Turn by turn while each is certain. From then on, until a further turn could change nothing."""
        shell, since, ends = self.shell, len(self.shell.jumps), list[ShellState]()
        self.loops += 1
        turns, unsure_turns, unsettled = 0, 0, set[str]()
        while shell.state.is_live:
            before, outcome = shell.saved(), test()
            if outcome is False:
                break
            if outcome is None:
                ends.append(shell.saved())
            shell.state.status = None
            self.run(body)
            shell.join(*shell.landing(since, CONTINUE, self.loops))
            self.run(step)
            turns, self._turns = turns + 1, self._turns + 1
            is_open_ended = (
                len(shell.jumps) > since or turns > _MOST_TURNS_OF_ONE or self._turns > _MOST_TURNS
            )
            if shell.state.is_live and (
                outcome is None or unsure_turns or (is_open_ended and not is_counted)
            ):
                unsure_turns += 1
                shell.join(before)
                if _settle(before, shell.state, unsettled, is_overdue=unsure_turns >= _TURNS_TO_SETTLE):
                    shell.state.is_live = False
        ends += shell.landing(since, BREAK, self.loops) + shell.landing(since, CONTINUE, self.loops)
        self.loops -= 1
        shell.join(*ends)


def _settle(before: ShellState, after: ShellState, unsettled: set[str], is_overdue: bool) -> bool:
    """Whether a turn has changed nothing. What keeps changing becomes unknown, so that this comes about."""
    changed = {
        name
        for name, held in after.variables.items()
        if not (name in before.variables and held.is_like(before.variables[name]))
    }
    if is_overdue:
        unsettled |= changed
    for name in unsettled:
        after.put(name, after.variables[name].unknown())
    if after.output != before.output:
        after.output = UNKNOWN
    is_same = all(
        name in before.variables and after.variables[name].is_like(before.variables[name]) for name in changed
    )
    rest = [
        (state.output, state.has_unseen_code, state.is_lost, state.exports_all) for state in (before, after)
    ]
    return is_same and rest[0] == rest[1] and before.functions.keys() == after.functions.keys()
