"""Megatron-LM's flags, as a Bash array. Their definitions are in megatron/training/arguments.py."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby

from shardwise.planner.estimate import Estimate
from shardwise.planner.export.text import file_of, job_title
from shardwise.planner.export.translation import Translation, layers_per_chunk

RELEASE = "megatron-core 0.21.0"


def _reconcile(found: Translation) -> None:
    job, layout = found.plan.job, found.layout
    if job.hardware.is_torus:
        found.obstacles.append("It runs on GPUs, and this plan is for TPUs. Export for MaxText instead.")
    if layout.cp > 1 and job.seq_len % (2 * layout.cp):
        found.obstacles.append(
            f"It cuts a sequence into 2 × cp pieces, and {2 * layout.cp:,} does not divide {job.seq_len:,}."
        )
    if layout.virtual_stages > 1 and found.plan.microbatches < layout.pp:
        found.substitute(
            "It interleaves only with at least as many microbatches as stages, so this is plain 1F1B.",
            schedule="1f1b",
            virtual_stages=1,
        )
    if layout.pp > 1 and layout.schedule == "zero-bubble":
        found.substitute("It has no zero-bubble schedule, so this is 1F1B.", schedule="1f1b")
    if job.model.is_moe and layout.tp > 1 and not layout.sequence_parallel:
        found.substitute("It trains experts under TP only with sequence parallelism.", sequence_parallel=True)
    if found.layout.sequence_parallel and job.seq_len % (layout.tp * layout.cp):
        found.obstacles.append(
            f"Sequence parallelism needs tp × cp, which is {layout.tp * layout.cp:,}, to "
            f"divide {job.seq_len:,} tokens."
        )


def _degrees(found: Translation) -> Iterator[str]:
    job, layout = found.plan.job, found.layout
    yield f"--tensor-model-parallel-size {layout.tp}"
    yield f"--pipeline-model-parallel-size {layout.pp}"
    yield f"--context-parallel-size {layout.cp}"
    if layout.tp > 1 and layout.sequence_parallel:
        yield "--sequence-parallel"
    if job.model.is_moe:
        yield f"--expert-model-parallel-size {layout.ep}"
        # Left out, this would follow the tensor-parallel size.
        yield f"--expert-tensor-parallel-size {layout.expert_tp}"
        yield "--moe-token-dispatcher-type alltoall"
        yield "--moe-grouped-gemm"
    yield f"--seq-length {job.seq_len}"
    yield f"--micro-batch-size {layout.microbatch}"
    yield f"--global-batch-size {job.global_batch}"


def _layer_layout(chunks: list[int]) -> str:
    """E is the embedding, t a layer and L the loss; a bar ends a chunk, and *n repeats."""
    first, *middle, last = (f"t*{layers}" if layers > 1 else "t" * layers for layers in chunks)
    runs = [(chunk, len(list(same))) for chunk, same in groupby(middle)]
    between = "".join(f"({chunk}|)*{repeats}," if repeats > 1 else f"{chunk}|" for chunk, repeats in runs)
    return f"E{first}|{between}{last}L"


def _pipeline(found: Translation) -> Iterator[str]:
    pp, chunks, microbatches = found.layout.pp, found.layout.virtual_stages, found.plan.microbatches
    layers = found.plan.job.model.layers
    if layers % (pp * chunks):
        # The number of chunks in this string sets the virtual stages too.
        yield f"--pipeline-model-parallel-layout '{_layer_layout(layers_per_chunk(layers, pp, chunks))}'"
    elif chunks > 1:
        yield f"--num-virtual-stages-per-pipeline-rank {chunks}"
    if chunks > 1 and microbatches % pp:
        group = next(n for n in range(pp, microbatches + 1) if not 0 < microbatches % n < pp)
        yield f"--microbatch-group-size-per-virtual-pipeline-stage {group}"
        found.differences.append(
            f"pp does not divide the {microbatches:,} microbatches, so they go round in groups of {group:,}, "
            "which holds more activations than estimated."
        )


def _uses_fsdp(found: Translation) -> bool:
    """In a pipeline the estimator's ZeRO-2 keeps whole gradients, which is the distributed optimizer."""
    return found.layout.zero == 3 or found.layout.shards_gradients


