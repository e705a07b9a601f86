"""Megatron-LM's model flags, by the models' own configs and the flags' meanings in arguments.py."""

import pytest

from shardwise.catalog.load import load_model
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import shape_of
from shardwise.frameworks.megatron import FRAMEWORK
from shardwise.frameworks.megatron.model import shape as megatron
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout
from shardwise.planner.importing import import_files

DENSE = {"layers": 4, "hidden": 1024, "ffn": 4096, "heads": 16, "vocab": 32000}
EXPERTS = DENSE | {"experts": 8, "top_k": 2}
BIASES = dict.fromkeys(("norm_bias", "qkv_bias", "out_bias", "mlp_bias"), True)
CORE = {"num_hidden_layers": 8, "hidden_size": 1024, "num_attention_heads": 16}
NEMOTRON = CORE | {
    "model_type": "nemotron_h",
    "hybrid_override_pattern": "MEM*E",
    "routed_scaling_factor": 2.5,
}
MAVERICK = CORE | {"model_type": "llama4_text", "use_qk_norm": False}


def job_of(model, hardware="h100", seq_len=4096, **more):
    cluster = {"hardware": hardware, "chips": 64, "seq_len": seq_len, "global_batch": 512}
    return load_job({"model": model, "framework": "megatron", **cluster, **more})


def flags_of(model, **more):
    return list(megatron.model_flags(job_of(model, **more)))


def read_back(flags):
    script = f"torchrun --nproc-per-node 8 pretrain_gpt.py {' '.join(flags)} --micro-batch-size 1\n"
    return import_files([("run.sh", script.encode())]).job["model"]


@pytest.mark.parametrize(
    ("model", "wanted"),
    [
        ("llama-3-70b", "rotary-base 500000, use-rope-scaling, rope-scaling-factor 8, norm-epsilon 1e-05"),
        (
            "mixtral-8x7b",
            "rotary-base 1000000, moe-router-load-balancing-type aux_loss, moe-aux-loss-coeff 0.02",
        ),
        ("qwen3.8-2.4t", "rotary-percent 0.25, apply-layernorm-1p, norm-epsilon 1e-06"),
        ("gpt-oss-120b", "position-embedding-type yarn, rotary-scaling-factor 32, moe-aux-loss-coeff 0.01"),
        ("gpt-oss-120b", "quick-geglu, glu-linear-offset 1, activation-func-clamp-value 7"),
        ("gpt-oss-120b", "no-yarn-correction-range-round-to-int, yarn-original-max-position-embeddings 4096"),
        ("deepseek-v3", "rotary-scaling-factor 40, mscale-all-dim 1, original-max-position-embeddings 4096"),
        ("deepseek-v3", "moe-router-score-function sigmoid, moe-router-enable-expert-bias"),
        (
            "deepseek-v3",
            "moe-router-num-groups 8, moe-router-group-topk 4, moe-router-topk-scaling-factor 2.5",
        ),
        ("glm-5.2", "dsa-indexer-topk-freq 4, dsa-indexer-skip-topk-offset 3, no-rope-fusion"),
        ("deepseek-v4-pro", "rotary-base 10000, csa-compress-rotary-base 160000, qk-pos-emb-head-dim 64"),
        (
            "deepseek-v4-pro",
            "moe-num-hash-layers 3, mhc-num-residual-streams 4, activation-func-clamp-value 10",
        ),
        (NEMOTRON, "position-embedding-type none, squared-relu, moe-router-enable-expert-bias"),
        (CORE | {"model_type": "qwen2_moe"}, "moe-router-pre-softmax, moe-aux-loss-coeff 0.001"),
        (CORE | {"model_type": "smollm3"}, "no-rope-freq '[0,0,0,1]*2'"),
        (MAVERICK, "moe-apply-probs-on-input, rotary-interleaved"),
        (DENSE | BIASES | {"gated": False, "activation": {"kind": "gelu"}}, "no-bias-gelu-fusion"),
        (EXPERTS, "rotary-base 10000, swiglu, moe-aux-loss-coeff 0.01"),
    ],
)
def test_the_flags_are_the_models(model, wanted):
    assert {f"--{flag}" for flag in wanted.split(", ")} <= set(flags_of(model))


