"""The whole run: the chips that its deadline calls for, and other numbers and kinds of chips."""

from dataclasses import replace
from functools import partial

from shardwise.job.request import Request
from shardwise.job.sentence import separated
from shardwise.parallel.layout import GENERIC
from shardwise.planner.comparison import Comparison, Offer, OfferRow, compared
from shardwise.planner.search.advice import with_room_to_grow
from shardwise.planner.search.chip_counts import best_on, counts_around, for_any_count
from shardwise.planner.steps import Steps
from shardwise.planner.wording import days_words
from shardwise.planner_page.panels.offers import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import for_deadline, once, plan_of
from shardwise.reports.comparison import offers_compared
from shardwise.reports.figures.frame import COLUMN, PHONE, THIRD, figure
from shardwise.reports.figures.scaling import Deadline, draw_scaling, fall_behind
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html, tag


def scaling(question: Question) -> Steps[Html]:
    job, points = question.job, {}
    best = (yield from plan_of(job)).best
    free = with_room_to_grow(job)
    searched = free.pinned(framework=GENERIC) if best and best.framework == GENERIC else for_any_count(free)
    for chips in counts_around(free, runs=best is not None):
        # Keyed without the job's own chips, so that doubling them reuses most of the curve.
        points[chips] = yield from once(best_on, replace(searched, chips=1), chips)
    needed = yield from for_deadline(job, question)
    rate = (question.budget.of(job).run_tokens or 0) / (question.days * 86_400)
    answer = needed.plan if needed and needed.plan.tokens_per_s >= rate else None
    if answer:
        points = dict(sorted({**points, answer.job.chips: answer}.items()))
    deadline = Deadline(days_words(question.days), rate, answer.job.chips if answer else None)
    caption = f"Each point is the best layout for the same batch of {job.global_batch:,} sequences."
    if fall_behind(points):
        caption += " A point below the curve is slower than fewer chips are, so leave some of them idle."
    draw = partial(draw_scaling, points=points, present=job.chips, deadline=deadline)
    return figure("More chips, the same batch", draw, (PHONE, THIRD, COLUMN), caption)


def deadline(question: Question) -> Steps[Html]:
    if question.budget.of(question.job).run_tokens is None:
        return tag("p.empty", "Give the run’s samples, or its own number of tokens, to see the chips.")
    needed = yield from for_deadline(question.job, question)
    return offer(needed, question) if needed else tag("p", "No number of chips has a plan.")


def _best_on_offer(request: Request, candidate: Offer) -> Steps[OfferRow]:
    """A chip that the job's framework does not run gets the best framework that does."""
    job = request.job
    (row,) = (yield from compared(request, [candidate])).rows
    if row.plan or not job.framework:
        return row
    free = replace(job, layout={key: value for key, value in job.layout.items() if key != "framework"})
    (other,) = (yield from compared(request._replace(job=free), [candidate])).rows
    note = separated(" ", filter(None, ["It needs another framework.", other.note]))
    return other._replace(note=note) if other.plan else row


def hardware(question: Question) -> Steps[Html]:
    if len(question.offers) < 2:
        return tag("p.empty", "Choose other chips, and give the price of an hour of each.")
    job = question.budget.of(question.job)
    request = Request(job)
    if question.offers_meet_deadline and job.run_tokens:
        request = Request(with_room_to_grow(job), question.days, finds_chips=True)
    found = []
    for candidate in question.offers:
        found.append((yield from once(_best_on_offer, request, candidate)))
    return render(*offers_compared(Comparison(job=job, rows=tuple(found), notes=())))
