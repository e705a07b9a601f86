"""A line of an author's file, and the errors and warnings that point at it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from shardwise.errors import InputError

_MOST_SHOWN = 100


class PlacedError(InputError):
    """An error whose message already starts with a file and line."""

    def __init__(self, place: "Place", cause: object) -> None:
        super().__init__(f"{place}: {cause}")
        self.place = place


class Place(NamedTuple):
    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def below(self, lines: int) -> "Place":
        return Place(self.file, self.line + lines)

    def error(self, cause: object) -> PlacedError:
        return PlacedError(self, cause)

    def warn(self, cause: object) -> None:
        """A warning is for what looks like a mistake but may be meant. Only a strict build stops."""
        _collected.get([]).append(BuildWarning(self, str(cause)))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except PlacedError:
            raise
        except InputError as error:
            raise self.error(error) from None


class BuildWarning(NamedTuple):
    place: Place
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


_collected: ContextVar[list[BuildWarning]] = ContextVar("warnings")


@contextmanager
def collected_warnings() -> Iterator[list[BuildWarning]]:
    """When the block ends, even by an error, the list holds each of its warnings once, by file and line."""
    warnings: list[BuildWarning] = []
    outer = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(outer)
        warnings[:] = sorted(set(warnings))


def first_lines(warnings: list[BuildWarning]) -> list[str]:
    """Only as many warnings are shown as someone will read."""
    rest = [f"and {len(warnings) - _MOST_SHOWN:,} more"] if len(warnings) > _MOST_SHOWN else []
    return [*map(str, warnings[:_MOST_SHOWN]), *rest]
