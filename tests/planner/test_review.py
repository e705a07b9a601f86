"""A review's changes do what they say, and its flags turn one export into the other."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from planner.sample_jobs import job
from pytest import approx

from shardwise import InputError, estimate, export, review
from shardwise.live.variables import VARIABLES
from shardwise.planner.review.causes import SECTIONS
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


def test_a_measured_overflow_is_believed_over_the_estimate():
    result = review(wasteful("megatron", tp=2, recompute="none"), {"out_of_memory": True})
    assert (result.estimate.fits, result.causes[0].kind) == (True, "memory")
    assert all(
        one.plan.peak_memory_bytes < 0.86 * result.estimate.peak_memory_bytes for one in result.changes
    )
    assert result.changes


def test_a_run_that_peaks_at_the_limit_is_given_no_hungrier_layout():
    spec = wasteful("megatron")
    now = estimate(spec)
    result = review(spec, {"peak_memory_bytes": now.memory_limit_bytes})
    assert all(change.plan.peak_memory_bytes <= 1.001 * now.peak_memory_bytes for change in result.changes)


def test_where_no_layout_fits_it_says_how_many_chips_would():
    result = review(job("llama-3-70b", "h100", 2, 1024, 8, tp=2))
    assert not result.changes
    assert "fits on as few as" in " ".join(result.notes)


def test_a_step_that_the_layout_cannot_explain_is_said_to_be_so():
    spec = wasteful("generic")
    assert "data loader" in " ".join(review(spec, {"step_time_s": 5 * estimate(spec).step_time_s}).beside)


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
