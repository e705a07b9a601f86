"""`shardwise estimate`: does a job fit, how long is a step, and what holds it back?"""

import argparse

from shardwise.job.request import ONE_JOB_KEYS, read_one_job
from shardwise.planner.estimate import estimate
from shardwise.reports.estimate import estimate_report
from shardwise.reports.export import FORMATS, export
from shardwise_site.cli.commands._job_flags import add_exit_code, add_job_arguments, exit_code, job_mapping
from shardwise_site.cli.commands._text import print_file, print_json, print_remarks, print_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON alone")
    output.add_argument("--export", metavar="FORMAT", help=f"print a file alone: {', '.join(FORMATS)}")
    add_exit_code(parser)


def run(args: argparse.Namespace) -> int:
    request = read_one_job(job_mapping(args, ONE_JOB_KEYS))
    result = estimate(request.job)
    if args.export is not None:
        print_file(export(args.export, [result]))
    elif args.json:
        print_json(result.to_dict())
    else:
        print_report(estimate_report(result, request.notes))
    if args.export is not None or args.json:
        print_remarks(request.notes)
    return exit_code(args, result)
