"""The torchtitan export, run against stand-ins for torchtitan's classes that remember their arguments."""

import ast
import builtins
import math
from types import SimpleNamespace

import pytest

from shardwise import estimate
from shardwise.reports.export import export

SMALL = {"layers": 2, "hidden": 64, "ffn": 128, "heads": 2, "vocab": 100}
# The builders of experts make these parts themselves.
PARTS = ("router", "routed_experts", "shared_experts")


class Name:
    """Any imported name. Calling it gives its keyword arguments, with `kind` for its own name."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return Name(f"{self.name}.{attribute}")

    def __call__(self, *_, **arguments):
        made = {part: SimpleNamespace() for part in PARTS if self.name.endswith("_moe_config")}
        return SimpleNamespace(kind=self.name, **made | arguments)


def exported(model="llama-3-8b", hardware="h100", chips=64, software_date=None, **layout):
    job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": 8192, "global_batch": 384}
    job["software_date"] = software_date
    return export("torchtitan", [estimate({**job, "framework": "torchtitan", "layout": layout})])


def loaded(text):
    """Its names, but for its classes. A name that it uses and does not import raises an error."""
    tree, names = ast.parse(text), {}
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {alias.name: Name(alias.name) for alias in node.names}
        elif isinstance(node, ast.ClassDef):
            names[node.name] = Name(node.name)
        else:
            exec(compile(ast.Module([node], []), "plan", "exec"), names)
    return SimpleNamespace(**names)


def test_the_degrees_and_the_batch_are_the_layouts():
    plan = loaded(exported(tp=2, cp=2, replicas=4, microbatch=3, zero=2, grad_dtype="bf16"))
    parallelism, training = plan.parallelism, plan.training
    assert (parallelism.data_parallel_replicate_degree, parallelism.data_parallel_shard_degree) == (4, 4)
    assert (parallelism.tensor_parallel_degree, parallelism.context_parallel_degree) == (2, 2)
    assert parallelism.fsdp_reshard_after_forward == "never"
    assert not parallelism.fsdp_defer_gradient_reduction
    assert training.num_tokens_per_microbatch_per_dp_rank == 3 * 8192
    assert training.num_tokens_per_train_step == 384 * 8192
    assert (training.dtype, training.mixed_precision_reduce) == ("float32", "bfloat16")


def test_a_pipeline_names_each_chunks_modules_and_bounds_its_sends():
    text = exported(pp=2, microbatch=1, schedule="zbv", recompute="none", stage_layers=[1, 15, 14, 2])
    parallelism = loaded(text).parallelism
    stages = parallelism.pipeline_parallel_module_fqns_per_model_part
    assert stages[0] == ["tok_embeddings", "layers.0"]
    assert stages[3] == ["layers.30", "layers.31", "norm", "lm_head"]
    assert (parallelism.pipeline_parallel_schedule, parallelism.num_pp_microbatches) == ("ZBVZeroBubble", 12)
    assert parallelism.pipeline_parallel_max_outstanding_sends == 8


@pytest.mark.parametrize(
    ("layout", "policy"),
    [
        ({"recompute": "full"}, {"kind": "FullActivationRematConfig"}),
        ({"recompute": "selective"}, {"kind": "DefaultActivationRematConfig"}),
        ({"recompute_layers": 5}, {"kind": "RematByLayer", "full_layers": 5}),
        (
            {"recompute_modules": "layernorm mlp"},
            {
                "kind": "ActivationRematConfig",
                "save_regions": ["*"],
                "recompute_regions": ["*tp_gather", "feed_forward.w13.linear"],
            },
        ),
    ],
)
def test_recomputation_is_a_remat_policy(layout, policy):
    assert vars(loaded(exported(**layout)).activation_remat) == policy


def test_the_recipe_builds_the_models_own_shape():
    config = loaded(exported("deepseek-v3", chips=128, ep=64)).recipe()
    layers = config.model.layers
    assert (config.model.kind, len(layers), config.model.vocab_size) == ("DeepSeekV3Model.Config", 61, 129280)
    assert [layer.feed_forward.kind for layer in layers[2:4]] == ["make_ffn_config", "make_moe_config"]
    assert layers[2].feed_forward.hidden_dim == 18432
    assert (layers[3].feed_forward.router.top_k, layers[3].feed_forward.shared_experts.hidden_dim) == (
        8,
        2048,
    )
    assert (layers[0].attention.q_lora_rank, layers[0].attention.attn_backend) == (1536, "varlen")
    assert config.loss.kind == "ChunkedLossWrapper.Config"


def test_llama_has_its_own_rotary_scaling_and_epsilon():
    """The figures in this test and the next ones are those of the models' config.json files."""
    layer = loaded(exported("llama-3-70b")).model_config().layers[0]
    rope = layer.attention.rope
    assert (rope.theta, rope.scaling, rope.scaling_factor) == (500_000, "llama", 8)
    assert (rope.original_max_position_embeddings, layer.attention_norm.eps) == (8192, 1e-5)


