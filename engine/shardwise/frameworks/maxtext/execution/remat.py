"""What a remat policy keeps. MaxText names some tensors with `checkpoint_name`, and remakes all others."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT, SCORES
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, Model
from shardwise.estimator.execution import ALL_GATHER, RING, Checkpoint, LayerExecution
from shardwise.estimator.shards import TensorSplit, output_share
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.maxtext.model.shape import decoder_of, scanned_together
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

LANES = 128  # a TPU pads the last axis of an array to a multiple of this

# What offloading sends to the host, by MaxText's names and by ours. Asked to offload a matmul's own output,
# such as out_proj, XLA may bring all the layers' back at once to change their layout, so those stay.
OFFLOADED_NAMES = ("decoder_layer_input", "query_proj", "key_proj", "value_proj", "kv_proj", "context")
_OFFLOADED = (LAYER_INPUT, "q_proj", "kv_proj", "core_attn")


class RematPolicy(NamedTuple):
    """Which groups of named tensors are kept, beside each layer's input."""

    latents: bool = False
    qkv: bool = False
    context: bool = False
    out_proj: bool = False
    feed_forward: bool = False


def always_recomputed(model: Model) -> tuple[str, ...]:
    """Norms and activation functions have no name that a policy could keep."""
    return ("layernorm", "mlp_act", "moe_act") if model.is_moe else ("layernorm", "mlp_act")


def feed_forward_modules(model: Model) -> tuple[str, ...]:
    """Dense MLPs, shared experts and routed experts use the same names, so they go together."""
    return ("mlp", "moe") if model.is_moe else ("mlp",)


def policy_of(recompute: str, modules: tuple[str, ...]) -> RematPolicy:
    if recompute != "selective":
        return RematPolicy()
    return RematPolicy(
        latents="qkv_proj" not in modules,
        qkv="qkv_proj" not in modules and "mla_up_proj" not in modules,
        context="core_attn" not in modules,
        out_proj="out_proj" not in modules,
        feed_forward="mlp" not in modules and "moe" not in modules,
    )


def kept_names(model: Model, policy: RematPolicy) -> list[str]:
    """The keys of base.yml that `remat_policy: custom` is to keep."""
    names = ["decoder_layer_input"]
    if policy.latents and model.mla:
        names += ["query_wa_proj", "kv_wa_proj"]
    if policy.qkv if model.mla else policy.latents:
        names += ["query_proj", "kv_proj"] if model.low_rank else ["query_proj", "key_proj", "value_proj"]
    if policy.context:
        names.append("context")
    if policy.out_proj:
        names.append("out_proj")
    if policy.feed_forward:
        names += ["mlpwi_0", "mlpwi_1", "mlpwo"] if model.gated else ["mlpwi", "mlpwo"]
        if model.is_moe:
            names.append("moe_mlpwi_1")
    return names


def padded(head_dim: float) -> float:
    """How much larger a tensor is for having heads of this width."""
    return ceil(head_dim / LANES) * LANES / head_dim


def receive_factor(model: Model, ep: int) -> float:
    """No token is dropped, so a chip has room for the worst routing (get_ragged_buffer_size in moe.py)."""
    return min(ep, model.experts / model.top_k) if model.is_moe else 1.0


def _named(model: Model, block: str, layer: Layer, policy: RematPolicy, tp: int, ep: int) -> dict[str, float]:
    """Bytes for each element of the operators' outputs that the policy keeps."""
    kept: dict[str, float] = {}
    shape = layer.attention
    if layer.kind.attention != LINEAR:
        if policy.latents and model.mla:
            kept |= {"q_down": 1.0, "kv_down": 1.0}
        if policy.qkv if model.mla else policy.latents:
            kept |= dict.fromkeys(("q_proj", "kv_proj"), padded(shape.qk_width / shape.heads))
        if policy.context:
            kept["core_attn"] = padded(shape.v_width / shape.heads)
    # Kimi's delta rule names none of its tensors.
    if policy.out_proj and (block, layer.kind.attention) != ("kimi_linear", LINEAR):
        kept["out_proj"] = 1.0
    if policy.feed_forward:
        rows = receive_factor(model, ep)
        kept |= {"mlp_up": 1.0, "shared_up": 1.0, "expert_up": rows}
        # The router's gradient needs the experts' output, as TP scatters it. Llama 4 weighs their input.
        if block != "llama4":
            kept["expert_down"] = rows / tp
        if "mlp_post_norm" in layer.operators:
            kept["mlp_down"] = 1.0
    return {name: BF16 * size for name, size in kept.items() if name in layer.operators}


