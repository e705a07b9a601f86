"""`shardwise estimate`: does a job fit, how long is a step, and what holds it back?"""

import argparse
import json
from collections.abc import Callable, Iterator, Mapping

from shardwise.catalog.approximations import doubt
from shardwise.notation import count, number, percent, seconds, size, with_prefix
from shardwise.parallel.layout import spelt
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.export import FORMATS, export
from shardwise.planner.wording import job_words, likely_words, memory_words, peak_words
from shardwise_site.commands._job_flags import add_job_arguments, job_from_arguments

HELP = "Estimate the step time and memory of one job and layout."

_TIME_LABELS = {axis: f"{axis} traffic, exposed" for axis in ("tp", "cp", "ep", "pp", "dp")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON alone")
    output.add_argument("--export", metavar="FORMAT", help=f"print a file alone: {', '.join(FORMATS)}")


def _split(
    parts: Mapping[str, float], labels: Mapping[str, str], unit: Callable[[float], str]
) -> Iterator[str]:
    total = sum(parts.values())
    for name, value in parts.items():
        if value:
            yield f"  {labels.get(name, name):<21}{unit(value):>10}{value / total:>8.1%}"


def _choices(result: Estimate, defaulted: bool) -> str:
    """A default that turns a refinement off is not worth a word."""
    chosen = result.layout._asdict().items()
    return ", ".join(
        f"{key} {spelt(value)}"
        for key, value in chosen
        if (key in result.defaulted) == defaulted and (value or not defaulted)
    )


def _report(result: Estimate) -> Iterator[str]:
    job = result.job
    if unsure := doubt(job.model):
        yield f"Warning: {unsure}\n"
    yield job_words(job)
    for label, defaulted in (("Layout", False), ("Defaults", True)):
        if choices := _choices(result, defaulted):
            yield f"{label:<11}{choices}"
    yield f"\n{result.bottleneck.sentence}\n"

    yield f"Step time  {seconds(result.step_time_s)}{likely_words(result, result.step_time_range_s, seconds)}"
    yield from _split(result.time._asdict(), _TIME_LABELS, seconds)
    likely = likely_words(result, result.peak_memory_range_bytes, size)
    yield (
        f"Memory     {size(result.peak_memory_bytes)} of {size(job.hardware.HBM)}"
        f"{likely}: {'fits' if result.fits else 'does not fit'}"
    )
    yield from _split(result.memory._asdict(), {}, size)
    yield f"  {memory_words(result)}"
    if result.host_memory_bytes:
        yield f"Host       {size(result.host_memory_bytes)} a chip, of {size(result.capacity.host)} to spare"
    rate = with_prefix(result.flops_per_s_per_chip, "FLOP/s")
    yield f"MFU        {percent(result.mfu)} of the {peak_words(result)} ({rate} a chip)"
    yield f"Tokens/s   {count(result.tokens_per_s)} ({number(result.tokens_per_s_per_chip)} a chip)"
    if job.tokens is not None and result.days is not None:
        yield f"Days       {number(result.days)} for {count(job.tokens)} tokens"
    if job.price_per_chip_hour is not None and result.cost is not None:
        yield f"Cost       {count(result.cost)} at {number(job.price_per_chip_hour)} a chip-hour"
    yield from (f"Warning: {warning}" for warning in result.warnings if warning != unsure)


def run(args: argparse.Namespace) -> None:
    result = estimate(job_from_arguments(args))
    if args.export is not None:
        print(export(args.export, [result]), end="")
    else:
        print(json.dumps(result.to_dict(), indent=2) if args.json else "\n".join(_report(result)))
