"""MaxText's settings, as a YAML file over its base.yml. They are defined there and in configs/types.py."""

import json
from collections.abc import Sequence
from math import gcd, inf, nextafter

from shardwise.parallel.placement import chips_per_domain
from shardwise.planner.estimate import Estimate
from shardwise.planner.export.text import comment, file_of, job_title
from shardwise.planner.export.translation import Translation

RELEASE = "maxtext 0.2.7"

Settings = dict[str, str | float]
_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "fp8": "bfloat16"}


def _reconcile(found: Translation) -> None:
    model, layout = found.plan.job.model, found.layout
    if not model.mla and model.kv_heads % layout.tp:
        found.obstacles.append(
            "It does not copy KV heads, so tp must divide the model's "
            f"{model.kv_heads}. Plan with a smaller tp."
        )
    if layout.zero == 2:
        # FSDP is sure to fit where gradients had to be sharded. In a pipeline they never were.
        stage = 3 if layout.shards_gradients else 1
        found.substitute(f"It has no ZeRO-2, so this is ZeRO-{stage}.", zero=stage)
    if found.layout.zero == 1 and layout.replicas > 1:
        found.substitute("Its ZeRO-1 shards over the whole data axis, so there are no replicas.", replicas=1)
    if layout.tp > 1 and not layout.sequence_parallel:
        found.substitute("Its tensor axis always splits the residual stream too.", sequence_parallel=True)
    ranks = layout.dp // layout.replicas if found.layout.zero == 3 else layout.dp
    if ranks % layout.ep:
        found.obstacles.append(
            f"Its expert axis is carved out of the data-parallel ranks alone, and ep {layout.ep:,} does not "
            f"divide those {ranks:,}. Plan with an ep that does."
        )
    elif model.is_moe and layout.expert_tp != layout.tp:
        reason = f"Its tensor axis splits the routed experts too, so expert_tp is {layout.tp:,}."
        if found.layout.dense_shards % layout.ep == 0 and model.expert_ffn % layout.tp == 0:
            found.substitute(reason, expert_tp=layout.tp)
        else:
            found.differences.append(reason)


