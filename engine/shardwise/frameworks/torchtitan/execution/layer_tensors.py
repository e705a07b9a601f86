"""The tensors of each operator in an eager layer.

They follow torchtitan/models and PyTorch's derivatives, and each can be found in a trace.
"""

from shardwise.catalog.blocks.operator import ROWS, Operator
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import Model
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.execution.attention_tensors import attention_tensors
from shardwise.frameworks.torchtitan.execution.residual_tensors import residual_tensors
from shardwise.frameworks.torchtitan.execution.tensors import MXFP8, NORM_SAVED, Split, Tensors, matmul
from shardwise.frameworks.torchtitan.model.families import as_built


def _activation(model: Model, split: Split, ffn: float) -> Tensors:
    """SwiGLU saves both halves and the SiLU. A limit adds their clamped copies, and gpt-oss's a sigmoid."""
    activation = as_built(model).activation
    assert activation
    if split.compiled:
        return Tensors(BF16 * ffn * 2, 0, BF16 * ffn * 3)
    if activation.kind == "situ":  # it saves six tensors in fp32
        return Tensors(6 * FP32 * ffn, 0, 4 * FP32 * ffn)
    saved = 6 if activation.kind == "swiglu_oai" else 5 if activation.limit else 3
    return Tensors(BF16 * ffn * saved, 0, BF16 * ffn * 3)


def _mlp(model: Model, split: Split, name: str, width: float, ffn: float) -> dict[str, Tensors]:
    return {
        f"{name}_up": matmul(width, 2 * ffn),
        f"{name}_act": _activation(model, split, ffn),
        f"{name}_down": matmul(ffn, width, keeps=0),
    }


def _beside_the_experts(model: Model, split: Split) -> dict[str, Tensors]:
    """Kimi K3's projections to the experts' width and back, with a norm between, and Qwen3.5's gate."""
    hidden, latent, whole = (
        model.hidden / split.tp,
        model.expert_latent / split.tp,
        model.hidden * split.residual,
    )
    up = matmul(latent, hidden)
    return {
        "latent_down": matmul(hidden, latent, saves=False),
        "latent_up": up._replace(saved=up.saved + NORM_SAVED * latent),
        "shared_gate": Tensors(BF16 * whole, BF16 * whole, 2 * BF16 * whole),
    }


def _experts(model: Model, split: Split, operators: dict[str, Operator]) -> dict[str, Tensors]:
    """Each TP rank routes its part of the tokens."""
    sent, biased = model.top_k * model.routed_width / split.tp, model.mlp_bias
    copies = split.imbalance * model.top_k / split.tp
    routed = copies * model.routed_width
    tensors = _mlp(model, split, "expert", routed, copies * model.expert_ffn)
    if biased or not split.exchanges:  # then code outside the regions reads the experts' output
        down = tensors["expert_down"]
        tensors["expert_down"] = down._replace(kept=BF16 * routed)
    scores = FP32 * model.experts / split.tp
    shared = operators.get("shared_act")
    # Without sequence parallelism the router and the shared experts read one tensor.
    router_input = BF16 * model.hidden * split.residual if not shared or split.residual < 1 else 0
    return {
        "router": Tensors(router_input + scores, scores, 0, scores),
        "dispatch": Tensors(0, BF16 * routed if split.exchanges else 0, 2 * BF16 * routed),
        **tensors,
        **_beside_the_experts(model, split),
        # The scores multiply the experts' output in fp32 (token_dispatcher.py, _score_and_scatter_add).
        "combine": Tensors(BF16 * sent, BF16 * sent if split.exchanges else 0, (3 * FP32 + BF16) * sent),
        **(_mlp(model, split, "shared", model.hidden, shared.width / split.tp) if shared else {}),
    }


def layer_tensors(model: Model, layer: Layer, split: Split) -> dict[str, Tensors]:
    """Each operator's tensors, in the order of the forward pass."""
    found = attention_tensors(model, layer.kind, split) | residual_tensors(model, split)
    if layer.kind.moe:
        found |= _experts(model, split, layer.operators)
    else:
        found |= _mlp(model, split, "mlp", model.hidden, model.ffn / split.tp)
    tensors = {name: found.get(name, Tensors()) for name in layer.operators}
    for name, operator in layer.operators.items() if split.quantized else ():
        # The output's gradient is quantized by rows and by columns, and the input again.
        if operator.matrices:
            one = tensors[name]
            tensors[name] = one._replace(
                scratch=one.scratch + MXFP8 * (one.scratch + one.output_gradient) / BF16
            )
    return tensors


def gathered_inputs(layer: Layer) -> int:
    """The blocks whose input tensor parallelism gathers in a region of its own."""
    return sum(operator.split == ROWS for operator in layer.operators.values())
