"""What those who fine-tune ask: how long and how many samples fit, and on which cards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import lcm

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.job.job import Job
from shardwise.notation import count
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.planner.calibration import calibrating
from shardwise.planner.estimate import Estimate
from shardwise.planner.fit import fitted, limit_words
from shardwise.planner.fit.cards import cards_needed
from shardwise.planner.fit.limits import GRID_LENGTHS, grid, longest_sequence
from shardwise.planner.fit.request import FitRequest
from shardwise.planner.steps import Steps
from shardwise.planner.wording import budget_words, counted, days_words, launch_words, mesh_words
from shardwise.planner_page.markup import button, entries, folded
from shardwise.planner_page.panels.offers import to_a_plan
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import first_of, is_unexplained, once, your_plan
from shardwise.reports.figures.frame import COLUMN, HALF, PHONE, figure
from shardwise.reports.figures.what_fits import Cell, draw_what_fits
from shardwise.reports.render.tags import Html, joined, tag

# The grid varies these, whatever the job says of them.
_VARIED = ("microbatch", "recompute", "recompute_layers", "recompute_modules", "offload", "offload_layers")


def _settings_of_cell(question: Question, ranks: int, cell: Cell) -> str:
    """The batch grows if it must, so that each of the data-parallel ranks gets whole microbatches."""
    job, (length, microbatch) = question.job, cell
    settings = {
        "T": length,
        "global_batch": lcm(job.global_batch, ranks * microbatch),
        "pin_microbatch": microbatch,
    }
    if job.mean_seq_len:
        settings["mean_seq_len"] = min(job.mean_seq_len, length)
    return entries(settings if question.run else settings | {"pins": "hold"})


def _limits_words(job: Job, shown: Layout) -> Steps[str]:
    """They are for the grid's own mesh, or the two would seem to disagree."""
    meshed = job.pinned(tp=shown.tp, cp=shown.cp, pp=shown.pp)
    limits = yield from once(fitted, FitRequest(meshed, True, True, None, ()))
    if job.chips == 1:
        return limits.answer
    said = f"{limits.answer} That is for {mesh_words(shown)}"
    here = yield from once(longest_sequence, meshed.pinned(offload=()))
    anywhere = yield from once(longest_sequence, job.pinned(offload=()))
    if anywhere and anywhere.value > (here.value if here else 0):
        return f"{said}, and {mesh_words(anywhere.layout)} reaches {limit_words(anywhere)} tokens."
    return f"{said}."


def what_fits(question: Question) -> Steps[Html]:
    if not question.fine_tunes or (yield from is_unexplained(question)):
        return Html()
    plan = (yield from your_plan(question)) if question.run else (yield from first_of(question.job))
    shown = (plan.best or plan.closest) if plan else None
    if shown is None:
        return Html()
    stated = yield from calibrating(question.run or question.job)
    job = replace(stated, layout={key: value for key, value in stated.layout.items() if key not in _VARIED})
    cells = yield from once(grid, job, shown.layout, tuple(sorted({*GRID_LENGTHS, job.seq_len})))
    picks = partial(_settings_of_cell, question, shown.layout.dp)
    draw = partial(draw_what_fits, grid=cells, own=(job.seq_len, shown.layout.microbatch), picks=picks)
    picture = (
        figure("What fits, by length and batch per device", draw, (PHONE, HALF, COLUMN))
        if cells.cells
        else None
    )
    return joined(tag("p", (yield from _limits_words(job, shown.layout))), picture)


def _card(key: str, plan: Estimate, question: Question) -> Html:
    job, days = plan.job, question.budget.spent_on(plan).days
    speed = f"{count(plan.tokens_per_s)}/s" if days is None else days_words(days)
    is_own = (job.hardware.name, job.chips) == (question.job.hardware.name, question.job.chips)
    settings = to_a_plan(question) | {"hardware": key, "chips": job.chips, "pins": ""}
    described = {"title": launch_words(plan), "aria_current": "true" if is_own else None}
    label = joined(job.hardware.name, " ", tag("small", speed))
    return button(label, settings, f"{key} {job.chips}", "card", **described)


def _by_count(plans: Sequence[tuple[str, Estimate]], question: Question) -> Html:
    """A row for each number of cards, from the slowest kind to the fastest."""
    rows = defaultdict(list)
    for key, plan in sorted(plans, key=lambda entry: (entry[1].job.chips, entry[1].tokens_per_s)):
        rows[plan.job.chips].append(_card(key, plan, question))
    terms = (joined(tag("dt", counted(chips, "card")), tag("dd", *row)) for chips, row in rows.items())
    return tag("dl.cards", *terms)


def _on_any_cards(job: Job) -> Job:
    """So that a change of the job's own cards needs no new searches, unless a calibration is of them."""
    return replace(job, chips=1, hardware=job.hardware if job.calibration else HARDWARE["b200"])


def cards(question: Question) -> Steps[Html]:
    if not question.fine_tunes:
        return Html()
    job, plain, offloaded = _on_any_cards(question.unpinned), [], []
    for key, hardware in HARDWARE.items():
        needed = None if hardware.is_torus else (yield from once(cards_needed, job, hardware))
        # Only like is set beside like, so an idealised plan is left out.
        if needed and needed.plan and (needed.plan.framework != GENERIC or job.framework):
            plain.append((key, needed.plan))
            if needed.offloaded:
                offloaded.append((key, needed.offloaded))
    if not plain:
        return Html()
    whole = question.budget.of(job)
    speed = "its tokens a second" if whole.run_tokens is None else f"its time for {budget_words(whole)}"
    fewer = folded("Fewer will do, with offloading to the CPU", _by_count(offloaded, question))
    said = tag("p.aside", f"Each is sure to fit, and shows {speed}.")
    listed = joined(said, _by_count(plain, question), fewer if offloaded else None)
    # A run that is being checked has its cards already.
    return listed if question.measured is None else folded("Show other cards that would do", listed)
