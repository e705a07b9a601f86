"""The report of what fits: a table of limits, and a table of the cards that a job needs."""

from collections.abc import Callable, Sequence

from shardwise.frameworks.transformers.cautions import on_adapters
from shardwise.job.not_understood import ignored_warning
from shardwise.notation import MISSING, count, size
from shardwise.parallel.layout import GENERIC, TRANSFORMERS
from shardwise.planner.estimate import Estimate
from shardwise.planner.fit import Fit, limit_words
from shardwise.planner.fit.cards import MOST_CARDS, CardsNeeded
from shardwise.planner.fit.limits import CHECKPOINTING, NOTHING, OFFLOADING, FitLimit
from shardwise.planner.wording import budget_words, days_words, framework_words, mesh_words, setting_words
from shardwise.reports.document import Column, Paragraph, Report, Section, Table, Warnings, paragraphs
from shardwise.reports.estimate import doubts
from shardwise.reports.wording import training_words

_SAVINGS = {NOTHING: "nothing", CHECKPOINTING: "gradient checkpointing", OFFLOADING: "that and offloading"}
_NONE = "none"
_SCOPE = "These are limits of memory, with a plan’s headroom. The model’s own context may be shorter."
_GENERIC = "A generic framework stands in where no real one runs the job. It is idealised."


def _limit_cell(limit: FitLimit | None) -> str:
    return limit_words(limit) if limit else _NONE


def _limits(result: Fit) -> Section:
    rows, job = result.limits, result.request.job
    columns = [
        Column("saving memory by", [_SAVINGS[row.saving] for row in rows], "name"),
        Column("longest sequence", [_limit_cell(row.longest) for row in rows]),
    ]
    if job.chips > 1:
        layouts = [row.longest and row.longest.layout for row in rows]
        cells = [f"{framework_words(one)}: {mesh_words(one)}" if one else "" for one in layouts]
        columns.append(Column("reached with", cells, "words"))
    if result.request.has_length:
        title = f"largest batch per device at {job.seq_len:,} tokens"
        columns.append(Column(title, [_limit_cell(row.largest) for row in rows]))
    largest = next((row.largest.layout for row in reversed(rows) if row.largest), None)
    if largest and largest.chips > largest.dp:
        return [Table(columns), Paragraph(f"Those batches are for {mesh_words(largest)}.", "caption")]
    return [Table(columns)]


def cards_table(rows: Sequence[CardsNeeded]) -> Table:
    def cells(spell: Callable[[Estimate], str]) -> list[str]:
        return [spell(row.plan) if row.plan else "" for row in rows]

    def how(plan: Estimate) -> str:
        return f"{framework_words(plan.layout)}: {mesh_words(plan.layout)}, {setting_words(plan.layout)}"

    plans = [row.plan for row in rows if row.plan]
    columns = [
        Column("card", [row.hardware.name for row in rows], "name"),
        Column("memory", [size(row.hardware.HBM) for row in rows]),
        Column("cards", [f"{row.plan.job.chips:,}" if row.plan else MISSING for row in rows]),
    ]
    if any(row.offloaded for row in rows):
        fewer = [f"{row.offloaded.job.chips:,}" if row.offloaded else "" for row in rows]
        columns.append(Column("offloading", fewer))
    if plans and plans[0].days is not None:
        columns.append(Column(budget_words(plans[0].job), cells(lambda plan: days_words(plan.days or 0))))
    else:
        columns.append(Column("tokens/s", cells(lambda plan: count(plan.tokens_per_s))))
    if any(plan.cost is not None for plan in plans):
        columns.append(Column("cost", cells(lambda plan: "" if plan.cost is None else count(plan.cost))))
    return Table([*columns, Column("how", cells(how), "words")])


def _cards(result: Fit) -> Section:
    rows, remarks = result.cards, []
    if any(row.offloaded for row in rows):
        remarks.append("With offloading to the CPU it fits on fewer cards, and is slower.")
    if not all(row.plan for row in rows):
        remarks.append(f"{MISSING}: the card cannot run it, or over {MOST_CARDS:,} would be needed.")
    return [cards_table(rows), *(Paragraph(remark, "caption") for remark in remarks)]


def fit_report(result: Fit) -> Report:
    job, (first, *others) = result.request.job, result.sentences
    layouts = [row.plan.layout for row in result.cards if row.plan]
    layouts += [row.longest.layout for row in result.limits if row.longest]
    is_generic = not job.framework and any(layout.framework == GENERIC for layout in layouts)
    adapters = on_adapters(job) if any(layout.framework == TRANSFORMERS for layout in layouts) else ()
    ignored = [ignored_warning(job.ignore)] if job.ignore else []
    length = f", on sequences of {job.seq_len:,} tokens" if result.request.has_length else ""
    return [
        doubts(job),
        [Paragraph(first, "headline"), *paragraphs(others)],
        [Paragraph(f"{training_words(job)}{length}"), *(_limits(result) if result.limits else [])],
        _cards(result) if result.cards else [],
        [
            *paragraphs([*result.notes, _SCOPE], "aside"),
            Warnings([*([_GENERIC] if is_generic else []), *ignored, *job.model.warnings, *adapters]),
        ],
    ]
