"""Fit the estimator's constants to the measured runs, and cross-validate the fit.

Run `python tools/fit_constants.py` after any change to the estimator, the hardware presets or the runs.
It rewrites engine/shardwise/estimator/fitted.py and sitegen/shardwise_site/measured/validation.json.
"""

import json
from collections.abc import Callable, Sequence
from math import log
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shardwise.estimator import fitted
from shardwise.estimator.constants import Constants
from shardwise.estimator.workload import Workload
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.planner.trust import memory_evidence, traits
from shardwise_site.measured.records import records_of
from shardwise_site.measured.runs import VALIDATION, Run, measured_runs, predict
from shardwise_site.measured.validation import (
    SCHEMES,
    errors_of,
    folds,
    held_out_predictions,
    summarize,
    training_runs,
)

Vector = NDArray[np.float64]

LEAST_MEMORY_ERROR = 0.03  # a handful of checks cannot vouch for less
NOISE = 0.07  # how far two honest runs of one job differ, across frameworks and clusters
# One standard deviation of each prior, as a factor. For a share it applies to the odds, so it stays under 1.
SPREAD = {
    **dict.fromkeys(Constants._fields, 1.7),
    **{name: 1.08 for name in Constants._fields if name.startswith("matmul_")},
    "nvlink_rate": 1.25,
    "scale_out_rate": 1.25,
}
SHARES = {
    "fp8_rate",
    "attention_rate",
    "operand_traffic",
    "compiler_fusion",
    "activation_overlap",
    "weight_overlap",
}


def constants_at(deviations: Vector) -> Constants:
    """The constants that lie so many standard deviations from their priors."""
    values = {}
    for (name, prior), deviation in zip(Constants()._asdict().items(), deviations, strict=True):
        factor = SPREAD[name] ** float(deviation)
        values[name] = prior * factor / (1 - prior + prior * factor) if name in SHARES else prior * factor
    return Constants(**values)


def misfits(runs: Sequence[Run], constants: Constants) -> Vector:
    """Errors in units of the noise, under a Huber loss so that one odd run cannot drag the rest."""
    errors = (
        np.array(
            [log(predict(run, constants).step_time_s / run.step_time_s) for run in runs if run.step_time_s]
        )
        / NOISE
    )
    return np.asarray(np.sign(errors) * np.sqrt(8 * (np.sqrt(1 + errors**2 / 4) - 1)))


def least_squares(residuals: Callable[[Vector], Vector], size: int) -> Vector:
    """Gauss-Newton from zero, halving any step that does not help."""
    point, nudge = np.zeros(size), 1e-3
    here = residuals(point)
    for _ in range(12):
        slopes = np.column_stack([(residuals(point + nudge * axis) - here) / nudge for axis in np.eye(size)])
        step = np.linalg.lstsq(slopes, -here)[0]
        for _ in range(6):
            there = residuals(point + step)
            if there @ there < here @ here:
                break
            step /= 2
        gain = here @ here - there @ there
        if gain > 0:
            point, here = point + step, there
        if gain < 0.01:
            break
    return point


def fit(runs: Sequence[Run]) -> Constants:
    """The most probable constants, given the priors and these runs alone."""
    best = least_squares(lambda at: np.concatenate([misfits(runs, constants_at(at)), at]), len(SPREAD))
    return Constants(*(float(f"{value:.4g}") for value in constants_at(best)))


def memory_errors() -> dict[str, float]:
    """For each framework and platform."""
    measured: dict[str, list[float]] = {}
    for run in measured_runs():
        if run.peak_memory_bytes:
            error = run.estimated_memory_bytes / run.peak_memory_bytes - 1
            measured.setdefault(memory_evidence(run.job, run.layout), []).append(error)
    checked: dict[str, list[float]] = {}
    for record in (record for key in REAL_FRAMEWORKS for record in records_of(key) if record.set_aside):
        if record.memory_error is not None:
            kind = memory_evidence(record.estimate.job, record.estimate.layout)
            checked.setdefault(kind, []).append(record.memory_error)
    found = sorted((measured | checked).items())
    return {kind: max(LEAST_MEMORY_ERROR, summarize(errors).p90) for kind, errors in found}


def fitted_module(constants: Constants, errors: dict[str, float]) -> str:
    timed = [run for run in measured_runs() if run.step_time_s]
    seen = sorted({trait for run in timed for trait in traits(Workload(run.job), run.layout)})
    lines = [
        '"""Written by tools/fit_constants.py. Run that to change it."""\n',
        "from shardwise.estimator.constants import Constants\n",
        "CONSTANTS = Constants(",
        *(f"    {name}={value!r}," for name, value in constants._asdict().items()),
        ")\n",
        "# 90th percentiles of the cross-validated error: by row, and for UNSEEN with each source left out.",
        *(f"{name} = {round(value, 3)}" for name, value in errors.items()),
        "\n# 90th percentiles against the frameworks' checks that were set aside, or else measured runs.",
        "MEMORY_ERRORS = {",
        *(f"    {json.dumps(kind)}: {round(error, 3)}," for kind, error in memory_errors().items()),
        "}",
        "\nMEASURED_TRAITS = (",
        *(f"    {json.dumps(trait)}," for trait in seen),
        ")\n",
    ]
    return "\n".join(lines)


def main() -> None:
    record, summaries = {}, {}
    for scheme in SCHEMES:
        constants = {fold: fit(training_runs(left_out)) for fold, left_out in folds(scheme).items()}
        predictions = held_out_predictions(scheme, constants)
        record[scheme] = {
            "constants": {fold: values._asdict() for fold, values in constants.items()},
            "predictions": {
                run: [float(f"{value:.6g}") for value in pair] for run, pair in predictions.items()
            },
        }
        for quantity in ("step_time_s", "peak_memory_bytes"):
            summaries[scheme, quantity] = errors = errors_of(quantity, predictions)
            print(f"{quantity} {scheme}: mean {errors.mean:.1%}, 90th percentile {errors.p90:.1%}")
    ranges = {
        "TIME_ERROR": summaries["by_row", "step_time_s"].p90,
        "TIME_ERROR_UNSEEN": summaries["by_source", "step_time_s"].p90,
    }
    module = fitted_module(fit(measured_runs()), ranges)
    VALIDATION.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    Path(fitted.__file__).write_text(module, encoding="utf-8")


if __name__ == "__main__":
    main()
