"""What to try when the job as stated is not the best that can be done, or cannot be done."""

from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.job.batch import workable_batch
from shardwise.job.finetune import LORA, QLORA, Finetune
from shardwise.job.job import Job
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.job.sentence import Sentence, choice_words, value_words, with_keys
from shardwise.notation import percent
from shardwise.parallel.layout import TRANSFORMERS, Layout
from shardwise.planner.defaults import usual_framework
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.candidates import with_even_batch
from shardwise.planner.search.chip_counts import (
    best_on,
    faster_on_fewer,
    fewest_in_time,
    for_any_count,
    more_that_fit,
)
from shardwise.planner.search.obstacles import pins_words
from shardwise.planner.search.space import LEVELS, SEARCHED
from shardwise.planner.steps import Steps
from shardwise.planner.wording import (
    budget_words,
    chips_words,
    cost_words,
    days_words,
    framework_words,
    host_condition,
    mesh_words,
    slower_words,
    speed_words,
)

_WASTEFUL = 0.1  # an MFU that only too many chips for the batch can bring about
_WORTH_A_PACKAGE = 0.98  # of the best step


class Advice(NamedTuple):
    kind: str  # "fewer_chips", "more_chips", "batch", "unpin", "grad_dtype", "liger" or "deadline"
    sentence: str
    plan: Estimate
    changes: dict[str, Any]  # to the job's chips, its global_batch or its layout's keys


def with_batch(item: Advice, batch_tokens: float | None) -> Advice:
    """A batch in tokens may round another way on other chips. The advice then names the one that it needs."""
    job = item.plan.job
    if batch_tokens is None or workable_batch(batch_tokens, job.seq_len, job.chips) == job.global_batch:
        return item
    return item._replace(
        sentence=Sentence(
            item.sentence, f" Keep the batch at {job.global_batch:,} sequences (global_batch)."
        ),
        changes={**item.changes, "global_batch": job.global_batch},
    )


def _outcome(result: Estimate) -> str:
    how = f"{mesh_words(result.layout)} in {framework_words(result.layout)}"
    return f"{how} takes {speed_words(result)}{host_condition(result)}"


def with_smaller_weights(job: Job) -> Steps[list[str]]:
    """The first of LoRA and QLoRA that needs no offloading. They learn otherwise, so no plan takes them."""
    if (job.framework or usual_framework(job)) != TRANSFORMERS or (
        job.finetune and job.finetune.method == QLORA
    ):
        return []
    for method in (QLORA,) if job.finetune else (LORA, QLORA):
        finetune = job.finetune._replace(method=method) if job.finetune else Finetune(method)
        lighter = replace(job, finetune=finetune, layout={"framework": TRANSFORMERS, "offload": ()})
        if result := (yield from best_on(lighter, job.chips)):
            return [f"With {finetune.title}, it fits with no offloading: {_outcome(result)}."]
    return []


def with_liger(job: Job, best: Estimate) -> Steps[list[Advice]]:
    """No plan takes it unasked, since a release that lacks the model does nothing, and may overflow."""
    if best.framework != TRANSFORMERS or "liger_kernels" in job.layout or best.layout.liger_kernels:
        return []
    # Other plans need not load this stack.
    from shardwise.frameworks.transformers.features import suits_liger

    if not suits_liger(job.model):
        return []
    changes = {"liger_kernels": True}
    result = yield from best_on(job.pinned(**changes), job.chips, _WORTH_A_PACKAGE * best.step_time_s)
    if result is None:
        return []
    gain = slower_words(result.step_time_s, best.step_time_s)
    sentence = f"With `liger_kernels` on, it is {gain}, at {speed_words(result)}."
    return [Advice("liger", with_keys(sentence), result, changes)]


def idling(job: Job, best: Estimate | None) -> Steps[list[Advice]]:
    fewer = yield from faster_on_fewer(job, best)
    if fewer is None:
        return []
    chips = fewer.job.chips
    idle = f"Leaving {chips_words(job.chips - chips)} idle"
    gain = f"is {slower_words(fewer.step_time_s, best.step_time_s)}" if best else "works"
    return [
        Advice("fewer_chips", f"{idle} {gain}: on {chips:,}, {_outcome(fewer)}.", fewer, {"chips": chips})
    ]


