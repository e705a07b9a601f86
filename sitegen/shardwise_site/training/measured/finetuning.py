"""The estimator's errors on the published fine-tuning runs. Run as a module, it prints their table."""

from collections.abc import Iterator, Sequence

from shardwise.estimator.fitted import CONSTANTS
from shardwise_site.training.measured.runs import Run, finetuning_runs
from shardwise_site.training.measured.validation import fold_constants, summarize


def time_errors(runs: Sequence[Run]) -> list[float]:
    """Where a source has pre-training runs too, the constants are those that were fitted without it."""
    without = fold_constants()["by_source"]
    return [
        run.estimated_s(without.get(run.source.key, CONSTANTS)) / run.step_time_s - 1
        for run in runs
        if run.step_time_s
    ]


def memory_errors(runs: Sequence[Run]) -> list[float]:
    return [run.estimated_memory_bytes / run.memory_bytes - 1 for run in runs if run.memory_bytes]


def _cells(errors: Sequence[float]) -> str:
    if not errors:
        return "0 | | |"
    found = summarize(errors)
    return f"{found.runs} | {found.mean:.1%} | {found.p90:.0%} | {found.worst:.0%}"


def table() -> Iterator[str]:
    runs = finetuning_runs()
    adapted = [run for run in runs if run.job.finetune]
    groups = {one.source.label: [run for run in adapted if run.source == one.source] for one in adapted}
    groups["**LoRA and QLoRA**"] = adapted
    groups["All weights trained"] = [run for run in runs if not run.job.finetune]
    groups["**All runs**"] = list(runs)
    yield "| runs | timed | mean | 90th percentile | worst | with memory | mean | 90th percentile | worst |"
    yield "|---|" + "--:|" * 8
    for label, group in groups.items():
        yield f"| {label} | {_cells(time_errors(group))} | {_cells(memory_errors(group))} |"


if __name__ == "__main__":
    print("\n".join(table()))
