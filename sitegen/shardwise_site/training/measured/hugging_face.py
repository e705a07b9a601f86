"""The estimator's errors on the published runs of the Hugging Face stack, and on its traces.

Run as a module, it prints the tables of docs/accuracy.md. With `--runs` it first lists every run.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import CONSTANTS
from shardwise.parallel.layout import TRANSFORMERS
from shardwise_site.training.measured.records import records_of
from shardwise_site.training.measured.runs import ALLOCATED, Publication, Run, transformers_runs
from shardwise_site.training.measured.validation import Estimated, source_weights, stack_fold_constants


class Scored(NamedTuple):
    """A run's errors, with its source left out of the fit."""

    run: Run
    time: float | None
    memory: float | None
    fits: bool | None  # None where its card is not stated

    @property
    def said(self) -> Estimated:
        time_s = None if self.time is None else (1 + self.time) * (self.run.step_time_s or 0)
        memory = None if self.memory is None else self.run.estimated_memory_bytes
        return Estimated(None, None, time_s, None, None, memory, bool(self.fits), self.run.job.model.is_moe)

    @property
    def verdict_is_right(self) -> bool:
        return self.fits != self.run.out_of_memory


class Score(NamedTuple):
    title: str
    runs: int
    found: float
    target: float
    is_error: bool  # or else a share, of which more is better

    @property
    def is_met(self) -> bool:
        return self.found <= self.target if self.is_error else self.found >= self.target


class SourceScore(NamedTuple):
    source: Publication
    time: Sequence[float]
    memory: Sequence[float]
    memory_kinds: Sequence[str]
    judged: int
    judged_rightly: int


def scored_runs(without: Mapping[str, Constants]) -> list[Scored]:
    """`without` has, for each source, the constants that were fitted without it."""
    return [
        Scored(
            run,
            run.step_time_s and run.estimated_s(without.get(run.source.key, CONSTANTS)) / run.step_time_s - 1,
            run.memory_bytes and run.estimated_memory_bytes / run.memory_bytes - 1,
            run.estimated_to_fit if run.chip_is_stated else None,
        )
        for run in transformers_runs()
    ]


@cache
def published_scores() -> list[Scored]:
    return scored_runs(stack_fold_constants())


def mean_size(errors: Sequence[float], weights: Sequence[float] | None = None) -> float:
    return fmean(map(abs, errors), weights)


def _trace_scores() -> Iterator[Score]:
    for title, set_aside in (("that shaped the model", False), ("that were set aside", True)):
        records = [record for record in records_of(TRANSFORMERS) if record.set_aside == set_aside]
        if errors := [error for record in records if (error := record.memory_error) is not None]:
            yield Score(f"peak memory, against traces {title}", len(errors), mean_size(errors), 0.04, True)


def scores(rows: Sequence[Scored]) -> list[Score]:
    """In step time each source weighs the same."""
    peaks = [row.memory for row in rows if row.memory is not None and row.run.memory_kind == ALLOCATED]
    times = {row.run: row.time for row in rows if row.time is not None}
    time_error = mean_size(list(times.values()), source_weights(list(times)))
    failed, ran = (
        [row.verdict_is_right for row in rows if row.fits is not None and row.run.out_of_memory == failure]
        for failure in (True, False)
    )
    return [
        *_trace_scores(),
        Score("peak memory, against measured allocated peaks", len(peaks), mean_size(peaks), 0.08, True),
        Score("step time, with its source left out of the fit", len(times), time_error, 0.2, True),
        Score("runs out of memory that were foreseen", len(failed), fmean(failed), 0.85, False),
        Score("runs that ran and are said to fit", len(ran), fmean(ran), 0.9, False),
    ]


def source_scores(rows: Sequence[Scored]) -> Iterator[SourceScore]:
    for source, alike in groupby(rows, lambda row: row.run.source):
        own = list(alike)
        verdicts = [row.verdict_is_right for row in own if row.fits is not None]
        yield SourceScore(
            source,
            [row.time for row in own if row.time is not None],
            [row.memory for row in own if row.memory is not None],
            sorted({row.run.memory_kind for row in own if row.run.memory_kind}),
            len(verdicts),
            sum(verdicts),
        )


def targets_table(rows: Sequence[Scored]) -> str:
    lines = (f"| {one.title} | {one.runs} | {one.found:.1%} | {one.target:.0%} |\n" for one in scores(rows))
    return "| under `transformers` | runs | result | target |\n|---|--:|--:|--:|\n" + "".join(lines)


def _error_cells(errors: Sequence[float]) -> str:
    return f"{len(errors)} | {mean_size(errors):.0%} | {fmean(errors):+.0%}" if errors else "0 | |"


def sources_table(rows: Sequence[Scored]) -> str:
    head = "| source | timed | error | bias | peaks | error | bias | its memory is | verdicts right |\n"
    lines = (
        f"| {one.source.label} | {_error_cells(one.time)} | {_error_cells(one.memory)} | "
        f"{', '.join(one.memory_kinds)} | {one.judged_rightly} of {one.judged} |\n"
        for one in source_scores(rows)
    )
    return f"{head}|---|{'--:|' * 6}---|--:|\n{''.join(lines)}"


def _run_line(place: int, row: Scored) -> str:
    run, job, layout = row.run, row.run.job, row.run.layout
    method = job.finetune.method if job.finetune else "full"
    time = "" if row.time is None else f" {run.step_time_s:.3g} s {row.time:+.0%}"
    memory = "" if row.memory is None else f" {(run.memory_bytes or 0) / 1e9:.1f} GB {row.memory:+.0%}"
    return (
        f"{place} {run.source.key}: {job.model.name} {job.objective} {method}, "
        f"{job.chips}×{job.hardware.name}, {layout.microbatch}×{job.seq_len}, {layout.framework} "
        f"{layout.sharding} zero {layout.zero} cp {layout.cp}:{time}{memory}"
        f"{'' if row.fits is None or row.verdict_is_right else ' WRONG VERDICT'}"
    )


if __name__ == "__main__":
    found = published_scores()
    if "--runs" in sys.argv:
        print(*(_run_line(place, row) for place, row in enumerate(found)), sep="\n")
    print(sources_table(found), targets_table(found), sep="\n")
