"""What every framework's log is asked: its settings, and the step that it settled to."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Table, as_number

STEP_TIME, PEAK_MEMORY = "measured.step_time_s", "measured.peak_memory_bytes"
_MOST_SETTINGS = 3000


class Step(NamedTuple):
    number: int
    figure: float  # a time, or a rate
    position: int  # in the log's text


def steps_of(matches: Iterable[re.Match[str]]) -> list[Step]:
    """Each match has the groups `step` and `figure`."""
    figures = ((found, as_number(found["figure"].replace(",", ""))) for found in matches)
    return [Step(int(found["step"]), figure, found.start()) for found, figure in figures if figure]


def distinct_steps(steps: list[Step]) -> list[Step]:
    """Each step once, though several ranks may print it. last_run.py has left out the earlier runs."""
    run: dict[int, Step] = {}
    for step in steps:
        run.setdefault(step.number, step)
    return list(run.values())


def steady(log: RunFile, run: list[Step]) -> Step | None:
    """The median of the later half, which leaves out the warm-up, and the odd step with a checkpoint."""
    later = [step for step in run[len(run) // 2 :] if step.number > 1]
    if run and not later:
        log.notes.append("It ends during the warm-up, so it gives no step time.")
    elif 0 < len(run) < 4:
        log.notes.append("It has so few steps that their time may not be the steady one.")
    return sorted(later, key=lambda step: step.figure)[(len(later) - 1) // 2] if later else None


def printed_settings(log: RunFile, matches: Iterable[tuple[str, str, int]]) -> Table:
    """Each match is a setting's name, value and position. A later run's settings win."""
    latest = {name: (position, value.strip()) for name, value, position in matches}
    stated = sorted((*found, name) for name, found in latest.items() if found[1] != "None")
    table: Table = {}
    # Lines are counted on from one setting to the next, since a log may be long.
    line, at = 1, 0
    for position, value, name in stated[:_MOST_SETTINGS]:
        line, at = line + log.text.count("\n", at, position), position
        table[name] = log.logged(name, value, position, line)
    return table
