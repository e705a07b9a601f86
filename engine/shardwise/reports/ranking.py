"""Layouts side by side: a plan's ranking, and the table of the Markdown export."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from shardwise.job.sentence import JobKey
from shardwise.notation import count, percent, seconds, size
from shardwise.parallel.layout import Layout, spelt
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.ranking.ties import TIE
from shardwise.planner.wording import framework_words, mesh_words, setting_words, slower_words
from shardwise.reports.document import Badge, Column, Inline, OnPage, Paragraph, Section, SmallPrint, Table
from shardwise.reports.wording import fit_verdict, peak_words

if TYPE_CHECKING:
    # The Markdown export has these tables too, and an estimate should not wait for the search to load.
    from shardwise.planner.search.result import Plan

MAIN_KEYS = ("framework", "tp", "pp", "dp", "zero", "microbatch", "recompute")
_SAME_STEP = 0.9995  # closer steps print alike
_FITS = {"fits": "yes", "may fit": "maybe", "probably does not fit": "unlikely", "does not fit": "no"}


def _step_cell(result: Estimate, best: Estimate | None) -> Inline:
    behind = None
    if best:
        behind = "best" if result is best else slower_words(result.step_time_s, best.step_time_s)
    return [seconds(result.step_time_s), OnPage(SmallPrint(behind))]


def _figure_columns(results: Sequence[Estimate], best: Estimate | None) -> list[Column]:
    mfu: Inline = ["MFU", OnPage(SmallPrint(f"of {peak_words(results[0])}"))]
    columns = [
        Column(OnPage("Step", "step"), [_step_cell(result, best) for result in results]),
        Column(mfu, [percent(result.mfu) for result in results]),
        Column(OnPage("Memory", "memory"), [size(result.peak_memory_bytes) for result in results]),
    ]
    costs = [count(result.cost) for result in results if result.cost is not None]
    if len(costs) == len(results):
        columns.append(Column(OnPage("Cost", "cost"), costs))
    return columns


def _marks(plan: "Plan", result: Estimate) -> dict[str, str]:
    """Each mark's badge on the page, with its sign in text."""
    marks = {}
    if result is plan.simplest and len(plan.plans) > 1:
        marks["simplest"] = "*"
    if result is plan.safer:
        marks["safer"] = "+"
    if result.has_range and not (result.fits and result.fits_is_sure):
        marks[fit_verdict(result)] = ""
    return marks


def _order_words(plan: "Plan") -> str | None:
    """Why the first layout is not the fastest of the list, if it is not."""
    best, fastest_s = plan.best, min((result.step_time_s for result in plan.plans), default=0.0)
    if not best or fastest_s >= _SAME_STEP * best.step_time_s:
        return None
    if not best.leaves_headroom:
        return "The first is the roomiest. The others are faster, and likelier to run out of memory."
    if best.step_time_s <= TIE * fastest_s:
        return "The first is within 1% of the fastest, and goes first because it is safer or simpler."
    return "The faster ones are less like the measured runs, and gain less than the error that this adds."


def _mesh_name(rank: int, result: Estimate) -> Inline:
    return mesh_words(result.layout)


def ranking(plan: "Plan", name: Callable[[int, Estimate], Inline] = _mesh_name) -> Section:
    """`name` gives what each layout is called, which on the page is a button that picks it."""
    results = [plan.closest] if plan.closest else plan.plans
    if not results:
        return [Paragraph(OnPage("There is no layout to list."), "empty")]
    has_several_frameworks = len({result.framework for result in results}) > 1
    ranks: list[Inline] = []
    names: list[Inline] = []
    for rank, result in enumerate(results, 1):
        marks = _marks(plan, result)
        ranks.append(OnPage(str(rank), "closest" if plan.closest else f"{rank}{''.join(marks.values())}"))
        framework = f"{framework_words(result.layout)}: " if has_several_frameworks else ""
        settings = SmallPrint(framework + setting_words(result.layout))
        names.append([name(rank, result), OnPage([*map(Badge, marks), settings])])
    columns = [
        Column(OnPage("#"), ranks, "rank"),
        Column("framework", [framework_words(result.layout) for result in results], "words", "elsewhere"),
        Column(OnPage("Layout", "layout"), names, "name"),
        *_figure_columns(results, plan.best),
        Column("settings", [setting_words(result.layout) for result in results], "words", "elsewhere"),
    ]
    if plan.closest:
        return [Paragraph(OnPage("There is no plan. This layout comes closest."), "empty"), Table(columns)]
    safer = "; + a much safer one" if plan.safer else ""
    legend = (
        f"* the simplest within the estimate’s error{safer}" if plan.simplest and len(results) > 1 else None
    )
    return [
        Table(columns),
        Paragraph(OnPage(None, legend), "caption"),
        Paragraph(_order_words(plan), "caption"),
    ]


def layouts_by_key(results: Sequence[Estimate]) -> Table:
    """Takes any estimates, best first. Each main key has a column, as has each in which they differ."""
    choices = {key: [spelt(getattr(result.layout, key)) for result in results] for key in Layout._fields}
    return Table(
        [
            Column("rank", [str(rank) for rank, _ in enumerate(results, 1)], "rank"),
            Column("chips", [f"{result.job.chips:,}" for result in results]),
            *(
                Column(JobKey(key), cells)
                for key, cells in choices.items()
                if key in MAIN_KEYS or len(set(cells)) > 1
            ),
            *_figure_columns(results, results[0]),
            Column("fits", [_FITS[fit_verdict(result)] for result in results], "words"),
            Column("bottleneck", [result.bottleneck.kind for result in results], "words"),
        ]
    )
