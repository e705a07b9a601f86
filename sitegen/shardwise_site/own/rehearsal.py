"""Runs a module again as readers will, to find a value that the page would not repeat.

Opening a file publishes it. But a module can also list a folder, ask whether a file exists, or name one
by its whole path. Its answer may also follow chance, the clock, the order of a set or its earlier calls.
"""

import math
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shardwise.explorable.own.running import CALL_SECONDS, Outcome, Recipe
from shardwise_site.markdown.privacy import real_path
from shardwise_site.own.process import Process

_MOST_SECONDS = 2
_READERS = 6  # A set of two has the same order for all of them once in 64 times.
_UNPUBLISHED = (
    "with only the published files, {name} {fault}; "
    "give paths from the module's folder, and list under `files` what it looks for but does not open"
)
_UNSTEADY = (
    "asked the same again, {name} {fault}, so the page would not show what the build did; seed random "
    "numbers in the function, sort a set whose order matters, and use no clock, time zone or earlier call"
)


class Asked(NamedTuple):
    recipe: Recipe
    name: str
    value: object


class Difference(NamedTuple):
    name: str
    outcome: Outcome
    message: str


def _is_same(first: object, second: object) -> bool:
    """A sum in another order may differ in its last digits. As text, NaN equals itself."""
    is_close = isinstance(first, float) and isinstance(second, float) and math.isclose(first, second)
    return is_close or repr(first) == repr(second)


def _first_difference(process: Process, asked: Sequence[Asked], message: str) -> Difference | None:
    try:
        for one in asked:
            outcome = process.run(one.recipe, CALL_SECONDS)
            if not _is_same(outcome.get("value"), one.value):
                fault = f"fails with {outcome['error']}" if "error" in outcome else "has another value"
                return Difference(one.name, outcome, message.format(name=one.name, fault=fault))
            if process.seconds > _MOST_SECONDS:
                break
        return None
    finally:
        process.close()


def _unsteady(process: Process, asked: Sequence[Asked]) -> Difference | None:
    seconds = 0.0
    for reader in range(1, _READERS + 1):
        again = process.in_folder(process.root, reader)
        if difference := _first_difference(again, [*reversed(asked), *asked], _UNSTEADY):
            return difference
        if (seconds := seconds + again.seconds) > _MOST_SECONDS:
            break
    return None


def rehearse(process: Process, files: Mapping[str, bytes], asked: Sequence[Asked]) -> Difference | None:
    """The first value that changes, of itself or for want of the files that are not published."""
    if difference := _unsteady(process, asked):
        return difference
    with tempfile.TemporaryDirectory() as scratch:
        for path, content in files.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_bytes(content)
        return _first_difference(process.in_folder(real_path(Path(scratch))), asked, _UNPUBLISHED)
