"""The tensors of each operator in an eager layer, in bytes for each token of a chip's part of a microbatch.

They follow torchtitan/models/common and PyTorch's derivatives, and each can be found in a trace.
"""

from typing import NamedTuple

from shardwise.catalog.blocks.operator import ROWS, Operator
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.frameworks.torchtitan.models import has_complex_rope, rope_width, uses_ulysses

BF16, FP32 = 2, 4
MXFP8 = 1 + 1 / 32  # with a scale for every 32 values
NORM_SAVED = 2 * FP32  # an eager RMSNorm's input and its normalized copy
NORM_SCRATCH = 4 * FP32


class Split(NamedTuple):
    tp: int
    sequence_parallel: bool
    cp: int
    exchanges: bool  # experts lie on other chips
    quantized: bool
    imbalance: float = 1.0  # the tokens that this chip's experts get, over an even share

    @property
    def residual(self) -> float:
        return 1 / self.tp if self.sequence_parallel else 1.0


class Tensors(NamedTuple):
    saved: float = 0.0  # by autograd, until the operator's backward pass is over
    kept: float = 0.0  # under a remat policy that does not run it again
    scratch: float = 0.0  # gradients and temporaries, while its backward pass runs
    output_gradient: float = 0.0  # what a split backward pass holds for the weights' gradient


def rope_bytes(model: Model) -> int:
    """Of one position in a layer's table."""
    return rope_width(model) * (FP32 if has_complex_rope(model) else 2 * FP32)


def _norm(width: float) -> Tensors:
    return Tensors(NORM_SAVED * width, 0, NORM_SCRATCH * width, FP32 * width)


def _matmul(inputs: float, outputs: float, *, saves: bool = True, keeps: float | None = None) -> Tensors:
    """It `saves` its input unless an earlier operator has saved that tensor."""
    kept = outputs if keeps is None else keeps
    return Tensors(BF16 * inputs * saves, BF16 * kept, BF16 * (inputs + outputs), BF16 * outputs)


def _core(model: Model, split: Split, queries: float, keys: float, output: float) -> Tensors:
    """`keys` counts the elements of keys and values that the kernel reads, for each local token."""
    log_sum_exp = FP32 * model.heads / split.tp
    kept, scratch = BF16 * output + log_sum_exp, BF16 * (queries + keys + output)
    saved = kept + BF16 * (queries + keys) + rope_bytes(model)
    if uses_ulysses(model, split.tp, split.cp):
        # What the all-to-alls bring lies inside the region, and the output is there in both layouts.
        saved, kept = saved + BF16 * output, kept + BF16 * (queries + keys + output)
    elif split.cp > 1:  # so does what is gathered: the keys and values, or their latent
        kept += BF16 * (split.cp * (mla.kv_lora_rank + mla.qk_rope_head_dim) if (mla := model.mla) else keys)
    if model.attention_sinks:
        saved, kept = (each + BF16 * output + log_sum_exp for each in (saved, kept))
    return Tensors(saved, kept, scratch)


def _grouped_query_attention(model: Model, split: Split) -> dict[str, Tensors]:
    queries, keys = (heads * model.head_dim / split.tp for heads in (model.heads, model.kv_heads))
    seen = 1 if uses_ulysses(model, split.tp, split.cp) else split.cp
    return {
        "q_proj": _matmul(model.hidden, queries),
        "kv_proj": _matmul(model.hidden, 2 * keys, saves=False),
        "q_norm": _norm(queries),
        "k_norm": _norm(keys),
        "core_attn": _core(model, split, queries, 2 * keys * seen, queries),
        "out_proj": _matmul(queries, model.hidden, saves=False, keeps=model.hidden * split.residual),
    }


