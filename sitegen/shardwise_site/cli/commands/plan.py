"""`shardwise plan`: the best layouts for a job, and why."""

import argparse
import json
from collections.abc import Iterator

from shardwise.catalog.approximations import doubt
from shardwise.errors import InputError
from shardwise.inputs.keys import bounded
from shardwise.job.request import PLAN_KEYS, read_request
from shardwise.notation import count, percent, seconds, size
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.plan import MAX_TOP, TOP, Plan, planned
from shardwise.planner.wording import (
    framework_words,
    goodput_words,
    job_words,
    memory_words,
    mesh_words,
    setting_words,
)
from shardwise.reports.export import FORMATS, export
from shardwise_site.cli.commands._job_flags import add_job_arguments, exported_framework, job_mapping
from shardwise_site.cli.commands._text import columns, print_file, print_lines, print_remarks, with_progress

HELP = "Search every layout of a job, and list the best."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, planning=True)
    parser.add_argument("--top", default=TOP, metavar="N", help=f"how many layouts to list (default: {TOP})")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON alone")
    output.add_argument(
        "--export", choices=FORMATS, type=str.lower, help="print the plan in this format alone"
    )
    parser.add_argument("--pick", metavar="N|simplest|safer", help="the listed layout to export (default: 1)")


def _table(rows: list[tuple[str, Estimate]]) -> Iterator[str]:
    priced = all(result.cost is not None for _, result in rows)
    cells = [("", "framework", "layout", "step", "MFU", "memory", *["cost"] * priced, "settings")]
    for rank, result in rows:
        figures = seconds(result.step_time_s), percent(result.mfu), size(result.peak_memory_bytes)
        cells.append(
            (
                rank,
                framework_words(result.layout),
                mesh_words(result.layout),
                *figures,
                *[count(result.cost or 0)] * priced,
                setting_words(result.layout),
            )
        )
    return columns(cells)


def _marks(result: Plan, row: Estimate) -> str:
    return "".join(mark for mark, marked in (("*", result.simplest), ("+", result.safer)) if row is marked)


def _report(result: Plan) -> Iterator[str]:
    if unsure := doubt(result.job.model):
        yield f"Warning: {unsure}\n"
    yield job_words(result.job)
    yield from (*result.notes, *result.job.corrections.moved)
    yield f"\n{result.answer}"
    if best := result.best:
        low, high = best.step_time_range_s
        likely = f" A real step is likely to take {seconds(low)} to {seconds(high)}."
        yield best.bottleneck.sentence + likely * best.has_range
        yield memory_words(best)
        if best.days is not None:
            yield goodput_words(best)
        yield from result.alternatives()
    if tighter := result.tighter_words():
        yield tighter
    yield from (item.sentence for item in result.advice)
    rows = [(f"{rank}{_marks(result, row)}", row) for rank, row in enumerate(result.plans, 1)]
    if rows or result.closest:
        yield ""
        yield from _table([("closest", result.closest)] if result.closest else rows)
    if best:
        if result.simplest:
            safer = "; + a much safer one" if result.safer else ""
            yield f"* the simplest within the estimate’s error{safer}"
        if why := result.order_words():
            yield why
        yield from (f"Warning: {warning}" for warning in best.warnings if warning != unsure)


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


def run(args: argparse.Namespace) -> None:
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
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print_lines(_report(result))
