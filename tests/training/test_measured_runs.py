"""If one of the first three fails, the fit is stale: run `python tools/fit_constants.py`."""

from dataclasses import replace
from pathlib import Path

import fit_constants
import pytest
from fitting import RobustFit, sample
from pytest import approx

from shardwise.estimator import fitted
from shardwise.estimator.constants import STACK_CONSTANTS, Constants
from shardwise.planner.estimate import estimate
from shardwise_site.training.measured import hugging_face
from shardwise_site.training.measured.report import TARGETS, Row, accuracy_report, picks_of
from shardwise_site.training.measured.runs import measured_runs, transformers_runs
from shardwise_site.training.measured.validation import (
    SCHEMES,
    Estimated,
    fold_constants,
    folds,
    recorded_coverage,
    recorded_estimates,
    source_weights,
    summarize,
)
from shardwise_site.training.measured.wording import errors_table, memory_ranges_table, time_ranges_table

TIMED = [run for run in measured_runs() if run.step_time_s]


def test_the_record_is_of_the_estimator_as_it_stands():
    without = fold_constants()["by_source"]
    for run, said in list(recorded_estimates().items())[::5]:
        if run.step_time_s:
            now = run.estimated_s(fitted.CONSTANTS), run.estimated_s(without[run.source.key])
            assert (said.fitted_s, said.by_source_s) == approx(now, rel=0.01), run.spec
        if run.memory_bytes:
            assert said.memory_bytes == approx(run.estimated_memory_bytes, rel=0.01), run.spec


def test_the_ranges_are_the_errors_with_a_source_left_out():
    errors = {row.run: row.time.error for row in accuracy_report().rows if row.time}
    stack = fit_constants.stack_time_error(hugging_face.published_scores())
    assert fit_constants.time_errors(errors) | stack == approx(fitted.TIME_ERRORS, abs=2e-3)


def test_the_manual_states_the_current_errors():
    manual = (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text(encoding="utf-8")
    assert errors_table(accuracy_report()) in manual
    assert time_ranges_table(fitted.TIME_ERRORS) in manual
    assert memory_ranges_table(fitted.MEMORY_ERRORS, recorded_coverage()) in manual


def test_the_targets_are_met_under_cross_validation():
    report = accuracy_report()
    assert all(report.time[key].mean <= most for key, most in TARGETS.items())
    assert 0.8 <= report.inside_range <= 0.97
    assert report.slowdown <= 1.05


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_timed_run_is_left_out_once(scheme):
    left_out = [run for runs in folds(scheme).values() for run in runs]
    assert (len(left_out), set(left_out)) == (len(TIMED), set(TIMED))


def test_the_fit_samples_a_large_source_and_keeps_a_small_one_whole():
    sources = [run.source.key for run in sample(measured_runs())]
    assert (sources.count("vtrain-single"), sources.count("automodel")) == (60, 3)


def test_the_fit_recovers_a_constant_and_forgets_it_with_its_runs():
    truth = Constants(ampere_rate=0.85)
    made = [
        replace(run, step_time_s=run.estimated_s(truth)) for run in TIMED if "korthikanti" in run.source.key
    ]
    fit = RobustFit(made, rounds=2)
    assert fit.constants.ampere_rate < 0.92  # from a prior of 1
    assert all(run.estimated_s(fit.constants) == approx(run.step_time_s, rel=0.04) for run in made)
    assert fit.without(made) == approx(Constants(), rel=1e-3)


def test_the_baseline_is_one_utilisation_for_a_chip():
    first = TIMED[0]
    doubled = replace(first, spec={**first.spec, "global_batch": 2 * first.job.global_batch})
    assert fit_constants.baseline([first])(doubled) == approx(2 * first.step_time_s)


def test_errors_are_summarized_by_size_and_each_source_weighs_the_same():
    assert summarize((-1) ** step * step / 100 for step in range(1, 11)) == approx(
        (10, 0.055, 0.05, 0.09, 0.1)
    )
    weights = source_weights([*TIMED[:3], TIMED[-1]])
    assert weights == approx([1 / 6, 1 / 6, 1 / 6, 1 / 2])
    assert summarize([0.1, 0.1, 0.1, -0.3], weights)[1:4] == approx((0.2, 0.1, 0.3))


def test_a_pick_is_the_fastest_estimate_that_is_said_to_fit():
    def row(sweep, measured_s, estimated_s, fits=True):
        run = replace(TIMED[0], sweep=sweep, step_time_s=measured_s, out_of_memory=measured_s is None)
        return Row("", run, Estimated(None, None, estimated_s, None, None, None, fits, False))

    first = [row(1, 10.0, 9.0, fits=False), row(1, 12.0, 10.0), row(1, 11.0, 11.0)]
    second = [row(2, None, 1.0), row(2, 5.0, 2.0)]
    assert picks_of(first + second) == approx((2, 1.2, 1, 3, 2))


def test_nothing_keys_on_a_name():
    for run in TIMED[::40]:
        job = run.job
        renamed = replace(job, model=replace(job.model, name="x"), hardware=replace(job.hardware, name="y"))
        assert estimate(renamed).step_time_s == estimate(job).step_time_s


def test_every_run_is_credited_and_dated():
    for run in measured_runs():
        assert "paper" in run.credit or run.credit.keys() >= {"repository", "path", "licence"}
        assert "software_date" in run.spec


def test_every_run_of_the_hugging_face_stack_is_priced_under_it_and_credited():
    assert len(transformers_runs()) == 197 + 22
    for run in transformers_runs():
        assert run.layout.framework == "transformers", run.spec
        assert run.credit.keys() == {"repository", "path", "commit", "licence"}
        assert not run.step_time_s or (run.chip_is_stated and (run.is_bucketed or not run.length_is_a_cap))


def test_the_stack_meets_its_targets_and_the_manual_states_them():
    rows = hugging_face.published_scores()
    assert [score.title for score in hugging_face.scores(rows) if not score.is_met] == []
    manual = (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text(encoding="utf-8")
    assert hugging_face.targets_table(rows) in manual and hugging_face.sources_table(rows) in manual


def test_the_stacks_constants_bear_on_no_other_framework():
    doubled = fitted.CONSTANTS._replace(
        **{name: 2 * getattr(fitted.CONSTANTS, name) for name in STACK_CONSTANTS}
    )
    assert all(run.estimated_s(doubled) == run.estimated_s(fitted.CONSTANTS) for run in TIMED[::25])
