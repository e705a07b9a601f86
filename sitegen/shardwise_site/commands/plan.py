"""`shardwise plan`: the best layouts for a job, and why."""

import argparse
import json
import sys
from collections.abc import Iterator
from time import monotonic

from shardwise.catalog.approximations import doubt
from shardwise.catalog.tables import bounded
from shardwise.errors import InputError
from shardwise.notation import percent, seconds, size
from shardwise.planner.estimate import Estimate
from shardwise.planner.export import FORMATS, export
from shardwise.planner.search.plan import MAX_TOP, TOP, Plan, planned
from shardwise.planner.search.request import PLAN_KEYS, read_request
from shardwise.planner.search.steps import Steps, finish
from shardwise.planner.wording import framework_words, job_words, memory_words, mesh_words, setting_words
from shardwise_site.commands._job_flags import add_job_arguments, exported_framework, job_mapping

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


def _with_progress(steps: Steps[Plan]) -> Steps[Plan]:
    """Counts the seconds of a long search on a terminal."""
    start, shown = monotonic(), 0
    try:
        while True:
            yield next(steps)
            if (elapsed := int(monotonic() - start)) > shown and sys.stderr.isatty():
                shown = elapsed
                print(f"\rSearching, {elapsed} s", end="", file=sys.stderr, flush=True)
    except StopIteration as end:
        result: Plan = end.value
        return result
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _table(rows: list[tuple[str, Estimate]]) -> Iterator[str]:
    cells = [("", "framework", "layout", "step", "MFU", "memory", "settings")]
    for rank, result in rows:
        figures = seconds(result.step_time_s), percent(result.mfu), size(result.peak_memory_bytes)
        cells.append(
            (
                rank,
                framework_words(result.layout),
                mesh_words(result.layout),
                *figures,
                setting_words(result.layout),
            )
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _report(result: Plan) -> Iterator[str]:
    if unsure := doubt(result.job.model):
        yield f"Warning: {unsure}\n"
    yield job_words(result.job)
    yield from result.notes
    yield f"\n{result.answer}"
    if best := result.best:
        low, high = best.step_time_range_s
        likely = f" A real step is likely to take {seconds(low)} to {seconds(high)}."
        yield best.bottleneck.sentence + likely * best.has_range
        yield memory_words(best)
        yield from result.alternatives()
    yield from (item.sentence for item in result.advice)
    rows = [
        (f"{rank}{'*' * (row is result.simplest)}{'+' * (row is result.safer)}", row)
        for rank, row in enumerate(result.plans, 1)
    ]
    if rows or result.closest:
        yield ""
        yield from _table([("closest", result.closest)] if result.closest else rows)
    if best:
        yield f"* the simplest within the estimate’s error{'; + a much safer one' * bool(result.safer)}"
        yield from (f"Warning: {warning}" for warning in best.warnings if warning != unsure)


def _exported(result: Plan, format_key: str, pick: str | None) -> str:
    if not result.plans:
        raise InputError(
            " ".join(["nothing to export.", result.answer, *(a.sentence for a in result.advice)])
        )
    if pick is None:
        return export(format_key, result.plans)
    if pick.lower() == "simplest" and result.simplest:
        return export(format_key, [result.simplest])
    if pick.lower() == "safer":
        return export(format_key, [result.safer or result.plans[0]])
    return export(format_key, [result.plans[bounded(pick, "--pick", 1, len(result.plans)) - 1]])


def run(args: argparse.Namespace) -> None:
    if args.pick is not None and not args.export:
        raise InputError("--pick needs --export")
    if (args.global_batch or "")[-1:].lower() in ("k", "m", "b"):
        raise InputError("--global-batch is a whole number of sequences; for tokens, use --batch-tokens")
    request = read_request(job_mapping(args, PLAN_KEYS))
    top = bounded(args.top, "--top", 1, MAX_TOP)
    result = finish(_with_progress(planned(request, top, exported_framework(args))))
    if args.export:
        sys.stdout.write(_exported(result, args.export, args.pick))
        for remark in (*result.notes, *(item.sentence for item in result.advice)):
            print(f"shardwise: {remark}".replace("\xa0", " "), file=sys.stderr)
    elif args.json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print("\n".join(_report(result)).replace("\xa0", " "))
