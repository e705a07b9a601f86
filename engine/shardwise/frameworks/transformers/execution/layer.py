"""One of the model's layers, run through the stack's modules."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.blocks.operator import DISPATCH, GROUPED_MATMUL, LAYER_INPUT, MATMUL, Operator
from shardwise.catalog.layers import Layer
from shardwise.catalog.model import LINEAR, Model
from shardwise.estimator.shards import TensorSplit, matrix_share, output_share
from shardwise.frameworks.common.number_formats import FP32
from shardwise.frameworks.transformers.execution.modules import LayerVariant, Linear, TapedModules
from shardwise.frameworks.transformers.execution.tape import Profile, Tensor
from shardwise.job.adapters import adapted_matrices, is_linear
from shardwise.job.finetune import QLORA, Finetune

_QKV, _MLP = ("q_proj", "kv_proj"), ("mlp_up", "mlp_down")


class BuiltModel(NamedTuple):
    """The model as the stack builds it on one GPU."""

    model: Model
    finetune: Finetune | None
    tp: int
    fused_experts: bool
    packed_experts: bool

    @property
    def split(self) -> TensorSplit:
        return TensorSplit(self.tp, False, 1, self.tp)


class LayerMemory(NamedTuple):
    profile: Profile
    source: float  # the bytes of its input, for each token
    pinned: float  # the same of what stays even under a checkpoint
    attended: float  # the same of attention's output, which selective checkpointing keeps


def matrices(recipe: BuiltModel, operator: Operator) -> list[Linear]:
    """The Linear modules that an operator stands for."""
    model, finetune, split = recipe.model, recipe.finetune, recipe.split
    adapted = adapted_matrices(model, operator, finetune) or (False,)
    count, sets, share = len(adapted), operator.experts or 1, matrix_share(operator, split)
    quantized = finetune is not None and finetune.method == QLORA and is_linear(operator)
    outputs = operator.matrices / (sets * count * max(1, operator.inputs))
    # PEFT gives the experts' fused gate and up matrices one adapter of twice the rank.
    ranks = count if operator.experts and recipe.fused_experts else 1
    sides = (operator.inputs + ranks * outputs) * (1 + share) / 2  # TP splits either A or B.
    adapter = sets * finetune.rank * sides if finetune else 0.0
    each = Linear(
        outputs=operator.width * output_share(operator, split) / count,
        weights=operator.matrices * share / count,
        packed=quantized and (recipe.packed_experts or not operator.experts),
        copies=operator.top_k or 1,
        at_once=1 / sets,
    )
    return [each._replace(adapter=adapter) if chosen else each for chosen in adapted]


class _Forward:
    """Each operator's output is a tuple, since one operator may stand for several modules."""

    def __init__(self, recipe: BuiltModel, layer: Layer, kernels: LayerVariant, keys: int) -> None:
        self.recipe, self.layer, self.keys, self.modules = recipe, layer, keys, TapedModules(kernels)
        self.source = Tensor(layer.streams * recipe.model.hidden, kernels.formats.stream)
        self.values: dict[str, tuple[Tensor, ...]] = {LAYER_INPUT: (self.source,)}
        self.attended = 0.0
        for name, operator in layer.operators.items():
            inputs = [tensor for read in operator.reads for tensor in self.values[read]]
            found = self._run(operator, inputs, operator.width * output_share(operator, recipe.split))
            self.values[name] = found if isinstance(found, tuple) else (found,)

    def _run(self, operator: Operator, inputs: list[Tensor], width: float) -> Tensor | tuple[Tensor, ...]:
        modules, name = self.modules, operator.name
        if operator.kind == GROUPED_MATMUL and self.recipe.fused_experts:
            return self._experts(operator, inputs[0])
        if name == "router":
            (matrix,) = matrices(self.recipe, operator)
            return modules.function(width, modules.cast(modules.linear(inputs[0], matrix), FP32))
        if operator.kind in (MATMUL, GROUPED_MATMUL):
            parts = (one._replace(fused=self._is_fused(name)) for one in matrices(self.recipe, operator))
            return tuple(modules.linear(inputs[0], one) for one in parts)
        if operator.kind == DISPATCH:
            return modules.copy(width, inputs[0]) if name == "dispatch" else self._combined(inputs[0], width)
        if name == "core_attn":
            return self._attention(operator, inputs, width)
        if name.endswith("_norm"):
            return modules.norm(inputs[0])
        if name.endswith("_act") and len(inputs) == 2:
            return self._gate(name, *inputs)
        if name == "attn_gate" and self.layer.kind.attention == LINEAR:
            return modules.gated_norm(*inputs)
        if name.endswith("_residual"):
            # A block's input stays in the layer's variable until the block returns.
            return modules.add(*inputs, holds=self.values[name.replace("_residual", "_norm")])
        return modules.function(width, *inputs) if operator.saves else modules.add(*inputs)

    def _is_fused(self, name: str) -> bool:
        """Each of Axolotl's kernels needs adapters on all its matrices, and none is for experts."""
        kernels, model, operators = self.modules.kernels, self.recipe.model, self.layer.operators
        if not kernels.fused_lora or name.startswith(("expert", "shared")):
            return False
        if name != "out_proj" and (kernels.fused_linears or (model.mla and name not in _MLP)):
            return False
        if name in _MLP and not model.gated:
            return False
        group = next((names for names in (_QKV, _MLP) if name in names), (name,))
        members = (operators[one] for one in group if one in operators)
        return all(matrix.adapter for member in members for matrix in matrices(self.recipe, member))

    def _experts(self, operator: Operator, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        parts = matrices(self.recipe, operator)
        whole = parts[0]._replace(
            outputs=len(parts) * parts[0].outputs,
            weights=len(parts) * parts[0].weights,
            adapter=sum(part.adapter for part in parts),
        )
        output = self.modules.grouped(x, whole)
        return self.modules.halves(output) if len(parts) == 2 else output

    def _combined(self, rows: Tensor, width: float) -> Tensor:
        """The rows go back into the tokens' order, and are summed by the router's weights."""
        modules = self.modules
        ordered = modules.function(rows.width, rows) if self.recipe.fused_experts else rows
        return modules.weighted_sum(width, ordered, *self.values["router"])

    def _gate(self, name: str, gate: Tensor, up: Tensor) -> Tensor:
        kernels, activation = self.modules.kernels, self.recipe.model.activation
        if activation and activation.kind == "swiglu_oai":
            return self.modules.clamped_gate(gate, up)
        if name == "mlp_act" and self._is_fused("mlp_up"):
            return self.modules.remade(self.modules.gate(gate, up, fused=True))
        return self.modules.gate(gate, up, kernels.liger)

    def _attention(self, operator: Operator, inputs: list[Tensor], width: float) -> Tensor:
        modules, shape, tp = self.modules, operator.attention, self.recipe.tp
        assert shape
        if shape.recurrent:
            delta = self.layer.kind.attention == LINEAR
            return modules.delta_rule(width, *inputs) if delta else modules.function(width, *inputs)
        query, projected = inputs[0], self.values.get("kv_proj", ())
        if len(projected) == 2:
            key, value = self.values.get("k_norm", projected)[0], projected[1]
        elif projected:
            key, value = modules.copy(query.width, projected[0]), projected[0]
        else:
            key = value = Tensor(0, query.size)  # They are an earlier layer's.
        if modules.kernels.fused_linears:
            # The values are a view, which keeps the unrotated queries and keys too.
            value = modules.view(value, query.width + key.width)
        if not self.recipe.model.positions:
            query, key = modules.rotated(query), modules.rotated(key)
        output = modules.attention(query, key, value, shape.heads / tp, width, self.keys)
        self.attended = output.bytes + FP32 * shape.heads / tp
        return output


@lru_cache(maxsize=256)
def layer_memory(
    recipe: BuiltModel, layer: Layer, kernels: LayerVariant, keys: int, reentrant: bool
) -> LayerMemory:
    """`layer` has no adapters, and a token could see so many `keys`."""
    forward = _Forward(recipe, layer, kernels, keys)
    # A reentrant checkpoint first runs without autograd, and so pins nothing.
    pinned = 0.0 if reentrant else sum(tensor.bytes for tensor in forward.modules.pinned)
    profile = forward.modules.tape.profile(forward.source, reentrant)
    return LayerMemory(profile, forward.source.bytes, pinned, forward.attended)