def unpinned(job: Job) -> Steps[list[Advice]]:
    """For a job without a plan: each pin that alone stands in the way."""
    found = []
    for key in (key for key in (*SEARCHED, "framework") if key in job.layout):
        pins = {other: value for other, value in job.layout.items() if other != key}
        if result := (yield from best_on(replace(job, layout=pins), job.chips)):
            value = getattr(result.layout, key)
            change = Sentence(choice_words(key, value), " in place of ", value_words(key, job.layout[key]))
            sentence = Sentence("With ", change, f", {_outcome(result)}.")
            found.append(Advice("unpin", sentence, result, {key: value}))
    return found


def _batch_advice(result: Estimate) -> Advice:
    batch = result.job.global_batch
    sentence = f"With a batch of {batch:,} (`global_batch`), {_outcome(result)}."
    return Advice("batch", with_keys(sentence), result, {"global_batch": batch})


def remedies(job: Job, short_of_memory: bool) -> Steps[list[Advice]]:
    """For a job without a plan. Each is one change that gives it one."""
    found = yield from unpinned(job)
    if short_of_memory and Layout(**job.layout).grad_bytes > 2:
        narrow = {"grad_dtype": "bf16"}
        if result := (yield from best_on(replace(job, layout={**job.layout, **narrow}), job.chips)):
            found.append(Advice("grad_dtype", f"With gradients in bf16, {_outcome(result)}.", result, narrow))
    if short_of_memory or not found:
        if even := with_even_batch(job):
            if result := (yield from best_on(even, job.chips)):
                found.append(_batch_advice(result))
            else:
                short_of_memory = True
        found += yield from idling(job, None)
    if short_of_memory and (result := (yield from more_that_fit(job))):
        fits = "is sure to fit" if result.fits_is_sure else "fits"
        sentence = f"It {fits} on as few as {chips_words(result.job.chips)}, where {_outcome(result)}."
        found.append(Advice("more_chips", sentence, result, {"chips": result.job.chips}))
    return found


def with_room_to_grow(job: Job) -> Job:
    """Pins on all four degrees fix the number of chips. On another number, data parallelism gives way."""
    if not all(axis in job.layout for axis in LEVELS["meshes"]):
        return job
    return replace(job, layout={key: value for key, value in job.layout.items() if key != "dp"})


def deadline(job: Job, days: float) -> Steps[list[Advice]]:
    # A precomputed reference first makes one forward pass, which takes at most this share of the training.
    scoring = 1 / (job.training_pass.matmuls * job.epochs) if job.reference == PRECOMPUTED else 0.0
    result = yield from fewest_in_time(for_any_count(with_room_to_grow(job)), days / (1 + scoring))
    if result is None or result.days is None or job.run_tokens is None:
        return []
    goal, chips = f"{budget_words(job)} in {days_words(days)}", chips_words(result.job.chips)
    finish = f"{days_words(result.days)} in {framework_words(result.layout)} at {percent(result.mfu)} MFU"
    finish += f" and costs {cost}" if (cost := cost_words(result)) else ""
    if result.days <= days:
        sentence = f"With this batch, training on {goal} calls for {chips}: the run takes {finish}."
    else:
        sentence = f"With this batch, no number of chips trains on {goal}. "
        sentence += f"Gains fade beyond {chips}, where the run takes {finish}."
    if result.days > days or result.mfu < _WASTEFUL:
        sentence += " A larger batch would use them better."
    changes = {"chips": result.job.chips}
    if job.layout.get("dp", result.layout.dp) != result.layout.dp:
        changes["dp"] = dp = result.layout.dp
        gives_way = f" The pins fix the number of chips, so `dp` goes from {job.layout['dp']:,} to {dp:,}."
        sentence = Sentence(sentence, with_keys(gives_way))
    elif result.days > days and (listed := pins_words(job)):
        sentence = Sentence(sentence, " So might a layout that is not held to ", listed, ".")
    return [Advice("deadline", sentence, result, changes)]
