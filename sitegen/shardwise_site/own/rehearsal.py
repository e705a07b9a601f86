"""Runs a module again with only its published files, which is all that the page will have.

Opening a file publishes it. But a module can also list a folder, ask whether a file exists, or name one
by its whole path, and would then give the page other numbers than it gave the build.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shardwise.explorable.own.running import CALL_SECONDS, Outcome, Recipe
from shardwise_site.markdown.privacy import real_path
from shardwise_site.own.process import Process

_MOST_SECONDS = 2


class Asked(NamedTuple):
    recipe: Recipe
    name: str
    value: object


def _first_difference(process: Process, asked: Sequence[Asked]) -> tuple[Asked, Outcome] | None:
    try:
        for one in asked:
            outcome = process.run(one.recipe, CALL_SECONDS)
            # As text, so that NaN equals itself.
            if repr(outcome.get("value")) != repr(one.value):
                return one, outcome
            if process.seconds > _MOST_SECONDS:
                break
        return None
    finally:
        process.close()


def rehearse(
    process: Process, files: Mapping[str, bytes], asked: Sequence[Asked]
) -> tuple[Asked, Outcome] | None:
    """The first value that changes for want of the other files. One that changes anyway does not count."""
    with tempfile.TemporaryDirectory() as scratch:
        for path, content in files.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_bytes(content)
        difference = _first_difference(process.in_folder(real_path(Path(scratch))), asked)
    if not difference or "error" in difference[1]:
        return difference
    # Chance may give the same value twice, but seldom so many times.
    is_steady = not any(_first_difference(process.in_folder(process.root), [difference[0]]) for _ in range(8))
    return difference if is_steady else None
