"""The settings that spread a run over GPUs: torchrun's, FSDP's, DeepSpeed's and those of the mesh."""

from typing import Any

from shardwise.frameworks.transformers import settings
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.job.job import Job
from shardwise.parallel.layout import FSDP1, Layout

AUTO = "auto"
_HOST_THREADS = 8  # torchrun would leave one to each process, and the update on the host needs more.
# Without it, each GPU keeps whole gradients under FSDP until a step's last microbatch.
SYNCHRONISING = {"accelerator_config": {"gradient_accumulation_kwargs": {"sync_each_batch": True}}}


def nodes(job: Job) -> int:
    return -(-job.chips // job.hardware.chips_per_host)


def launcher(job: Job, layout: Layout) -> dict[str, Any]:
    """Under torchrun even one process gets DDP's buckets, which are a second copy of the gradients."""
    if job.chips == 1 and not (uses_deepspeed(layout) or uses_fsdp(layout)):
        return {}
    across = {"nnodes": nodes(job)} if nodes(job) > 1 else {}
    return {"nproc_per_node": min(job.chips, job.hardware.chips_per_host), **across}


def fsdp(layout: Layout) -> dict[str, Any]:
    table: dict[str, Any] = {"version": 2, "reshard_after_forward": layout.zero == 3}
    if layout.sharding == FSDP1:
        table = {
            "version": 1,
            "reshard_after_forward": settings.FSDP1_STRATEGIES[layout.zero, layout.replicas > 1],
            "backward_prefetch": "backward_pre" if layout.overlap else "no_prefetch",
        }
    # Without it, each process reads the whole model into the host's memory.
    table["cpu_ram_efficient_loading"] = True
    if "weights" in layout.offload:
        table["cpu_offload"] = True
    return {"fsdp": True, "fsdp_config": table}


def _zero(layout: Layout) -> dict[str, Any]:
    table = settings.ZERO.written(layout) | {"reduce_bucket_size": layout.bucket_size or AUTO}
    for part, name in (("optimizer", "offload_optimizer"), ("weights", "offload_param")):
        if part in layout.offload:
            table[name] = {"device": "cpu", "pin_memory": True}
    if layout.zero == 3:
        table |= dict.fromkeys(("stage3_prefetch_bucket_size", "stage3_param_persistence_threshold"), AUTO)
    if layout.zero == 3 or layout.tp > 1:  # Without it, only DeepSpeed's own shards are saved.
        table["stage3_gather_16bit_weights_on_model_save"] = True
    return table


def deepspeed(layout: Layout) -> dict[str, Any]:
    batch = ("train_micro_batch_size_per_gpu", "gradient_accumulation_steps", "gradient_clipping")
    table = {"zero_optimization": _zero(layout), **dict.fromkeys(batch, AUTO)}
    table |= {name: {"enabled": AUTO} for name in ("bf16", "fp16")}
    if layout.grad_dtype == "fp32" and layout.autocast:
        table["data_types"] = {"grad_accum_dtype": "fp32"}
    if layout.tp > 1:
        table["tensor_parallel"] = {"autotp_size": layout.tp}
    return {"deepspeed": table}


def split_as_loaded(layout: Layout) -> dict[str, Any]:
    """Transformers splits the weights as it reads them, and then shards them itself."""
    shards = layout.dense_shards if layout.zero else 1
    table: dict[str, Any] = {"tp_size": layout.tp}
    if shards > 1:
        table |= {"fsdp_size": shards, "fsdp_mixed_precision": layout.autocast}
    if layout.dp > shards:
        table["dp_replicate_size"] = layout.dp // shards
    if "weights" in layout.offload:
        table["fsdp_cpu_offload"] = True
    return {"model_init_kwargs": {"distributed_config": table}}


def sharding(job: Job, layout: Layout) -> dict[str, Any]:
    if uses_deepspeed(layout):
        return deepspeed(layout)
    table = split_as_loaded(layout) if layout.tp > 1 else fsdp(layout) if uses_fsdp(layout) else {}
    if uses_fsdp(layout) and layout.sync_each_batch and job.microbatches(layout) > 1:
        table |= SYNCHRONISING
    return table


def _mesh(layout: Layout) -> dict[str, Any]:
    if uses_deepspeed(layout):
        attention = settings.LAYOUT.written(layout, "attention_kernel")["attn_implementation"]
        ulysses = {"SP_SIZE": layout.cp, "DP_SHARD_SIZE": layout.dp, "SP_ATTN_IMPLEMENTATION": attention}
        return ulysses if layout.cp > 1 else {}
    if layout.tp > 1 or layout.sharding == FSDP1 or layout.cp == layout.replicas == 1:
        return {}
    sizes = {"DP_REPLICATE": layout.replicas, "DP_SHARD": layout.dp // layout.replicas, "CP": layout.cp}
    return {f"{axis}_SIZE": size for axis, size in sizes.items() if size > 1}


def mesh_variables(layout: Layout) -> dict[str, Any]:
    sizes = {settings.MESH_PREFIX + name: size for name, size in _mesh(layout).items()}
    return {settings.USES_MESH: "true", **sizes} if sizes else {}


def environment(layout: Layout) -> dict[str, Any]:
    variables: dict[str, Any] = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    if "optimizer" in layout.offload:
        variables["OMP_NUM_THREADS"] = _HOST_THREADS
    return {"env": variables | mesh_variables(layout)}
