"""What a script starts, found by following it as Bash would. Nothing is run.

Each value is the one that Bash gives when the script gets no arguments and no variables, or else is unknown.
tests/inputs/test_against_bash.py holds it to that. Arithmetic on unknown text is taken not to fail, though
Bash would drop the rest of the command if it did.
"""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.errors import InputError, quoted
from shardwise.inputs.shell.commands import Commands, Launch, fresh_state
from shardwise.inputs.shell.launches import LauncherNames
from shardwise.inputs.shell.variables import ARGUMENTS, ShellState, ShellVariable, merged
from shardwise.inputs.shell.words import CALLERS, MANY, Word, settled


class Script(NamedTuple):
    commands: list[list[Word]]  # each once, however often it is run
    variables: dict[str, list[Word]]  # as its main command gets them, or else as they are at its end
    documents: list[Word]  # its here-documents, each with its first line
    sourced: dict[str, bool]  # the files that it reads in or runs, and whether each was given
    started_by: tuple[tuple[list[Word], ...], ...] = ()  # for each command, those that handed it on
    batch_scripts: tuple[tuple[str, str], ...] = ()  # the name and text of each that it gives to Slurm
    environments: tuple[dict[str, Word], ...] = ()  # for each command, the variables that it gets


def _has_launched(walk: Commands) -> bool:
    texts = [" ".join(word.text for word in launch.words) for launch in walk.launches]
    return any(map(walk.launchers.starts_run, texts))


def _walked(file: str, text: str, walk: Commands, start: ShellState) -> Commands:
    walk.shell.state = start
    walk.follow_file(file, text)
    # A file that is meant to be sourced leaves the call to its user.
    end = walk.shell.state
    for name, definitions in end.functions.items():
        for definition in filter(None, definitions):
            if end.is_live and name not in walk.called and not _has_launched(walk):
                with walk.flow.subshell():
                    walk.call(definition, [CALLERS])
    return walk


def _variables(walk: Commands) -> dict[str, list[Word]]:
    """A script that it runs may be one that reads its settings from the environment."""
    runs_script = [one for one in walk.launches if any(word.text.endswith(".sh") for word in one.words[:3])]
    longest = sorted(walk.launches, key=lambda launch: len(launch.words))[-1:]
    held = dict(walk.shell.state.variables)
    for launches in (longest, runs_script):
        for name in {name: None for launch in launches for name in launch.environment}:
            given = [{name: one.environment[name]} for one in launches if name in one.environment]
            held |= merged([ShellState(variables=one) for one in given]).variables
    return {
        name: [walk.shell.lines.word(word, 1) for word in settled(" ".join(variable.items)).split()]
        for name, variable in held.items()
        if name not in ("IFS", ARGUMENTS)
    }


def _environment(walk: Commands, launch: Launch) -> dict[str, Word]:
    return {
        name: walk.shell.lines.word(settled(" ".join(variable.items)), 1)
        for name, variable in launch.environment.items()
    }


def read_script(
    file: str, text: str, others: Mapping[str, str], preset: Mapping[str, str], launchers: LauncherNames
) -> Script:
    """`others` are the files that it may source or run, by name. `preset` is what the scheduler would set."""
    given = {name: ShellVariable((value,), is_exported=True) for name, value in preset.items()}
    try:
        walk = _walked(file, text, Commands(others, launchers), fresh_state(given, [CALLERS]))
        if not _has_launched(walk) and "$" in text:
            # It may start its run only when its caller gives it something.
            start = fresh_state(given, [MANY])
            start.has_unseen_code = True
            called = _walked(file, text, Commands(others, launchers), start)
            walk = called if _has_launched(called) else walk
    except RecursionError:
        raise InputError(
            f"{quoted(file, 80)} is too long or too deeply nested to follow as a script"
        ) from None
    launches = {
        tuple(word.text for words in (*one.started_by, one.words) for word in words): one
        for one in walk.launches
    }.values()
    return Script(
        commands=[launch.words for launch in launches],
        variables=_variables(walk),
        documents=walk.documents,
        sourced=walk.sourced,
        started_by=tuple(launch.started_by for launch in launches),
        batch_scripts=tuple(dict.fromkeys(walk.batch_scripts)),
        environments=tuple(_environment(walk, launch) for launch in launches),
    )