def test_deepseek_v3_has_yarn_and_its_grouped_router():
    layer = loaded(exported("deepseek-v3", chips=128, ep=64)).model_config().layers[3]
    rope, moe = layer.attention.rope, layer.feed_forward
    assert (rope.scaling, rope.rope_factor, layer.attention.mscale, layer.ffn_norm.eps) == (
        "yarn",
        40,
        1,
        1e-6,
    )
    assert (moe.router.score_func.kind, moe.router.route_scale) == ("Sigmoid.Config", 2.5)
    assert (moe.router.num_expert_groups, moe.router.num_limited_groups, moe.load_balance_coeff) == (
        8,
        4,
        1e-3,
    )


def test_gemma_has_geglu_and_a_scaled_embedding():
    model = loaded(exported("gemma-7b")).model_config()
    assert vars(model.layers[0].feed_forward.activation_fn) == {"kind": "GeGLU.Config", "approximate": "tanh"}
    assert model.tok_embeddings.scale == pytest.approx(3072**0.5)


@pytest.mark.parametrize("model", ["mixtral-8x7b", "gpt-oss-120b", SMALL | {"experts": 8, "top_k": 2}])
def test_a_router_without_a_bias_has_a_balancing_loss(model):
    moe = loaded(exported(model, ep=8)).model_config().layers[0].feed_forward
    assert moe.load_balance_coeff is None
    assert moe.aux_loss_coeff > 0


def test_assumed_hyperparameters_are_named_and_known_ones_are_not():
    assert "usual values are written" in exported(SMALL)
    assert "usual values" not in exported("llama-3-8b")


def test_yarn_on_part_of_a_head_scales_the_rotated_channels():
    yarn = {"base": 1e6, "share": 0.5, "scaling": "yarn", "factor": 4, "original_length": 4096}
    layers = loaded(exported(SMALL | {"rope": yarn, "rope_pattern": "RN"})).model_config().layers
    rope = layers[0].attention.rope
    assert (rope.kind, rope.dim, layers[1].attention.rope) == ("PartialComplexRoPE.Config", 16, None)
    assert rope.magnitude == pytest.approx(1 + 0.1 * math.log(4))


def test_deepseek_v4_has_its_compressions_hash_layers_and_limit():
    model = loaded(exported("deepseek-v4-pro", ep=64)).model_config()
    assert model.compress_ratios == [128] + [128, 4] * 30
    attention, moe = model.layers[2].attention, model.layers[2].feed_forward
    assert (attention.rope.theta, attention.rope_head_dim, attention.index_topk) == (160_000, 64, 1024)
    assert (moe.n_hash_layers, moe.routed_experts.activation_fn.limit, model.hc_head.hc_mult) == (3, 10, 4)


def test_kimi_k3s_last_stage_has_the_last_attention_residual():
    plan = loaded(exported("kimi-k3", ep=16, pp=4))
    kinds = [layer.attention.kind for layer in plan.model_config().layers]
    assert kinds == [*(["_kda_config"] * 3 + ["_mla_config"]) * 23, "_mla_config"]
    last = plan.parallelism.pipeline_parallel_module_fqns_per_model_part[-1]
    assert last[-4:] == ["output_res_proj", "output_res_norm", "norm", "lm_head"]