def _recomputed(layer: Layer, kept: dict[str, float]) -> frozenset[str]:
    """XLA runs again only what the backward pass needs and was not kept."""
    # Queries and keys are named after their norms, whose gradients need the projections' own outputs.
    held = set(kept) - ({"q_proj", "kv_proj"} if "q_norm" in layer.operators else set())
    needed = {tensor for operator in layer.operators.values() for tensor in operator.saves} | {"combine"}
    again = set()
    for name, operator in reversed(layer.operators.items()):
        if name in needed and name not in held:
            again.add(name)
            needed.update(operator.reads)
    return frozenset(again)


def _unchecked(model: Model, layer: Layer, flash: bool, ep: int) -> dict[str, float]:
    """Without a policy, the scan stacks every intermediate. These were counted in XLA's buffer assignment."""
    rows, heads = receive_factor(model, ep), padded(layer.attention.qk_width / layer.attention.heads)
    kept = {
        LAYER_INPUT: 2 * (2 * FP32 + 2 * BF16),  # each norm has two tensors in 32 bits and two in 16
        "q_proj": 2 * BF16 * heads,
        "kv_proj": BF16 * heads,
        "core_attn": BF16 * heads,
        "expert_up": 3 * BF16 * rows,
        "dispatch": BF16 * rows + FP32,
        **dict.fromkeys(("mlp_up", "shared_up"), 3 * BF16),
        **dict.fromkeys(("q_norm", "k_norm", "conv", "attn_post_norm", "mlp_post_norm"), 2 * FP32),
    }
    present = {name: float(size) for name, size in kept.items() if name in (LAYER_INPUT, *layer.operators)}
    return present if flash else present | {SCORES: 2 * BF16}


def _static(model: Model, layer: Layer, kept: dict[str, float], tp: int, ep: int) -> dict[str, float]:
    """Routed tensors already have room for any routing, so they count as so many layer inputs."""
    split, static = TensorSplit(tp, True, ep, tp), dict(kept)
    for name, operator in layer.operators.items():
        if operator.experts and name in kept:
            inputs = operator.width * output_share(operator, split) / (model.hidden / tp)
            static[LAYER_INPUT] = static.get(LAYER_INPUT, 0.0) + static.pop(name) * inputs
    return static


@lru_cache(maxsize=1024)
def _checkpoints(
    model: Model,
    kinds: tuple[Layer, ...],
    seq_len: int,
    policy: RematPolicy | None,
    offloads: bool,
    flash: bool,
    tp: int,
    ep: int,
) -> tuple[Checkpoint, ...]:
    if policy is None:
        every = (_static(model, layer, _unchecked(model, layer, flash, ep), tp, ep) for layer in kinds)
        return tuple(Checkpoint(kept, {}, {}, frozenset()) for kept in every)
    decoder, found = decoder_of(model, seq_len), []
    block = decoder.block if decoder else ""
    for layer in kinds:
        kept = _named(model, block, layer, policy if flash else policy._replace(context=False), tp, ep)
        again = _recomputed(layer, kept)
        # A custom policy keeps every layer's input by its name, and a full one only that of the scan's turn.
        # Gemma 2's two layers have one name between them.
        is_custom = (policy != RematPolicy() or offloads) and block != "gemma2"
        together = 1 if is_custom else scanned_together(model, seq_len)
        kept[LAYER_INPUT] = BF16 * model.residual_streams / together
        on_host = {name: kept.pop(name) for name in _OFFLOADED if offloads and name in kept}
        found.append(Checkpoint(_static(model, layer, kept, tp, ep), on_host, on_host, again))
    return tuple(found)


def has_iota_embedding(layout: Layout) -> bool:
    """On some such meshes, XLA gathers the whole batch's embeddings on every chip. A matmul avoids that."""
    return layout.cp > 1 or layout.tp > 1


def layers(job: Job, layout: Layout) -> LayerExecution:
    policy = None if layout.recompute == "none" else policy_of(layout.recompute, layout.recompute_modules)
    offloads, on_tpus = "activations" in layout.offload, job.hardware.platform == "tpu"
    checkpoints = _checkpoints(
        job.model,
        job.layer_kinds,
        job.seq_len,
        policy,
        offloads,
        layout.flash_attention,
        layout.tp,
        layout.ep,
    )
    return LayerExecution(
        checkpoints=checkpoints,
        other_checkpoints=checkpoints,
        compiled=on_tpus,
        regathers=True,
        tp_overlap=1.0 if on_tpus else 0.0,  # XLA weaves collectives into matmuls by default only on TPUs
        cp_overlap=0.0,
        ep_overlap=0.0,
        pp_overlap=0.0,  # pipeline_delay_activation_forwarding is off
        cp_exchange=ALL_GATHER if on_tpus else RING,
        masks_unselected=True,
        one_hot_embedding=has_iota_embedding(layout),
    )
