"""Markdown for a design document: the first layout in full, the others beside it, and the job to rerun."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from shardwise.catalog.approximations import doubt
from shardwise.frameworks.common.text import file_of, job_title, one_line
from shardwise.notation import count, number, percent, seconds, size
from shardwise.parallel.layout import Layout, spelt
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import cost_words, goodput_words, likely_words, memory_words, peak_words
from shardwise.reports.export.job_file import job_toml

# CommonMark's inline marks, and GitHub's: tables, struck text, maths, emoji, mentions and bare links.
_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$@{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_ALWAYS_LISTED = ("framework", "tp", "pp", "dp", "zero", "microbatch", "recompute")
_TRAFFIC = {axis: f"{axis.upper()} traffic, exposed" for axis in ("tp", "cp", "ep", "pp", "dp")}


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> list[str]:
    rule = [{"l": "---", "r": "--:"}[side] for side in align]
    return [f"| {' | '.join(cells)} |" for cells in (head, rule, *rows)]


def _choice(layout: Layout, key: str) -> str:
    return spelt(getattr(layout, key))


def _summary(result: Estimate) -> list[str]:
    job, layout = result.job, result.layout
    usual = Layout()
    stated = [
        key for key in Layout._fields if key in _ALWAYS_LISTED or _choice(layout, key) != _choice(usual, key)
    ]
    memory_range = " to ".join(map(size, result.peak_memory_range_bytes))
    facts = {
        **({"Fine-tuning": _escaped(job.finetune.description)} if job.finetune else {}),
        "Batch": f"{job.global_batch:,} × {job.seq_len:,} tokens a step",
        "Layout": ", ".join(f"`{key}` {_choice(layout, key)}" for key in stated),
        "Step time": seconds(result.step_time_s) + likely_words(result, result.step_time_range_s, seconds),
        "Memory": memory_words(result) + f" The peak is likely to be {memory_range}." * result.has_range,
        "MFU": f"{percent(result.mfu)} of the {peak_words(result)}",
        "Tokens/s": f"{count(result.tokens_per_s)} ({number(result.tokens_per_s_per_chip)} a chip)",
    }
    if job.tokens is not None and result.days is not None:
        facts["Days"] = f"{number(result.days)} for {count(job.tokens)} tokens, uninterrupted"
    if cost := cost_words(result):
        facts["Cost"] = cost
    if result.days is not None:
        facts["Goodput"] = goodput_words(result)
    if moved := job.corrections.moved:
        facts["Calibration"] = " ".join(moved)
    return [f"- **{label}:** {fact}" for label, fact in facts.items()]


def _split(
    title: str, parts: Mapping[str, float], labels: Mapping[str, str], unit: Callable[[float], str]
) -> list[str]:
    total = sum(parts.values())
    rows = [
        (labels.get(name, name), unit(part), f"{part / total:.1%}") for name, part in parts.items() if part
    ]
    return _table(("part", title, "share"), rows, "lrr")


def _fits_word(result: Estimate) -> str:
    if not result.fits:
        return "no"
    return "yes" if result.fits_is_sure else "maybe"


def _comparison(estimates: Sequence[Estimate]) -> list[str]:
    keys = [
        key
        for key in Layout._fields
        if key in _ALWAYS_LISTED or len({_choice(result.layout, key) for result in estimates}) > 1
    ]
    priced = all(result.cost is not None for result in estimates)
    head = (
        "rank",
        "chips",
        *(f"`{key}`" for key in keys),
        "step time",
        *["cost"] * priced,
        "MFU",
        "memory",
        "fits",
        "bottleneck",
    )
    rows = [
        (
            str(rank),
            f"{result.job.chips:,}",
            *(_choice(result.layout, key) for key in keys),
            seconds(result.step_time_s),
            *[count(result.cost or 0)] * priced,
            percent(result.mfu),
            size(result.peak_memory_bytes),
            _fits_word(result),
            result.bottleneck.kind,
        )
        for rank, result in enumerate(estimates, 1)
    ]
    return _table(head, rows, "r" * (len(head) - 2) + "ll")


def write(estimates: Sequence[Estimate]) -> str:
    best = estimates[0]
    paragraphs = [
        [f"# {_escaped(job_title(best.job))}"],
        [_escaped(best.bottleneck.sentence)],
        _summary(best),
        ["These are Shardwise's estimates, not measurements."],
        ["## Where time and memory go"],
        _split("time in a step", best.time._asdict(), _TRAFFIC, seconds),
        _split("memory on the heaviest chip", best.memory._asdict(), {}, size),
    ]
    if unsure := doubt(best.job.model):
        paragraphs.insert(0, [f"**{_escaped(unsure)}**"])
    if best.warnings:
        paragraphs += [["## Warnings"], [f"- {_escaped(warning)}" for warning in best.warnings]]
    if len(estimates) > 1:
        paragraphs += [["## Layouts compared"], _comparison(estimates)]
    paragraphs += [
        ["## To reproduce"],
        ["Save this as `job.toml` and run `shardwise estimate job.toml`."],
        ["```toml", *job_toml(best).splitlines(), "```"],
    ]
    return file_of(*paragraphs)
