"""The layouts to choose from: the ranked list, and the map of those round it."""

from dataclasses import replace
from functools import partial

from shardwise.job.job import Job
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.result import Plan
from shardwise.planner.steps import Steps
from shardwise.planner.survey import surveyed
from shardwise.planner.wording import mesh_words
from shardwise.planner_page.markup import button, entries
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import chosen, is_unexplained, once, pick_of, plan_of, your_plan
from shardwise.reports.figures.choices import MappedLayout, MapPosition, draw_choices
from shardwise.reports.figures.frame import PHONE, THIRD, figure
from shardwise.reports.ranking import ranking
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html


def layouts(question: Question) -> Steps[Html]:
    plan, picked = (yield from plan_of(question.job)), (yield from chosen(question)).result

    def picker(rank: int, result: Estimate) -> Html:
        pressed = str(bool(picked and picked.layout == result.layout)).lower()
        return button(mesh_words(result.layout), {"pick": rank}, str(rank), "pick", aria_pressed=pressed)

    return render(ranking(plan if plan.plans[1:] else replace(plan, simplest=None), picker))


def _surveyed(job: Job) -> Steps[list[Estimate]]:
    return (yield from surveyed((yield from plan_of(job))))


def _named(plan: Plan) -> list[tuple[Estimate, str, str]]:
    """Each listed layout, with its name and the `pick` that selects it."""
    if plan.closest:
        return [(plan.closest, "closest", "1")]
    return [(result, str(rank), str(rank)) for rank, result in enumerate(plan.plans, 1)]


def map_of_choices(question: Question) -> Steps[Html]:
    points = _named((yield from plan_of(question.job)))
    if not points:
        return Html()
    picked, yours = (yield from chosen(question)), (yield from your_plan(question))
    own = yours and (yours.best or yours.closest)
    seen, measured = question.measured, None
    if own and seen and (seen.step_time_s or seen.peak_memory_bytes) and not seen.out_of_memory:
        measured = MapPosition(
            seen.peak_memory_bytes or own.peak_memory_bytes, seen.step_time_s or own.step_time_s
        )
    if own and (yield from is_unexplained(question)):
        own = None
    if own:
        points.append((own, "your run" if question.run else "yours", "yours"))
    if picked.result and question.pick.startswith("{"):
        points.append((picked.result, "chosen", question.pick))
    taken = {result.layout for result, _, _ in points}
    others = (one for one in (yield from once(_surveyed, question.job)) if one.layout not in taken)
    points += [(result, "", pick_of(result.layout)) for result in others]
    choices = [
        MappedLayout(result, name, pick == "yours", pick == picked.pick, entries({"pick": pick}))
        for result, name, pick in points
    ]
    draw = partial(draw_choices, choices=choices, measured=measured)
    caption = "Each point is a layout. Choose one to see it."
    return figure("Layouts by memory and step time", draw, (PHONE, THIRD), caption)
