"""Everything that the accuracy page shows, computed by the estimator as it stands."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from shardwise.estimator.constants import Constants
from shardwise.planner.estimate import Estimate, estimate
from shardwise_site.measured.runs import VALIDATION, Prediction, Run, measured_runs
from shardwise_site.measured.validation import (
    SCHEMES,
    Errors,
    errors_of,
    held_out_baseline,
    held_out_predictions,
    summarize,
)

WORST_TIMES, WORST_MEMORIES = 6, 3


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One quantity of one run, in seconds or bytes."""

    measured: float
    fitted: float  # with the constants in use, which have seen this run
    by_row: float  # with this run's fold left out of the fit
    by_source: float  # with every run of its source left out

    @property
    def error(self) -> float:
        """Cross-validated by row; positive where the estimate is too high."""
        return self.by_row / self.measured - 1

    @property
    def unseen_error(self) -> float:
        """The same, with the run's whole source left out."""
        return self.by_source / self.measured - 1


@dataclass(frozen=True, kw_only=True)
class Row:
    run: Run
    estimate: Estimate
    time: Comparison | None
    memory: Comparison | None
    baseline_s: Mapping[str, float]  # for "by_row" and "by_source"


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Timed runs that share a model, hardware and chip count, compared by tokens a second."""

    measured_order: tuple[Row, ...]  # fastest first
    predicted_order: tuple[Row, ...]  # cross-validated by row
    pairs: int
    pairs_in_order: int


@dataclass(frozen=True, kw_only=True)
class Miss:
    row: Row
    quantity: str  # "time" or "memory"
    error: float
    likely_cause: str


@dataclass(frozen=True, kw_only=True)
class AccuracyReport:
    rows: tuple[Row, ...]
    time: Mapping[str, Errors]  # for "fitted", "by_row" and "by_source"
    memory: Mapping[str, Errors]
    baseline: Mapping[str, Errors]  # step time, for "by_row" and "by_source"
    time_by_source: Mapping[str, Errors]  # each source's runs, with that source left out
    rankings: tuple[Ranking, ...]
    worst: tuple[Miss, ...]
    ran_but_estimated_not_to_fit: tuple[Row, ...]


def fold_constants(scheme: str) -> dict[str, Constants]:
    record = json.loads(VALIDATION.read_text(encoding="utf-8"))
    return {fold: Constants(**values) for fold, values in record[scheme]["constants"].items()}


def _comparison(
    run: Run, quantity: str, predictions: Mapping[str, Mapping[str, Prediction]]
) -> Comparison | None:
    measured = getattr(run, quantity)
    predicted = {name: getattr(found[run.id], quantity) for name, found in predictions.items()}
    return Comparison(measured=measured, **predicted) if measured else None


def _rankings(rows: tuple[Row, ...]) -> tuple[Ranking, ...]:
    groups: dict[object, list[tuple[float, float, Row]]] = {}
    for row in rows:
        if row.time:
            job, model = row.run.job, row.run.job.model
            # Sources spell one model's name differently, so its shape identifies it.
            key = model.layers, model.hidden, model.ffn, model.experts, model.vocab, job.hardware, job.chips
            per_token = row.time.measured / job.batch_tokens, row.time.by_row / job.batch_tokens
            groups.setdefault(key, []).append((*per_token, row))
    return tuple(
        Ranking(
            measured_order=tuple(entry[2] for entry in sorted(group, key=lambda entry: entry[0])),
            predicted_order=tuple(entry[2] for entry in sorted(group, key=lambda entry: entry[1])),
            pairs=len(group) * (len(group) - 1) // 2,
            pairs_in_order=sum((a[0] < b[0]) == (a[1] < b[1]) for a, b in combinations(group, 2)),
        )
        for group in groups.values()
        if len(group) > 1
    )


def _worst(rows: tuple[Row, ...], quantity: str, how_many: int) -> list[Miss]:
    misses = [
        Miss(row=row, quantity=quantity, error=found.error, likely_cause=row.run.caveats[0])
        for row in rows
        if (found := getattr(row, quantity))
    ]
    return sorted(misses, key=lambda miss: -abs(miss.error))[:how_many]


@cache
def accuracy_report() -> AccuracyReport:
    runs = measured_runs()
    estimates = {run.id: estimate(run.job) for run in runs}
    predictions = {
        "fitted": {
            key: Prediction(found.step_time_s, found.peak_memory_bytes) for key, found in estimates.items()
        },
        **{scheme: held_out_predictions(scheme, fold_constants(scheme)) for scheme in SCHEMES},
    }
    baselines = {scheme: held_out_baseline(scheme) for scheme in SCHEMES}
    rows = tuple(
        Row(
            run=run,
            estimate=estimates[run.id],
            time=_comparison(run, "step_time_s", predictions),
            memory=_comparison(run, "peak_memory_bytes", predictions),
            baseline_s={scheme: baselines[scheme][run.id] for scheme in SCHEMES},
        )
        for run in runs
    )
    unseen: dict[str, list[float]] = {}
    for row in rows:
        if row.time:
            unseen.setdefault(row.run.source, []).append(row.time.unseen_error)
    return AccuracyReport(
        rows=rows,
        time={name: errors_of("step_time_s", found) for name, found in predictions.items()},
        memory={name: errors_of("peak_memory_bytes", found) for name, found in predictions.items()},
        baseline={
            scheme: summarize(row.baseline_s[scheme] / row.time.measured - 1 for row in rows if row.time)
            for scheme in SCHEMES
        },
        time_by_source={source: summarize(errors) for source, errors in unseen.items()},
        rankings=_rankings(rows),
        worst=(*_worst(rows, "time", WORST_TIMES), *_worst(rows, "memory", WORST_MEMORIES)),
        ran_but_estimated_not_to_fit=tuple(row for row in rows if not row.estimate.fits),
    )
