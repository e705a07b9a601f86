"""If one of the first three fails, the fit is stale: run `python tools/fit_constants.py`."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from shardwise.estimator import fitted
from shardwise.estimator.constants import Constants
from shardwise.planner.estimate import estimate
from shardwise_site.measured.report import accuracy_report, fold_constants
from shardwise_site.measured.runs import VALIDATION, measured_runs, predict
from shardwise_site.measured.validation import (
    SCHEMES,
    baseline,
    folds,
    held_out_predictions,
    summarize,
    training_runs,
)

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def report():
    return accuracy_report()


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(ROOT / "tools" / "fit_constants.py"))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_recorded_predictions_are_the_estimators(scheme):
    recorded = json.loads(VALIDATION.read_text())[scheme]["predictions"]
    now = held_out_predictions(scheme, fold_constants(scheme))
    assert recorded == {run: approx(list(pair), rel=1e-5) for run, pair in now.items()}


def test_the_constants_in_use_are_the_best_fit(tool):
    assert tool["fit"](measured_runs()) == approx(fitted.CONSTANTS, rel=0.01)


def test_each_estimate_carries_the_cross_validated_error(report):
    recorded = fitted.TIME_ERROR, fitted.TIME_ERROR_UNSEEN, fitted.MEMORY_ERROR
    found = report.time["by_row"].p90, report.time["by_source"].p90, report.memory["by_row"].p90
    assert recorded == approx(found, abs=1e-3)
    assert all(row.estimate.error.like_measured_runs for row in report.rows if row.time)


def test_the_targets_are_met_under_cross_validation(report):
    assert len(Constants._fields) <= 20
    assert (report.time["by_row"].runs, report.memory["by_row"].runs) == (57, 14)
    for scheme in SCHEMES:
        assert report.time[scheme].mean <= 0.12
        assert report.time[scheme].p90 <= 0.25
        assert report.time[scheme].mean < report.baseline[scheme].mean
    assert report.memory["by_row"].mean <= 0.12


def test_the_manual_states_the_current_errors(report):
    manual = (ROOT / "docs" / "estimator.md").read_text(encoding="utf-8")
    for errors in (*report.time.values(), *report.memory.values(), *report.baseline.values()):
        assert f"| {errors.mean:.1%} | {errors.median:.1%} | {errors.p90:.1%} |" in manual


def test_dense_layouts_rank_as_measured(report):
    dense = [group for group in report.rankings if not group.measured_order[0].run.job.model.is_moe]
    assert len(dense) == 3
    assert all(group.measured_order == group.predicted_order for group in dense)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_run_is_left_out_once_and_then_not_trained_on(scheme):
    left_out = folds(scheme).values()
    assert sorted(run.id for runs in left_out for run in runs) == sorted(run.id for run in measured_runs())
    for runs in left_out:
        assert len(training_runs(runs)) == 64 - len(runs)


def test_the_fit_recovers_a_constant_from_runs_made_with_it(tool):
    truth = Constants(matmul_ampere=1.05)
    made = [
        replace(run, step_time_s=predict(run, truth).step_time_s)
        for run in measured_runs()
        if run.job.hardware.family == "ampere"
    ]
    found = tool["fit"](made)
    assert found.matmul_ampere < 1.13  # from a prior of 1.2
    assert all(predict(run, found).step_time_s == approx(run.step_time_s, rel=0.04) for run in made)


def test_the_baseline_is_one_utilisation_for_a_chip():
    first = measured_runs()[0]
    doubled = replace(first, job=replace(first.job, global_batch=2 * first.job.global_batch))
    assert baseline([first])(doubled) == approx(2 * first.step_time_s)


def test_errors_are_summarized_by_size():
    assert summarize((-1) ** step * step / 100 for step in range(11)) == approx((11, 0.05, 0.05, 0.09, 0.1))


def test_nothing_keys_on_a_name():
    for run in measured_runs():
        job = run.job
        renamed = replace(job, model=replace(job.model, name="x"), hardware=replace(job.hardware, name="y"))
        assert estimate(renamed).to_dict() == estimate(job).to_dict()


def test_every_run_is_credited():
    for run in measured_runs():
        assert "paper" in run.credit or run.credit.keys() == {"repository", "path", "commit", "licence"}
