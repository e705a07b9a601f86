"""The report of a plan: its verdict, the layouts that may be wiser, its advice and its ranking."""

from shardwise.estimator.workload import Workload
from shardwise.job.sentence import Sentence, choice_words
from shardwise.notation import percent, seconds
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.ranking.safety import crossing_words
from shardwise.planner.search.result import Plan, answer_sentences
from shardwise.planner.trust import unmeasured_traits
from shardwise.planner.wording import framework_words, layout_words, mesh_words, setting_words, slower_words
from shardwise.reports.document import (
    Inline,
    OnPage,
    PageLink,
    Paragraph,
    Report,
    Section,
    in_turn,
    paragraphs,
)
from shardwise.reports.estimate import bottleneck, doubts, job_notes, warnings
from shardwise.reports.ranking import ranking
from shardwise.reports.wording import (
    fit_words,
    format_words,
    goodput_words,
    job_words,
    margin_words,
    memory_words,
    peak_words,
    run_words,
    step_range_words,
)

_LOSSLESS = 0.995  # a goodput above this is not worth a word
_THEORY_ALONE = (
    "a zero-bubble schedule",
    "ZeRO-3 in a pipeline",
    "weights or optimizer state offloaded",
    "activations offloaded over a GPU's PCIe link",
)


def _untried(result: Estimate) -> str:
    """A choice that the estimator favours on theory alone, if the layout makes one."""
    unmeasured = unmeasured_traits(Workload(result.job), result.layout)
    return next((trait for trait in unmeasured if trait in _THEORY_ALONE), "")


def _rival_words(rival: Estimate, best: Estimate) -> str:
    return f"{layout_words(rival.layout)}, {slower_words(rival.step_time_s, best.step_time_s)}"


def alternatives(plan: Plan) -> list[str]:
    """Sentences on listed layouts that may be a wiser choice than the best."""
    best, said = plan.best, []
    if best and (untried := _untried(best)):
        usual = next((result for result in plan.plans if not _untried(result)), None)
        if usual and usual is not plan.simplest:
            said.append(f"No measured run has {untried}. Without it: {_rival_words(usual, best)}.")
    if best and plan.simplest and plan.simplest is not best:
        said.append(f"Simpler, and within the estimate’s error: {_rival_words(plan.simplest, best)}.")
    if best and plan.safer:
        rival = f"{_rival_words(plan.safer, best)}. It {fit_words(plan.safer)}"
        said.append(f"Safer, and within the estimate’s error: {rival}{crossing_words(plan.safer, best)}.")
    return said


def tighter_words(plan: Plan) -> str | None:
    if not (plan.best and plan.tighter):
        return None
    layout, gain = plan.tighter.layout, slower_words(plan.tighter.step_time_s, plan.best.step_time_s)
    return (
        f"Faster, but it may run out of memory: {mesh_words(layout)} in {framework_words(layout)} "
        f"({setting_words(layout)}), {gain}. It has {margin_words(plan.tighter)}. "
        "A headroom of 0 plans such layouts."
    )


def precision_words(plan: Plan, control: str | None = None) -> str | None:
    """On the page, a `control` takes the place of the key to set."""
    if not (plan.best and plan.faster_precision):
        return None
    faster = plan.faster_precision
    name, gain = format_words(faster), slower_words(faster.step_time_s, plan.best.step_time_s)
    return Sentence(
        f"In {name}, a step would be {gain}, at {seconds(faster.step_time_s)}. That can change what the "
        "model learns, so it is yours to choose: ",
        control or Sentence(choice_words("precision", faster.layout.precision), "."),
    )


def _speed(best: Estimate, whole_run: Estimate | None) -> Inline:
    """What qualifies the answer's step time and MFU."""
    sentences: list[Inline] = [run_words(whole_run)] if whole_run else []
    if best.has_range:
        # Off the page, a warning says so.
        unlike = None if best.error.like_measured_runs else ", though no measured run is quite like this one"
        sentences.append(
            ["A real step is ", PageLink(step_range_words(best), "accuracy"), OnPage(unlike), "."]
        )
    if best.layout.is_quantized:
        # Narrower numbers raise the peak, so a faster step can have a lower MFU.
        wide = percent(best.flops_per_s_per_chip / best.job.hardware.C)
        sentences.append(f"That MFU is of the {peak_words(best)}; it is {wide} of the bf16 peak.")
    return in_turn(sentences, " ")


def reasons(plan: Plan, whole_run: Estimate | None = None) -> Section:
    """`whole_run` is the best layout with a token budget, where the plan's own job was kept without one."""
    best = plan.best
    if best is None:
        return []
    loses_time = best.days is not None and best.goodput.share < _LOSSLESS
    goodput = [goodput_words(best)] if loses_time else []
    asides = paragraphs([memory_words(best), *goodput, *alternatives(plan)], "aside")
    return [Paragraph(_speed(best, whole_run)), Paragraph(bottleneck(best)), *asides]


def answer_lines(plan: Plan) -> Section:
    """The answer, with a line for each question."""
    best = plan.best
    first, *others = answer_sentences(best) if best and best.leaves_headroom else [plan.answer]
    return [Paragraph(first, "headline"), *paragraphs(others)]


def plan_report(plan: Plan) -> Report:
    asides = [Paragraph(words, "aside") for words in (tighter_words(plan), precision_words(plan))]
    return [
        doubts(plan.job),
        [*answer_lines(plan), *paragraphs([item.sentence for item in plan.advice])],
        [Paragraph(job_words(plan.job)), *job_notes(plan.job, plan.notes), *ranking(plan)],
        [*reasons(plan), *asides, warnings(plan.best)] if plan.best else [],
    ]
