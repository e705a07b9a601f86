"""torchtitan's settings, as a Python module for a recipe to import. torchtitan/config/ defines them."""

import json
from collections.abc import Iterator, Sequence

from shardwise.planner.estimate import Estimate
from shardwise.planner.export.text import file_of, job_title
from shardwise.planner.export.translation import Translation, layers_per_chunk

RELEASE = "torchtitan 0.4.0"

_REMAT = {"selective": "DefaultActivationRematConfig", "full": "FullActivationRematConfig"}
_STAGES = """\
def _stages(layer_counts):
    layers = (f"layers.{index}" for index in range(sum(layer_counts)))
    stages = [[next(layers) for _ in range(held)] for held in layer_counts]
    stages[0].insert(0, "tok_embeddings")
    stages[-1] += ["norm", "lm_head"]
    return stages"""


def _obstacles(found: Translation) -> Iterator[str]:
    job, layout = found.plan.job, found.layout
    model = job.model
    if job.hardware.is_torus:
        yield "This plan is for TPUs, and these settings are for GPUs. Export for MaxText instead."
    if model.tied_embeddings and layout.pp > 1:
        yield "It does not pipeline a model with tied embeddings. Plan with pp 1."
    if not (model.mla or model.low_rank) and model.kv_heads % layout.tp:
        yield (
            "It does not copy KV heads, so tp must divide the model's "
            f"{model.kv_heads}. Plan with a smaller tp."
        )
    if layout.expert_tp > 1:
        yield "It has no tensor parallelism for routed experts. Plan with expert_tp 1."
    if model.is_moe and layout.ep < layout.tp:
        yield f"It needs ep to be at least tp, and they are {layout.ep:,} and {layout.tp:,}."
    if layout.cp > 1 and job.seq_len % (2 * layout.cp):
        yield f"It cuts a sequence into 2 × cp pieces, and {2 * layout.cp:,} does not divide {job.seq_len:,}."


def _reconcile(found: Translation) -> None:
    layout = found.layout
    found.obstacles += _obstacles(found)
    if layout.pp > 1 and layout.schedule == "zero-bubble":
        found.substitute(
            "Its zero-bubble schedules, such as ZBVZeroBubble, put several chunks on "
            "a rank. The plan's ZB-H1 "
            "has one, so this is 1F1B.",
            schedule="1f1b",
        )
    if layout.precision == "fp16":
        found.substitute("It has no fp16, so this is bf16.", precision="bf16")
    if layout.precision == "fp8":
        found.substitute(
            "These settings are bf16. For 8 bits, pass build_model_config a converter; this release has "
            "MXFP8LinearConverter and none for plain fp8.",
            precision="bf16",
        )
    if not layout.flash_attention:
        found.substitute("Its models use fused attention.", flash_attention=True)
    if layout.grad_dtype != "fp32":
        found.substitute("Gradients travel in bf16, but they are kept in fp32.", grad_dtype="fp32")


def _shard_degree(found: Translation) -> int:
    """ZeRO-0 shards over as few ranks as it can. The experts are carved out of these, cp and tp."""
    layout = found.layout
    most = layout.dp // layout.replicas
    if layout.zero:
        return most
    return next(n for n in range(1, most + 1) if most % n == 0 and n * layout.cp * layout.tp % layout.ep == 0)


def _data_parallel(found: Translation) -> Iterator[str]:
    layout, shards = found.layout, _shard_degree(found)
    yield f"data_parallel_replicate_degree={layout.dp // shards}"
    yield f"data_parallel_shard_degree={shards}"
    yield f'fsdp_reshard_after_forward="{"always" if layout.zero == 3 else "never"}"'
    if layout.zero < 2 and layout.pp == 1 and found.plan.microbatches > 1:
        yield "fsdp_defer_gradient_reduction=True"
    if layout.zero < 3 and shards * layout.cp > 1:
        found.differences.append(
            f"It shards only with FSDP, here over {shards * layout.cp:,} ranks. In "
            f"place of ZeRO-{layout.zero}, "
            "FSDP keeps the gathered weights from the forward pass to the backward one."
        )