def test_the_note_names_only_what_is_not_known():
    assert megatron.note(job_of("llama-3-8b")) == "The model."
    note = megatron.note(job_of(DENSE | {"norm": {"eps": 1e-6}}))
    assert "base 10,000 (model.rope)" in note and "model.norm" not in note


@pytest.mark.parametrize(
    ("model", "more", "words"),
    [
        ("gemma-7b", {}, "gated MLP with gelu_tanh"),
        ("kimi-k3", {}, "attention over earlier layers"),
        ("glm-5.2", {"hardware": "a100"}, "Hopper"),
        (MAVERICK, {"seq_len": 16384}, "stops at 8,192"),
        (CORE | {"model_type": "gpt_neox"}, {}, "side by side"),
        (CORE | {"model_type": "granite"}, {}, "multipliers"),
        (DENSE | {"rope": {"base": 1e4, "scaling": "dynamic", "original_length": 2048}}, {}, "dynamic"),
        (DENSE | {"rope": {"base": 1e4, "scaling": "llama3", "original_length": 4096}}, {}, "from 8,192"),
        (EXPERTS | {"router": {"expert_bias": True}}, {}, "expert bias on a softmax"),
        (EXPERTS | {"router": {"score": "sigmoid", "normalized": False}}, {}, "not normalized"),
    ],
)
def test_what_no_flag_says_is_refused(model, more, words):
    assert words in megatron.refusal(job_of(model, **more))


@pytest.mark.parametrize("key", [key for key in MODELS if not megatron.refusal(job_of(key))])
def test_the_flags_alone_give_the_preset_back(key):
    assert read_back(flags_of(key)) == key


def test_a_run_keeps_its_own_rotary_settings_though_it_has_a_presets_sizes():
    """The first Llama 3 has no scaling."""
    model = load_model(read_back([flag for flag in flags_of("llama-3-8b") if "rope-scaling" not in flag]))
    assert (model.name, shape_of(model)["rope"]) == ("LLaMA-3 8B", {"base": 500_000})


@pytest.mark.parametrize(
    ("model", "choices", "words"),
    [
        ("deepseek-v4-pro", {"tp": 2}, "tp must be 1"),
        ("deepseek-v4-pro", {"cp": 2}, "packed sequences"),
        ("deepseek-v4-pro", {"pp": 2, "stage_layers": (2, 59)}, "first chunk"),
        (
            "deepseek-v4-pro",
            {"recompute": "selective", "recompute_modules": ("core_attn",)},
            "attention alone",
        ),
        ("glm-5.2", {"pp": 2}, "layer 40 has none"),
        ("glm-5.2", {"pp": 2, "stage_layers": (38, 40)}, None),
        (
            "glm-5.2",
            {"precision": "fp8", "recompute": "selective", "recompute_modules": ("mla_up_proj",)},
            "16 bits",
        ),
    ],
)
def test_layouts_of_sparse_attention(model, choices, words):
    ranks = choices.get("tp", 1) * choices.get("cp", 1) * choices.get("pp", 1)
    layout = Layout(framework="megatron", dp=64 // ranks, **choices).settled()
    found = FRAMEWORK.objection(job_of(model), layout)
    assert words in found.reason if words else found is None


@pytest.mark.parametrize(
    ("score", "top_k", "differs"), [("softmax", 6, True), ("softmax", 3, False), ("sigmoid", 6, False)]
)
def test_the_export_says_where_it_ranks_groups_of_experts_unlike_deepseek_v2(score, top_k, differs):
    router = {"score": score, "groups": 8, "top_groups": 3}
    job = job_of(DENSE | {"experts": 160, "top_k": top_k, "router": router})
    assert ("ranks a group of experts by its best 2" in megatron.note(job)) == differs
