"""The searches that several parts of the page share, each made once."""

import json
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.estimator.validity import LayoutError
from shardwise.inputs.documents import parse_document
from shardwise.job.job import Job
from shardwise.job.measurements import Measured
from shardwise.job.sentence import Sentence
from shardwise.parallel.layout import Layout, read_choices
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.failure import diagnose
from shardwise.planner.review import Review, reviewed
from shardwise.planner.search import advice
from shardwise.planner.search.ranked import TOP, ranked
from shardwise.planner.search.result import Plan
from shardwise.planner.steps import Result, Steps
from shardwise.planner_page.question import Question
from shardwise.reports.wording import fit_words

_MOST_KEPT = 200
_kept: dict[Hashable, Any] = {}


class Chosen(NamedTuple):
    result: Estimate | None
    label: str  # what a sentence calls it
    pick: str  # the value of the variable `pick` that stands for it


def once(search: Callable[..., Steps[Result]], *arguments: Hashable) -> Steps[Result]:
    """Keeps recent results, so that Back, or another view of the same job, needs no search."""
    key = (search, *arguments)
    result: Result = _kept.pop(key) if key in _kept else (yield from search(*arguments))
    _kept[key] = result
    if len(_kept) > _MOST_KEPT:
        del _kept[next(iter(_kept))]
    return result


class _Search:
    """One search, which the verdict follows until the best layout is known, and the list to its end."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._early: list[Plan] = []
        self._steps = ranked(job, TOP, on_best=self._early.append)
        self._whole: Plan | None = None

    def advanced(self, to_the_end: bool) -> Steps[Plan]:
        while self._whole is None:
            if self._early and not to_the_end:
                return self._early[0]
            try:
                next(self._steps)
            except StopIteration as end:
                self._whole = end.value
            except InputError:
                _under_way.clear()  # a generator that has raised cannot go on
                raise
            yield
        return self._whole


# Only the newest is kept, since a search that is paused holds all its branches.
_under_way: list[_Search] = []


def _searched(job: Job, to_the_end: bool) -> Steps[Plan]:
    if not _under_way or _under_way[0].job != job:
        _under_way[:] = [_Search(job)]
    return _under_way[0].advanced(to_the_end)


def plan_of(job: Job) -> Steps[Plan]:
    return once(_searched, job, True)


def first_of(job: Job) -> Steps[Plan]:
    """A plan that has the best layout, and may lack the others."""
    return once(_searched, job, (_searched, job, True) in _kept)


def _with_pins(job: Job) -> Steps[Plan]:
    plan = yield from ranked(job, 1, with_simplest=False)
    return plan if plan.best else replace(plan, advice=tuple((yield from advice.unpinned(job))))


def _as_stated(job: Job, measured: Measured) -> Steps[Plan]:
    """A run that exists is not searched: what it leaves open takes its framework's defaults."""
    yield
    try:
        result = estimate(job)
        if measured.out_of_memory:
            result = estimate(diagnose(job, result.layout, measured).as_it_ran(job, result.layout))
    except LayoutError as error:
        return Plan(job=job, answer=Sentence("This layout cannot run: ", error.reason, "."))
    if result.fits:
        return Plan(job=job, answer="", plans=(result,))
    return Plan(job=job, answer=f"Your layout {fit_words(result)}.", closest=result)


def your_plan(question: Question) -> Steps[Plan | None]:
    if not question.yours:
        return None
    if question.measured is None:
        return (yield from once(_with_pins, question.yours))
    return (yield from once(_as_stated, question.yours, question.measured))


def review_of(question: Question) -> Steps[Review | str | None]:
    """The review of the run that is being checked, or why it cannot run. None if there is no such run."""
    yours = (yield from your_plan(question)) if question.run else None
    if yours is None or question.measured is None:
        return None
    if not (yours.best or yours.closest):
        return yours.answer
    return (yield from once(reviewed, yours.job, question.measured))


def is_unexplained(question: Question) -> Steps[bool]:
    """Whether what was measured of the reader's run contradicts its estimate."""
    found = yield from review_of(question)
    return isinstance(found, Review) and not found.explained


def pick_of(layout: Layout) -> str:
    """The value of `pick` for a layout that is not listed: its choices, less those at their defaults."""
    stated = {key: value for key, value in layout._asdict().items() if value != Layout._field_defaults[key]}
    return json.dumps(stated, separators=(",", ":"))


def _from_the_map(job: Job, pick: str) -> Steps[Estimate | None]:
    """None if the job does not run so, as when its link was edited."""
    yield
    try:
        layout = Layout(**read_choices(parse_document(pick, "pick")))
        return estimate(replace(job, layout={**layout._asdict(), **job.layout}))
    except InputError:
        return None


def chosen(question: Question) -> Steps[Chosen]:
    """The layout that is picked. Where the reader's own cannot run, no other takes its place."""
    pick = question.pick
    if pick == "yours" and (yours := (yield from your_plan(question))):
        return Chosen(yours.best or yours.closest, "Your layout", pick)
    if pick.startswith("{") and (result := (yield from once(_from_the_map, question.job, pick))):
        return Chosen(result, "The chosen layout", pick)
    if pick in map(str, range(2, TOP + 2)):
        listed = (yield from plan_of(question.job)).plans
        if int(pick) <= len(listed):
            return Chosen(listed[int(pick) - 1], f"Layout {pick}", pick)
    plan = yield from first_of(question.job)
    return Chosen(plan.best or plan.closest, "The best layout" if plan.best else "The closest layout", "1")


def for_deadline(job: Job, question: Question) -> Steps[advice.Advice | None]:
    whole = question.budget.of(job)
    if whole.run_tokens is None:
        return None
    found = yield from once(advice.deadline, replace(whole, chips=1), question.days)
    return found[0] if found else None
