"""The parts of the planner page: what each depends on, and the searches that it needs."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from shardwise.estimator.job import Job
from shardwise.figures.plan_scaling import draw_scaling
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.live.planning import evidence, verdict
from shardwise.live.planning.markup import Html, figure, joined, tag
from shardwise.live.planning.question import Question
from shardwise.parallel.layout import GENERIC
from shardwise.planner.estimate import Estimate
from shardwise.planner.export import FORMATS
from shardwise.planner.search import advice
from shardwise.planner.search.chip_counts import best_on, counts_around, for_any_count
from shardwise.planner.search.plan import TOP, Plan, advised, ranked, ranked_for_export
from shardwise.planner.search.steps import Result, Steps
from shardwise.planner.wording import framework_words, mesh_words, slower_words

_MOST_KEPT = 200
_kept: dict[Hashable, Any] = {}


def _once(search: Callable[..., Steps[Result]], *arguments: Hashable) -> Steps[Result]:
    """Keeps recent results, so that Back, or another view of the same job, needs no search."""
    key = (search, *arguments)
    result: Result = _kept.pop(key) if key in _kept else (yield from search(*arguments))
    _kept[key] = result
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return result


def _plan(job: Job) -> Steps[Plan]:
    return _once(ranked, job, TOP)


def _with_advice(job: Job) -> Steps[Plan]:
    return (yield from advised((yield from _plan(job))))


def _yours(job: Job) -> Steps[Plan]:
    plan = yield from ranked(job, 1, with_simplest=False)
    return plan if plan.best else replace(plan, advice=tuple((yield from advice.unpinned(job))))


def _chosen(question: Question) -> Steps[tuple[Estimate | None, str]]:
    """The layout that is picked, or the best where that one does not exist, and what to call it."""
    if question.pick == "yours" and question.yours:
        yours = yield from _once(_yours, question.yours)
        if mine := yours.best or yours.closest:
            return mine, "Your layout"
    plan = yield from _plan(question.job)
    rank = int(question.pick) if question.pick.isdigit() else 1
    if 1 < rank <= len(plan.plans):
        return plan.plans[rank - 1], f"Layout {rank}"
    return (plan.best, "The best layout") if plan.best else (plan.closest, "The closest layout")


def _job(question: Question) -> Steps[Html]:
    yield
    return verdict.job_note(question)


def _answer(question: Question) -> Steps[Html]:
    return verdict.answer((yield from _plan(question.job)))


def _advice(question: Question) -> Steps[Html]:
    plan = yield from _once(_with_advice, question.job)
    return joined(*(verdict.offer(item, question) for item in plan.advice))


def _layouts(question: Question) -> Steps[Html]:
    chosen, _ = yield from _chosen(question)
    return verdict.ranking((yield from _plan(question.job)), chosen)


def _detail(question: Question) -> Steps[Html]:
    return evidence.detail(*(yield from _chosen(question)))


def _comparison(question: Question) -> Steps[Html]:
    if question.yours is None:
        return evidence.comparison(None, None, question)
    yours = yield from _once(_yours, question.yours)
    return evidence.comparison(yours, (yield from _plan(question.unpinned)).best, question)


def _export(question: Question) -> Steps[Html]:
    """A framework's settings are for a plan of its own, so another framework's layout is not translated."""
    chosen, _ = yield from _chosen(question)
    wanted = question.export
    if chosen is None or wanted not in REAL_FRAMEWORKS or chosen.framework == wanted:
        return evidence.exported((yield from _plan(question.job)), chosen, question)
    job = question.yours if question.pick == "yours" and question.yours else question.job
    plan = yield from _once(ranked_for_export, job, wanted, 1)
    if plan.best is None:
        return tag("p.empty", f"There is nothing to export for {FORMATS[wanted].title}. {plan.answer}")
    remark = (
        f"The chosen layout is for {framework_words(chosen.layout)}. This is the best for "
        f"{FORMATS[wanted].title}: {mesh_words(plan.best.layout)}, "
        f"{slower_words(plan.best.step_time_s, chosen.step_time_s)}."
    )
    return evidence.exported(plan, plan.best, question, remark if plan.best.framework == wanted else "")


def _scaling(question: Question) -> Steps[Html]:
    job, points = question.job, {}
    best = (yield from _plan(job)).best
    searched = job.pinned(framework=GENERIC) if best and best.framework == GENERIC else for_any_count(job)
    for chips in counts_around(job, runs=best is not None):
        # Keyed without the job's own chips, so that doubling them reuses most of the curve.
        points[chips] = yield from _once(best_on, replace(searched, chips=1), chips)
    caption = f"Each point is a search of its own, with the same batch of {job.global_batch:,} sequences."
    return figure(
        "More chips, the same batch", partial(draw_scaling, points=points, present=job.chips), caption
    )


def _deadline(question: Question) -> Steps[Html]:
    found = yield from _once(
        advice.deadline, replace(question.job, chips=1, tokens=question.tokens), question.days
    )
    needed = verdict.offer(found[0], question) if found else tag("p", "No number of chips has a plan.")
    return joined(needed, evidence.duration((yield from _plan(question.job)).best, question.tokens))


class Part(NamedTuple):
    reads: tuple[str, ...]  # the fields of `Question` that it depends on
    render: Callable[[Question], Steps[Html]]
    doing: str  # what the page says while it waits


_PICKED = ("job", "yours", "pick")
# In the order in which they are worked out.
PARTS = {
    "job": Part(("job", "batch_tokens"), _job, "Searching layouts"),
    "answer": Part(("job",), _answer, "Searching layouts"),
    "layouts": Part(_PICKED, _layouts, "Searching layouts"),
    "detail": Part(_PICKED, _detail, "Drawing the layout"),
    "export": Part((*_PICKED, "export", "tokens"), _export, "Writing the export"),
    "comparison": Part(("unpinned", "yours", "pick"), _comparison, "Searching with your choices"),
    "advice": Part(("job", "batch_tokens"), _advice, "Looking for what would help"),
    "scaling": Part(("job",), _scaling, "Trying other numbers of chips"),
    "deadline": Part(("job", "batch_tokens", "tokens", "days"), _deadline, "Finding chips for the deadline"),
}
