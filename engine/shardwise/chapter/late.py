"""Names a function of the late code, so that a page can start without it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def late(path: str) -> Callable[..., Any]:
    """`path` leads from this package, as in "bridge.drawings:draw_time". It is imported when it is called."""
    module, _, name = path.partition(":")
    return lambda *arguments: getattr(import_module(f"shardwise.chapter.{module}"), name)(*arguments)
