"""The report of one job on several kinds of chip."""

from collections.abc import Callable

from shardwise.notation import MISSING, count, number, percent, seconds
from shardwise.planner.comparison import Comparison, OfferRow
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import budget_words, days_words, framework_words, mesh_words
from shardwise.reports.document import (
    Badge,
    Column,
    Inline,
    OnPage,
    Paragraph,
    Report,
    Section,
    SmallPrint,
    Strong,
    Table,
    paragraphs,
)
from shardwise.reports.estimate import doubts
from shardwise.reports.wording import batch_words, training_words, whole_layout_words

_UNINTERRUPTED = (
    "Days and cost are of an uninterrupted run. Divide them by the goodput to allow for failures."
)


def _name(comparison: Comparison, row: OfferRow) -> Inline:
    """On the page it also holds the chips, the layout and the note, which elsewhere have their own places."""
    name, plan, note = row.offer.hardware.name, row.plan, SmallPrint(row.note) if row.note else None
    if plan is None:
        return [name, OnPage(note)]
    winners = {"fastest": comparison.fastest, "cheapest": comparison.cheapest}
    badges = [Badge(word) for word, winner in winners.items() if plan is winner]
    layout = SmallPrint(f"{framework_words(plan.layout)}: {mesh_words(plan.layout)}")
    return [OnPage(f"{plan.job.chips:,} × "), name, OnPage([*badges, layout, note])]


def _or_missing(value: float | None, spell: Callable[[float], str]) -> str:
    return MISSING if value is None else spell(value)


def offers_table(comparison: Comparison) -> Table:
    rows = comparison.rows

    def cells(spell: Callable[[Estimate], str]) -> list[str]:
        return [spell(row.plan) if row.plan else MISSING for row in rows]

    prices = [_or_missing(row.offer.price_per_chip_hour if row.plan else None, number) for row in rows]
    return Table(
        [
            Column("#", [str(rank) for rank, _ in enumerate(rows, 1)], "rank", "on page"),
            Column(
                OnPage("Chips and best layout", "hardware"), [_name(comparison, row) for row in rows], "name"
            ),
            Column("chips", cells(lambda plan: f"{plan.job.chips:,}"), only="elsewhere"),
            Column("step", cells(lambda plan: seconds(plan.step_time_s)), only="elsewhere"),
            Column("Time", cells(lambda plan: _or_missing(plan.days, days_words)), only="on page"),
            Column("MFU", cells(lambda plan: percent(plan.mfu))),
            Column("days", cells(lambda plan: _or_missing(plan.days, number)), only="elsewhere"),
            Column("price", prices, only="elsewhere"),
            Column(OnPage("Cost", "cost"), cells(lambda plan: _or_missing(plan.cost, count))),
            Column("goodput", cells(lambda plan: percent(plan.goodput.share)), only="elsewhere"),
            Column("best layout", cells(lambda plan: whole_layout_words(plan.layout)), "words", "elsewhere"),
        ]
    )


def offers_compared(comparison: Comparison) -> Report:
    """The answer, its table, and how to read that."""
    job = comparison.job
    budget = job.run_tokens and f"For {budget_words(job)}, without interruptions."
    remarks: Section = [Paragraph(OnPage(budget or None, _UNINTERRUPTED), "caption")]
    for row in comparison.rows:
        if row.note:
            remarks.append(Paragraph(OnPage(None, [f"{row.offer.hardware.name}: ", row.note])))
    return [[Paragraph(Strong(comparison.answer))], [offers_table(comparison)], remarks]


def comparison_report(comparison: Comparison) -> Report:
    job = comparison.job
    title = Paragraph(f"{training_words(job)}, {batch_words(job)}")
    return [doubts(job), [title, *paragraphs(comparison.notes, "aside")], *offers_compared(comparison)]