def test_mxfp8_pads_each_experts_tokens_to_the_quantization_kernels_tile():
    assert "Converter.Config(pad_multiple=128)" in exported("mixtral-8x7b", "b200", ep=8, precision="fp8")


def test_a_layout_that_only_an_older_release_runs_gets_no_recipe():
    text = exported(software_date="2025-06", precision="fp8", recompute="full")
    assert "NO RECIPE FOLLOWS" in text
    assert not hasattr(loaded(text), "recipe")


def test_older_selective_checkpointing_becomes_a_policy_that_keeps_no_more():
    policy = loaded(exported(software_date="2025-06", recompute="selective")).activation_remat
    assert "feed_forward.w13.linear" in policy.recompute_regions


def test_every_other_layer_of_gpt_oss_has_its_window():
    layers = loaded(exported("gpt-oss-120b", ep=8)).model_config().layers
    assert [layer.attention.sliding_window_size for layer in layers] == [128, None] * 18


@pytest.mark.parametrize(
    ("model", "layout", "kernel"),
    [
        ("llama-3-8b", {"cp": 8}, "VarlenInnerAttention: UlyssesVarlenInnerAttention"),
        ("llama-3-8b", {"cp": 8, "tp": 2}, "FlexInnerAttention: AllGatherKVFlexInnerAttention"),
        ("deepseek-v3", {"cp": 16}, "MLAAttention: UlyssesMLAAttention"),
        ("gpt-oss-120b", {"cp": 2}, "FlexInnerAttention: AllGatherKVSlidingWindowFlexInnerAttention"),
    ],
)
def test_context_parallelism_trades_heads_where_it_can(model, layout, kernel):
    text = exported(model, **layout)
    assert kernel in text
    assert ("HeadTailCPLoadBalancer" in text) == ("AllGather" in kernel)


@pytest.mark.parametrize(
    "text",
    [
        exported("mixtral-8x7b", "b200", ep=8, precision="fp8", pp=2, recompute_layers=2, cp=16, chips=128),
        exported("gemma-7b", offload="weights optimizer", chunked_loss=False),
        exported("qwen3-235b", ep=16, dispatcher="deepep"),
        exported("deepseek-v4-pro", ep=64),
        exported("kimi-k3", ep=16, cp=2, pp=2),
        exported("qwen3.8-2.4t", ep=64, cp=8),
    ],
    ids=["mxfp8", "offload", "deepep", "deepseek-v4", "kimi-k3", "qwen3.8"],
)
def test_it_imports_what_it_uses_and_no_more(text):
    nodes = list(ast.walk(ast.parse(text)))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    imported = {node.name for node in nodes if isinstance(node, ast.alias)}
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    assert used - bound - set(dir(builtins)) == imported


@pytest.mark.parametrize(
    ("hardware", "chips", "launch"),
    [
        ("h100", 64, "--nnodes=8 --nproc-per-node=8 --rdzv"),
        ("gb200", 64, "--nnodes=16 --nproc-per-node=4 --rdzv"),
        ("h100", 6, "--nnodes=1 --nproc-per-node=6 --standalone"),
    ],
)
def test_the_launch_command_is_for_the_clusters_nodes(hardware, chips, launch):
    assert launch in exported(hardware=hardware, chips=chips)


def test_a_models_name_stays_text():
    name = 'a"; import os # \\ {x}'
    text = exported(SMALL | {"name": name})
    assert loaded(text).SHARDWISE_PLAN == f"{name} on 64 × H100"
    hostile = exported(SMALL | {"name": "coding: utf-7 +AAo-import os"})
    assert ast.dump(ast.parse(hostile.encode())) == ast.dump(ast.parse(hostile))


def test_a_model_without_a_recipe_still_gets_the_settings():
    plan = loaded(exported("glm-5.2", ep=64))
    assert plan.parallelism.expert_parallel_degree == 64
    assert not hasattr(plan, "recipe")
