"""A layout as Megatron-LM's flags, which megatron/training/arguments.py defines."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from shardwise.estimator.execution import ALL_GATHER, ALL_TO_ALL, RING
from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.megatron import features, flex
from shardwise.frameworks.megatron.model import hybrid
from shardwise.frameworks.megatron.recipes import recipe_of, stores_fp8
from shardwise.frameworks.megatron.settings import FSDP, JOB, LAYOUT, flags
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_CP_EXCHANGES = {RING: "p2p", ALL_TO_ALL: "a2a", ALL_GATHER: "allgather"}


def _degrees(job: Job, layout: Layout) -> Iterator[str]:
    yield from flags(LAYOUT, layout, "tp", "pp", "cp")
    if layout.cp > 1:
        yield f"--cp-comm-type {_CP_EXCHANGES[features.cp_exchange(job, layout)]}"
    if layout.tp > 1:
        yield from flags(LAYOUT, layout, "sequence_parallel")
    yield from flags(JOB, job, "seq_len")
    yield from flags(LAYOUT, layout, "microbatch")
    yield from flags(JOB, job, "global_batch")


def _experts(job: Job, layout: Layout) -> Iterator[str]:
    if not job.model.is_moe:
        return
    yield from flags(LAYOUT, layout, "ep", "expert_tp", "dispatcher")
    if layout.dispatcher == "deepep":
        yield f"--moe-flex-dispatcher-backend {flex.backend(job)}"
    yield from ("--moe-grouped-gemm", "--moe-permute-fusion", "--moe-router-dtype fp32")


def _layer_layout(chunks: Sequence[int], mtp_layers: int) -> str:
    """E is the embedding, t a layer, m a prediction layer and L the loss. A bar ends a chunk."""
    first, *middle, last = (f"t*{layers}" if layers > 1 else "t" * layers for layers in chunks)
    runs = [(chunk, len(list(same))) for chunk, same in groupby(middle)]
    between = "".join(f"({chunk}|)*{repeats}," if repeats > 1 else f"{chunk}|" for chunk, repeats in runs)
    return f"E{first}|{between}{last}{'m' * mtp_layers}L"


def _pipeline(job: Job, layout: Layout) -> Iterator[str]:
    chunks = chunk_layers(job, layout)
    if hybrid.is_hybrid(job):
        # It overrides the pattern in MODEL_ARGS. A model that it cannot build has no letters.
        if layout.pp > 1 and not hybrid.refusal(job):
            yield hybrid.pattern_flag(job, chunks)
    elif len(set(chunks)) > 1:
        # The number of chunks in this string sets the virtual stages too.
        yield f"--pipeline-model-parallel-layout '{_layer_layout(chunks, job.mtp_layers)}'"
    elif layout.virtual_stages > 1:
        yield f"--num-virtual-stages-per-pipeline-rank {layout.virtual_stages}"


def _sharding(job: Job, layout: Layout) -> Iterator[str]:
    if layout.zero:
        yield "--use-distributed-optimizer"
        if layout.replicas > 1:
            yield from flags(LAYOUT, layout, "replicas")
    if features.uses_fsdp(layout):
        yield "--use-megatron-fsdp"
        yield from flags(FSDP, layout)
        yield f"--megatron-fsdp-main-grads-dtype {layout.grad_dtype}"
        yield f"--megatron-fsdp-grad-comm-dtype {layout.grad_dtype}"
        yield "--ckpt-format fsdp_dtensor"
    if layout.zero == 3:
        # Or else every GPU first builds the whole model.
        yield "--init-model-with-meta-device"


def _optimizer(job: Job, layout: Layout) -> Iterator[str]:
    if job.optimizer == "muon":
        yield "--optimizer muon"
        if layout.zero:
            # The padded layout makes every rank's shard of a bucket as large as its largest matrix.
            yield "--layer-wise-param-layout compact"
    if features.is_precision_aware(job, layout):
        yield "--use-precision-aware-optimizer"
    if (moments := features.moment_types(job)) != features.FULL_MOMENTS:
        yield from (f"--exp-avg-dtype {moments[0]}", f"--exp-avg-sq-dtype {moments[1]}")
    if "optimizer" in layout.offload:
        yield from ("--optimizer-cpu-offload", "--optimizer-offload-fraction 1.0")
        if layout.overlap:
            yield "--overlap-cpu-optimizer-d2h-h2d"


def _activations(job: Job, layout: Layout) -> Iterator[str]:
    if layout.recompute == "full":
        yield "--recompute-granularity full"
        yield f"--recompute-method {'block' if layout.recompute_layers else 'uniform'}"
        yield f"--recompute-num-layers {layout.recompute_layers or hybrid.blocks_in_a_layer(job)}"
    elif layout.recompute == "selective":
        yield "--recompute-granularity selective"
        yield f"--recompute-modules {' '.join(layout.recompute_modules)}"
    if features.offloads_experts(job, layout):
        yield "--fine-grained-activation-offloading"
        yield f"--offload-modules {' '.join(features.offloaded_modules(layout))}"
    elif features.offloads_layers(job, layout):
        yield from flags(LAYOUT, layout, "offload_layers")


def _arithmetic(job: Job, layout: Layout) -> Iterator[str]:
    yield "--fp16" if layout.precision == "fp16" else "--bf16"
    if recipe := recipe_of(job, layout):
        yield from recipe.flags
    if stores_fp8(job, layout):
        yield "--fp8-param-gather"
    if layout.grad_dtype == "fp32":
        yield "--accumulate-allreduce-grads-in-fp32"
    elif layout.grad_dtype == "bf16":
        yield "--grad-reduce-in-bf16"
    if not layout.flash_attention:
        yield "--attention-backend unfused"
    if (fusion := features.loss_fusion(job, layout)) != "none":
        yield from ("--cross-entropy-loss-fusion", f"--cross-entropy-fusion-impl {fusion}")
    # The kernels mask by themselves, and the loader's mask would take a byte for each pair of tokens.
    yield "--no-create-attention-mask-in-dataloader"


def _overlap(job: Job, layout: Layout) -> Iterator[str]:
    if layout.overlap:
        yield from flags(LAYOUT, layout, "overlap")
        if features.overlaps_param_gather(job, layout):
            yield "--overlap-param-gather"
    elif layout.virtual_stages > 1 and layout.pp > 2:  # two interleaved stages cannot do without
        yield "--no-overlap-p2p-communication"
    if features.uses_userbuffers(job, layout):
        yield "--tp-comm-overlap"
    yield from flags(LAYOUT, layout, "expert_overlap")
    if layout.cuda_graphs:
        yield from ("--cuda-graph-impl transformer_engine", "--te-rng-tracker")
        yield f"--cuda-graph-modules {' '.join(features.graphed_modules(job, layout))}"


def parallelism_flags(job: Job, layout: Layout) -> list[str]:
    parts = (_degrees, _experts, _pipeline, _sharding, _optimizer, _activations, _arithmetic, _overlap)
    return [flag for part in parts for flag in part(job, layout)]
