"""The review of a run that the reader already has."""

from functools import partial

from shardwise.estimator.workload import Workload
from shardwise.planner.defaults import complete_layout
from shardwise.planner.estimate import Estimate
from shardwise.planner.review import Review, reviewed
from shardwise.planner.review.changes import Change
from shardwise.planner.review.moves import switched_keys
from shardwise.planner.steps import Steps
from shardwise.planner.wording import framework_words, memory_words, mesh_words, setting_words, speed_words
from shardwise.planner_page.figures.peak_memory import draw_memory
from shardwise.planner_page.figures.step_time import draw_time
from shardwise.planner_page.markup import Html, button, figure, joined, tag
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import once, your_plan
from shardwise.planner_page.variables import MEASURED_VARIABLES, PIN_VARIABLES, in_labels, settings_of
from shardwise.planner_page.verdict import explained, run_words, unsure

_INVITATION = "Drop your run’s files on this page, or type in its layout above."
_PROMISE = "You will see where its time and memory go, and which settings to change in your own framework."


def _review(question: Question) -> Steps[Review | str]:
    """The review, or why there is none."""
    yours = yield from your_plan(question)
    if yours is None or question.seen is None:
        return _INVITATION
    if not (yours.best or yours.closest):
        return in_labels(yours.answer)
    return (yield from once(reviewed, yours.job, question.seen))


def is_unexplained(question: Question) -> Steps[bool]:
    """Whether what was measured of the reader's run contradicts its estimate."""
    found = (yield from _review(question)) if question.run else None
    return isinstance(found, Review) and not found.explained


def answer(question: Question) -> Steps[Html]:
    found = yield from _review(question)
    if isinstance(found, str):
        return joined(tag("p.headline", found), None if question.run else tag("p.invitation", _PROMISE))
    result, layout = found.estimate, found.estimate.layout
    speed = list(found.beside)
    if found.explained and not found.measured.step_time_s:
        speed.insert(0, f"It is estimated at {speed_words(result)}.")
    spent = tag("p.aside", run_words(question.budget.spent_on(result)), " ", memory_words(result))
    is_generic = result.job.framework not in (None, layout.framework)
    refusal = complete_layout(Workload(result.job)).refusal if is_generic else None
    return joined(
        unsure(result.job),
        tag("p.headline", found.answer, data_step_time=result.step_time_s),
        tag("p", "Your run is ", tag("strong", mesh_words(layout)),
            f" in {framework_words(layout)}, with {setting_words(layout)}. ", " ".join(speed)),
        spent if found.explained else None,
        tag("p.aside", in_labels(refusal)) if refusal else None,
    )  # fmt: skip


def _taken(before: Estimate, after: Estimate) -> dict[str, str]:
    """The variables for the changed run. DP follows from the rest, and what was measured no longer holds."""
    stated = {
        key: value
        for key, value in after.layout._asdict().items()
        if key in PIN_VARIABLES or value != getattr(before.layout, key)
    }
    stated |= switched_keys(before.job, after.job)
    return settings_of(stated) | dict.fromkeys(["pin_dp", *MEASURED_VARIABLES.values()], "")


def _change(number: int, change: Change, result: Estimate) -> Html:
    label = (
        "Apply it here" if number == 1 else "Apply both here" if number == 2 else f"Apply all {number} here"
    )
    lines = [*(tag("del", line) for line in change.remove), *(tag("ins", line) for line in change.add)]
    return tag(
        "li",
        tag(
            "p",
            in_labels(change.sentence),
            " ",
            button(label, _taken(result, change.plan), f"change {number}"),
        ),
        tag("pre", *lines) if lines else None,
    )


def review(question: Question) -> Steps[Html]:
    found = (yield from _review(question)) if question.run else None
    if not isinstance(found, Review) or not found.explained:
        return Html()
    result, measured = found.estimate, found.measured
    results = {"Estimated:": result} | (
        {"After the changes:": found.changes[-1].plan} if found.changes else {}
    )
    changes = tag("ol.changes", *(_change(n, change, result) for n, change in enumerate(found.changes, 1)))
    return joined(
        joined(tag("h2.minor", "What to change"), changes) if found.changes else None,
        *(tag("p.aside", in_labels(note)) for note in found.notes),
        tag("h2.minor", "What holds it back"),
        tag("ul", *(tag("li", explained(cause)) for cause in found.causes)),
        figure("Your step", partial(draw_time, results=results, measured=measured.step_time_s)),
        figure(
            "Your fullest chip", partial(draw_memory, results=results, measured=measured.peak_memory_bytes)
        ),
    )
