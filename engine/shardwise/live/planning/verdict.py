"""The answer, and the list of layouts behind it."""

from typing import cast

from shardwise.catalog.approximations import doubt
from shardwise.estimator.job import Job
from shardwise.estimator.workload import Workload
from shardwise.live.planning.markup import Html, button, joined, page_link, tag
from shardwise.live.planning.question import PIN_VARIABLES, Question
from shardwise.notation import percent, seconds, size
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.advice import Advice, pins_words
from shardwise.planner.search.batch import batch_note, workable_batch
from shardwise.planner.search.plan import Plan
from shardwise.planner.wording import (
    chips_words,
    framework_words,
    memory_words,
    mesh_words,
    setting_words,
    slower_words,
)
from shardwise.roofline import words
from shardwise.roofline.setup import Setup

# For each kind of bottleneck: the chapter's section, and the words of the link to it.
SECTIONS = {
    "compute": ("roofline", "the roofline"),
    "memory": ("fsdp", "memory and ZeRO"),
    "recompute": ("fsdp", "memory and ZeRO"),
    "offload": ("fsdp", "memory and ZeRO"),
    "optimizer": ("fsdp", "memory and ZeRO"),
    "dp": ("data-parallelism", "data parallelism"),
    "fsdp": ("fsdp", "FSDP"),
    "mixed": ("mixed", "FSDP with TP"),
    "pods": ("pods", "training across pods"),
    "tp": ("tensor-parallelism", "tensor parallelism"),
    "cp": ("context-parallelism", "context parallelism"),
    "ep": ("expert-parallelism", "expert parallelism"),
    **dict.fromkeys(("pp", "bubble", "imbalance"), ("pipelining", "pipelining")),
}


def _topic(result: Estimate) -> str:
    """A key of `SECTIONS`."""
    job, layout, kind = result.job, result.layout, result.bottleneck.kind
    if kind == "dp" and job.hardware.is_torus and Workload(job).mesh.domains > 1:
        return "pods"
    if kind == "dp" and layout.zero >= 2:
        return "mixed" if layout.tp > 1 else "fsdp"
    return kind


def bottleneck(result: Estimate) -> Html:
    section, topic = SECTIONS[_topic(result)]
    return joined(
        result.bottleneck.sentence, " The chapter explains ", page_link(topic, "index", section), "."
    )


def offer(advice: Advice, question: Question) -> Html:
    """The advice, with a button that takes it."""
    settings = {PIN_VARIABLES.get(key, key): value or "" for key, value in advice.changes.items()}
    chips = advice.changes.get("chips")
    job = advice.plan.job
    if workable_batch(question.batch_tokens, job.seq_len, job.chips) != job.global_batch:
        settings["B"] = job.batch_tokens  # or other chips would round it another way
    label = f"Plan for {chips_words(chips)}" if chips else "Make this change"
    taken = (
        None if chips == question.job.chips else button(label, settings, " ".join([advice.kind, *settings]))
    )
    return tag("p", advice.sentence, " ", taken, data_advice=advice.kind)


def job_note(question: Question) -> Html:
    """How the reader's numbers were taken."""
    job = question.job
    batch = batch_note(question.batch_tokens, job.global_batch, job.seq_len)
    whole = f"The batch is {job.global_batch:,} sequence{'s' * (job.global_batch > 1)}."
    domain = words.domain(cast(Setup, job.hardware))  # the words read only what hardware has too
    memory = f" Software gets {size(job.hardware.HBM)} of each chip’s memory."
    return tag("p", batch or whole, f" A {domain} holds {chips_words(job.hardware.domain)}.", memory)


def _held(job: Job) -> Html | None:
    if not (listed := pins_words(job)):
        return None
    return tag("p", f"This plan is held to {listed}. ", button("Let go", {"pins": ""}, "let go"))


def answer(plan: Plan) -> Html:
    lines = [tag("p.headline", plan.answer, data_step_time=plan.best and plan.best.step_time_s)]
    if best := plan.best:
        low, high = best.step_time_range_s
        likely = page_link(f"likely to take {seconds(low)} to {seconds(high)}", "accuracy")
        unlike = "" if best.error.like_measured_runs else ", though no measured run is quite like this one"
        real = joined(" A real step is ", likely, unlike, ".") if best.has_range else None
        lines.append(tag("p", bottleneck(best), real))
        lines += [tag("p", sentence) for sentence in (memory_words(best), *plan.alternatives())]
    if unsure := doubt(plan.job.model):
        lines.insert(0, tag("p", tag("strong", unsure), data_not_understood=""))
    return joined(*lines, *(tag("p", note) for note in plan.notes), _held(plan.job))


def _row(result: Estimate, rank: str, plan: Plan, chosen: bool) -> Html:
    name = button(mesh_words(result.layout), {"pick": rank}, rank, "pick", aria_pressed=str(chosen).lower())
    marks = {
        "simplest": result is plan.simplest,
        "safer": result is plan.safer,
        "does not fit": result is plan.closest,
    }
    badges = (joined(" ", tag("span.badge", mark)) for mark, applies in marks.items() if applies)
    behind = plan.best and result is not plan.best and slower_words(result.step_time_s, plan.best.step_time_s)
    return tag(
        "tr",
        tag("td.rank", rank),
        tag(
            "th",
            name,
            *badges,
            tag("small", f"{framework_words(result.layout)}: {setting_words(result.layout)}"),
            scope="row",
        ),
        tag("td", seconds(result.step_time_s), tag("small", behind or ("best" if plan.best else ""))),
        tag("td", percent(result.mfu)),
        tag("td", size(result.peak_memory_bytes)),
    )


def ranking(plan: Plan, chosen: Estimate | None) -> Html:
    results = [plan.closest] if plan.closest else plan.plans
    if not results:
        return tag("p.empty", "There is no layout to list.")
    names = ("Layout", "Step", "MFU", "Memory")
    head = tag("tr", tag("th.rank", "#", scope="col"), *(tag("th", name, scope="col") for name in names))
    rows = (_row(result, str(rank), plan, result is chosen) for rank, result in enumerate(results, 1))
    closest = tag("p.empty", "No layout fits. This one comes closest.") if plan.closest else None
    return joined(closest, tag("table.ranking", tag("thead", head), tag("tbody", *rows)))
