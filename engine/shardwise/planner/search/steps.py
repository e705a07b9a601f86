"""Long work written as a generator, so that a page can pause it or drop it."""

import gc
from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
Steps = Generator[None, None, Result]  # it yields about once a millisecond


def finish(steps: Steps[Result]) -> Result:
    """The collector waits: scanning the many small objects that a search keeps would double its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: Result = end.value
        return result
    finally:
        if collecting:
            gc.enable()
