"""The review of a run that the reader already has."""

from functools import partial

from shardwise.estimator.workload import Workload
from shardwise.planner.defaults import complete_layout
from shardwise.planner.estimate import Estimate
from shardwise.planner.review import Review, reviewed
from shardwise.planner.review.changes import Change
from shardwise.planner.review.moves import switched_keys
from shardwise.planner.steps import Steps
from shardwise.planner_page.figures.peak_memory import draw_memory
from shardwise.planner_page.figures.step_time import draw_time
from shardwise.planner_page.markup import button, figure
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import once, your_plan
from shardwise.planner_page.variables import MEASURED_VARIABLES, PIN_VARIABLES, settings_of
from shardwise.reports.document import paragraphs
from shardwise.reports.estimate import doubts
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html, joined, tag
from shardwise.reports.review import review_verdict, what_holds_it_back, what_to_change
from shardwise.reports.wording import memory_words, run_words

_INVITATION = "Drop your run’s files on this page, or type in its layout above."
_PROMISE = "You will see where its time and memory go, and which settings to change in your own framework."


def _review(question: Question) -> Steps[Review | str]:
    """The review, or why there is none."""
    yours = yield from your_plan(question)
    if yours is None or question.measured is None:
        return _INVITATION
    if not (yours.best or yours.closest):
        return yours.answer
    return (yield from once(reviewed, yours.job, question.measured))


def is_unexplained(question: Question) -> Steps[bool]:
    """Whether what was measured of the reader's run contradicts its estimate."""
    found = (yield from _review(question)) if question.run else None
    return isinstance(found, Review) and not found.explained


def answer(question: Question) -> Steps[Html]:
    found = yield from _review(question)
    if isinstance(found, str):
        return joined(tag("p.headline", found), None if question.run else tag("p.invitation", _PROMISE))
    result = found.estimate
    asides = []
    if found.explained:
        asides.append(f"{run_words(question.budget.spent_on(result))} {memory_words(result)}")
    is_generic = result.job.framework not in (None, result.framework)
    if is_generic and (refusal := complete_layout(Workload(result.job)).refusal):
        asides.append(refusal)
    return render(doubts(result.job), review_verdict(found), paragraphs(asides, "aside"))


def _taken(before: Estimate, after: Estimate) -> dict[str, str]:
    """The variables for the changed run. DP follows from the rest, and what was measured no longer holds."""
    stated = {
        key: value
        for key, value in after.layout._asdict().items()
        if key in PIN_VARIABLES or value != getattr(before.layout, key)
    }
    stated |= switched_keys(before.job, after.job)
    return settings_of(stated) | dict.fromkeys(["pin_dp", *MEASURED_VARIABLES.values()], "")


def _apply_button(before: Estimate, number: int, change: Change) -> Html:
    label = {1: "Apply it here", 2: "Apply both here"}.get(number, f"Apply all {number} here")
    return joined(" ", button(label, _taken(before, change.plan), f"change {number}"))


def review(question: Question) -> Steps[Html]:
    found = (yield from _review(question)) if question.run else None
    if not isinstance(found, Review) or not found.explained:
        return Html()
    result, measured = found.estimate, found.measured
    results = {"Estimated:": result} | (
        {"After the changes:": found.changes[-1].plan} if found.changes else {}
    )
    changes = what_to_change(found, partial(_apply_button, result))
    return joined(
        render(changes, paragraphs(found.notes, "aside"), what_holds_it_back(found)),
        figure("Your step", partial(draw_time, results=results, measured=measured.step_time_s)),
        figure(
            "Your fullest chip", partial(draw_memory, results=results, measured=measured.peak_memory_bytes)
        ),
    )
