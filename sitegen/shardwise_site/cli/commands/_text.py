"""What several commands print alike."""

import json
import sys
from collections.abc import Iterable, Mapping
from time import monotonic
from typing import Any

from shardwise.planner.steps import Result, Steps, finish
from shardwise.reports.document import Report
from shardwise.reports.render.text import render


def print_report(report: Report, width: int | None = None) -> None:
    print(render(*report, width=width))


def print_json(answer: Mapping[str, Any]) -> None:
    print(json.dumps(answer, indent=2, default=str))


def print_file(text: str) -> None:
    """A file is UTF-8, whatever the console's encoding."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    sys.stdout.write(text)


def print_remarks(remarks: Iterable[str]) -> None:
    """Beside a file or JSON, which must stand alone."""
    for remark in remarks:
        print(f"shardwise: {remark}".replace("\xa0", " "), file=sys.stderr)


def _counting(steps: Steps[Result]) -> Steps[Result]:
    start, shown = monotonic(), 0
    try:
        while True:
            yield next(steps)
            if (elapsed := int(monotonic() - start)) > shown and sys.stderr.isatty():
                shown = elapsed
                print(f"\rSearching, {elapsed} s", end="", file=sys.stderr, flush=True)
    except StopIteration as end:
        result: Result = end.value
        return result
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def with_progress(steps: Steps[Result]) -> Result:
    """Counts the seconds of a long search on a terminal."""
    return finish(_counting(steps))
