"""The lines to remove and to add, between a tool's settings for two layouts."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

# A tool's settings hold the files beside its own as tables under these names.
ACCELERATE_FILE, DEEPSPEED_FILE = "Accelerate’s config", "deepspeed"
_PLACES = {ACCELERATE_FILE: ACCELERATE_FILE, DEEPSPEED_FILE: "DeepSpeed’s config"}

Path = tuple[str, ...]


def _differences(
    old: Mapping[str, Any], new: Mapping[str, Any], path: Path = ()
) -> Iterator[tuple[Path, Any, Any]]:
    """None stands for a key that is absent."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _differences(before, after, (*path, key))
        elif before != after:
            yield (*path, key), before, after


def _yaml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_yaml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def line(path: Path, value: object, *, as_flag: bool) -> str:
    """A key inside a table is written with dots."""
    if len(path) > 1 and path[0] in _PLACES:
        spelt = json.dumps(value) if path[0] == DEEPSPEED_FILE else _yaml(value)
        return f"{'.'.join(path[1:])}: {spelt}  # in {_PLACES[path[0]]}"
    if not as_flag:
        return f"{'.'.join(path)}: {_yaml(value)}"
    if len(path) > 1:
        return f"{'.'.join(path[1:])}: {json.dumps(value)}  # in --{path[0]}"
    return f"--{path[0]} {shlex.quote(value if isinstance(value, str) else json.dumps(value))}"


def changed_lines(
    old: Mapping[str, Any], new: Mapping[str, Any], *, as_flags: bool
) -> tuple[list[str], list[str]]:
    remove, add = [], []
    for path, before, after in _differences(old, new):
        # The user's own table is not the one that we would write, so it is only named.
        if before is not None:
            remove.append(line(path, "..." if isinstance(before, dict) else before, as_flag=as_flags))
        if after is not None:
            add.append(line(path, after, as_flag=as_flags))
    return remove, add
