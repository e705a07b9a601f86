"""`shardwise review`: what holds a run back, and what to change."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.estimator.measurements import Measured, read_measured
from shardwise.planner.review import Review, reviewed
from shardwise.planner.wording import framework_words, job_words, mesh_words, setting_words
from shardwise_site.commands._job_flags import ONE_JOB_KEYS, add_job_arguments, job_mapping, one_job
from shardwise_site.commands._text import figures, print_lines, with_progress

HELP = "Review a run: where its time and memory go, and the changes that help most."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    seen = parser.add_argument_group("measured")
    seen.add_argument("--step-time-s", metavar="SECONDS", help="a steady step, such as 4.2 or 850ms")
    seen.add_argument("--peak-memory-bytes", metavar="SIZE", help="on the fullest chip, such as 61GiB")
    seen.add_argument("--out-of-memory", action="store_true", default=None, help="the run did not fit")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _report(result: Review, notes: list[str]) -> Iterator[str]:
    now = result.estimate
    if unsure := doubt(now.job.model):
        yield f"Warning: {unsure}\n"
    yield job_words(now.job)
    yield f"{framework_words(now.layout)}: {mesh_words(now.layout)}; {setting_words(now.layout)}"
    yield from (*notes, *now.job.corrections.moved)
    yield f"\n{result.answer}"
    yield from result.beside
    yield ""
    yield from figures(now)
    yield "\nWhat holds it back"
    for cause in result.causes:
        yield f"  {cause.sentence} The chapter explains {cause.topic} (#{cause.section})."
    if result.changes:
        yield "\nWhat to change, each on top of the last"
    for rank, change in enumerate(result.changes, 1):
        yield f"  {rank}. {change.sentence}"
        for label, lines in (("remove", change.remove), ("add", change.add)):
            yield from (f"       {'' if index else label:<8}{line}" for index, line in enumerate(lines))
    remarks = [*result.notes, *(f"Warning: {warning}" for warning in now.warnings if warning != unsure)]
    yield from ["", *remarks] if remarks else []


def _measured_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(args, key) for key in Measured._fields if getattr(args, key) is not None}


def run(args: argparse.Namespace) -> None:
    job, notes = one_job(job_mapping(args, ONE_JOB_KEYS))
    result = with_progress(reviewed(job, read_measured(_measured_flags(args))))
    if args.json:
        print(json.dumps(result.to_dict() | {"notes": [*notes, *result.notes]}, indent=2))
    else:
        print_lines(_report(result, notes))
