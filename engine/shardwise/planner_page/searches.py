"""The searches that several parts of the page share, each made once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.estimator.validity import LayoutError
from shardwise.job.job import Job
from shardwise.job.sentence import Sentence
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.search import advice
from shardwise.planner.search.plan import TOP, Plan, ranked
from shardwise.planner.steps import Result, Steps
from shardwise.planner_page.question import Question
from shardwise.reports.wording import fit_words

_MOST_KEPT = 200
_kept: dict[Hashable, Any] = {}


class Chosen(NamedTuple):
    result: Estimate | None
    label: str  # what a sentence calls it


def once(search: Callable[..., Steps[Result]], *arguments: Hashable) -> Steps[Result]:
    """Keeps recent results, so that Back, or another view of the same job, needs no search."""
    key = (search, *arguments)
    result: Result = _kept.pop(key) if key in _kept else (yield from search(*arguments))
    _kept[key] = result
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return result


def plan_of(job: Job) -> Steps[Plan]:
    return once(ranked, job, TOP)


def _with_pins(job: Job) -> Steps[Plan]:
    plan = yield from ranked(job, 1, with_simplest=False)
    return plan if plan.best else replace(plan, advice=tuple((yield from advice.unpinned(job))))


def _as_stated(job: Job) -> Steps[Plan]:
    """A run that exists is not searched: what it leaves open takes its framework's defaults."""
    yield
    try:
        result = estimate(job)
    except LayoutError as error:
        return Plan(job=job, answer=Sentence("This layout cannot run: ", error.reason, "."))
    if result.fits:
        return Plan(job=job, answer="", plans=(result,))
    return Plan(job=job, answer=f"Your layout {fit_words(result)}.", closest=result)


def your_plan(question: Question) -> Steps[Plan | None]:
    search = _with_pins if question.measured is None else _as_stated
    return (yield from once(search, question.yours)) if question.yours else None


def chosen(question: Question) -> Steps[Chosen]:
    """The layout that is picked. Where the reader's own cannot run, no other takes its place."""
    if question.pick == "yours" and (yours := (yield from your_plan(question))):
        return Chosen(yours.best or yours.closest, "Your layout")
    plan = yield from plan_of(question.job)
    rank = int(question.pick) if question.pick.isdigit() else 1
    if 1 < rank <= len(plan.plans):
        return Chosen(plan.plans[rank - 1], f"Layout {rank}")
    return Chosen(plan.best, "The best layout") if plan.best else Chosen(plan.closest, "The closest layout")


def for_deadline(job: Job, question: Question) -> Steps[advice.Advice | None]:
    found = yield from once(advice.deadline, replace(question.budget.of(job), chips=1), question.days)
    return found[0] if found else None
