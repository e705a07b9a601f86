"""An author's named expressions, the order in which they can be worked out, and errors in declaring them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from shardwise.errors import InputError, quoted

_MOST_NAMED = 6


class Formula(NamedTuple):
    name: str
    source: str
    unit: str
    label: str
    meaning: str
    reads: tuple[str, ...]  # the names in its source


class DeclarationError(InputError):
    """`keys` lead through the front matter to the entry at fault, such as ("formulas", "cost")."""

    def __init__(self, message: str, keys: tuple[str, ...]) -> None:
        super().__init__(message)
        self.keys = keys


@contextmanager
def declaring(*keys: str) -> Iterator[None]:
    """Blames any bad input on that entry."""
    try:
        yield
    except InputError as error:
        if len(keys) == 2 and keys[0] in ("variables", "formulas", "cases"):
            name = keys[1] if str(keys[1]).isidentifier() else quoted(keys[1])
            raise DeclarationError(f"{keys[0].removesuffix('s')} {name}: {error}", keys) from None
        raise DeclarationError(str(error), keys) from None


def _cycle(path: list[str]) -> DeclarationError:
    shown = path if len(path) <= _MOST_NAMED else [*path[:3], "…", *path[-2:]]
    message = f"formula {path[0]} depends on itself, in a cycle: {' → '.join([*shown, path[0]])}"
    return DeclarationError(message, ("formulas", path[0]))


def in_order(wanted: Iterable[str], needs: Callable[[str], Iterable[str]]) -> list[str]:
    """The wanted names and all that they need, each after its needs.

    Those that need nothing keep the order in which they are first read, which is that of a plot's controls.
    """
    graph: dict[str, list[str]] = {}
    pending = list(wanted)[::-1]
    while pending:
        if (name := pending.pop()) not in graph:
            graph[name] = list(needs(name))
            pending += reversed(graph[name])
    sorter = TopologicalSorter(dict.fromkeys(graph, ()))
    for name, needed in graph.items():
        sorter.add(name, *needed)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        # graphlib lists each name before one that needs it, and repeats the first at the end.
        raise _cycle(error.args[1][:0:-1]) from None
