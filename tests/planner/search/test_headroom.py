"""The first plan is sure to fit, and so is whatever else the planner recommends."""

import json
import random

import pytest
from planner.sample_jobs import TINY, job
from planner.search.brute_force import fitting_layouts, random_job
from planner_page.page_states import SMALL, Visit
from sweeps import sampled

from shardwise import InputError, compare, estimate, export, plan, review
from shardwise.estimator.workload import Workload
from shardwise.frameworks import PRETRAINING_FRAMEWORKS
from shardwise.job.load import load_job
from shardwise.planner.estimate import estimate_layout
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.space import LEVELS
from shardwise.reports.plan import tighter_words
from shardwise.reports.wording import fit_words
from shardwise_site.cli import main

README_JOB = job("llama-3-70b", "h100", 1024, 8192, 512)


def top_of_range_fits(result):
    return result.peak_memory_bytes / (1 - result.error.peak_memory) <= result.memory_limit_bytes


def squeezed(share, **layout):
    """One small chip, of whose usable memory the leanest layout takes this share."""
    spec = job(TINY, "h100", 1, 4096, 4, framework="generic", **layout)
    leanest = plan({**spec, "hardware": {"base": "h100", "HBM": 1e6}}).closest
    sizes = [estimate({**spec, "hardware": {"base": "h100", "HBM": hbm}}) for hbm in (4e10, 8e10)]
    slope = (sizes[1].memory_limit_bytes - sizes[0].memory_limit_bytes) / 4e10
    hbm = 4e10 + (leanest.peak_memory_bytes / share - sizes[0].memory_limit_bytes) / slope
    return {**spec, "hardware": {"base": "h100", "HBM": hbm}}


@pytest.mark.parametrize(
    "spec",
    [
        README_JOB,
        job("mixtral-8x7b", "a100-40gb", 64, 4096, 32, framework="megatron"),
        job("llama-3-8b", "h100", 8, 8192, 64, framework="torchtitan"),
        job("llama-3-8b", "tpu-v5e", 16, 8192, 64),
        job("gemma-7b", "tpu-v6e", 8, 2048, 128),
    ],
    ids=lambda spec: f"{spec['model']}-{spec['hardware']}",
)
def test_every_listed_layout_is_sure_to_fit_and_no_headroom_is_never_slower(spec):
    safe, full = plan(spec), plan({**spec, "headroom": 0})
    assert safe.plans and all(one.fits_is_sure and top_of_range_fits(one) for one in safe.plans)
    assert all(one.fits for one in full.plans)
    assert min(one.step_time_s for one in full.plans) <= min(one.step_time_s for one in safe.plans)


@pytest.mark.parametrize("stated", [0.3, "0.3", "30%"])
def test_a_stated_headroom_is_left_free(stated):
    result = plan({**README_JOB, "headroom": stated})
    assert result.plans
    assert all(one.peak_memory_bytes <= 0.7 * one.memory_limit_bytes for one in result.plans)
    assert result.to_dict()["job"]["headroom"] == 0.3


@pytest.mark.parametrize("stated", [-0.1, 1, "95%", "plenty", True])
def test_a_headroom_that_is_no_share_is_refused(stated):
    with pytest.raises(InputError, match="headroom"):
        plan({**README_JOB, "headroom": stated})


@pytest.mark.parametrize("seed", sampled(range(24), every=6))
def test_choosing_more_of_a_layout_never_lowers_its_error(seed):
    """The search's bounds rest on this."""
    draw = random.Random(seed)
    models = ["llama-3-8b", "mixtral-8x7b", "qwen3-235b", "deepseek-v3"]
    spec = job(draw.choice(models), draw.choice(["h100", "gb200", "tpu-v5p", "tpu-v7"]), 256, 4096, 512)
    spaces = [
        space
        for key in (*PRETRAINING_FRAMEWORKS, "generic")
        for space in candidates(Workload(load_job({**spec, "framework": key}))).spaces
    ]
    assert spaces
    for space in spaces:
        for layout in draw.choices(space.meshes(), k=40):
            errors = [memory_error(space.job, layout)]
            for level in list(LEVELS)[1:]:
                layout = draw.choice(list(space.branches(level, layout)) or [layout])
                errors.append(memory_error(space.job, layout))
            assert errors == sorted(errors), layout


