"""Published runs and recipes that were once misjudged, and the keys that describe today's runs."""

import pytest
from planner.sample_jobs import TINY_MOE, job, run
from pytest import approx

from shardwise import estimate
from shardwise.errors import InputError
from shardwise.job.load import load_job
from shardwise_site.training.measured.runs import measured_runs

OLMO_3 = {
    "layers": 64, "hidden": 5120, "ffn": 27648, "heads": 40, "kv_heads": 8, "vocab": 100352,
    "sliding_window": 4096, "sliding_layers": 48, "qk_norm": "full",
}  # fmt: skip
SMOLLM_3 = {
    "layers": 36, "hidden": 2048, "ffn": 11008, "heads": 16, "kv_heads": 4, "vocab": 128256,
    "tied_embeddings": True,
}  # fmt: skip

NEMOTRON_NANO = {
    "layers": 52, "hidden": 2688, "ffn": 1856, "heads": 32, "kv_heads": 2, "head_dim": 128, "vocab": 131072,
    "gated": False, "experts": 128, "top_k": 6, "shared_experts": 2, "expert_ffn": 1856,
    "mlp_pattern": "NFNFNNFNFNFNNFNFNFNNFNFNFNNFNFNFNNFNFNFNFNNFNFNFNFNF",
    "attention_pattern": "MNMNMANMNMNMANMNMNMANMNMNMANMNMNMANMNMNMNMANMNMNMNMN",
    "mamba": {"heads": 64, "head_dim": 64, "state": 128, "groups": 8},
}  # fmt: skip


def published(source, step_time_s):
    (found,) = (
        one for one in measured_runs() if (one.source.key, one.step_time_s) == (source, approx(step_time_s))
    )
    return found.job


@pytest.mark.parametrize(("date", "measured_s"), [("2026-08", 18.0), ("2026-04", 23.1)])
def test_experts_on_blackwell_follow_the_softwares_date(date, measured_s):
    """Megatron-Bridge's performance summaries."""
    layout = {
        "pp": 8,
        "ep": 32,
        "microbatch": 1,
        "virtual_stages": 3,
        "precision": "fp8",
        "block_scaling": True,
    }
    spec = job("qwen3-235b", "gb200", 256, 4096, 8192, framework="megatron", **layout)
    spec["routing_imbalance"] = 1
    assert estimate({**spec, "software_date": date}).step_time_s == approx(measured_s, rel=0.2)


@pytest.mark.parametrize(
    ("source", "measured_s"), [("tpu-trillium", 17.79), ("torchtitan", 1.41), ("maxtext", 5.67)]
)
def test_a_logged_run_fits_and_takes_about_its_time(source, measured_s):
    result = estimate(published(source, measured_s))
    assert result.fits
    assert result.step_time_s == approx(measured_s, rel=0.15)


def test_torchtitans_compiled_regions_make_it_far_faster_than_eager_pytorch():
    """torchtitan's pull request 3914 measures 2.99 s."""
    layout = {"zero": 3, "microbatch": 32, "recompute": "selective", "chunked_loss": True}
    spec = job("llama-3-8b", "gb200", 4, 2048, 128, framework="torchtitan", **layout)
    assert estimate(spec).step_time_s == approx(2.99, rel=0.15)


def test_the_experts_inputs_leave_over_pcie_5_at_little_cost():
    """Megatron-Bridge's pull request 5266 measures 18.5 s for Nemotron 3.5 Nano, with forced routing."""
    layout = {
        "ep": 8, "microbatch": 1, "recompute_modules": ["moe_act", "layernorm"], "offload": ["activations"],
        "dispatcher": "deepep", "grad_dtype": "bf16", "framework": "megatron",
    }  # fmt: skip
    stated = {"optimizer": "adamw-bf16", "mtp_layers": 2, "routing_imbalance": 1}
    found = estimate(job(NEMOTRON_NANO, "h100", 16, 8192, 512, **layout) | stated)
    assert found.step_time_s == approx(18.467, rel=0.2)


def test_tensor_parallelism_is_dear_in_eager_pytorch():
    """torchtitan's pull request 1690 measures a loss of 42%."""
    sharded, split = (estimate(published("torchtitan", seconds)) for seconds in (10.793, 9.352))
    assert 0.25 < 1 - split.tokens_per_s_per_chip / sharded.tokens_per_s_per_chip < 0.5


