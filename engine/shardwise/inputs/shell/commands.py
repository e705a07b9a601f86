"""Follows a simple command: its assignments, and then a function, a builtin or a program."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell import assignments
from shardwise.inputs.shell.assignments import ASSIGNMENT, DECLARATIONS, Assignment
from shardwise.inputs.shell.builtins import BUILTINS
from shardwise.inputs.shell.flow import Flow
from shardwise.inputs.shell.launches import (
    SHELLS,
    LauncherNames,
    NestedScript,
    environment,
    nested_scripts,
    program_name,
    program_words,
)
from shardwise.inputs.shell.shell import BREAK, CONTINUE, EXIT, RETURN, Shell
from shardwise.inputs.shell.syntax import Simple
from shardwise.inputs.shell.variables import ARGUMENTS, BLANKS, Definition, ShellState, ShellVariable
from shardwise.inputs.shell.words import MANY, UNSET, Word, as_code, bare, doubtful, known
from shardwise.inputs.slurm import directives, options_in, scheduler_variables

_WORD_WORK = 20
_MOST_RECURSION = 2  # a deeper call of the same function is not followed
# Code that sets up an interpreter or a toolchain, and is taken to set none of a run's variables.
_TOOLCHAIN = re.compile(
    r"activate|conda|mamba|pyenv|venv|[./](?:bash|zsh)?_?(?:rc|profile)\b|profile\.d|modules?\b|lmod|spack"
    r"|setvars|ssh-agent"
)


class Launch(NamedTuple):
    words: list[Word]
    environment: dict[str, ShellVariable]
    started_by: tuple[list[Word], ...]  # the commands that handed it on, from the outermost


def fresh_state(variables: Mapping[str, ShellVariable], arguments: list[str]) -> ShellState:
    own = {"IFS": ShellVariable((BLANKS,)), ARGUMENTS: ShellVariable(tuple(arguments), is_array=True)}
    return ShellState(variables={**variables, **own})


class Commands:
    def __init__(self, files: Mapping[str, str], launchers: LauncherNames) -> None:
        """`files` are those that the script may source or run, by name."""
        self.launchers = launchers
        self.shell = Shell()
        self.flow = Flow(self.shell, self._simple)
        self.launches: list[Launch] = []
        self.documents: list[Word] = []
        self.sourced: dict[str, bool] = {}
        self.batch_scripts: list[tuple[str, str]] = []
        self.called: set[str] = set()
        self._files, self._open_files = files, set[str]()
        self._open_calls: list[Definition] = []
        self._outer: tuple[list[Word], ...] = ()
        self._can_return = self._has_continued_line = False

    def follow_file(self, name: str, text: str) -> None:
        self._open_files.add(program_name(name.replace("\\", "/")))
        self.flow.follow(text, self.shell.lines.add(name, text))
        self._open_files.discard(program_name(name.replace("\\", "/")))

    def _assignment(self, command: Simple, at: int) -> Assignment:
        return assignments.expanded_assignment(command.words[at], command.arrays.get(at), self.flow.expander)

    def _simple(self, command: Simple) -> bool | None:
        shell, expander, tokens = self.shell, self.flow.expander, command.words
        count = next((at for at, token in enumerate(tokens) if not ASSIGNMENT.match(token.text)), len(tokens))
        name, substitutions = (
            "".join(bare(token.text) for token in tokens[count : count + 1]),
            self.flow.substitutions,
        )
        if name in DECLARATIONS and name not in shell.state.functions:
            return self._declare(name, command, count + 1)
        counts_words = name == "set" or name in shell.state.functions
        words = (
            expander.items(tokens[count:])
            if counts_words
            else [field for token in tokens[count:] for field in expander.fields(token)]
        )
        given = self._input(command)
        if all(MANY in word for word in words):
            # With no command, the assignments last. Words that are in doubt may all be absent.
            with shell.perhaps() if words else nullcontext():
                for at in range(count):
                    if not assignments.make(self._assignment(command, at), expander):
                        shell.may_fail()
        if not words:
            return True if self.flow.substitutions == substitutions else None
        with shell.frame(), self.flow.diverted() if command.redirections.diverts_output else nullcontext():
            for at in range(count):
                self._for_this_command(self._assignment(command, at))
            written = " ".join(token.text for token in tokens[count:])
            self._has_continued_line |= tokens[-1].line > tokens[0].line and not name.startswith("-")
            return self._command(words, shell.line_of(tokens[count]), given, written)

    def _input(self, command: Simple) -> str:
        token = command.redirections.document
        if token is None:
            return UNKNOWN
        text = self.flow.expander.document(token)
        if token.document:
            lines, line = self.shell.lines, self.shell.line_of(token.document)
            self.documents.append(Word(lines.word(text, line).text, lines.word("", line).source))
        return text

    def _for_this_command(self, one: Assignment) -> None:
        state = self.shell.state
        held = state.get(one.name) or ShellVariable()
        if held.is_readonly is not False:
            self.shell.may_fail()
        if not held.is_readonly:
            is_plain = (
                one.text is not None
                and held.is_readonly is False
                and not (one.adds and held.is_integer is not False)
            )
            text = ((held.item() or "") if one.adds else "") + (one.text or "") if is_plain else UNKNOWN
            self.shell.state.hide(one.name)
            self.shell.state.put(one.name, ShellVariable((text,), is_exported=True))

    def _declare(self, builtin: str, command: Simple, start: int) -> bool | None:
        """All of its words are expanded before any is assigned."""
        arguments: list[Assignment | str] = []
        for at, token in enumerate(command.words[start:], start):
            is_assignment = ASSIGNMENT.match(token.text)
            arguments += (
                [self._assignment(command, at)] if is_assignment else self.flow.expander.fields(token)
            )
        for at in range(start - 1):
            self.shell.assign(self._assignment(command, at).name, UNKNOWN)  # These may or may not last.
        return assignments.declare(builtin, arguments, self.flow.expander)

    def _command(self, words: list[str], line: int, given: str, written: str) -> bool | None:
        shell, name = self.shell, bare(words[0])
        candidates = [
            definition for one in self._functions_named(words) for definition in shell.state.functions[one]
        ]
        if name not in shell.state.functions:
            candidates.append(None)
        before, ends = shell.state, []
        for definition in candidates:
            shell.state = before.copy() if len(candidates) > 1 else before
            if definition:
                self.call(definition, words[1:] if name in before.functions else [MANY])
            else:
                status = self._builtin(words, line, given, written)
                shell.state.status = status
            ends.append(shell.state)
        shell.join(*ends[:-1])
        return shell.state.status

    def _functions_named(self, words: list[str]) -> list[str]:
        """Those that a command may call. A name that is wholly unknown is taken to be a program's."""
        names: list[str] = []
        for word in words:
            parts = re.split(f"[{UNKNOWN}{UNSET}{MANY}]+", bare(word))[:4]
            pattern = ".*".join(map(re.escape, parts))
            names += [
                name for name in self.shell.state.functions if any(parts) and re.fullmatch(pattern, name)
            ]
            if MANY not in word:
                break
        self.called.update(names)
        return names

    def call(self, function: Definition, arguments: list[str]) -> None:
        shell, flow = self.shell, self.flow
        if sum(function is one for one in self._open_calls) >= _MOST_RECURSION:
            shell.state.after_unseen_code()
            shell.state.status = None
            shell.print(UNKNOWN)
            return
        self._open_calls.append(function)
        outer = shell.offset, shell.function_frame, flow.loops, self._can_return
        with shell.frame():
            since = len(shell.jumps)
            shell.offset, shell.function_frame = function.offset, len(shell.state.frames) - 1
            flow.loops, self._can_return = 0, True
            shell.state.hide(ARGUMENTS)
            shell.state.put(ARGUMENTS, ShellVariable(tuple(arguments), is_array=True))
            flow.run([function.body])
            shell.join(*shell.landing(since, RETURN))
        shell.offset, shell.function_frame, flow.loops, self._can_return = outer
        self._open_calls.pop()

    def _builtin(self, words: list[str], line: int, given: str, written: str) -> bool | None:
        shell, name, rest = self.shell, bare(words[0]), words[1:]
        if name in BUILTINS:
            return BUILTINS[name](rest, given, shell)
        if name in DECLARATIONS:
            return assignments.declare(name, rest, self.flow.expander)
        if name in ("command", "builtin", "exec") and rest and not rest[0].startswith("-"):
            status = self._builtin(rest, line, given, written)
            if name == "exec":
                shell.jump(EXIT)
            return status
        if name in (BREAK, CONTINUE, RETURN, EXIT):
            return self._leave(name, bare("".join(rest[:1])))
        if name == "eval":
            return self._eval(" ".join(rest), written)
        if name in ("source", ".") and rest:
            self._source(rest[0], rest[1:])
        elif name == "cat" and not rest and not self.flow.is_piped:
            shell.print(given)
        else:
            self._launch(words, line, given)
        return None

    def _leave(self, kind: str, number: str) -> bool | None:
        shell, loops = self.shell, self.flow.loops
        if kind in (BREAK, CONTINUE):
            shell.state.status = True
            if not loops:
                shell.may_fail()
                return None
            levels = (
                [min(int(number or 1), loops)] if re.fullmatch(r"[1-9]?", number) else range(1, loops + 1)
            )
            for level in levels:
                shell.state.is_live = True
                shell.jump(kind, loops - level + 1)
        elif kind == EXIT or self._can_return:
            if number:
                shell.state.status = int(number) % 256 == 0 if re.fullmatch("[0-9]{1,9}", number) else None
            shell.jump(kind)
        return None

    def _eval(self, text: str, written: str) -> bool | None:
        state = self.shell.state
        first = bare("".join(text.split()[:1]))
        if known(first) is None and not ASSIGNMENT.match(first):
            is_launch = re.search(r"\.py\b|\s--\w", bare(text))
            if not is_launch and not _TOOLCHAIN.search(written):
                state.after_unseen_code()
        if not text.strip():
            return True
        self.flow.follow(as_code(text), None)
        return self.shell.state.status

    def _source(self, path: str, arguments: list[str]) -> None:
        shell, name = self.shell, program_name(path)
        if name in self._open_files:
            return
        if name not in self._files:
            if not _TOOLCHAIN.search(bare(path)):
                self.sourced[shell.lines.word(name, 0).text] = False
                shell.state.after_unseen_code()
            return
        self.sourced[name] = True
        could_return, self._can_return = self._can_return, True
        with shell.frame():
            since = len(shell.jumps)
            if arguments:
                shell.state.hide(ARGUMENTS)
                shell.state.put(ARGUMENTS, ShellVariable(tuple(arguments), is_array=True))
            self.follow_file(name, self._files[name])
            shell.join(*shell.landing(since, RETURN))
        self._can_return = could_return

    def _launch(self, words: list[str], line: int, given: str) -> None:
        shell = self.shell
        own, scripts = nested_scripts(words, self._files.keys() - self._open_files, self.launchers)
        names = set(map(program_name, own))
        is_written = self.flow.is_piped and names & {"cat", "tee"} and not given.lstrip().startswith("{")
        if given != UNKNOWN and (is_written or names & {*SHELLS, "sbatch", "ssh"}):
            scripts.append(NestedScript(given, []))
        passed = environment(own, shell.state.variables)
        if own and own[0].startswith("--") and self._has_continued_line:
            # A comment or a lost backslash has cut these off from their command, which never gets them.
            own = doubtful(own)
        shell.spend(_WORD_WORK * len(own) + len(shell.state.variables))
        launch = Launch([shell.lines.word(word, line) for word in program_words(own)], passed, self._outer)
        self.launches.append(launch)
        for script in scripts:
            self._in_another_shell(script, launch)
        shell.print(UNKNOWN)

    def _scheduled(self, file: str, text: str, launch: Launch) -> dict[str, ShellVariable]:
        """The variables that Slurm gives a script that this command hands on."""
        is_slurm = any(program_name(word.text) in ("sbatch", "srun") for word in launch.words)
        asked = directives(file, text)
        if asked:
            self.batch_scripts.append((file, text))
        preset = scheduler_variables(asked | (options_in(launch.words) if is_slurm else {}))
        # A step of a job keeps the job's GPUs.
        kept = [
            name
            for name in preset
            if "GPUS" in name and preset[name] == UNKNOWN and name in launch.environment
        ]
        return {
            name: ShellVariable((value,), is_exported=True)
            for name, value in preset.items()
            if name not in kept
        }

    def _in_another_shell(self, script: NestedScript, launch: Launch) -> None:
        shell, outer = self.shell, self.shell.state
        text = self._files[script.text] if script.is_file else as_code(script.text)
        name = script.text if script.is_file else "".join(word.source.file or "" for word in launch.words[:1])
        inner = fresh_state(launch.environment | self._scheduled(name, bare(text), launch), script.arguments)
        # Functions reach it only by `export -f`, and a script that calls one has done that.
        inner.functions = dict(outer.functions)
        inner.has_unseen_code, inner.is_lost = outer.has_unseen_code, outer.is_lost
        held = shell.function_frame, self._can_return, self.flow.is_piped
        shell.function_frame, self._can_return, self.flow.is_piped = None, False, False
        self._outer = (*launch.started_by, launch.words)
        with self.flow.subshell(inner):
            if script.is_file:
                self.sourced[name] = True
                self.follow_file(name, text)
            else:
                self.flow.follow(text, None)
        shell.function_frame, self._can_return, self.flow.is_piped = held
        self._outer = launch.started_by