def _degrees(found: Translation) -> dict[str, int]:
    """Innermost first. Unlike a layout's, these multiply to the chips with the expert axis among them."""
    layout = found.layout
    fsdp = max(1, layout.dp // layout.replicas // layout.ep) if layout.zero == 3 else 1
    if layout.zero < 3 and layout.cp * layout.ep > 1:
        found.differences.append(
            "Its context and expert axes also shard the dense weights, "
            f"{layout.cp * layout.ep:,} ways, as FSDP does."
        )
    if layout.zero == 1 and layout.dp > layout.ep:
        found.differences.append(
            "Its ZeRO-1 keeps whole fp32 weights on each data rank, and the estimate 16-bit ones."
        )
    if layout.cp > 1:
        found.differences.append("By default it all-gathers keys and values. The estimate assumes a ring.")
    return {
        "tensor": layout.tp,
        "context": layout.cp,
        "expert": layout.ep,
        "fsdp": fsdp,
        "data": layout.dp // (layout.ep * fsdp),
        "pipeline": layout.pp,
    }


def _mesh(found: Translation, slice_chips: int) -> Settings:
    """The ici degrees multiply to a slice's chips, and the dcn degrees to the slices."""
    job = found.plan.job
    if job.chips % slice_chips:
        found.obstacles.append(
            f"Its slices are all one size, and {job.chips:,} chips do not make equal ones."
        )
    if not job.hardware.is_torus:
        found.unchecked.append(
            "The split into ici and dcn degrees, which takes each NVLink domain as a slice."
        )
    inside: Settings = {}
    across: Settings = {}
    room = slice_chips
    for axis, degree in _degrees(found).items():
        share = gcd(degree, room)
        room //= share
        inside[f"ici_{axis}_parallelism"], across[f"dcn_{axis}_parallelism"] = share, degree // share
    return inside | across | {"shard_optimizer_over_data": found.layout.zero == 1}


def _per_chip(sequences: int, chips: int) -> float:
    """MaxText multiplies this by the chips and rounds down, which must not lose a sequence."""
    share = sequences / chips
    return share if int(share * chips) == sequences else nextafter(share, inf)


def _batch(found: Translation) -> Settings:
    """One pass of its pipeline takes all the microbatches. Without a pipeline, a pass takes one."""
    job, layout = found.plan.job, found.layout
    passes = 1 if layout.pp > 1 else found.plan.microbatches
    per_chip = _per_chip(job.global_batch // passes, job.chips)
    if per_chip < 1:
        found.differences.append(
            "With per_device_batch_size under 1, it still loads a sequence for each chip and "
            "trains on only that share."
        )
    return {
        "max_target_length": job.seq_len,
        "per_device_batch_size": per_chip,
        "gradient_accumulation_steps": passes,
    }


def _pipeline(found: Translation) -> Settings:
    model, layout, microbatches = found.plan.job.model, found.layout, found.plan.microbatches
    pp = layout.pp
    if pp == 1:
        return {}
    # A pipeline's stages must be alike, which leaves out the dense layers at the start of an MoE model.
    alike = model.layers if model.interleaved else model.layers - model.dense_layers
    repeats = max(1, min(layout.virtual_stages, alike // pp))
    per_stage = alike // (pp * repeats)
    piped = per_stage * pp * repeats
    if microbatches % pp:
        found.obstacles.append(f"pp {pp:,} must divide the microbatches, and there are {microbatches:,}.")
    if not per_stage:
        found.obstacles.append(f"pp {pp:,} is more than the {alike:,} like layers that it can pipeline.")
    found.differences.append(
        f"It has no {layout.schedule} schedule. Its pipeline runs every forward pass "
        "before any backward pass, "
        f"so it holds activations for all {microbatches:,} microbatches, and may need far more memory."
    )
    if piped < model.layers:
        found.differences.append(
            f"Its stages are equal, so {piped:,} of the {model.layers:,} layers are "
            "pipelined. For the rest, the "
            "stages act as data-parallel ranks."
        )
    return {
        "pipeline_parallel_layers": piped,
        "num_layers_per_pipeline_stage": per_stage,
        "num_pipeline_repeats": repeats,
        "num_pipeline_microbatches": microbatches,
    }


def _arithmetic(found: Translation) -> Settings:
    layout, on_tpus = found.layout, found.plan.job.hardware.is_torus
    policy = layout.recompute
    if policy == "selective":
        policy = "minimal_with_context" if layout.flash_attention else "minimal"
        found.differences.append(
            f"The {policy} policy keeps every projection's output. If memory runs out, "
            "try save_dot_except_mlp."
        )
    fused = "flash" if on_tpus else "cudnn_flash_te"
    settings: Settings = {
        "hardware": "tpu" if on_tpus else "gpu",
        "remat_policy": policy,
        "attention": fused if layout.flash_attention else "dot_product",
        "dtype": _DTYPES[layout.precision],
        "grad_dtype": _DTYPES[layout.grad_dtype],
    }
    if layout.precision == "fp8":
        settings["quantization"] = "int8" if on_tpus else "te_fp8_currentscaling"
        if on_tpus:
            found.differences.append("The 8-bit matmuls are int8, at whose rate the estimate prices them.")
    if not layout.overlap:
        found.differences.append("The compiler decides what overlaps, although the plan has overlap off.")
    return settings


def _lines(settings: Settings) -> list[str]:
    return [f"{key}: {json.dumps(value)}" for key, value in settings.items()]


def write(estimates: Sequence[Estimate]) -> str:
    found = Translation("MaxText", RELEASE, estimates[0])
    job = found.plan.job
    _reconcile(found)
    slice_chips = chips_per_domain(found.work.fabric, job.chips)
    groups = (_mesh(found, slice_chips), _batch(found), _pipeline(found), _arithmetic(found))
    slices = job.chips // slice_chips
    heading = found.heading(
        "Pass this file to maxtext.trainers.pre_train.train, with your model_name, run_name and data, on "
        f"{slices:,} {'slice' if slices == 1 else 'slices'} of {slice_chips:,} chips."
    )
    if found.obstacles:
        return file_of(heading)
    # Names go in a comment: MaxText would expand a ${...} in a value.
    title = comment(f"Plan: {job_title(job)}")
    return file_of(heading, [*title, 'base_config: "base.yml"'], *map(_lines, groups))
