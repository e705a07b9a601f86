"""The parts of the planner page: what each depends on, and the searches that it needs."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from shardwise.estimator.job import Job
from shardwise.figures.plan_scaling import draw_scaling
from shardwise.live.planning import evidence, verdict
from shardwise.live.planning.asked import Asked
from shardwise.live.planning.markup import Html, figure, joined, tag
from shardwise.planner.estimate import Estimate
from shardwise.planner.search import advice
from shardwise.planner.search.chip_counts import best_on, counts_around
from shardwise.planner.search.plan import TOP, Plan, advised, ranked
from shardwise.planner.search.steps import Result, Steps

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


def _chosen(asked: Asked) -> Steps[tuple[Estimate | None, str]]:
    """The layout that is picked, or the best where that one does not exist, and what to call it."""
    if asked.pick == "yours" and asked.yours:
        yours = yield from _once(_yours, asked.yours)
        if mine := yours.best or yours.closest:
            return mine, "Your layout"
    plan = yield from _plan(asked.job)
    rank = int(asked.pick) if asked.pick.isdigit() else 1
    if 1 < rank <= len(plan.plans):
        return plan.plans[rank - 1], f"Layout {rank}"
    return (plan.best, "The best layout") if plan.best else (plan.closest, "The closest layout")


def _job(asked: Asked) -> Steps[Html]:
    yield
    return verdict.job_note(asked)


def _answer(asked: Asked) -> Steps[Html]:
    return verdict.answer((yield from _plan(asked.job)))


def _advice(asked: Asked) -> Steps[Html]:
    plan = yield from _once(_with_advice, asked.job)
    return joined(*(verdict.offer(item, asked) for item in plan.advice))


def _layouts(asked: Asked) -> Steps[Html]:
    chosen, _ = yield from _chosen(asked)
    return verdict.ranking((yield from _plan(asked.job)), chosen)


def _detail(asked: Asked) -> Steps[Html]:
    return evidence.detail(*(yield from _chosen(asked)))


def _comparison(asked: Asked) -> Steps[Html]:
    if asked.yours is None:
        return evidence.comparison(None, None, asked)
    yours = yield from _once(_yours, asked.yours)
    return evidence.comparison(yours, (yield from _plan(asked.unpinned)).best, asked)


def _export(asked: Asked) -> Steps[Html]:
    chosen, _ = yield from _chosen(asked)
    return evidence.exported((yield from _plan(asked.job)), chosen, asked)


def _scaling(asked: Asked) -> Steps[Html]:
    job, points = asked.job, {}
    for chips in counts_around(job, runs=(yield from _plan(job)).best is not None):
        # Keyed without the job's own chips, so that doubling them reuses most of the curve.
        points[chips] = yield from _once(best_on, replace(job, chips=1), chips)
    caption = f"Each point is a search of its own, with the same batch of {job.global_batch:,} sequences."
    return figure(
        "More chips, the same batch", partial(draw_scaling, points=points, present=job.chips), caption
    )


def _deadline(asked: Asked) -> Steps[Html]:
    found = yield from _once(advice.deadline, replace(asked.job, chips=1, tokens=asked.tokens), asked.days)
    needed = verdict.offer(found[0], asked) if found else tag("p", "No number of chips has a plan.")
    return joined(needed, evidence.duration((yield from _plan(asked.job)).best, asked.tokens))


class Part(NamedTuple):
    reads: tuple[str, ...]  # the fields of `Asked` that it depends on
    render: Callable[[Asked], Steps[Html]]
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
