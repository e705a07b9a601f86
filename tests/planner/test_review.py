"""A review's changes do what they say, and its flags turn one export into the other."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from planner.sample_jobs import job
from pytest import approx

from shardwise import InputError, estimate, export, review
from shardwise.chapter.variables import VARIABLES
from shardwise.notation import seconds
from shardwise.planner.causes import SECTIONS
from shardwise_site.cli import main
from shardwise_site.paths import CHAPTER

NUMERICS = ("precision", "grad_dtype", "block_scaling", "fp8_dispatch")


def wasteful(framework, hardware="h100", **layout):
    """It recomputes everything, with most of its memory free."""
    keys = {"tp": 8, "microbatch": 1, "recompute": "full", **layout}
    return job("llama-3-8b", hardware, 16, 4096, 32, framework=framework, **keys)


def settings(result, key):
    lines = (line.strip() for line in export(key, [result]).splitlines())
    return Counter(line for line in lines if line and not line.startswith("#"))


@pytest.mark.parametrize(
    ("framework", "hardware"), [("megatron", "h100"), ("torchtitan", "h100"), ("maxtext", "tpu-v5p")]
)
def test_each_change_gains_what_it_says_and_its_flags_make_it(framework, hardware):
    result = review(wasteful(framework, hardware))
    before = result.estimate
    assert result.changes
    for change in result.changes:
        after = estimate(replace(before.job, layout=before.layout._asdict() | change.keys))
        assert (after.framework, after.fits) == (framework, True)
        assert after.step_time_s == approx((1 - change.gain) * before.step_time_s)
        assert change.gain >= 0.02
        assert change.keys.keys().isdisjoint(NUMERICS)
        edited = settings(before, framework)
        edited.subtract(line.strip() for line in change.remove)
        edited.update(line.strip() for line in change.add)
        assert edited == settings(after, framework)
        before = after


def test_needless_recomputation_is_named_and_its_flag_removed():
    result = review(wasteful("megatron"))
    assert "recompute" in [cause.kind for cause in result.causes]
    assert "--recompute-granularity full" in [line for change in result.changes for line in change.remove]


def test_a_reviewed_layout_that_has_been_changed_has_little_left_to_gain():
    best = review(wasteful("megatron")).changes[-1].plan
    assert sum(change.gain for change in review(best.job).changes) < 0.05


def test_an_overflow_gets_a_change_that_fits_and_costs_less_than_full_recomputation():
    stated = {"framework": "megatron", "tp": 2, "microbatch": 8}
    result = review(job("llama-3-8b", "h100", 16, 8192, 64, **stated, recompute="none"))
    blunt = estimate(job("llama-3-8b", "h100", 16, 8192, 64, **stated, recompute="full"))
    assert (result.estimate.fits, blunt.fits, result.causes[0].kind) == (False, True, "memory")
    assert result.changes[0].plan.fits
    assert result.changes[0].plan.step_time_s < blunt.step_time_s


def test_an_overflow_within_the_estimates_error_is_believed_over_the_estimate():
    spec = wasteful("megatron", tp=2, recompute="none")
    now = estimate(spec)
    spec["hardware"] = {"base": "h100", "HBM": now.peak_memory_bytes}
    while not estimate(spec).fits:
        spec["hardware"]["HBM"] *= 1.01
    result = review(spec, {"out_of_memory": True})
    assert (result.explained, result.estimate.fits, result.causes[0].kind) == (True, True, "memory")
    assert result.changes
    assert all(one.plan.peak_memory_bytes < 0.86 * now.peak_memory_bytes for one in result.changes)


FULL = {"capacity_bytes": 85e9, "requested_bytes": 2e9, "free_bytes": 0, "unallocated_bytes": 0}


@pytest.mark.parametrize(
    ("measured", "said"),
    [
        (lambda now: {"out_of_memory": True}, "too little to fill the chip"),
        (lambda now: FULL | {"allocated_bytes": 80e9}, "a request for 2 GB, while tensors took 80 GB"),
        (lambda now: FULL | {"allocated_bytes": 10e9}, "75 GB of the chip was taken outside"),
        (lambda now: {"step_time_s": 2.35 * now.step_time_s}, "data loader"),
        (lambda now: {"step_time_s": 0.45 * now.step_time_s}, "as long as stated"),
        (lambda now: {"step_time_s": 0.01 * now.step_time_s}, "No chip is that fast"),
        (lambda now: {"peak_memory_bytes": 3 * now.peak_memory_bytes}, "reserved memory"),
        (lambda now: {"peak_memory_bytes": now.peak_memory_bytes / 3}, "fullest chip"),
    ],
)
@pytest.mark.parametrize("is_calibrated", [False, True])
def test_what_the_estimate_cannot_explain_gets_no_advice(measured, said, is_calibrated):
    spec = wasteful("megatron")
    now = estimate(spec)
    entries = [{"job": spec, "measured": measured(now)}] if is_calibrated else []
    result = review(spec | {"calibration": entries}, measured(now))
    assert "cannot explain" in result.answer
    assert said in " ".join(result.beside).replace("\xa0", " ")
    assert (result.explained, result.changes, result.causes) == (False, (), ())
    assert (result.estimate.time, result.estimate.memory) == (now.time, now.memory)


def test_an_overflow_that_the_estimate_foresaw_is_explained_only_on_the_right_chip():
    spec = job("llama-3-8b", "h100", 16, 8192, 64, framework="megatron", tp=2, microbatch=8, recompute="none")
    assert review(spec, FULL | {"allocated_bytes": 80e9}).changes
    other = review(spec, FULL | {"capacity_bytes": 42e9, "allocated_bytes": 40e9})
    assert (other.explained, "Check the hardware" in " ".join(other.beside)) == (False, True)


@pytest.mark.parametrize(("framework", "explained"), [("torchtitan", True), ("megatron", False)])
def test_a_log_of_reserved_memory_may_lie_further_above_the_estimate(framework, explained):
    spec = wasteful(framework, tp=2, recompute="none")
    assert review(spec, {"peak_memory_bytes": 1.35 * estimate(spec).peak_memory_bytes}).explained == explained


def test_a_run_that_took_steps_where_it_surely_cannot_fit_is_not_explained():
    spec = job("llama-3-70b", "h100", 2, 1024, 8, tp=2)
    assert "how this run fits" in review(spec, {"step_time_s": estimate(spec).step_time_s}).answer


def test_a_calibrated_run_is_judged_by_the_estimate_from_before():
    spec = wasteful("megatron")
    now = estimate(spec)
    measured = {"step_time_s": 1.01 * now.step_time_range_s[1]}
    result = review(spec | {"calibration": [{"job": spec, "measured": measured}]}, measured)
    assert f"{seconds(now.step_time_s)} before calibration. That is beyond" in result.beside[0]
    assert result.explained


def test_a_run_that_peaks_above_its_estimate_is_allowed_less_memory_in_proportion():
    spec = wasteful("megatron")
    result = review(spec, {"peak_memory_bytes": 1.2 * estimate(spec).peak_memory_bytes})
    assert result.changes
    assert all(1.2 * one.plan.peak_memory_bytes <= one.plan.memory_limit_bytes for one in result.changes)


def test_where_no_layout_fits_it_says_how_many_chips_would():
    result = review(job("llama-3-70b", "h100", 2, 1024, 8, tp=2))
    assert not result.changes
    assert "fit on as few as" in " ".join(result.notes)


def test_causes_link_to_sections_and_variables_that_the_chapter_has():
    chapter = "".join(path.read_text() for path in CHAPTER.glob("*.md"))
    assert all(f"{{#{section}}}" in chapter for section, _ in SECTIONS.values())
    numbers = review(wasteful("generic")).causes[0].numbers
    assert numbers.keys() <= VARIABLES.keys()
    assert (numbers["B"], numbers["TP"], numbers["DP"]) == (32 * 4096, 8, 2)


@pytest.mark.parametrize("measured", [{"step_time_s": 0}, {"step_time": 1}, {"out_of_memory": 3}, [1]])
def test_a_bad_measurement_is_refused(measured):
    with pytest.raises(InputError, match="measured"):
        review(wasteful("generic"), measured)


def test_the_command_reviews_a_job_file_beside_a_measured_step(capsys, tmp_path):
    path = tmp_path / "job.json"
    path.write_text(json.dumps(wasteful("megatron")))
    assert main(["review", str(path), "--step-time-s", "2500ms"]) == 0
    text = capsys.readouterr().out
    assert "measured at 2.5 s" in text
    assert "--recompute-granularity full" in text
    assert main(["review", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changes"][0]["remove"]


def test_the_command_prints_no_figure_that_the_run_has_disproved(capsys, tmp_path):
    path = tmp_path / "job.json"
    path.write_text(json.dumps(wasteful("megatron")))
    assert main(["review", str(path), "--out-of-memory"]) == 0
    text = capsys.readouterr().out
    assert "cannot explain why this run ran out of memory" in text
    assert not any(words in text for words in ("fits", "to spare", "What to change"))


@pytest.mark.parametrize(("zero", "is_blamed"), [(1, True), (3, False)])
def test_overlap_is_blamed_only_where_turning_it_on_helps(zero, is_blamed):
    """Megatron-LM's FSDP overlaps its gathers whatever the flags say."""
    run = {"model": "llama-2-13b", "hardware": "h200", "chips": 32, "seq_len": 2048, "global_batch": 32}
    off, on = (
        estimate(run | {"framework": "megatron", "layout": {"dp": 32, "zero": zero, "overlap": overlap}})
        for overlap in (False, True)
    )
    assert off.bottleneck.kind == "dp"
    assert (on.step_time_s < off.step_time_s) == is_blamed
    assert ("overlap is off" in off.bottleneck.sentence) == is_blamed
