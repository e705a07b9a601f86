"""What the page says under the job's sentence."""

from typing import cast

from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.setup import Setup
from shardwise.job.batch import batch_note
from shardwise.job.job import ASSUMED_KEYS, Job
from shardwise.planner.steps import Steps
from shardwise.planner.wording import chips_words, counted, listed
from shardwise.planner_page.question import Question
from shardwise.planner_page.variables import STATED_KEYS, settings_of
from shardwise.reports.render.labels import label
from shardwise.reports.render.tags import Html, joined, tag


def _assumed(job: Job) -> str:
    """What the folded controls hold that is not usual, so that no plan rests on something out of sight."""
    keys = {key: job.layout[key] for key in STATED_KEYS if key in job.layout and key != "framework"}
    unusual = (
        key for key in (*ASSUMED_KEYS, "packing") if getattr(job, key) != getattr(Job, key) and key != "tool"
    )
    keys |= {key: getattr(job, key) for key in unusual}
    phrases = [f"{label(key)} {text}".replace("_", " ") for key, text in settings_of(keys).items()]
    tuned = f"It trains {job.finetune.description}. " if job.finetune else ""
    tuned = tuned.replace("all-linear", "every linear layer")
    pairs = "Each sample is a pair. " if job.training_pass.sequences == 2 else ""
    return tuned + pairs + (f"It assumes {listed(phrases)}." if phrases else "")


def note(question: Question) -> Steps[Html]:
    """How the reader's numbers were taken."""
    yield
    job, said = question.job, []
    if question.batch_tokens:
        rounded = batch_note(question.batch_tokens, job.global_batch, job.sample_tokens)
        said.append(rounded or f"The batch is {counted(job.global_batch, 'sequence')}.")
    if job.chips > 1:
        domain = words.domain(cast(Setup, job.hardware))  # the words read only what hardware has too
        said.append(f"A {domain} holds {chips_words(job.hardware.domain)}.")
    if not job.hardware.bf16 and "precision" not in job.layout:
        said.append(f"The {job.hardware.name} has no bf16, so it trains in fp16.")
    text = " ".join([*said, _assumed(job)]).strip()
    warnings = (tag("p", warning, data_warning="") for warning in job.model.warnings)
    return joined(tag("p", text) if text else None, *warnings)