def _latent_attention(model: Model, split: Split) -> dict[str, Tensors]:
    """Every TP rank makes the latents of all tokens. Without Ulysses every CP rank also expands them all."""
    assert model.mla
    mla, hidden, heads = model.mla, model.hidden, model.heads / split.tp
    queries, output = heads * (mla.qk_nope_head_dim + mla.qk_rope_head_dim), heads * mla.v_head_dim
    seen = 1 if uses_ulysses(model, split.tp, split.cp) else split.cp
    expanded = seen * heads * (mla.qk_nope_head_dim + mla.v_head_dim)
    core = _core(model, split, queries, expanded, output)
    keys = BF16 * seen * queries  # put together from the expansion and the shared rotary key
    return {
        "q_down": _matmul(hidden, mla.q_lora_rank),
        "q_down_norm": _norm(mla.q_lora_rank),
        "q_proj": _matmul(mla.q_lora_rank or hidden, queries),
        "kv_down": _matmul(hidden, mla.kv_lora_rank + mla.qk_rope_head_dim, saves=False),
        "kv_down_norm": _norm(mla.kv_lora_rank),
        "kv_proj": _matmul(seen * mla.kv_lora_rank, expanded),
        "core_attn": core._replace(saved=core.saved + keys, scratch=core.scratch + keys),
        "out_proj": _matmul(output, hidden, saves=False, keeps=hidden * split.residual),
    }


def _mlp(name: str, width: float, ffn: float, clamped: bool = False) -> dict[str, Tensors]:
    """SwiGLU saves both halves and the SiLU. gpt-oss's also saves their clamped copies and a sigmoid."""
    return {
        f"{name}_up": _matmul(width, 2 * ffn),
        f"{name}_act": Tensors(BF16 * ffn * (6 if clamped else 3), 0, BF16 * ffn * 3),
        f"{name}_down": _matmul(ffn, width, keeps=0),
    }


def _experts(model: Model, split: Split, operators: dict[str, Operator]) -> dict[str, Tensors]:
    """Each TP rank routes its part of the tokens."""
    sent, biased = model.top_k * model.hidden / split.tp, model.mlp_bias
    copies = split.imbalance * model.top_k / split.tp
    routed = copies * model.hidden
    tensors = _mlp("expert", routed, copies * model.expert_ffn, clamped=biased)
    if biased or not split.exchanges:  # then code outside the regions reads the experts' output
        down = tensors["expert_down"]
        tensors["expert_down"] = down._replace(kept=BF16 * routed)
    scores = FP32 * model.experts / split.tp
    shared = operators.get("shared_act")
    # Without sequence parallelism the router and the shared experts read one tensor.
    router_input = BF16 * model.hidden * split.residual * (not shared or split.residual < 1)
    return {
        "router": Tensors(router_input + scores, scores, 0, scores),
        "dispatch": Tensors(0, BF16 * routed * split.exchanges, 2 * BF16 * routed),
        **tensors,
        # The scores multiply the experts' output in fp32 (token_dispatcher.py, _score_and_scatter_add).
        "combine": Tensors(BF16 * sent, BF16 * sent * split.exchanges, (3 * FP32 + BF16) * sent),
        **(_mlp("shared", model.hidden, shared.width / split.tp) if shared else {}),
    }


def layer_tensors(model: Model, layer: Layer, split: Split) -> dict[str, Tensors]:
    """By operator, in the order of the forward pass."""
    found = _latent_attention(model, split) if model.mla else _grouped_query_attention(model, split)
    found["attn_norm"] = found["mlp_norm"] = _norm(model.hidden * split.residual)
    if layer.kind.moe:
        found |= _experts(model, split, layer.operators)
    else:
        found |= _mlp("mlp", model.hidden, model.ffn / split.tp)
    tensors = {name: found.get(name, Tensors()) for name in layer.operators}
    for name, operator in layer.operators.items() if split.quantized else ():
        if (
            operator.matrices
        ):  # the output's gradient is quantized by rows and by columns, and the input again
            one = tensors[name]
            tensors[name] = one._replace(
                scratch=one.scratch + MXFP8 * (one.scratch + one.output_gradient) / BF16
            )
    return tensors


def gathered_inputs(layer: Layer) -> int:
    """The blocks whose input tensor parallelism gathers in a region of its own."""
    return sum(operator.split == ROWS for operator in layer.operators.values())
