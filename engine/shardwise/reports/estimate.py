"""The report of one estimate, and what every answer says of its job."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from shardwise.catalog.approximations import doubt
from shardwise.job.adapters import adapter_params
from shardwise.job.job import Job
from shardwise.job.not_understood import ignored_warning
from shardwise.job.sentence import JobKey, Sentence, choice_words, separated
from shardwise.notation import count, number, percent, seconds, size, with_prefix
from shardwise.parallel.layout import Layout
from shardwise.planner.causes import Cause, causes
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import (
    budget_words,
    cost_words,
    fit_sentence,
    framework_words,
    mesh_words,
    setting_words,
    speed_words,
)
from shardwise.reports.document import (
    ChapterPointer,
    Fact,
    Facts,
    Inline,
    OnPage,
    Paragraph,
    Report,
    Section,
    Share,
    Strong,
    Warnings,
    paragraphs,
)
from shardwise.reports.wording import fit_verdict, goodput_words, job_words, memory_words, peak_words

TIME_NAMES = {axis: Sentence(JobKey(axis), " traffic, exposed") for axis in ("tp", "cp", "ep", "pp", "dp")}


def doubts(job: Job) -> Section:
    """What was not understood leads every answer. The page also says here what the user dismissed."""
    unsure, ignored = doubt(job.model), ignored_warning(job.ignore) if job.ignore else ""
    text = OnPage(Strong(f"{unsure} {ignored}".strip()), Strong(f"Warning: {unsure}") if unsure else None)
    return [Paragraph(text, data={"not_understood": ""})] if unsure or ignored else []


def job_notes(job: Job, notes: Sequence[str]) -> Section:
    """How the job was taken, and what its calibration changed."""
    return paragraphs([*notes, *job.corrections.moved], "aside")


def warnings(result: Estimate) -> Warnings:
    """Without the one that `doubts` has put first."""
    unsure = doubt(result.job.model)
    return Warnings([warning for warning in result.warnings if warning != unsure])


def layout_sentence(subject: str, layout: Layout) -> Inline:
    setting = f" in {framework_words(layout)}, with {setting_words(layout)}."
    return [f"{subject} is ", Strong(mesh_words(layout)), setting]


def chapter_pointer(cause: Cause) -> ChapterPointer:
    return ChapterPointer(cause.topic, cause.section, cause.numbers)


def bottleneck(result: Estimate) -> Inline:
    return [result.bottleneck.sentence, OnPage(chapter_pointer(causes(result, overflows=False)[0]))]


def _likely(result: Estimate, ends: tuple[float, float], unit: Callable[[float], str]) -> str:
    return f" (likely {unit(ends[0])} to {unit(ends[1])})" if result.has_range else ""


def _shares(
    parts: Mapping[str, float], names: Mapping[str, str], unit: Callable[[float], str]
) -> list[Share]:
    total = sum(parts.values())
    return [Share(names.get(name, name), unit(part), part / total) for name, part in parts.items() if part]


def _figures(result: Estimate) -> Iterator[Fact]:
    job = result.job
    step = seconds(result.step_time_s) + _likely(result, result.step_time_range_s, seconds)
    yield Fact("Step time", step, _shares(result.time._asdict(), TIME_NAMES, seconds))
    peak = f"{size(result.peak_memory_bytes)} of {size(job.hardware.HBM)}"
    peak += f"{_likely(result, result.peak_memory_range_bytes, size)}: {fit_verdict(result)}"
    yield Fact("Memory", peak, _shares(result.memory._asdict(), {}, size), memory_words(result))
    if result.host_memory_bytes:
        yield Fact(
            "Host", f"{size(result.host_memory_bytes)} a chip, of {size(result.capacity.host)} to spare"
        )
    if job.finetune:
        yield Fact("Adapters", f"{adapter_params(job.layers):,} parameters")
    rate = with_prefix(result.flops_per_s_per_chip, "FLOP/s")
    yield Fact("MFU", f"{percent(result.mfu)} of the {peak_words(result)} ({rate} a chip)")
    yield Fact("Tokens/s", f"{count(result.tokens_per_s)} ({number(result.tokens_per_s_per_chip)} a chip)")
    if result.days is not None:
        yield Fact("Days", f"{number(result.days)} for {budget_words(job)}")
        if cost := cost_words(result):
            yield Fact("Cost", cost)
        yield Fact("Goodput", goodput_words(result))


def figures(result: Estimate) -> Facts:
    """Where the time and the memory go, and what the whole run takes."""
    return Facts(list(_figures(result)))


def choices(layout: Layout, keys: Sequence[str]) -> Sentence:
    return separated(", ", (choice_words(key, getattr(layout, key)) for key in keys))


def verdict_lines(result: Estimate) -> Section:
    speed = f"It {'takes' if result.fits else 'would take'} about {speed_words(result)}."
    return [Paragraph(fit_sentence(result), "headline"), Paragraph(speed), Paragraph(bottleneck(result))]


def estimate_report(result: Estimate, notes: Sequence[str] = ()) -> Report:
    job, layout = result.job, result.layout
    keys = {
        "Layout": [key for key in Layout._fields if key in job.layout],
        # A default that turns a refinement off is not worth a word.
        "Defaults": [key for key in Layout._fields if key in result.defaulted and getattr(layout, key)],
    }
    chosen = Facts([Fact(label, choices(layout, named)) for label, named in keys.items() if named])
    return [
        doubts(job),
        verdict_lines(result),
        [Paragraph(job_words(job)), *job_notes(job, notes), chosen],
        [figures(result), warnings(result)],
    ]
