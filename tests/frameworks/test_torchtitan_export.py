"""The torchtitan export, run against stand-ins for torchtitan's classes that remember their arguments."""

import ast
import builtins
from types import SimpleNamespace

import pytest

from shardwise import estimate
from shardwise.planner.export import export


class Name:
    """Any imported name. Calling it gives its keyword arguments, with `kind` for its own name."""

    def __init__(self, name):
        self.name = name

    def __getattr__(self, attribute):
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return Name(f"{self.name}.{attribute}")

    def __call__(self, *_, **arguments):
        return SimpleNamespace(kind=self.name, **arguments)


def exported(model="llama-3-8b", hardware="h100", chips=64, **layout):
    job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": 8192, "global_batch": 384}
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
    ],
    ids=["mxfp8", "offload", "deepep"],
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
    name = 'a"; import os # \\'
    shape = {"name": name, "layers": 2, "hidden": 64, "ffn": 128, "heads": 2, "vocab": 100}
    assert loaded(exported(shape)).SHARDWISE_PLAN == f"{name} on 64 × H100"


def test_a_model_without_a_recipe_still_gets_the_settings():
    plan = loaded(exported("qwen3.8-2.4t", ep=64))
    assert plan.parallelism.expert_parallel_degree == 64
    assert not hasattr(plan, "recipe")
