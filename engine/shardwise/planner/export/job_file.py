"""A TOML job with its whole layout, which loads back to the same estimate."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.frameworks.text import comment, file_of, one_line
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import outcome_words


def _value(value: object) -> str:
    """JSON and TOML spell numbers, booleans, printable strings and lists of them alike."""
    return json.dumps(one_line(value) if isinstance(value, str) else value, ensure_ascii=False)


def _tables(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> list[list[str]]:
    heading = [f"[{'.'.join(path)}]"] if path else []
    inner = {key: value for key, value in table.items() if isinstance(value, Mapping)}
    own = [f"{key} = {_value(value)}" for key, value in table.items() if key not in inner]
    return [heading + own, *(lines for key in inner for lines in _tables(inner[key], (*path, key)))]


def job_toml(result: Estimate) -> str:
    return file_of(*_tables(result.job.pinned(**result.layout._asdict()).to_dict()))


def write(estimates: Sequence[Estimate]) -> str:
    best = estimates[0]
    heading = comment(f"A job for `shardwise estimate`: {outcome_words(best)}.")
    unsure = doubt(best.job.model)
    assumed = [line for note in best.job.model.warnings if note != unsure for line in comment(note, "- ")]
    return file_of((comment(unsure) if unsure else []) + heading + assumed) + "\n" + job_toml(best)
