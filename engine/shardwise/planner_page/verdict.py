"""The answer, and the list of layouts behind it."""

from typing import cast

from shardwise.catalog.approximations import doubt
from shardwise.chapter.rooflines import words
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.variables import VARIABLES
from shardwise.job.batch import batch_note, workable_batch
from shardwise.job.job import ASSUMED_KEYS, Job
from shardwise.job.not_understood import ignored_warning
from shardwise.notation import count, percent, seconds, size
from shardwise.planner.estimate import Estimate
from shardwise.planner.review.causes import Cause, causes
from shardwise.planner.search.advice import Advice
from shardwise.planner.search.obstacles import pins_words
from shardwise.planner.search.plan import Plan
from shardwise.planner.wording import (
    chips_words,
    cost_words,
    days_words,
    fit_verdict,
    framework_words,
    listed,
    memory_words,
    mesh_words,
    peak_words,
    setting_words,
    slower_words,
)
from shardwise.planner_page.markup import Html, button, joined, page_link, tag
from shardwise.planner_page.question import Budget, Question
from shardwise.planner_page.variables import STATED_KEYS, in_labels, settings_of


def explained(cause: Cause) -> Html:
    """With a link that opens the chapter at this layout's degrees, as far as the chapter's ranges go."""
    numbers = {
        name: value
        for name, value in cause.numbers.items()
        if name not in ("B", "T") and value <= VARIABLES[name].high
    }
    link = page_link(cause.topic, "index", cause.section, numbers)
    return joined(cause.sentence, tag("span.pointer", " The chapter explains ", link, "."))


def bottleneck(result: Estimate) -> Html:
    return explained(causes(result, overflows=False)[0])


def unsure(job: Job) -> Html | None:
    said = f"{doubt(job.model)} {ignored_warning(job.ignore) if job.ignore else ''}".strip()
    return tag("p", tag("strong", said), data_not_understood="") if said else None


def offer(advice: Advice, question: Question) -> Html:
    """The advice, with a button that takes it."""
    settings = settings_of(advice.changes)
    chips = advice.changes.get("chips")
    job = advice.plan.job
    if workable_batch(question.batch_tokens, job.seq_len, job.chips) != job.global_batch:
        settings["B"] = str(job.batch_tokens)  # or other chips would round it another way
    label = f"Plan for {chips_words(chips)}" if chips else "Make this change"
    needless = advice.changes == {"chips": question.job.chips}
    taken = None if needless else button(label, settings, " ".join([advice.kind, *settings]))
    return tag("p", in_labels(advice.sentence), " ", taken, data_advice=advice.kind)


def tighter(plan: Plan) -> Html | None:
    said = plan.tighter_words()
    return tag("p.aside", said, " ", button("Fill the chips", {"headroom": "0"}, "tighter")) if said else None


def run_words(result: Estimate) -> str:
    """For an estimate whose job has a budget."""
    return f"Without interruptions, a run of {count(result.job.tokens or 0)} tokens {taking_words(result)}."


def taking_words(result: Estimate) -> str:
    cost = cost_words(result)
    return f"takes {days_words(result.days or 0)}{cost and f' and costs {cost}'}"


def _assumed(job: Job) -> str:
    """What the folded controls hold that is not usual, so that no plan rests on something out of sight."""
    keys = {key: job.layout[key] for key in STATED_KEYS if key in job.layout and key != "framework"}
    keys |= {key: getattr(job, key) for key in ASSUMED_KEYS if getattr(job, key) != getattr(Job, key)}
    phrases = [in_labels(f"{key} {text}").replace("_", " ") for key, text in settings_of(keys).items()]
    tuned = f" It fine-tunes with {job.finetune.title}." if job.finetune else ""
    return tuned + (f" It assumes {listed(phrases)}." if phrases else "")


def job_note(question: Question) -> Html:
    """How the reader's numbers were taken."""
    job = question.job
    batch = batch_note(question.batch_tokens, job.global_batch, job.seq_len)
    whole = f"The batch is {job.global_batch:,} sequence{'s' * (job.global_batch > 1)}."
    domain = words.domain(cast(Setup, job.hardware))  # the words read only what hardware has too
    said = tag("p", batch or whole, f" A {domain} holds {chips_words(job.hardware.domain)}.", _assumed(job))
    return joined(said, *(tag("p", warning, data_warning="") for warning in job.model.warnings))


def _held(job: Job) -> Html | None:
    if not (pins := pins_words(job)):
        return None
    return tag("p", f"This plan is held to {in_labels(pins)}. ", button("Let go", {"pins": ""}, "let go"))


def _peak_note(result: Estimate) -> str:
    """Narrower numbers raise the peak, so a faster step can have a lower MFU."""
    if not result.layout.is_quantized:
        return ""
    wide = percent(result.flops_per_s_per_chip / result.job.hardware.C)
    return f" That MFU is of the {peak_words(result)}; it is {wide} of the bf16 peak."


def answer(plan: Plan, budget: Budget) -> Html:
    headline = plan.answer if plan.best else in_labels(plan.answer)
    lines = [tag("p.headline", headline, data_step_time=plan.best and plan.best.step_time_s)]
    if best := plan.best:
        low, high = best.step_time_range_s
        likely = page_link(f"likely to take {seconds(low)} to {seconds(high)}", "accuracy")
        unlike = "" if best.error.like_measured_runs else ", though no measured run is quite like this one"
        real = joined(" A real step is ", likely, unlike, ".") if best.has_range else None
        lines.append(tag("p", run_words(budget.spent_on(best)), real, _peak_note(best)))
        lines.append(tag("p", bottleneck(best)))
        lines += [tag("p.aside", sentence) for sentence in (memory_words(best), *plan.alternatives())]
    return joined(unsure(plan.job), *lines, *(tag("p.aside", note) for note in plan.notes), _held(plan.job))


def _row(result: Estimate, rank: str, plan: Plan, chosen: bool) -> Html:
    name = button(mesh_words(result.layout), {"pick": rank}, rank, "pick", aria_pressed=str(chosen).lower())
    marks = {
        "simplest": result is plan.simplest,
        "safer": result is plan.safer,
        fit_verdict(result): not (result.fits and result.fits_is_sure) and result.has_range,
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
    names = ("Layout", "Step", joined("MFU", tag("small", f"of {peak_words(results[0])}")), "Memory")
    head = tag("tr", tag("th.rank", "#", scope="col"), *(tag("th", name, scope="col") for name in names))
    rows = (_row(result, str(rank), plan, result is chosen) for rank, result in enumerate(results, 1))
    closest = tag("p.empty", "There is no plan. This layout comes closest.") if plan.closest else None
    why = tag("p.aside.caption", order) if (order := plan.order_words()) else None
    return joined(closest, tag("table.ranking", tag("thead", head), tag("tbody", *rows)), why)
