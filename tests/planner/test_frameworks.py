"""Choosing a framework: what is searched, when `generic` stands in, and what an export then says."""

import json
import re
import tomllib

import pytest
from planner.sample_jobs import TINY, job

from shardwise import InputError, estimate, export, plan
from shardwise.frameworks import PRETRAINING_FRAMEWORKS
from shardwise_site.cli import main

SMALL = job("llama-3-8b", "h100", 16, 4096, 64)
FLAGS = "--model llama-3-8b --hardware h100 --chips 16 --seq-len 4k --global-batch 64"
APOLOGIES = re.compile("ONLY NEARLY|CANNOT EXPRESS")


def command(capsys, words):
    status, (out, err) = main(words.split()), capsys.readouterr()
    return status, out, err


def step_in(exported):
    return re.search(r"settings: (\S+) s a step", exported)[1]


@pytest.mark.parametrize("framework", PRETRAINING_FRAMEWORKS)
def test_an_export_implies_its_framework_and_picks_from_its_list(framework, capsys):
    plans = plan({**SMALL, "framework": framework}).plans
    assert {one.framework for one in plans} == {framework}
    for rank, one in enumerate(plans[:3], 1):
        status, out, _ = command(capsys, f"plan {FLAGS} --export {framework} --pick {rank}")
        assert (status, out) == (0, export(framework, [one]))
        assert not APOLOGIES.search(out)


def test_a_job_export_writes_the_framework_and_a_flag_overrides_it(capsys, tmp_path):
    best, file = plan({**SMALL, "framework": "torchtitan"}).best, tmp_path / "job.toml"
    file.write_text(export("job", [best]), encoding="utf-8")
    assert tomllib.loads(file.read_text(encoding="utf-8"))["framework"] == "torchtitan"
    assert estimate(file).to_dict() == best.to_dict()
    assert (
        json.loads(command(capsys, f"estimate {file} --framework generic --json")[1])["framework"]
        == "generic"
    )


def test_two_frameworks_at_once_are_refused(capsys):
    with pytest.raises(InputError, match=r"framework is maxtext, but layout\.framework is megatron"):
        estimate({**job(framework="megatron"), "framework": "MaxText"})
    status, _, err = command(capsys, f"plan {FLAGS} --framework maxtext --export megatron")
    assert status == 2
    assert "--export megatron plans for megatron" in err


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        (job(TINY, "tpu-v6e", 6, batch=6), "TPU v6e slices have"),
        (job(TINY, chips=8, batch=8, pp=4, schedule="zero-bubble"), "Megatron-LM: "),
        (job({**TINY, "extra_width": 64}, chips=8, batch=8), "torchtitan: "),
    ],
)
def test_a_job_that_no_real_framework_runs_says_why_and_is_planned_as_generic(spec, why):
    result = plan(spec)
    assert {one.framework for one in result.plans} == {"generic"}
    assert result.notes[-1].startswith("No real framework runs this job")
    assert why.lower() in result.notes[-1].lower()


def test_a_named_framework_that_does_not_run_the_job_says_why_and_which_would(capsys):
    result = plan({**SMALL, "hardware": "tpu-v5p", "framework": "megatron"})
    assert not result.plans
    assert "Megatron-LM: It runs on NVIDIA" in result.answer
    assert [item.plan.framework for item in result.advice if item.kind == "unpin"] == ["maxtext"]
    status, out, err = command(capsys, f"plan {FLAGS} --hardware tpu-v5p --export megatron")
    assert (status, out) == (2, "")
    assert "It runs on NVIDIA" in err


def test_a_layout_that_its_framework_refuses_is_priced_as_generic_and_says_so():
    dictated = {"tp": 2, "pp": 4, "schedule": "zero-bubble"}
    result = estimate({**SMALL, "framework": "megatron", "layout": dictated})
    assert result.framework == "generic"
    assert result.warnings[0].startswith("Megatron-LM does not run this job as stated")
    assert result.time == estimate({**SMALL, "layout": dictated}).time


@pytest.mark.parametrize("verb", ["plan", "estimate"])
def test_a_dictated_layout_is_exported_with_a_stand_in_and_its_own_price(verb, capsys):
    pins = "--tp 2 --pp 4 --cp 1 --zero 1 --microbatch 1 --recompute none"
    status, out, _ = command(capsys, f"{verb} {FLAGS} {pins} --schedule zero-bubble --export megatron")
    assert status == 0
    assert "ONLY NEARLY" in out
    assert "So they have schedule 1f1b." in out
    plain = command(capsys, f"estimate {FLAGS} {pins} --schedule 1f1b --export megatron")[1]
    assert step_in(out) == step_in(plain)


