"""Advice, with a button that takes it."""

from shardwise.job.batch import workable_batch
from shardwise.planner.search.advice import Advice
from shardwise.planner.wording import chips_words
from shardwise.planner_page.markup import button
from shardwise.planner_page.question import Question
from shardwise.planner_page.variables import PIN_VARIABLES, settings_of
from shardwise.reports.render.tags import Html, tag


def to_a_plan(question: Question) -> dict[str, str]:
    """What is promised of the best layout is not true of a run that is checked, so that run is left."""
    if question.measured is None:
        return {}
    return {"mode": "plan", **dict.fromkeys([*PIN_VARIABLES.values(), "pins"], "")}


def offer(advice: Advice, question: Question, plans_anew: bool = True) -> Html:
    settings = (to_a_plan(question) if plans_anew else {}) | settings_of(advice.changes)
    chips, job = advice.changes.get("chips"), advice.plan.job
    tokens = question.batch_tokens
    if tokens and workable_batch(tokens, job.sample_tokens, job.chips) != job.global_batch:
        settings["B"] = str(job.batch_tokens)  # or other chips would round it another way
    action = f"Plan for {chips_words(chips)}" if chips else "Make this change"
    needless = advice.changes == {"chips": question.job.chips} and question.measured is None
    taken = None if needless else button(action, settings, " ".join([advice.kind, *advice.changes]))
    return tag("p", advice.sentence, " ", taken, data_advice=advice.kind)
