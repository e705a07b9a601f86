"""Slow results that follow from Shardwise's own code and some stated inputs, kept between builds."""

import json
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import shardwise_site
from shardwise_site.paths import TEMPLATES
from shardwise_site.runtime import cache as store
from shardwise_site.runtime.engine import ENGINE, source_paths

_FOLDERS = (ENGINE, Path(shardwise_site.__file__).parent, TEMPLATES)
_RESULTS_KEPT = 100


def _sources() -> list[tuple[str, Path]]:
    return [(name, path) for folder in _FOLDERS for name, path in source_paths(folder).items()]


@cache
def _code_digest() -> str:
    return store.digest(
        sys.version, *(part for name, path in _sources() for part in (name, path.read_bytes()))
    )


def _code_was_edited() -> bool:
    """If so, this process may be running other code than the files now hold."""
    return any(path.stat().st_mtime > shardwise_site.LOADED_AT for _, path in _sources())


def kept(inputs: object, work_out: Callable[[], str]) -> str:
    """`inputs` is JSON, and must hold all that the result depends on, apart from Shardwise's own files."""
    key = store.digest(_code_digest(), json.dumps(inputs))
    if (stored := store.read("results", key)) is not None:
        return stored.decode()
    result = work_out()
    if not _code_was_edited():
        store.write("results", key, result.encode(), _RESULTS_KEPT)
    return result