def _sharding(found: Translation) -> Iterator[str]:
    layout = found.layout
    if layout.zero:
        yield "--use-distributed-optimizer"
        if layout.replicas > 1:
            yield f"--num-distributed-optimizer-instances {layout.replicas}"
    if _uses_fsdp(found):
        yield "--use-megatron-fsdp"
        strategy = "optim_grads_params" if layout.zero == 3 else "optim_grads"
        yield f"--data-parallel-sharding-strategy {strategy}"
        yield "--ckpt-format fsdp_dtensor"
        if layout.pp > 1:
            found.unchecked.append("--use-megatron-fsdp in a pipeline. The argument checks allow it.")


def _recompute(found: Translation) -> Iterator[str]:
    model, layout = found.plan.job.model, found.layout
    if layout.recompute == "full":
        yield from ("--recompute-granularity full", "--recompute-method uniform", "--recompute-num-layers 1")
    elif layout.recompute == "selective":
        modules = ["core_attn"]
        if layout.flash_attention:
            modules = ["layernorm", *["moe_act"] * model.is_moe, *["mla_up_proj"] * bool(model.mla)]
            found.differences.append(
                "Its selective recomputation keeps more than the estimate's, which also redoes a dense MLP's "
                "activation function and some projections. If memory runs out, add mlp "
                "to --recompute-modules."
            )
        yield "--recompute-granularity selective"
        yield f"--recompute-modules {' '.join(modules)}"


def _arithmetic(found: Translation) -> Iterator[str]:
    layout = found.layout
    weights = "fp16" if layout.precision == "fp16" else "bf16"
    yield f"--{weights}"
    if layout.precision == "fp8":
        yield from ("--fp8-format hybrid", "--fp8-recipe tensorwise")
    if _uses_fsdp(found):
        yield f"--megatron-fsdp-main-grads-dtype {layout.grad_dtype}"
    if layout.grad_dtype == "fp32":
        yield "--accumulate-allreduce-grads-in-fp32"
    elif weights == "bf16":
        yield "--grad-reduce-in-bf16"
    if layout.grad_dtype not in ("fp32", weights):
        found.differences.append(f"Its 16-bit gradients are reduced in the weights' type, {weights}.")
    if not layout.flash_attention:
        yield "--attention-backend unfused"


def _overlap(found: Translation) -> Iterator[str]:
    layout = found.layout
    interleaved = layout.virtual_stages > 1
    if not layout.overlap:
        if interleaved and layout.pp > 2:
            yield "--no-overlap-p2p-communication"
        if (interleaved and layout.pp == 2) or layout.cp > 1 or _uses_fsdp(found):
            found.differences.append("It still overlaps some traffic, although the plan has overlap off.")
        return
    yield "--overlap-grad-reduce"
    if layout.zero:
        yield "--overlap-param-gather"
    if layout.tp > 1 and layout.sequence_parallel and found.work.group(layout.tp, 1).domains == 1:
        yield "--tp-comm-overlap"
    if layout.ep > 1:
        if (interleaved or layout.pp == 1) and layout.recompute != "full" and not _uses_fsdp(found):
            yield "--overlap-moe-expert-parallel-comm"
        else:
            found.differences.append(
                "The estimate hides some expert traffic and these flags hide none. "
                "--overlap-moe-expert-parallel-comm needs a pipeline to be "
                "interleaved, and is left off under "
                "FSDP or full recomputation, where it has further conditions."
            )


def _environment(found: Translation) -> list[str]:
    """Megatron refuses to start without these."""
    if _uses_fsdp(found):
        return ["unset CUDA_DEVICE_MAX_CONNECTIONS"]
    if found.layout.tp * found.layout.cp > 1 and found.plan.job.hardware.family != "blackwell":
        return ["export CUDA_DEVICE_MAX_CONNECTIONS=1"]
    return []


def write(estimates: Sequence[Estimate]) -> str:
    found = Translation("Megatron-LM", RELEASE, estimates[0])
    job = found.plan.job
    _reconcile(found)
    parts = (_degrees, _pipeline, _sharding, _recompute, _arithmetic, _overlap)
    flags = [flag for part in parts for flag in part(found)]
    heading = found.heading(
        'Source this file in Bash and pass "${PARALLELISM_ARGS[@]}" to pretrain_gpt.py, beside the flags for '
        f"your model of {job.model.layers:,} layers, your data and your optimizer. Data parallelism has no "
        f"flag: a world size of {job.chips:,} leaves {found.layout.dp:,} ranks for it."
    )
    if found.obstacles:
        return file_of(heading)
    # Names go in a quoted word: an interactive shell may not treat a comment as one.
    return file_of(
        heading,
        [f"SHARDWISE_PLAN={shlex.quote(job_title(job))}", *_environment(found)],
        ["PARALLELISM_ARGS=(", *(f"  {flag}" for flag in flags), ")"],
    )
