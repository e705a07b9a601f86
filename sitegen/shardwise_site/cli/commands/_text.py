"""What several commands print alike."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from time import monotonic

from shardwise.notation import count, number, percent, seconds, size, with_prefix
from shardwise.planner.estimate import Estimate
from shardwise.planner.steps import Result, Steps, finish
from shardwise.planner.wording import (
    cost_words,
    fit_verdict,
    goodput_words,
    likely_words,
    memory_words,
    peak_words,
)

_TIME_LABELS = {axis: f"{axis} traffic, exposed" for axis in ("tp", "cp", "ep", "pp", "dp")}


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(lines).replace("\xa0", " "))


def print_file(text: str) -> None:
    """A file is UTF-8, whatever the console's encoding."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    sys.stdout.write(text)


def print_remarks(remarks: Iterable[str]) -> None:
    """Beside a file or JSON, which must stand alone."""
    for remark in remarks:
        print(f"shardwise: {remark}".replace("\xa0", " "), file=sys.stderr)


def columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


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


def _split(
    parts: Mapping[str, float], labels: Mapping[str, str], unit: Callable[[float], str]
) -> Iterator[str]:
    total = sum(parts.values())
    for name, value in parts.items():
        if value:
            yield f"  {labels.get(name, name):<21}{unit(value):>10}{value / total:>8.1%}"


def figures(result: Estimate) -> Iterator[str]:
    """Where the time and the memory go, and what the whole run takes."""
    job = result.job
    yield f"Step time  {seconds(result.step_time_s)}{likely_words(result, result.step_time_range_s, seconds)}"
    yield from _split(result.time._asdict(), _TIME_LABELS, seconds)
    likely = likely_words(result, result.peak_memory_range_bytes, size)
    peak = f"{size(result.peak_memory_bytes)} of {size(job.hardware.HBM)}"
    yield f"Memory     {peak}{likely}: {fit_verdict(result)}"
    yield from _split(result.memory._asdict(), {}, size)
    yield f"  {memory_words(result)}"
    if result.host_memory_bytes:
        yield f"Host       {size(result.host_memory_bytes)} a chip, of {size(result.capacity.host)} to spare"
    rate = with_prefix(result.flops_per_s_per_chip, "FLOP/s")
    yield f"MFU        {percent(result.mfu)} of the {peak_words(result)} ({rate} a chip)"
    yield f"Tokens/s   {count(result.tokens_per_s)} ({number(result.tokens_per_s_per_chip)} a chip)"
    if job.tokens is not None and result.days is not None:
        yield f"Days       {number(result.days)} for {count(job.tokens)} tokens"
    if cost := cost_words(result):
        yield f"Cost       {cost}"
    if result.days is not None:
        yield f"Goodput    {goodput_words(result)}"