@pytest.mark.parametrize(
    "spec",
    [
        job(
            "deepseek-v3", "h800", 2048, 4096, 15360, pp=16, ep=64, microbatch=1, schedule="zero-bubble",
            recompute="selective", precision="fp8", block_scaling=True, fp8_dispatch=True,
        ) | {"mtp_layers": 1},
        job(
            "llama-3-405b", "h100", 16384, 131072, 128, tp=8, cp=16, pp=16, virtual_stages=8, microbatch=1,
            zero=2, recompute="selective",
        ),
        job(OLMO_3, "h100", 1024, 8192, 1024, zero=3, replicas=16, microbatch=1, recompute="selective"),
        job(SMOLLM_3, "h100", 384, 4096, 576, tp=2, zero=0, microbatch=3, recompute="none"),
        job(
            "llama-3-70b", "tpu-v6e", 256, 8192, 1280, framework="maxtext", zero=3, microbatch=5,
            recompute="full", offload=["activations"],
        ),
    ],
    ids=["DeepSeek-V3", "Llama 3 at 128k", "OLMo 3", "SmolLM3", "Llama 3 on Trillium"],
)  # fmt: skip
def test_a_recipe_that_its_team_ran_fits(spec):
    assert estimate(spec).fits


def test_unnamed_modules_are_the_usual_ones_unless_only_more_will_fit():
    roomy, tight = (
        run(OLMO_3, "h100", 1024, seq_len, 1024, zero=3, recompute="selective") for seq_len in (2048, 8192)
    )
    assert ("mlp" in roomy.layout.recompute_modules, "mlp" in tight.layout.recompute_modules) == (False, True)


def test_a_run_that_is_not_bound_by_arithmetic_says_by_what():
    small = run({**TINY_MOE, "layers": 64}, "h100", 1, 256, 64).bottleneck.sentence
    assert "waiting for the host to launch kernels" in small
    assert "compute-bound" not in small
    assert "compute-bound" in run("llama-3-8b", "h200", 8, 8192, 512).bottleneck.sentence


def test_older_software_is_never_faster_and_lacks_newer_defaults():
    spec = job("mixtral-8x7b", "h100", 64, pp=4, ep=8, microbatch=1, grad_dtype="fp32")
    results = [estimate({**spec, "software_date": f"{year}-01"}) for year in range(2020, 2028)]
    times = [result.step_time_s for result in results]
    assert times == sorted(times, reverse=True)
    assert (times[0], times[-1]) == (times[1], estimate(spec).step_time_s)
    assert [result.layout.dispatcher for result in results[5:7]] == ["alltoall", "deepep"]


def test_older_software_keeps_more_of_a_gated_layer_and_both_widths_of_gradient():
    spec = job("llama-3-8b", "h100", 8, 1024, 8, microbatch=1, grad_dtype="fp32")
    old, new = (estimate({**spec, "software_date": date}).memory for date in ("2024-12", "2025-01"))
    assert old.activations - new.activations == approx(32 * 1024 * 2 * (14336 + 2 * 4096))
    assert old.gradients == approx(1.5 * new.gradients)


def test_uneven_routing_costs_memory_only_where_experts_are_spread():
    def activations(ep, imbalance):
        return estimate(
            {**job(TINY_MOE, chips=8, ep=ep, microbatch=1), "routing_imbalance": imbalance}
        ).memory.activations

    assert activations(1, 1.5) == activations(1, 1)
    # Each of 2 copies of a token keeps the expert's input, its two projections and their product.
    assert activations(8, 1.5) - activations(8, 1) == approx(0.5 * 8 * 4096 * 2 * 2 * (1024 + 3 * 512))


def test_the_new_keys_survive_a_job_file():
    stated = {"software_date": "2025-11", "routing_imbalance": 1.25, "mtp_layers": 1}
    assert stated.items() <= load_job(load_job({**job(), **stated}).to_dict()).to_dict().items()
    assert not stated.keys() & load_job(job()).to_dict().keys()


@pytest.mark.parametrize(
    ("key", "value"),
    [("software_date", "2025-13"), ("software_date", 2025), ("routing_imbalance", 0.9), ("mtp_layers", -1)],
)
def test_a_bad_value_names_its_key(key, value):
    with pytest.raises(InputError, match=key):
        load_job({**job(), key: value})


def test_fp4_needs_a_chip_that_has_it():
    with pytest.raises(InputError, match="H100 has no fp4"):
        run(precision="fp4")
    fp8, fp4 = (run(hardware="gb200", zero=3, precision=precision) for precision in ("fp8", "fp4"))
    assert fp4.step_time_s < fp8.step_time_s


def test_a_range_widens_with_experts_and_with_distance_from_the_measured_runs():
    h100, h800, mi300x = (run(hardware=chip, tp=4, pp=4) for chip in ("h100", "h800", "mi300x"))
    assert h100.error.step_time < h800.error.step_time < mi300x.error.step_time
    assert h100.error.step_time < run("mixtral-8x7b", pp=4, ep=8).error.step_time
    assert h100.error.like_measured_runs
    assert any("none has the MI300X" in warning for warning in mi300x.warnings)
