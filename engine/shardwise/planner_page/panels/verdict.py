"""The answer, and the list of layouts behind it."""

from typing import cast

from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.setup import Setup
from shardwise.job.batch import batch_note, workable_batch
from shardwise.job.job import ASSUMED_KEYS, Job
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.advice import Advice
from shardwise.planner.search.obstacles import pins_words
from shardwise.planner.search.plan import Plan
from shardwise.planner.wording import (
    chips_words,
    counted,
    listed,
    mesh_words,
)
from shardwise.planner_page.markup import button
from shardwise.planner_page.question import Budget, Question
from shardwise.planner_page.variables import STATED_KEYS, settings_of
from shardwise.reports.document import paragraphs
from shardwise.reports.estimate import doubts
from shardwise.reports.plan import tighter_words, verdict
from shardwise.reports.ranking import ranking
from shardwise.reports.render.html import render
from shardwise.reports.render.labels import label
from shardwise.reports.render.tags import Html, joined, tag


def offer(advice: Advice, question: Question) -> Html:
    """The advice, with a button that takes it."""
    settings = settings_of(advice.changes)
    chips = advice.changes.get("chips")
    job = advice.plan.job
    if workable_batch(question.batch_tokens, job.seq_len, job.chips) != job.global_batch:
        settings["B"] = str(job.batch_tokens)  # or other chips would round it another way
    action = f"Plan for {chips_words(chips)}" if chips else "Make this change"
    needless = advice.changes == {"chips": question.job.chips}
    taken = None if needless else button(action, settings, " ".join([advice.kind, *settings]))
    return tag("p", advice.sentence, " ", taken, data_advice=advice.kind)


def tighter(plan: Plan) -> Html | None:
    said = tighter_words(plan)
    return tag("p.aside", said, " ", button("Fill the chips", {"headroom": "0"}, "tighter")) if said else None


def _assumed(job: Job) -> str:
    """What the folded controls hold that is not usual, so that no plan rests on something out of sight."""
    keys = {key: job.layout[key] for key in STATED_KEYS if key in job.layout and key != "framework"}
    keys |= {key: getattr(job, key) for key in ASSUMED_KEYS if getattr(job, key) != getattr(Job, key)}
    phrases = [f"{label(key)} {text}".replace("_", " ") for key, text in settings_of(keys).items()]
    tuned = f" It fine-tunes with {job.finetune.title}." if job.finetune else ""
    return tuned + (f" It assumes {listed(phrases)}." if phrases else "")


def job_note(question: Question) -> Html:
    """How the reader's numbers were taken."""
    job = question.job
    batch = batch_note(question.batch_tokens, job.global_batch, job.seq_len)
    whole = f"The batch is {counted(job.global_batch, 'sequence')}."
    domain = words.domain(cast(Setup, job.hardware))  # the words read only what hardware has too
    said = tag("p", batch or whole, f" A {domain} holds {chips_words(job.hardware.domain)}.", _assumed(job))
    return joined(said, *(tag("p", warning, data_warning="") for warning in job.model.warnings))


def _held(job: Job) -> Html | None:
    if not (pins := pins_words(job)):
        return None
    return tag("p", "This plan is held to ", pins, ". ", button("Let go", {"pins": ""}, "let go"))


def answer(plan: Plan, budget: Budget) -> Html:
    whole_run = budget.spent_on(plan.best) if plan.best else None
    said = render(doubts(plan.job), verdict(plan, whole_run), paragraphs(plan.notes, "aside"))
    return joined(said, _held(plan.job))


def layouts(plan: Plan, chosen: Estimate | None) -> Html:
    def picker(rank: int, result: Estimate) -> Html:
        pressed = str(result is chosen).lower()
        return button(mesh_words(result.layout), {"pick": rank}, str(rank), "pick", aria_pressed=pressed)

    return render(ranking(plan, picker))