def test_where_no_layout_is_sure_the_answer_says_so_first_and_gives_the_roomiest():
    spec = squeezed(0.98)
    result = plan(spec)
    assert result.answer.startswith("No layout is sure to fit.")
    assert result.best.fits and not result.best.fits_is_sure
    work = Workload(load_job({**spec, "headroom": 0}))
    most = max(estimate_layout(work, layout).memory_margin_bytes for layout in fitting_layouts(work))
    assert result.best.memory_margin_bytes >= 0.95 * most
    assert result.advice and all(item.plan.fits_is_sure for item in result.advice)
    assert "may fit" in export("job", result.plans)


def test_a_stated_headroom_that_no_layout_leaves_gives_no_plan():
    result = plan({**squeezed(0.8), "headroom": 0.3})
    assert result.plans == ()
    assert result.answer.startswith("No layout leaves a headroom of 30%.")
    assert result.closest.fits


def test_a_tighter_layout_is_named_with_its_risk():
    result = plan(job("llama-3-70b", "h100", 8, 8192, 16, framework="megatron"))
    assert result.best.fits_is_sure
    assert result.tighter.fits and not result.tighter.fits_is_sure
    assert result.tighter.step_time_s <= 0.97 * result.best.step_time_s
    assert "may run out of memory" in tighter_words(result)
    assert result.tighter not in result.plans


def test_with_no_headroom_the_safer_layout_is_the_fastest_that_is_sure():
    spec = job("llama-3-70b", "h100", 8, 8192, 16, framework="megatron")
    full, safe = plan({**spec, "headroom": 0}), plan(spec)
    assert not full.best.fits_is_sure and full.safer.fits_is_sure
    assert full.safer.step_time_s == min(one.step_time_s for one in safe.plans)


@pytest.mark.parametrize("seed", sampled(range(0, 48), every=7))
def test_all_advice_is_sure_to_fit(seed):
    spec = {**random_job(seed), "tokens": 1e9, "days": 0.05}
    spec.pop("headroom", None)
    assert all(top_of_range_fits(item.plan) for item in plan(spec).advice)


def test_a_deadline_and_a_comparison_are_sure_to_fit():
    spec = {"model": "llama-3-70b", "seq_len": 8192, "global_batch": 64, "tokens": "10B", "days": 1000}
    assert top_of_range_fits(plan({**spec, "hardware": "h100"}).best)
    assert all(top_of_range_fits(row.plan) for row in compare(spec, ["h100", "tpu-v5p"]).rows)


@pytest.mark.parametrize("measured", [{}, {"out_of_memory": True}])
def test_a_review_changes_a_layout_only_to_one_that_is_sure_to_fit(measured):
    spec = job("llama-3-70b", "h100", 64, 8192, 128, framework="megatron", tp=8, pp=1, microbatch=2)
    changes = review(spec, measured).changes
    assert changes and all(top_of_range_fits(change.plan) for change in changes)


def test_memory_that_a_compiler_would_give_up_is_no_tight_margin():
    spec = job("gemma-7b", "tpu-v5p", 8, 8192, 8, framework="maxtext", microbatch=1, recompute="full")
    margins = []
    for hbm in range(16, 64):
        result = estimate({**spec, "hardware": {"base": "tpu-v5p", "HBM": hbm * 1e9}})
        margins += [result.memory_margin_bytes] if result.fits else []
        assert "1\N{NO-BREAK SPACE}B to spare" not in fit_words(result)
    assert margins == sorted(margins) and margins[1] > 1e8


@pytest.mark.parametrize("format_key", [*PRETRAINING_FRAMEWORKS, "job", "markdown"])
def test_an_export_says_when_its_layout_is_not_sure_to_fit(format_key):
    framework = format_key if format_key in PRETRAINING_FRAMEWORKS else "megatron"
    spec = job("llama-3-8b", "h200", 8, 2048, 8, framework=framework, zero=3, microbatch=1)
    roomy = estimate(spec)
    hbm = roomy.job.hardware.HBM - roomy.memory_margin_bytes
    while (tight := estimate({**spec, "hardware": {"base": "h200", "HBM": hbm}})).fits_is_sure:
        hbm *= 0.995 if tight.fits else 1.005
    text = " ".join(export(format_key, [tight]).replace("#", " ").split())
    assert "within the estimate’s error" in text and "try a few steps first" in text


def test_the_command_takes_a_headroom(capsys):
    flags = "--model llama-3-8b --hardware h100 --chips 8 --seq-len 8k --global-batch 64 --headroom 40%"
    assert not main(["plan", *flags.split(), "--json"])
    first = json.loads(capsys.readouterr().out)["plans"][0]
    assert first["headroom"] == 0.4 and first["peak_memory_bytes"] <= 0.6 * first["memory_limit_bytes"]


