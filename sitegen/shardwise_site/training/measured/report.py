"""Everything that the accuracy page shows of the published runs, from the record that the fit left."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, groupby
from statistics import fmean
from typing import NamedTuple

from shardwise_site.training.measured.runs import Publication, Run
from shardwise_site.training.measured.validation import (
    Errors,
    Estimated,
    recorded_estimates,
    source_weights,
    summarize,
)

# The most that the mean error in step time should be.
TARGETS = {"by_source": 0.13, "by_row": 0.10, "moe.by_row": 0.15}
_TIMES = ("by_source", "by_row", "fitted", "baseline")


class MeasuredAndEstimated(NamedTuple):
    """One quantity of one run, in seconds or bytes."""

    measured: float
    estimated: float

    @property
    def error(self) -> float:
        return self.estimated / self.measured - 1


@dataclass(frozen=True, eq=False)
class Row:
    key: str
    run: Run
    said: Estimated

    def time_by(self, scheme: str) -> MeasuredAndEstimated | None:
        measured = self.run.step_time_s
        return MeasuredAndEstimated(measured, getattr(self.said, f"{scheme}_s")) if measured else None

    @property
    def time(self) -> MeasuredAndEstimated | None:
        """The step time as estimated with its source left out of the fit."""
        return self.time_by("by_source")

    @property
    def memory(self) -> MeasuredAndEstimated | None:
        measured, estimated = self.run.memory_bytes, self.said.memory_bytes
        return MeasuredAndEstimated(measured, estimated) if measured and estimated else None

    @property
    def is_moe(self) -> bool:
        return self.said.is_moe


class Picks(NamedTuple):
    """A sweep's pick is the run that is estimated fastest among those estimated to fit."""

    sweeps: int
    slowdown: float  # the mean of its measured time over the sweep's best, where it ran
    out_of_memory: int
    pairs: int
    pairs_in_order: int


class SourceReport(NamedTuple):
    source: Publication
    rows: Sequence[Row]
    time: Errors | None
    memory: Errors | None
    memory_bias: float | None
    picks: Picks | None


@dataclass(frozen=True, kw_only=True)
class AccuracyReport:
    """Each source weighs the same."""

    rows: Sequence[Row]
    sources: Sequence[SourceReport]
    time: Mapping[str, Errors]  # for each of _TIMES, and for the first two after "moe."
    memory: Errors
    inside_range: float  # the share of runs inside the range that the other sources give them
    slowdown: float  # of the picks


def errors_of(rows: Sequence[Row], compare: Callable[[Row], MeasuredAndEstimated | None]) -> Errors:
    found = [(row.run, comparison.error) for row in rows if (comparison := compare(row))]
    return summarize([error for _, error in found], source_weights([run for run, _ in found]))


def picks_of(rows: Sequence[Row]) -> Picks | None:
    sweeps: dict[int, list[Row]] = {}
    for row in rows:
        if row.run.sweep:
            sweeps.setdefault(row.run.sweep, []).append(row)
    slowdowns, out_of_memory, orders = [], 0, []
    for sweep in sweeps.values():
        times, fitting = [row.time for row in sweep if row.time], [row for row in sweep if row.said.fits]
        if len(sweep) < 2 or not times or not fitting:
            continue
        pick = min(fitting, key=lambda row: row.said.by_source_s or 0.0)
        if pick.time:
            slowdowns.append(pick.time.measured / min(time.measured for time in times))
        out_of_memory += pick.run.out_of_memory
        # Runs that a job cannot tell apart get one estimate, and so have no order.
        pairs = [(a, b) for a, b in combinations(times, 2) if a.estimated != b.estimated]
        orders += [(a.measured < b.measured) == (a.estimated < b.estimated) for a, b in pairs]
    if not slowdowns:
        return None
    return Picks(len(slowdowns) + out_of_memory, fmean(slowdowns), out_of_memory, len(orders), sum(orders))


def _source_report(source: Publication, rows: Sequence[Row]) -> SourceReport:
    memories = [row.memory.error for row in rows if row.memory]
    return SourceReport(
        source,
        rows,
        errors_of(rows, lambda row: row.time) if any(row.time for row in rows) else None,
        summarize(memories) if memories else None,
        fmean(memories) if memories else None,
        picks_of(rows),
    )


def _time_errors(rows: Sequence[Row], scheme: str) -> Errors:
    return errors_of(rows, lambda row: row.time_by(scheme))


def source_reports(estimates: Mapping[Run, Estimated]) -> list[SourceReport]:
    sources = []
    for source, recorded in groupby(estimates.items(), lambda item: item[0].source):
        own = [Row(f"{source.key}-{number}", *item) for number, item in enumerate(recorded, 1)]
        sources.append(_source_report(source, own))
    return sources


@cache
def accuracy_report() -> AccuracyReport:
    sources = source_reports(recorded_estimates())
    rows = [row for one in sources for row in one.rows]
    moe, timed = [row for row in rows if row.is_moe], [(row, row.time) for row in rows if row.time]
    weights = source_weights([row.run for row, _ in timed])
    return AccuracyReport(
        rows=rows,
        sources=sources,
        time={name: _time_errors(rows, name) for name in _TIMES}
        | {f"moe.{name}": _time_errors(moe, name) for name in _TIMES[:2]},
        memory=errors_of(rows, lambda row: row.memory),
        inside_range=sum(
            weight
            for weight, (row, time) in zip(weights, timed, strict=True)
            if abs(time.error) <= (row.said.time_error or 0.0)
        ),
        slowdown=fmean(one.picks.slowdown for one in sources if one.picks),
    )
