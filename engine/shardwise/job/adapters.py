"""A model's layers as LoRA runs them (Hu et al., 2021): y = Wx + B(Ax), where only A and B train."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    ELEMENTWISE,
    GROUPED_MATMUL,
    MATMUL,
    ROWS,
    TOKENS,
    Operator,
)
from shardwise.catalog.layers import Layer, Sublayer, layer_stack
from shardwise.catalog.model import Model
from shardwise.errors import InputError
from shardwise.job.finetune import ALL_LINEAR, QLORA, TARGETS, Finetune

_MLPS = ("mlp", "expert", "shared")


def is_linear(operator: Operator) -> bool:
    """A router gets no adapter, and stays in 16 bits."""
    return operator.kind in (MATMUL, GROUPED_MATMUL) and operator.matrices > 0 and operator.name != "router"


def _matrices(model: Model, operator: Operator) -> tuple[str | None, ...]:
    """Hugging Face's name for each matrix that is fused in the operator. Only `all-linear` reaches a None."""
    up = ("gate_proj", "up_proj") if model.gated else ("up_proj",)
    names: dict[str, tuple[str | None, ...]] = {
        "q_down": ("q_a_proj",),
        "q_proj": ("q_b_proj",) if operator.reads == ("q_down_norm",) else ("q_proj",),
        "kv_down": ("kv_a_proj_with_mqa",),
        "kv_proj": ("kv_b_proj",) if model.mla else ("k_proj", "v_proj"),
        "out_proj": ("o_proj",),
        **{f"{mlp}_up": up for mlp in _MLPS},
        **{f"{mlp}_down": ("down_proj",) for mlp in _MLPS},
    }
    return names.get(operator.name, (None,)) if is_linear(operator) else ()


def has_only_fused_experts(model: Model) -> bool:
    """gpt-oss, Llama 4 and the newer models with a vision tower never had a Linear module for each expert."""
    is_gpt_oss = model.activation is not None and model.activation.kind == "swiglu_oai"
    return model.is_moe and (is_gpt_oss or model.chunked or model.tower_params > 0)


def adapted_matrices(model: Model, operator: Operator, finetune: Finetune | None) -> tuple[bool, ...]:
    """Whether each matrix that is fused in the operator gets an adapter."""
    targets = finetune.targets if finetune else ()
    if operator.experts and "experts" not in targets and has_only_fused_experts(model):
        targets = ()
    every = ALL_LINEAR in targets or (operator.experts > 0 and "experts" in targets)
    return tuple(every or name in targets for name in _matrices(model, operator))


def _frozen(operator: Operator, finetune: Finetune) -> Operator:
    """A matmul saves its input only for its weights' gradient."""
    if operator.kind not in (MATMUL, GROUPED_MATMUL):
        return operator._replace(frozen=True)
    saves = tuple(tensor for tensor in operator.saves if tensor not in operator.reads)
    return operator._replace(
        frozen=True, saves=saves, packed=finetune.method == QLORA and is_linear(operator)
    )


def _adapter(base: Operator, name: str, outputs: int, rank: int) -> tuple[Operator, Operator]:
    """A and B. Tensor parallelism splits the one on the side where it splits the frozen matrix."""
    sets, copies = base.experts or 1, base.top_k or 1
    trained = base._replace(adapter=True, vectors=0, limits=())
    a = trained._replace(
        name=f"{name}_a",
        split=TOKENS if base.split == COLUMNS else base.split,
        saves=base.reads,
        width=copies * rank,
        matrices=sets * base.inputs * rank,
    )
    b = trained._replace(
        name=f"{name}_b",
        split=TOKENS if base.split == ROWS else base.split,
        reads=(a.name,),
        saves=(a.name,),
        width=copies * outputs,
        inputs=rank,
        matrices=sets * rank * outputs,
    )
    return a, b


def _adapted(model: Model, operator: Operator, finetune: Finetune) -> Iterator[Operator]:
    """The sum takes the operator's name, so that all that read its output still do."""
    fused, frozen = adapted_matrices(model, operator, finetune), _frozen(operator, finetune)
    chosen = [index for index, is_adapted in enumerate(fused) if is_adapted]
    if not chosen:
        yield frozen
        return
    outputs = max(1, operator.matrices // ((operator.experts or 1) * operator.inputs * len(fused)))
    terms = [frozen._replace(name=f"{operator.name}_frozen")]
    yield terms[0]
    for index in chosen:
        a, b = _adapter(operator, f"{operator.name}_lora_{index}", outputs, finetune.rank)
        yield from (a, b)
        terms.append(b)
    reads = tuple(term.name for term in terms)
    yield operator._replace(
        kind=ELEMENTWISE, split=b.split, reads=reads, saves=(), matrices=0, vectors=0, adapter=True
    )


def adapter_params(layers: Iterable[Layer]) -> int:
    return sum(one.matrices for layer in layers for one in layer.operators.values() if one.adapter)


def targets_in(model: Model) -> list[str]:
    """Those of `TARGETS` that the model has."""
    operators = (one for layer in set(layer_stack(model)) for one in layer.operators.values())
    named = (one for one in operators if not (one.experts and has_only_fused_experts(model)))
    found = {name for operator in named for name in _matrices(model, operator)}
    return [name for name in TARGETS if name in found or (name == "experts" and model.is_moe)]


def check_targets(model: Model, finetune: Finetune) -> None:
    present = [*targets_in(model), ALL_LINEAR]
    if not set(present).intersection(finetune.targets):
        raise InputError(f"the model has none of finetune.targets; choose among {', '.join(present)}")


@lru_cache(maxsize=32)
def adapted_stack(model: Model, finetune: Finetune) -> tuple[Layer, ...]:
    """As in `layer_stack`, equal layers and sublayers are one object."""
    stack = layer_stack(model)
    sublayers = {
        sublayer: Sublayer(tuple(new for old in sublayer.operators for new in _adapted(model, old, finetune)))
        for layer in set(stack)
        for sublayer in layer.sublayers
    }
    layers = {
        layer: replace(layer, sublayers=tuple(sublayers[one] for one in layer.sublayers))
        for layer in set(stack)
    }
    return tuple(layers[layer] for layer in stack)
