"""The meshes and pipelines that MaxText refuses or cannot express, and what stands in for them."""

from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.maxtext.devices import devices_per_chip, tensor_devices
from shardwise.frameworks.maxtext.mesh import slice_chips, weight_shards
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


@rule("tp")
def _tensor_axis(job: Job, layout: Layout) -> Objection | None:
    """JAX refuses a weight that its mesh axes do not divide, and layers/attentions.py copies no KV head."""
    model = job.model
    if layout.tp > 1 and model.linear and not model.mla:
        return Objection("Its tensor axis does not split the weights of gated delta layers.")
    split = {
        "KV heads": model.kv_heads,
        "hidden width": model.hidden,
        "vocabulary": model.vocab,
        "MLP's width": model.ffn if model.dense_layers or not model.is_moe else 0,
        "experts' width": model.expert_ffn,
        "latents": model.mla.kv_lora_rank if model.mla else 0,
        "query latents": model.mla.q_lora_rank if model.mla else 0,
        "linear key heads": model.linear.key_heads if model.linear else 0,
        "indexer's heads": model.sparse.index_heads if model.sparse else 0,
    }
    devices = tensor_devices(job, layout.tp)
    degree = "`tp`" if devices == layout.tp else "2·`tp`, with two devices a chip,"
    for name, size in split.items():
        if size % devices:
            return Objection(f"Its tensor axis splits the {name}, so {degree} must divide {size:,}.")
    return None


@rule("tp", "sequence_parallel")
def _residual_stream(job: Job, layout: Layout) -> Objection | None:
    if layout.tp > 1 and not layout.sequence_parallel:
        return Objection(
            "Its tensor axis always splits the residual stream too.", {"sequence_parallel": True}
        )
    return None


@rule("tp", "expert_tp")
def _expert_width(job: Job, layout: Layout) -> Objection | None:
    if job.model.is_moe and layout.expert_tp != layout.tp:
        return Objection("Its tensor axis splits the routed experts too.", {"expert_tp": layout.tp})
    return None


@rule("zero", "replicas")
def _zero(job: Job, layout: Layout) -> Objection | None:
    if layout.zero == 2:
        return Objection("It has no ZeRO-2.", {"zero": 3})
    if layout.zero < 3 and devices_per_chip(job.hardware) > 1:
        return Objection("Its two devices on a chip would each hold the weights without FSDP.", {"zero": 3})
    if layout.zero == 1 and layout.replicas > 1:
        return Objection("Its ZeRO-1 shards over the whole data axis.", {"replicas": 1})
    return None


@rule("dp", "ep", "replicas")
def _expert_axis(job: Job, layout: Layout) -> Objection | None:
    ranks = layout.dp // layout.replicas
    if ranks % layout.ep:
        return Objection(
            f"Its expert axis is carved out of {ranks:,} data-parallel ranks, which `ep` must divide."
        )
    return None


@rule("tp", "cp", "ep")
def _inside_a_slice(job: Job, layout: Layout) -> Objection | None:
    if layout.ep == 1 or job.hardware.platform != "tpu":
        return None
    if slice_chips(job.hardware, job.chips) % (layout.tp * layout.cp * layout.ep):
        return Objection(
            "Its experts exchange tokens inside a slice, so `tp`·`cp`·`ep` must divide a slice's chips."
        )
    return None


@rule("tp", "dp", "cp", "ep", "expert_tp", "zero", "replicas")
def _fsdp_axis(job: Job, layout: Layout) -> Objection | None:
    """It shards each matrix along its input, which for latent attention's expansions is the latent."""
    model, pair = job.model, devices_per_chip(job.hardware) if layout.tp == 1 else 1
    shards, widths = pair * int(weight_shards(layout).dense), [model.hidden]
    if model.mla:
        widths += (model.mla.kv_lora_rank, model.mla.q_lora_rank)
    if model.low_rank:
        widths += (model.low_rank.out_rank, layout.ep * model.head_dim)  # see V4_AXIS_RULES
    uneven = next((width for width in widths if width % shards), None)
    if uneven is None:
        return None
    ranks, devices = layout.dp // layout.ep, pair * layout.dp * layout.cp
    fewest = (
        replicas
        for replicas in range(layout.replicas + 1, ranks + 1)
        if ranks % replicas == 0 and not any(width % (devices // replicas) for width in widths)
    )
    replicas = next(fewest, None) if layout.zero == 3 else None
    reason = f"It shards weights along a width of {uneven:,}, which {shards:,} shards do not divide."
    return Objection(reason, {"replicas": replicas} if replicas else None)


@rule("pp", "schedule")
def _schedule(job: Job, layout: Layout) -> Objection | None:
    if layout.pp > 1 and layout.schedule != "gpipe":
        return Objection(
            "Its pipeline runs every forward pass before any backward pass.", {"schedule": "gpipe"}
        )
    return None


@rule("pp")
def _stages(job: Job, layout: Layout) -> Objection | None:
    """Layers outside its pipeline sit on every stage, which no layout describes."""
    if layout.pp > 1 and (len(job.layer_kinds) > 1 or job.mtp_layers or job.model.layers % layout.pp):
        return Objection("Its pipeline stages are all alike, and this model's layers cannot be dealt out so.")
    return None


@rule("pp", "virtual_stages", "stage_layers")
def _chunks(job: Job, layout: Layout) -> Objection | None:
    each = job.model.layers // layout.pp
    if each % layout.virtual_stages:
        chunks = max(count for count in range(1, layout.virtual_stages) if each % count == 0)
        return Objection(
            "Its pipeline's chunks are all one size.", {"virtual_stages": chunks, "stage_layers": ()}
        )
    if len(set(layout.stage_layers)) > 1:
        return Objection("Its pipeline's chunks are all one size.", {"stage_layers": ()})
    return None


@rule("pp", "dp", "microbatch")
def _microbatches(job: Job, layout: Layout) -> Objection | None:
    if job.microbatches(layout) % layout.pp:
        return Objection(f"Its pipeline needs `pp` to divide the {job.microbatches(layout):,} microbatches.")
    return None


RULES = (
    _tensor_axis,
    _residual_stream,
    _expert_width,
    _zero,
    _expert_axis,
    _inside_a_slice,
    _fsdp_axis,
    _schedule,
    _stages,
    _chunks,
    _microbatches,
)
