"""Long work written as a generator, so that a page can pause it or drop it."""

import gc
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")
Steps = Generator[None, None, Result]  # it yields about once a millisecond


@contextmanager
def collector_paused() -> Iterator[None]:
    """Scanning the many small objects that a search keeps would double its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def finish(steps: Steps[Result]) -> Result:
    with collector_paused():
        try:
            while True:
                next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result
