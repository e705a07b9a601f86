"""A command that starts a program: its words as the program gets them, and the scripts that it hands on."""

import re
from collections.abc import Container, Mapping
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.variables import ShellVariable
from shardwise.inputs.shell.words import MANY, UNSET, bare, doubtful, known

SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
_RUNNERS = (*SHELLS, "sbatch", "srun", "mpirun", "mpiexec", "nohup")
# These start a command without the caller's environment, or with some of it.
_ELSEWHERE = ("ssh", "pdsh", "docker", "podman", "kubectl", "gcloud", "xpk", "xpk.py", "sudo", "su")
_SCRIPT_FILE = re.compile(r"\.(?:sh|bash|slurm|sbatch|sub)$")


class LauncherNames(NamedTuple):
    """The programs besides Python and the shells that start a run, which only the caller knows."""

    in_quotes: tuple[str, ...] = ()  # a quoted word that holds one, and then settings, is a command
    alone: tuple[str, ...] = ()  # a command that gives one settings starts a run, though it names no file

    def is_command(self, word: str) -> bool:
        programs = "|".join([r"python[\d.]*|\.py|\.sh", *self.in_quotes])
        return bool(re.search(rf"(?:{programs})\s[^=]*?(?:--|=)", word))

    def starts_run(self, command: str) -> bool:
        programs = "|".join([r"\.py|\.sh| -m \S+", *self.alone])
        return bool(re.search(rf"(?:{programs}) .*(?:--|=)", command[:2000]))


class NestedScript(NamedTuple):
    text: str  # the script, or its file's name
    arguments: list[str]
    is_file: bool = False


def program_name(word: str) -> str:
    return bare(word).rpartition("/")[2]


def nested_scripts(
    words: list[str], files: Container[str], launchers: LauncherNames
) -> tuple[list[str], list[NestedScript]]:
    """The command's own words, and what it gives another shell to run."""
    own: list[str] = []
    scripts, names = list[NestedScript](), set[str]()
    for at, word in enumerate(words):
        before, name = bare(words[at - 1]) if at else "", program_name(word)
        if re.fullmatch(r"-[a-z]{0,4}c", before) and names.intersection((*SHELLS, "su")):
            return own, [*scripts, NestedScript(word, words[at + 2 :])]
        if name in files and _SCRIPT_FILE.search(name) and (not at or names.intersection(_RUNNERS)):
            return [*own, word], [*scripts, NestedScript(name, words[at + 1 :], is_file=True)]
        has_program = any(one.endswith(".py") and one != "xpk.py" for one in names)
        if re.match(r"--(?:command|wrap)=", bare(word)):
            scripts.append(NestedScript(word.partition("=")[2], []))
        elif before in ("--command", "--wrap") or (not has_program and launchers.is_command(bare(word))):
            scripts.append(NestedScript(word, []))
        else:
            own.append(word)
            names.add(name)
    return own, scripts


def environment(words: list[str], variables: Mapping[str, ShellVariable]) -> dict[str, ShellVariable]:
    """The variables of a shell that this command starts."""
    names = set(map(program_name, words))
    is_kept = names.isdisjoint(_ELSEWHERE) and not any(
        re.match("--export(?!=ALL)", bare(one)) for one in words
    )
    passed = {
        name: ShellVariable(
            held.items if is_kept and held.is_exported and not held.is_array else (UNKNOWN,), is_exported=True
        )
        for name, held in variables.items()
        if held.is_exported is not False and held.items
    }
    for word in words:
        # As with `env NAME=1`, `docker run -e NAME=1` and `srun --export=ALL,NAME=1`.
        if re.match(r"[A-Z_][A-Z0-9_]*=", bare(word)):
            name, _, value = word.partition("=")
            passed[bare(name)] = ShellVariable((value.replace(MANY, UNKNOWN),), is_exported=True)
        else:
            for name in re.findall(r"[=,]([A-Z_][A-Z0-9_]*)=", bare(word)):
                passed[name] = ShellVariable((UNKNOWN,), is_exported=True)
    return passed


def _with_flags_apart(word: str) -> list[str]:
    """Unknown text may join a flag to what follows it, or be a part of its name."""
    parts = re.split(f"[{UNKNOWN}{UNSET}{MANY}]+", word)
    if not any(part.startswith("--") for part in parts[1:]) and (
        "=" in parts[0] or not word.startswith("--")
    ):
        return [word]
    return doubtful(UNKNOWN if bare(part).endswith("-") else part for part in parts)


def program_words(words: list[str]) -> list[str]:
    """Flags that are quoted together were meant as several words, since no program takes them as one."""
    found: list[str] = []
    for word in words:
        is_bundle = re.match(r"\s*--[\w-]+\s", bare(word))
        may_be_value = bool(found) and re.fullmatch(r"--[\w-]+", bare(found[-1]))
        if is_bundle and not may_be_value:
            parts = word.split()
        elif is_bundle or (known(word) is None and re.search(r"(?:^|\s)--", word)):
            parts = doubtful([word]) if is_bundle or re.search(r"\s", word) else [word]
        else:
            parts = [word]
        found += [
            one for part in parts for one in ([part] if known(part) is not None else _with_flags_apart(part))
        ]
    return found
