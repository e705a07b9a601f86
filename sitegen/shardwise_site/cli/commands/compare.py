"""`shardwise compare`: one job on several kinds of chip, with days, cost and the best layout."""

import argparse
import json
import re
from collections.abc import Iterator
from typing import Any

from shardwise.catalog.approximations import doubt
from shardwise.job.request import PLAN_KEYS
from shardwise.notation import MISSING, count, number, percent, seconds
from shardwise.planner.comparison import Comparison, Row, compared, read_comparison
from shardwise.planner.wording import framework_words, mesh_words, setting_words
from shardwise_site.cli.commands._job_flags import add_job_arguments, job_mapping
from shardwise_site.cli.commands._text import columns, print_lines, with_progress

HELP = "Plan one job on several kinds of chip, and compare their days and cost."

_HEAD = ("hardware", "chips", "step", "MFU", "days", "price", "cost", "goodput", "best layout")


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


def _cells(row: Row) -> tuple[str, ...]:
    plan, price = row.plan, row.offer.price_per_chip_hour
    if plan is None:
        return (row.offer.hardware.name, *[MISSING] * (len(_HEAD) - 1))
    return (
        row.offer.hardware.name,
        f"{plan.job.chips:,}",
        seconds(plan.step_time_s),
        percent(plan.mfu),
        MISSING if plan.days is None else number(plan.days),
        MISSING if price is None else number(price),
        MISSING if plan.cost is None else count(plan.cost),
        percent(plan.goodput.share),
        f"{framework_words(plan.layout)}: {mesh_words(plan.layout)}; {setting_words(plan.layout)}",
    )


def _report(result: Comparison) -> Iterator[str]:
    yield from result.notes
    yield f"\n{result.answer}\n"
    yield from columns([_HEAD, *map(_cells, result.rows)])
    yield "\nDays and cost are of an uninterrupted run. Divide them by the goodput to allow for failures."
    yield from (f"{row.offer.hardware.name}: {row.note}" for row in result.rows if row.note)


def run(args: argparse.Namespace) -> None:
    mapping = job_mapping(args, PLAN_KEYS)
    own: dict[str, Any] = {key: mapping[key] for key in ("hardware", "price_per_chip_hour") if key in mapping}
    offers = list(map(_offer, args.on))
    # The job's own hardware is the first row, unless --on lists it anyway.
    if "hardware" in own and all(offer["hardware"] != own["hardware"] for offer in offers):
        offers.insert(0, own)
    request, read = read_comparison(mapping, offers)
    result, job = with_progress(compared(request, read)), request.job
    if args.json:
        print(json.dumps(result.to_dict(), indent=2))
        return
    warning = [f"Warning: {unsure}\n"] if (unsure := doubt(job.model)) else []
    print_lines(
        [
            *warning,
            f"{job.model.name}, {job.global_batch:,} × {job.seq_len:,} tokens a step",
            *_report(result),
        ]
    )
