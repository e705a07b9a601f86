"""`shardwise import`: a job from the scripts, settings and logs of a run."""

import argparse

from shardwise.reports.imported import import_report
from shardwise_site.cli.commands._run_files import add_run_files, imported_run
from shardwise_site.cli.commands._text import print_json, print_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_files(parser)
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def run(args: argparse.Namespace) -> None:
    result = imported_run(args)
    if args.json:
        print_json(result.to_dict())
    else:
        print_report(import_report(result), width=110)
