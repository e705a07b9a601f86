"""`shardwise fit`: the longest sequence, the largest microbatch, and the fewest cards that a job needs."""

import argparse

from shardwise.job.request import ONE_JOB_KEYS
from shardwise.planner.fit import fitted
from shardwise.planner.fit.request import read_fit
from shardwise.reports.fit import fit_report
from shardwise_site.cli.commands._job_flags import add_job_arguments, job_mapping
from shardwise_site.cli.commands._text import print_json, print_report, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "--on",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="the kinds of card to count; by default --hardware, or without that every GPU",
    )
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def run(args: argparse.Namespace) -> None:
    result = with_progress(fitted(read_fit(job_mapping(args, ONE_JOB_KEYS), args.on)))
    if args.json:
        print_json(result.to_dict())
    else:
        print_report(fit_report(result))