@pytest.mark.parametrize(("text", "share"), [("error", None), ("0", 0), ("0.35", 0.35)])
def test_a_link_carries_the_headroom(text, share):
    assert Visit(**SMALL, headroom=text).question.job.headroom == share


def test_a_layout_unlike_any_measured_run_must_win_by_its_added_error():
    spec = job("deepseek-v3", "gb300", 256, 4096, 4096, precision="fp8", block_scaling=True)
    spec["routing_imbalance"] = 1
    result = plan({**spec, "headroom": 0})
    in_a_rack = min(plan(spec | {"headroom": 0, "layout": spec["layout"] | {"ep": 64}}).plans, key=step)
    fastest = min(result.plans, key=step)
    # A mixture of experts has an error of about a third, which is a fifth wider for such a layout.
    assert step(fastest) > step(in_a_rack) / 1.05
    assert result.best.layout.ep <= 64


def step(result):
    return result.step_time_s


def test_a_generic_estimate_is_not_ranked_against_a_real_one():
    spec = {"model": "gpt-oss-120b", "chips": 256, "seq_len": 8192, "global_batch": 1024, "tokens": "2T"}
    prices = {"tpu-v5p": 2, "tpu-v6e": 50, "trainium2": 0.01}
    result = compare(spec, [{"hardware": chip, "price_per_chip_hour": cost} for chip, cost in prices.items()])
    assert [row.plan.framework for row in result.rows] == ["maxtext", "maxtext", "generic"]
    assert result.cheapest is result.rows[0].plan and result.fastest is not result.rows[2].plan
    assert "leaves out the Trainium2" in result.answer


def test_one_price_makes_nothing_the_cheapest():
    spec = {"model": TINY, "chips": 8, "seq_len": 128, "global_batch": 16, "tokens": "1B"}
    assert compare(spec, [{"hardware": "h100", "price_per_chip_hour": 2}, "a100"]).cheapest is None


@pytest.mark.parametrize("pin", [{"dispatcher": "deepep"}, {"expert_overlap": True}, {"fp8_dispatch": True}])
def test_a_key_of_the_experts_changes_nothing_for_a_dense_model(pin):
    spec = job("llama-3-8b", "h100", 16, 4096, 64)
    assert plan({**spec, "layout": pin}).best.layout == plan(spec).best.layout
    assert "passed over" in " ".join(estimate({**spec, "layout": pin}).warnings)


def test_the_page_does_not_rank_a_generic_layout_against_a_real_one():
    visit = Visit(model="llama-3-8b", hardware="h100", chips=16, T=4096, B=262144, pin_schedule="zero-bubble")
    visit.set(pin_pp=2)
    said = visit.text("comparison")
    assert "is not ranked" in said and "faster" not in said


def test_only_the_pins_that_leave_no_layout_are_named():
    answer = plan({**README_JOB, "layout": {"tp": 1, "cp": 1, "pp": 1, "zero": 3}}).answer
    assert "each of 1,024 data-parallel ranks" in answer and "512" in answer and "zero" not in answer


def test_a_pipeline_that_the_batch_forces_is_explained():
    (note,) = plan(job("llama-3-8b", "tpu-v5e", 48, 2048, 32)).notes
    assert "batch of 32 sequences" in note and "need a pipeline" in note


def test_a_margin_far_inside_the_error_is_not_given_as_a_figure():
    assert fit_words(plan(squeezed(0.999)).best) == "may fit with next to nothing to spare"


def test_an_answer_states_the_routing_that_it_assumes():
    spec = job("qwen3-235b", "gb200", 64, 4096, 64, ep=8, pp=8)
    # The largest of 8 normal draws is 1.43 deviations, and a chip's 16 experts have a deviation of 0.7 / 4.
    assert "1.25 times an even share" in " ".join(estimate(spec).warnings)
    assert estimate(spec).to_dict()["routing_imbalance"] == pytest.approx(1.25, abs=0.005)
    assert "even share" not in " ".join(estimate({**spec, "routing_imbalance": 1}).warnings)


@pytest.mark.parametrize(("share", "free"), [(0.8, "20%"), (0.99999, "0%")])
def test_a_headroom_that_is_missed_is_set_beside_the_share_that_is_free(share, free):
    answer = plan({**squeezed(share), "headroom": 0.3}).answer
    said = float(answer.rpartition("with ")[2].removesuffix("% free."))
    assert 0.95 * float(free[:-1]) <= said <= float(free[:-1])