def test_a_dictated_layout_on_the_wrong_chips_gets_the_reason_and_no_settings():
    exported = export("megatron", [estimate(job(TINY, "tpu-v5p", chips=8))])
    assert "CANNOT EXPRESS" in exported
    assert all(line.startswith("#") for line in exported.splitlines())


@pytest.mark.parametrize(
    ("spec", "slices"),
    [
        (job("llama-3-70b", "tpu-v6e", 384, 8192, 768), "3 slices"),
        (job("llama-3-405b", "tpu-v5p", 8192, 8192, 2048), "2 slices"),
    ],
)
def test_a_plan_is_for_slices_that_exist(spec, slices):
    assert slices in export("maxtext", plan(spec, top=1).plans).replace("\n# ", " ")


def test_advice_names_only_clusters_that_exist():
    for hardware, chips, unit in (("tpu-v6e", 8, 4), ("h100", 2, 8)):
        advice = plan(job("llama-3-70b", hardware, chips, 8192, 64)).advice
        assert advice
        assert all(item.plan.job.chips % unit == 0 and item.plan.framework != "generic" for item in advice)


def test_the_search_trades_memory_in_small_steps_and_never_changes_the_numerics():
    def best(memory):
        spec = job(
            "llama-3-8b", {"base": "h100", "HBM": memory}, 8, 8192, 8, tp=1, cp=1, pp=1, zero=3, offload=[]
        )
        return plan({**spec, "framework": "megatron", "headroom": 0}, top=1).best

    plans = [best(memory) for memory in (38e9, 41e9, 44e9)]
    assert plans[0].step_time_s > plans[1].step_time_s > plans[2].step_time_s > 0.9 * plans[0].step_time_s
    assert plans[0].layout.recompute_layers > plans[1].layout.recompute_layers > 0
    assert {(one.layout.precision, one.layout.grad_dtype, one.job.optimizer) for one in plans} == {
        ("bf16", "fp32", "adamw")
    }


def test_every_output_has_the_one_verdict_on_memory(capsys):
    peak = estimate(job(TINY, chips=1, microbatch=1)).peak_memory_bytes
    # The tensors are under the capacity, but not with the runtime's share beside them.
    tight = estimate(job(TINY, {"base": "h100", "HBM": peak * 1.01}, chips=1, microbatch=1))
    assert not tight.fits
    assert tight.memory_margin_bytes == tight.memory_limit_bytes - peak < 0
    assert tight.bottleneck.kind == "memory"
    assert all("does not fit" in export(key, [tight]) for key in ("job", "markdown"))


def test_the_answer_says_how_sure_its_verdict_on_memory_is():
    roomy = estimate(job(TINY, chips=1, microbatch=1))
    just_enough = roomy.job.hardware.HBM - 0.999 * roomy.memory_margin_bytes * 1.05
    tight = estimate(job(TINY, {"base": "h100", "HBM": just_enough}, chips=1, microbatch=1))
    assert (roomy.fits, roomy.fits_is_sure, tight.fits, tight.fits_is_sure) == (True, True, True, False)
    assert "within the estimate’s error" in export("markdown", [tight])


def test_a_key_that_refines_a_choice_implies_it_or_is_passed_over_with_a_warning():
    assert estimate(job(TINY, chips=1, recompute_layers=2)).layout.recompute == "full"
    assert estimate(job(TINY, chips=2, pp=2, stage_layers="1 3 3 1")).layout.virtual_stages == 2
    overridden = estimate(job(TINY, chips=1, recompute="full", recompute_modules="MLP, layernorm"))
    assert overridden.layout.recompute_modules == ()
    assert any("recompute_modules is passed over" in warning for warning in overridden.warnings)


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"offload": ["gradients"]}, "layout.offload must be one of activations, optimizer, weights"),
        ({"offload": True}, "layout.offload must be a list"),
        ({"pp": 2, "stage_layers": [3, 4]}, "stage_layers add up to 7, but the model has 8 layers"),
        ({"recompute_layers": 2, "offload": "activations"}, "all layers must do both"),
        ({"pp": 2, "schedule": "zbv", "virtual_stages": 1}, "needs virtual_stages of 2"),
    ],
)
def test_a_bad_new_key_names_its_cause(layout, cause):
    with pytest.raises(InputError, match=cause):
        estimate(job(TINY, chips=2, **layout))


def test_memory_that_no_measured_peak_backs_gets_a_wider_range():
    plain, offloaded = (
        estimate({**SMALL, "framework": "megatron", "layout": {"tp": 2, "offload": parts}})
        for parts in ([], ["optimizer"])
    )
    assert plain.error.peak_memory < offloaded.error.peak_memory == 0.1
