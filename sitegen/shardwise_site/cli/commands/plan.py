"""`shardwise plan`: the best layouts for a job, and why."""

import argparse

from shardwise.errors import InputError
from shardwise.inputs.keys import bounded
from shardwise.job.request import PLAN_KEYS, read_request
from shardwise.planner.search.plan import MAX_TOP, planned
from shardwise.planner.search.ranked import TOP
from shardwise.planner.search.result import Plan
from shardwise.reports.export import FORMATS, export
from shardwise.reports.plan import plan_report
from shardwise_site.cli.commands._job_flags import (
    add_exit_code,
    add_job_arguments,
    exit_code,
    exported_framework,
    job_mapping,
)
from shardwise_site.cli.commands._text import (
    print_file,
    print_json,
    print_remarks,
    print_report,
    with_progress,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, planning=True)
    parser.add_argument("--top", default=TOP, metavar="N", help=f"how many layouts to list (default: {TOP})")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON alone")
    output.add_argument(
        "--export", choices=FORMATS, type=str.lower, help="print the plan in this format alone"
    )
    parser.add_argument("--pick", metavar="N|simplest|safer", help="the listed layout to export (default: 1)")
    add_exit_code(parser)


def _exported(result: Plan, format_key: str, pick: str | None) -> str:
    if not result.plans:
        raise InputError(
            " ".join(["nothing to export.", result.answer, *(a.sentence for a in result.advice)])
        )
    if pick is None:
        return export(format_key, result.plans)
    if pick.lower() == "simplest":
        return export(format_key, [result.simplest or result.plans[0]])
    if pick.lower() == "safer":
        if not result.safer:
            print_remarks(["No layout is much safer than the first, so that one is exported."])
        return export(format_key, [result.safer or result.plans[0]])
    return export(format_key, [result.plans[bounded(pick, "--pick", 1, len(result.plans)) - 1]])


def run(args: argparse.Namespace) -> int:
    if args.pick is not None and not args.export:
        raise InputError("--pick needs --export")
    request = read_request(job_mapping(args, PLAN_KEYS))
    top = bounded(args.top, "--top", 1, MAX_TOP)
    result = with_progress(planned(request, top, exported_framework(args)))
    if args.export:
        print_file(_exported(result, args.export, args.pick))
        unsure = [] if result.plans[0].leaves_headroom else [result.answer]
        print_remarks([*unsure, *result.notes, *(item.sentence for item in result.advice)])
    elif args.json:
        print_json(result.to_dict())
    else:
        print_report(plan_report(result))
    return exit_code(args, result.best)
