"""Cross-validation: the folds, the record of their estimates, and the errors' summary."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.estimator.fitted import CONSTANTS
from shardwise_site.training.measured.runs import Run, measured_runs

VALIDATION = Path(__file__).with_name("validation.json")  # written by tools/fit_constants.py
SCHEMES = ("by_row", "by_source")
ROW_FOLDS = 10


class Estimated(NamedTuple):
    """What the estimator said of a run. A figure is None where the run did not measure it."""

    fitted_s: float | None  # with the constants in use, which may have seen this run
    by_row_s: float | None  # with its fold of rows left out of the fit
    by_source_s: float | None  # with its whole source left out
    baseline_s: float | None  # from the median utilisation of its chip in the other sources
    time_error: float | None  # the range that an estimate of it states
    memory_bytes: float | None
    fits: bool
    is_moe: bool


class Errors(NamedTuple):
    """Statistics of |estimated / measured − 1|."""

    runs: int
    mean: float
    median: float
    p90: float
    worst: float


class Coverage(NamedTuple):
    """How many of one source's peaks, of one kind of run, lie under the top of their stated range."""

    kind: str
    source: str
    published: bool  # or else counted by a framework's own code
    peaks: int
    covered: int
    covered_unseen: int  # by the ranges that the other sources give


def source_weights(runs: Sequence[Run]) -> list[float]:
    """They add up to 1, and each source's runs to the same share."""
    counts = Counter(run.source for run in runs)
    return [1 / (len(counts) * counts[run.source]) for run in runs]


def percentile(values: Sequence[float], share: float, weights: Sequence[float] | None = None) -> float:
    """The least value that so much of the weight does not exceed."""
    pairs = sorted(zip(values, weights or [1 / len(values)] * len(values), strict=True))
    reached = accumulate(weight for _, weight in pairs)
    return next(value for below, (value, _) in zip(reached, pairs, strict=True) if below >= share - 1e-9)


def summarize(errors: Iterable[float], weights: Sequence[float] | None = None) -> Errors:
    sizes = [abs(error) for error in errors]
    median, p90 = (percentile(sizes, share, weights) for share in (0.5, 0.9))
    return Errors(len(sizes), fmean(sizes, weights), median, p90, max(sizes))


def folds(scheme: str) -> dict[str, list[Run]]:
    """The timed runs that each fold leaves out. "by_row" deals them out in the tables' order."""
    left_out: dict[str, list[Run]] = {}
    for index, run in enumerate(run for run in measured_runs() if run.step_time_s):
        left_out.setdefault(str(index % ROW_FOLDS) if scheme == "by_row" else run.source.key, []).append(run)
    return left_out


@cache
def recorded_estimates() -> dict[Run, Estimated]:
    rows = json.loads(VALIDATION.read_bytes())["runs"]
    return {run: Estimated(*row) for run, row in zip(measured_runs(), rows, strict=True)}


def timed_runs_by_trait() -> dict[str, int]:
    counts: dict[str, int] = json.loads(VALIDATION.read_bytes())["traits"]
    return counts


def recorded_coverage() -> list[Coverage]:
    return [Coverage(*row) for row in json.loads(VALIDATION.read_bytes())["coverage"]]


def fold_constants() -> dict[str, dict[str, Constants]]:
    """For each scheme, those of the fit without each of its folds."""
    record = json.loads(VALIDATION.read_bytes())["constants"]
    return {scheme: {fold: Constants(*row) for fold, row in record[scheme].items()} for scheme in SCHEMES}


def stack_fold_constants() -> dict[str, Constants]:
    """For each timed source of the Hugging Face stack, those of the fit without it."""
    record = json.loads(VALIDATION.read_bytes())["stack"]
    return {source: CONSTANTS._replace(**own) for source, own in record.items()}
