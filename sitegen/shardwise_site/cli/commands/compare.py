"""`shardwise compare`: one job on several kinds of chip, with days, cost and the best layout."""

import argparse
import re
from typing import Any

from shardwise.job.request import PLAN_KEYS
from shardwise.planner.comparison import compared, read_comparison, with_own_offer
from shardwise.reports.comparison import comparison_report
from shardwise_site.cli.commands._job_flags import add_job_arguments, job_mapping
from shardwise_site.cli.commands._text import print_json, print_report, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, planning=True)
    parser.add_argument(
        "--on",
        action="extend",
        nargs="+",
        required=True,
        metavar="[N:]NAME[=PRICE]",
        help="a hardware preset, with its chips and its price a chip-hour: h100=2.5 512:b200=5",
    )
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _offer(text: str) -> dict[str, Any]:
    parts = re.fullmatch(r"(?:([^:=]*):)?([^=]*)(?:=(.*))?", text, re.DOTALL)
    assert parts
    return dict(zip(("chips", "hardware", "price_per_chip_hour"), parts.groups(), strict=True))


def run(args: argparse.Namespace) -> None:
    mapping = job_mapping(args, PLAN_KEYS)
    request, offers = read_comparison(mapping, list(map(_offer, args.on)))
    if "hardware" in mapping:
        offers = with_own_offer(request.job, offers)
    result = with_progress(compared(request, offers))
    if args.json:
        print_json(result.to_dict())
    else:
        print_report(comparison_report(result))
