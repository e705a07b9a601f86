"""`shardwise review`: what holds a run back, and what to change."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from shardwise.errors import InputError
from shardwise.inputs.documents import read_document
from shardwise.job.calibration import with_link_tests
from shardwise.job.job import JOB_KEYS
from shardwise.job.load import job_keys
from shardwise.job.measurements import Measured, read_measured
from shardwise.job.not_understood import no_verdict
from shardwise.job.request import ONE_JOB_KEYS, read_one_job
from shardwise.planner.review import reviewed
from shardwise.reports.review import review_report
from shardwise_site.cli.commands._job_flags import add_exit_code, add_job_flags, exit_code, with_flags
from shardwise_site.cli.commands._run_files import read_run
from shardwise_site.cli.commands._text import print_json, print_report, with_progress

_ANSWERED = (*JOB_KEYS, "recipe", "measured")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a job file, or a run's script, settings and log; flags win"
    )
    add_job_flags(parser)
    seen = parser.add_argument_group("measured")
    seen.add_argument("--step-time-s", metavar="SECONDS", help="a steady step, such as 4.2 or 850ms")
    seen.add_argument("--peak-memory-bytes", metavar="SIZE", help="on the fullest chip, such as 61GiB")
    seen.add_argument("--out-of-memory", action="store_true", default=None, help="the run did not fit")
    seen.add_argument("--requested-bytes", metavar="SIZE", help="what it tried to allocate, such as 18.56GiB")
    add_exit_code(parser)
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _measured_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key, value in vars(args).items() if key in Measured._fields and value is not None}


def _job_file(names: list[str]) -> dict[str, Any] | None:
    """A job file that comes alone is read as `estimate` reads it."""
    with suppress(InputError):
        return job_keys(read_document(names[0]), ONE_JOB_KEYS) if len(names) == 1 else None
    return None


def _imported(args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """The job's keys, what was measured, and remarks. Flags answer what the files leave open."""
    # As in `shardwise import`, --set may name a key of the job, such as model.vocab_size.
    assigned = {text: text.partition("=") for text in args.set}
    keyed = {text: parts for text, parts in assigned.items() if parts[0].partition(".")[0] in _ANSWERED}
    figures_only = vars(args) | {"set": [text for text in assigned if text not in keyed]}
    answers = with_flags({}, argparse.Namespace(**figures_only | {"calibration": []}))
    answers |= {f"layout.{key}": value for key, value in answers.pop("layout").items()}
    answers |= {key: value for key, _, value in keyed.values()}
    in_tokens = answers.pop("batch_tokens", None)
    if "layout.framework" in answers:
        answers["framework"] = answers.pop("layout.framework")
    run = read_run(args.files, answers)
    if run.not_understood:
        raise InputError("\n".join([no_verdict(run.not_understood), *run.notes]))
    if missing := [key for key in run.missing if not (key == "global_batch" and in_tokens)]:
        which = "it" if len(missing) == 1 else "each"
        asked = f"the files do not settle {', '.join(missing)}; give {which} with --set KEY=VALUE"
        raise InputError("\n".join([asked, *run.notes]))
    keys = with_flags(run.job, argparse.Namespace(**figures_only))
    return keys, run.measured, list(run.notes)


def _asked(args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    if not args.files:
        return with_flags({}, args), {}, []
    if keys := _job_file(args.files):
        return with_flags(keys, args, Path(args.files[0]).parent), {}, []
    return _imported(args)


def run(args: argparse.Namespace) -> int:
    keys, measured, remarks = _asked(args)
    request = read_one_job(keys)
    notes = [*request.notes, *remarks]
    job = with_link_tests(request.job, measured)
    result = with_progress(reviewed(job, read_measured(measured | _measured_flags(args))))
    if args.json:
        print_json(result.to_dict() | {"notes": [*notes, *result.notes]})
    else:
        print_report(review_report(result, notes))
    is_judged = result.explained and not result.measured.out_of_memory
    return exit_code(args, result.estimate if is_judged else None)