def _pipeline(found: Translation) -> Iterator[str]:
    layout, microbatches = found.layout, found.plan.microbatches
    yield f"pipeline_parallel_degree={layout.pp}"
    if layout.pp == 1:
        return
    chunks = layers_per_chunk(found.plan.job.model.layers, layout.pp, layout.virtual_stages)
    yield f'pipeline_parallel_schedule="{"Interleaved1F1B" if layout.virtual_stages > 1 else "1F1B"}"'
    yield f"pipeline_parallel_module_fqns_per_model_part=_stages({chunks})"
    yield f"num_pp_microbatches={microbatches}"
    if layout.zero == 3:
        found.differences.append(
            "Its pipeline may keep a rank's gathered weights between microbatches, which takes more memory "
            "than estimated. See pp_max_unsharded_active_stages."
        )
    if 0 in chunks[1:-1]:
        found.unchecked.append("A pipeline chunk with no layer. Fewer virtual stages would avoid it.")
    if microbatches < layout.pp or (layout.virtual_stages > 1 and microbatches % layout.pp):
        found.unchecked.append(
            f"num_pp_microbatches={microbatches} on {layout.pp:,} stages. The "
            "schedules are PyTorch's, and may "
            "want a multiple of the stages."
        )


def _within_layers(found: Translation) -> Iterator[str]:
    layout = found.layout
    yield f"tensor_parallel_degree={layout.tp}"
    yield f"enable_sequence_parallel={layout.sequence_parallel}"
    yield f"expert_parallel_degree={layout.ep}"
    yield f"context_parallel_degree={layout.cp}"
    if layout.cp > 1:
        yield "context_parallel_load_balancer=HeadTailCPLoadBalancer.Config()"
        found.differences.append(
            'Context parallelism also needs a model built with attn_backend="flex" and a '
            "ContextParallelTransform to an all-gather attention. The estimate assumes a ring."
        )
    if layout.tp > 1 and layout.sequence_parallel and layout.overlap:
        found.differences.append(
            "The estimate hides some TP traffic. For that, apply AsyncTensorParallelTransform to the recipe."
        )
    if layout.ep > 1 and layout.overlap:
        found.differences.append("The estimate hides some expert traffic. No setting here asks for that.")
    if layout.recompute == "selective":
        found.differences.append(
            "Its default remat policy keeps nearly every matmul's output, which is more than the estimate's "
            "selective recomputation keeps."
        )


def _training(found: Translation) -> Iterator[str]:
    """Its batches count tokens, and a microbatch is counted before cp and tp split it."""
    job, layout = found.plan.job, found.layout
    yield f"max_context_length={job.seq_len}"
    yield f"num_tokens_per_microbatch_per_dp_rank={layout.microbatch * job.seq_len}"
    yield f"num_tokens_per_train_step={job.batch_tokens}"
    yield 'mixed_precision_param="bfloat16"'
    yield f'mixed_precision_reduce="{"float32" if found.plan.layout.grad_dtype == "fp32" else "bfloat16"}"'
    if layout.ep > 1:
        # Its default dispatcher waits for the host, which a CUDA graph cannot do.
        yield "disable_cuda_graphs=True"


def _call(assignment: str, arguments: list[str]) -> list[str]:
    return [f"{assignment}(", *(f"    {argument}," for argument in arguments), ")"]


def write(estimates: Sequence[Estimate]) -> str:
    found = Translation("torchtitan", RELEASE, estimates[0])
    _reconcile(found)
    job, layout = found.plan.job, found.layout
    parallelism = [*_data_parallel(found), *_within_layers(found), *_pipeline(found)]
    heading = found.heading(
        "This release is configured in Python. In your recipe, import parallelism, training and "
        "activation_remat from this file and pass them to Trainer.Config. Also pass "
        f"parallelism=parallelism and seq_len={job.seq_len} to build_model_config, set training.steps, and "
        f"launch {job.chips:,} ranks."
    )
    if found.obstacles:
        return file_of(heading)
    remat = _REMAT.get(layout.recompute)
    imports = {
        "config": "TrainingConfig",
        "config.parallelism": "ParallelismConfig",
        "distributed.activation_remat": remat,
        "distributed.context_parallel": "HeadTailCPLoadBalancer" if layout.cp > 1 else None,
    }
    return file_of(
        heading,
        [f"from torchtitan.{module} import {name}" for module, name in imports.items() if name],
        [f"SHARDWISE_PLAN = {json.dumps(job_title(job), ensure_ascii=False)}"],
        ["", _STAGES, ""] if layout.pp > 1 else [],
        _call("parallelism = ParallelismConfig", parallelism),
        _call("training = TrainingConfig", list(_training(found))),
        [f"activation_remat = {remat}()" if remat else "activation_remat = None"],
    )
