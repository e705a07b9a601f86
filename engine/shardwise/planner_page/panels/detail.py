"""The chosen layout in pictures: its memory, its time, and one step of it."""

from functools import partial

from shardwise.chapter.figures.parts.cluster import draw_cluster
from shardwise.parallel.fabric import fabric_of
from shardwise.planner.estimate import Estimate
from shardwise.planner.review import Review
from shardwise.planner.steps import Steps
from shardwise.planner.wording import fit_sentence, mesh_words
from shardwise.planner_page.markup import folded
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import chosen, is_unexplained, review_of
from shardwise.reports.document import Inline, Paragraph, Strong
from shardwise.reports.estimate import bottleneck, layout_sentence
from shardwise.reports.figures.frame import COLUMN, PHONE, figure
from shardwise.reports.figures.one_step import timeline_figure
from shardwise.reports.figures.peak_memory import memory_figure
from shardwise.reports.figures.step_time import time_figure
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html, joined, tag

_UNEXPLAINED = tag("p.empty", "The estimate does not explain your run, so its figures are not shown.")


def pictures(question: Question) -> Steps[Html]:
    """A run that is being checked has its measurements, and what the changes make of it, under its bars."""
    result, label, pick = yield from chosen(question)
    if result is None:
        return tag("p.empty", "Your layout cannot run.") if pick == "yours" else Html()
    others: dict[str, Estimate] = {}
    measured_bytes = measured_s = None
    if pick == "yours" and isinstance(found := (yield from review_of(question)), Review):
        if not found.explained:
            return _UNEXPLAINED
        others = {"After the changes": found.changes[-1].plan} if found.changes else {}
        measured_bytes, measured_s = found.measured.peak_memory_bytes, found.measured.step_time_s
    # The verdict has already said how the first layout runs, and that it fits.
    said: Inline = [layout_sentence(label, result.layout), " ", Strong(fit_sentence(result))]
    if pick == "1" and result.fits and question.measured is None:
        said = [f"{label} is ", Strong(mesh_words(result.layout)), ". ", bottleneck(result)]
    elif pick == "yours" and question.run and result.fits and result.fits_is_sure:
        said = layout_sentence(label, result.layout)
    return joined(
        render([Paragraph(said, "aside")]),
        tag(
            "div.pair", memory_figure(result, others, measured_bytes), time_figure(result, others, measured_s)
        ),
    )


def one_step(question: Question) -> Steps[Html]:
    result, _, pick = yield from chosen(question)
    if result is None or (pick == "yours" and (yield from is_unexplained(question))):
        return Html()
    degrees = {axis: getattr(result.layout, axis) for axis in ("tp", "cp", "dp", "pp", "ep", "expert_tp")}
    groups = partial(draw_cluster, fabric=fabric_of(result.job.hardware), **degrees)
    placed = None
    if result.job.chips > 1:
        placed = folded("Which chips work together", figure("Its groups", groups, (PHONE, COLUMN)))
    return joined((yield from timeline_figure(result)), placed)
