"""What to change in a run that the reader already has."""

from functools import partial

from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.review import Review
from shardwise.planner.review.changes import Change
from shardwise.planner.review.moves import switched_keys
from shardwise.planner.steps import Steps
from shardwise.planner_page.markup import button
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import review_of
from shardwise.planner_page.variables import MEASURED_VARIABLES, PIN_VARIABLES, settings_of
from shardwise.reports.document import paragraphs
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html, joined
from shardwise.reports.review import what_to_change


def _taken(before: Estimate, after: Estimate) -> dict[str, str]:
    """The variables for the changed run. DP follows from the rest, and what was measured no longer holds."""
    stated = {
        key: value
        for key, value in after.layout._asdict().items()
        if key in PIN_VARIABLES or value != getattr(before.layout, key)
    }
    stated |= switched_keys(before.job, after.job)
    return settings_of(stated) | dict.fromkeys(["pin_dp", *MEASURED_VARIABLES.values()], "")


def _apply_button(before: Estimate, number: int, change: Change) -> Html | None:
    if not change.keys:
        return None  # it is a setting that no estimate reads, such as the allocator's
    label = {1: "Apply it here", 2: "Apply both here"}.get(number, f"Apply all {number} here")
    return joined(" ", button(label, _taken(before, change.plan), f"change {number}"))


def review(question: Question) -> Steps[Html]:
    found = yield from review_of(question)
    if not isinstance(found, Review) or not found.explained:
        return Html()
    # A review may correct the layout from what was measured, while the variables hold it as stated.
    stated = estimate(question.run or found.estimate.job)
    return render(what_to_change(found, partial(_apply_button, stated)), paragraphs(found.notes, "aside"))
