"""`shardwise estimate`: does a job fit, how long is a step, and what holds it back?"""

import argparse
import json
from collections.abc import Iterator

from shardwise.catalog.approximations import doubt
from shardwise.parallel.layout import spelt
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.wording import job_words
from shardwise.reports.export import FORMATS, export
from shardwise_site.cli.commands._job_flags import ONE_JOB_KEYS, add_job_arguments, job_mapping, one_job
from shardwise_site.cli.commands._text import figures, print_file, print_remarks

HELP = "Estimate the step time and memory of one job and layout."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON alone")
    output.add_argument("--export", metavar="FORMAT", help=f"print a file alone: {', '.join(FORMATS)}")


def _choices(result: Estimate, defaulted: bool) -> str:
    """A default that turns a refinement off is not worth a word."""
    chosen = result.layout._asdict().items()
    return ", ".join(
        f"{key} {spelt(value)}"
        for key, value in chosen
        if (key in result.defaulted) == defaulted and (value or not defaulted)
    )


def _report(result: Estimate, notes: list[str]) -> Iterator[str]:
    job = result.job
    if unsure := doubt(job.model):
        yield f"Warning: {unsure}\n"
    yield job_words(job)
    yield from (*notes, *job.corrections.moved)
    for label, defaulted in (("Layout", False), ("Defaults", True)):
        if choices := _choices(result, defaulted):
            yield f"{label:<11}{choices}"
    yield f"\n{result.bottleneck.sentence}\n"

    yield from figures(result)
    yield from (f"Warning: {warning}" for warning in result.warnings if warning != unsure)


def run(args: argparse.Namespace) -> None:
    job, notes = one_job(job_mapping(args, ONE_JOB_KEYS))
    result = estimate(job)
    if args.export is not None:
        print_file(export(args.export, [result]))
    elif args.json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print("\n".join(_report(result, notes)))
        return
    print_remarks(notes)
