"""The parts of the planner page: what each depends on, and the searches that it needs."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.job.job import Job
from shardwise.planner.search.plan import Plan, advised
from shardwise.planner.steps import Steps
from shardwise.planner_page.calibration import what_moved
from shardwise.planner_page.panels import detail, review, verdict, whole_run
from shardwise.planner_page.panels.export import exported
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import chosen, once, plan_of, your_plan
from shardwise.reports.render.tags import Html, joined, tag

_UNEXPLAINED = tag("p.empty", "The estimate does not explain your run, so its figures are not shown.")


def _job(question: Question) -> Steps[Html]:
    yield
    return verdict.job_note(question)


def _answer(question: Question) -> Steps[Html]:
    if question.measured is not None:
        return (yield from review.answer(question))
    return verdict.answer((yield from plan_of(question.job)), question.budget)


def _with_advice(job: Job) -> Steps[Plan]:
    return (yield from advised((yield from plan_of(job))))


def _advice(question: Question) -> Steps[Html]:
    if question.measured is not None:
        return Html()
    plan = yield from once(_with_advice, question.job)
    return joined(*(verdict.offer(item, question) for item in plan.advice), verdict.tighter(plan))


def _layouts(question: Question) -> Steps[Html]:
    picked = yield from chosen(question)
    return verdict.layouts((yield from plan_of(question.job)), picked.result)


def _detail(question: Question) -> Steps[Html]:
    if question.pick == "yours" and (yield from review.is_unexplained(question)):
        return _UNEXPLAINED
    return detail.detail((yield from chosen(question)))


def _comparison(question: Question) -> Steps[Html]:
    if (yield from review.is_unexplained(question)):
        return _UNEXPLAINED
    yours = yield from your_plan(question)
    best = (yield from plan_of(question.unpinned)).best if yours else None
    return detail.comparison(yours, best, question)


class Part(NamedTuple):
    reads: tuple[str, ...]  # the fields of `Question` that it depends on
    render: Callable[[Question], Steps[Html]]
    doing: str  # what the page says while it waits


_PICKED = ("job", "yours", "pick", "run")
_WHOLE_RUN = ("job", "batch_tokens", "budget", "days")
# They are worked out in this order.
PARTS = {
    "job": Part(("job", "batch_tokens"), _job, "Searching layouts"),
    "answer": Part(("job", "budget", "run", "measured"), _answer, "Searching layouts"),
    "calibration": Part(("job", "run", "measured"), what_moved, "Calibrating"),
    "review": Part(("run", "measured"), review.review, "Reviewing the run"),
    "layouts": Part(_PICKED, _layouts, "Searching layouts"),
    "detail": Part((*_PICKED, "measured"), _detail, "Drawing the layout"),
    "export": Part((*_PICKED, *_WHOLE_RUN, "export"), exported, "Writing the export"),
    "comparison": Part(
        ("unpinned", "yours", "pick", "run", "measured"), _comparison, "Searching with your choices"
    ),
    "advice": Part(("job", "batch_tokens", "measured"), _advice, "Looking for what would help"),
    "hardware": Part(
        (*_WHOLE_RUN, "offers", "offers_meet_deadline"), whole_run.hardware, "Comparing the chips"
    ),
    "deadline": Part(_WHOLE_RUN, whole_run.deadline, "Finding chips for the deadline"),
    "scaling": Part(_WHOLE_RUN, whole_run.scaling, "Trying other numbers of chips"),
}
