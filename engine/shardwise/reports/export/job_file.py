"""A TOML job with its whole layout, which loads back to the same estimate."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.frameworks.common.comments import comment, file_of, one_line
from shardwise.planner.estimate import Estimate
from shardwise.reports.export.heading import caveats
from shardwise.reports.wording import outcome_words


def _value(value: object) -> str:
    """JSON and TOML spell numbers, booleans, printable strings and lists of them alike."""
    return json.dumps(one_line(value) if isinstance(value, str) else value, ensure_ascii=False)


def _holds_tables(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _tables(table: Mapping[str, Any], path: tuple[str, ...] = (), in_list: bool = False) -> list[list[str]]:
    name = ".".join(path)
    own, inner = [f"[[{name}]]" if in_list else f"[{name}]"] if path else [], []
    for key, value in table.items():
        if isinstance(value, Mapping):
            inner += _tables(value, (*path, key))
        elif _holds_tables(value):
            inner += [lines for item in value for lines in _tables(item, (*path, key), in_list=True)]
        else:
            own.append(f"{key} = {_value(value)}")
    return [own, *inner]


def job_toml(result: Estimate) -> str:
    return file_of(*_tables(result.job.pinned(**result.layout._asdict()).to_dict()))


def write(estimates: Sequence[Estimate]) -> str:
    best = estimates[0]
    heading = comment(f"A job for “shardwise estimate”: {outcome_words(best)}.")
    unsure = doubt(best.job.model)
    return file_of((comment(unsure) if unsure else []) + heading + caveats(best)) + "\n" + job_toml(best)
