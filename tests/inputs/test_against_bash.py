"""Each word that the reader gives a program is the one that real Bash gives it, or is marked as unknown."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from inputs.random_scripts import scripts_of

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.launches import LauncherNames
from shardwise.inputs.shell.script import read_script

BASH = shutil.which("bash")
STUBS = r"""
python() { local IFS=$'\037'; printf '%s\036' "$*" >> "$RECORD"; }
maybe() { (( WORLD >> $1 & 1 )); }
mystery() { printf '%s\n' "$MYSTERY"; }
export -f python maybe mystery
ulimit -t 5
exec bash run.sh
"""
# What `maybe` and `mystery` do.
WORLDS = ((0b0000, ""), (0b1111, "3"), (0b0101, "5 --pp 2"), (0b1010, "7b"))


def is_recent():
    version = BASH and subprocess.run([BASH, "-c", "echo $BASH_VERSINFO"], capture_output=True).stdout
    return bool(version) and int(version) >= 5


pytestmark = pytest.mark.skipif(not is_recent(), reason="needs Bash 5")


def probes_in_bash(folder, world):
    record = folder / ".record"
    record.write_text("")
    env = {"PATH": os.environ["PATH"], "RECORD": str(record), "WORLD": str(world[0]), "MYSTERY": world[1]}
    # In a folder of its own, where no pattern finds a file but the two scripts.
    subprocess.run([BASH, "-c", STUBS], cwd=folder, env=env, capture_output=True, input=b"", timeout=60)
    return {tuple(call.split("\037")) for call in record.read_text().split("\036")[:-1]}


def apart(words):
    """The reader parts flags that were quoted together, so both sides are compared with those parted."""
    return [part for word in words for part in (word.split() if re.search(r"(?:^|\s)--", word) else [word])]


def allows(read, real):
    """A word that is unknown stands for any number of words."""
    reached = {0}
    for word in read:
        if UNKNOWN in word:
            reached = set(range(min(reached, default=len(real) + 1), len(real) + 1))
        else:
            reached = {at + 1 for at in reached if real[at : at + 1] == [word]}
    return len(real) in reached


def compared(folder, seed, with_doubts):
    """Counts the probes that were read exactly, and fails at any that was misread."""
    script, part = scripts_of(seed, with_doubts=with_doubts)
    (folder / "run.sh").write_text(script)
    (folder / "part.sh").write_text(part)
    commands = read_script("run.sh", script, {"part.sh": part}, {}, LauncherNames()).commands
    read = [apart(word.text for word in words[1:]) for words in commands if words]
    counts = Counter()
    for world in WORLDS if with_doubts else WORLDS[:1]:
        for real in map(apart, probes_in_bash(folder, world)):
            ours = [words for words in read if words[:3] == real[:3]]
            assert any(allows(words, real) for words in ours), f"{seed=} {world=}\n{real=}\n{ours=}\n{script}"
            counts["exact" if real in ours else "unknown"] += 1
    return counts


@pytest.mark.parametrize(
    "seeds",
    [range(100), *(pytest.param(range(n, n + 500), marks=pytest.mark.sweep) for n in range(100, 2100, 500))],
    ids=str,
)
@pytest.mark.parametrize(("with_doubts", "least_exact"), [(False, 0.7), (True, 0.6)])
def test_no_word_is_misread_and_most_are_known(tmp_path, seeds, with_doubts, least_exact):
    counts = sum((compared(tmp_path, seed, with_doubts) for seed in seeds), Counter())
    assert counts.total() > 5 * len(seeds)
    assert counts["exact"] >= least_exact * counts.total()
