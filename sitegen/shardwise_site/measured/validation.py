"""Cross-validation: the folds, the baseline, and the errors' summary. The fitting itself is in tools/."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, median, quantiles
from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.estimator.flops import flops_per_token, peak_flops_per_s
from shardwise_site.measured.runs import Prediction, Run, measured_runs, predict

SCHEMES = ("by_row", "by_source")
ROW_FOLDS = 10
# The most that each summary of the cross-validated error should be.
TARGETS = {"time": {"mean": 0.12, "p90": 0.25}, "memory": {"mean": 0.12}}


class Errors(NamedTuple):
    """Of |predicted / measured − 1|."""

    runs: int
    mean: float
    median: float
    p90: float
    worst: float

    def missed(self, targets: Mapping[str, float]) -> list[str]:
        return [name for name, most in targets.items() if getattr(self, name) > most]


def summarize(errors: Iterable[float]) -> Errors:
    sizes = [abs(error) for error in errors]
    p90 = quantiles(sizes, n=10, method="inclusive")[-1] if len(sizes) > 1 else sizes[0]
    return Errors(len(sizes), fmean(sizes), median(sizes), p90, max(sizes))


def folds(scheme: str) -> dict[str, list[Run]]:
    """The runs that each fold leaves out. "by_row" deals them out in the table's order."""
    left_out: dict[str, list[Run]] = {}
    for index, run in enumerate(measured_runs()):
        left_out.setdefault({"by_row": str(index % ROW_FOLDS), "by_source": run.source}[scheme], []).append(
            run
        )
    return left_out


def training_runs(left_out: Sequence[Run]) -> list[Run]:
    ids = {run.id for run in left_out}
    return [run for run in measured_runs() if run.id not in ids]


def held_out_predictions(scheme: str, constants_of_fold: Mapping[str, Constants]) -> dict[str, Prediction]:
    return {
        run.id: predict(run, constants_of_fold[fold]) for fold, runs in folds(scheme).items() for run in runs
    }


def _time_at_peak_s(run: Run) -> float:
    job = run.job
    peak = peak_flops_per_s(job.hardware, job.layout.get("precision", "bf16"))
    return flops_per_token(job).total * job.batch_tokens / (job.chips * peak)


def baseline(training: Sequence[Run]) -> Callable[[Run], float]:
    """Step time from one utilisation for each chip type: the median of its runs, or of all if it has none."""
    seen: dict[str, list[float]] = {}
    for run in training:
        if run.step_time_s:
            seen.setdefault(run.job.hardware.name, []).append(_time_at_peak_s(run) / run.step_time_s)
    everything = [utilisation for chip in seen.values() for utilisation in chip]
    return lambda run: _time_at_peak_s(run) / median(seen.get(run.job.hardware.name, everything))


def held_out_baseline(scheme: str) -> dict[str, float]:
    predicted: dict[str, float] = {}
    for runs in folds(scheme).values():
        step_time_s = baseline(training_runs(runs))
        predicted |= {run.id: step_time_s(run) for run in runs}
    return predicted


def errors_of(quantity: str, predictions: Mapping[str, Prediction]) -> Errors:
    """`quantity` is a field of Prediction; runs that did not measure it are skipped."""
    pairs = [(getattr(predictions[run.id], quantity), getattr(run, quantity)) for run in measured_runs()]
    return summarize(predicted / measured - 1 for predicted, measured in pairs if measured)
