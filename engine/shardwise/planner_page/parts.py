"""The parts of the planner page, and what each depends on."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.planner.steps import Steps
from shardwise.planner_page.calibration import what_moved
from shardwise.planner_page.panels import (
    choices,
    comparison,
    detail,
    fitting,
    job,
    review,
    verdict,
    whole_run,
)
from shardwise.planner_page.panels.export import exported
from shardwise.planner_page.question import Question
from shardwise.reports.render.tags import Html


class Part(NamedTuple):
    reads: tuple[str, ...]  # the fields of `Question` that it depends on
    render: Callable[[Question], Steps[Html]]
    doing: str  # what the page says while it waits


_PICKED = ("job", "yours", "pick", "run", "measured")
_WHOLE_RUN = ("job", "batch_tokens", "budget", "days", "run", "measured")
# They are worked out in this order. The first three do not wait for the whole list of layouts.
PARTS = {
    "job": Part(("job", "batch_tokens"), job.note, "Searching layouts"),
    "answer": Part(("job", "budget", "run", "measured"), verdict.answer, "Searching layouts"),
    "detail": Part(_PICKED, detail.pictures, "Drawing the layout"),
    "calibration": Part(("job", "run", "measured"), what_moved, "Calibrating"),
    "review": Part(("run", "measured"), review.review, "Reviewing the run"),
    "layouts": Part(_PICKED, choices.layouts, "Ranking the other layouts"),
    "export": Part((*_PICKED, *_WHOLE_RUN, "export"), exported, "Writing the export"),
    "reasons": Part(("job", "budget", "run", "measured"), verdict.why, "Giving the reasons"),
    "timeline": Part(_PICKED, detail.one_step, "Drawing a step"),
    "comparison": Part(("unpinned", *_PICKED), comparison.comparison, "Searching with your choices"),
    "map": Part(_PICKED, choices.map_of_choices, "Mapping the choices"),
    "advice": Part(("job", "batch_tokens", "measured"), verdict.advice, "Looking for what would help"),
    "fits": Part(("job", "run", "measured", "fine_tunes"), fitting.what_fits, "Trying other lengths"),
    "hardware": Part(
        (*_WHOLE_RUN, "offers", "offers_meet_deadline"), whole_run.hardware, "Comparing the chips"
    ),
    "deadline": Part(_WHOLE_RUN, whole_run.deadline, "Finding chips for the deadline"),
    "scaling": Part(_WHOLE_RUN, whole_run.scaling, "Trying other numbers of chips"),
    "cards": Part(
        ("job", "unpinned", "budget", "fine_tunes", "run", "measured"), fitting.cards, "Trying other cards"
    ),
}
