"""A model unrolled into its layers, each a list of operators."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from shardwise.catalog.blocks import FEED_FORWARDS, MIXERS
from shardwise.catalog.blocks.operator import (
    LAYER_INPUT,
    ROWS,
    TOKENS,
    Attention,
    Block,
    LayerKind,
    Operator,
    addition,
    elementwise,
)
from shardwise.catalog.model import ORDINARY, Model, settled


@dataclass(frozen=True, eq=False)
class Sublayer:
    """A norm, attention or a feed-forward block, and the residual sum. Equal ones are one object."""

    operators: tuple[Operator, ...]

    @cached_property
    def has_attention(self) -> bool:
        return any(operator.attention for operator in self.operators)

    @cached_property
    def has_experts(self) -> bool:
        return any(operator.experts for operator in self.operators)

    @cached_property
    def has_row_split(self) -> bool:
        """Then the TP ranks must sum its output."""
        return any(operator.split == ROWS for operator in self.operators)


@dataclass(frozen=True, eq=False)
class Layer:
    """Equal layers of a model are one object, so a layer is a cheap key for a cache."""

    kind: LayerKind
    sublayers: tuple[Sublayer, ...]

    @cached_property
    def operators(self) -> dict[str, Operator]:
        """By name, in the order of the forward pass."""
        return {operator.name: operator for half in self.sublayers for operator in half.operators}

    @cached_property
    def attention(self) -> Attention:
        return next(operator.attention for operator in self.operators.values() if operator.attention)

    @cached_property
    def total_params(self) -> int:
        return sum(operator.params for operator in self.operators.values())

    @cached_property
    def active_params(self) -> int:
        return sum(operator.active_params for operator in self.operators.values())

    @cached_property
    def multiply_adds(self) -> int:
        """With its weights, for one token."""
        return sum(operator.multiply_adds for operator in self.operators.values())

    def operators_of(self, modules: Collection[str]) -> frozenset[str]:
        """The names of the operators that these words of `layout.recompute_modules` cover."""
        return frozenset(
            name for name, operator in self.operators.items() if any(m in modules for m in operator.modules)
        )


def _residual(model: Model, name: str, source: str, norms: int, inner: list[Operator]) -> Iterator[Operator]:
    """NAME_norm, the blocks, NAME_post_norm where there is a second norm, and NAME_residual."""
    hidden, gains = model.hidden, model.hidden * (1 + model.norm_bias)
    yield elementwise(f"{name}_norm", (source,), hidden, TOKENS, "layernorm", vectors=gains * min(1, norms))
    yield from inner
    output = inner[-1].name
    if norms > 1:
        yield elementwise(f"{name}_post_norm", (output,), hidden, TOKENS, vectors=gains * (norms - 1))
        output = f"{name}_post_norm"
    yield addition(f"{name}_residual", (source, output), hidden)


def _layer(model: Model, kind: LayerKind, known: dict[tuple[Operator, ...], Sublayer]) -> Layer:
    def of(blocks: Iterable[Block]) -> list[Operator]:
        return [operator for block in blocks for operator in block(model, kind)]

    halves = (
        tuple(_residual(model, "attn", LAYER_INPUT, (model.layer_norms + 1) // 2, of(MIXERS))),
        tuple(_residual(model, "mlp", "attn_residual", model.layer_norms // 2, of(FEED_FORWARDS))),
    )
    return Layer(kind, tuple(known.setdefault(half, Sublayer(half)) for half in halves))


def _spread(count: int, layers: int) -> list[bool]:
    """`count` of the layers, evenly spaced, each at the end of its stretch."""
    return [(i + 1) * count // layers > i * count // layers for i in range(layers)]


def attention_kinds(model: Model) -> str:
    """The attention pattern written out, a letter for each layer."""
    pattern = model.attention_pattern or ORDINARY
    return (pattern * (model.layers // len(pattern) + 1))[: model.layers]


@lru_cache(maxsize=32)
def layer_stack(model: Model) -> tuple[Layer, ...]:
    """The layers in order, with sliding ones spread evenly."""
    model = settled(model)
    count = model.layers
    moe_layers = count - model.dense_layers if model.is_moe else 0
    moe = _spread(moe_layers, count) if model.interleaved else [i >= count - moe_layers for i in range(count)]
    sliding = [not full for full in _spread(count - model.sliding_layers, count)]
    kinds = list(map(LayerKind, attention_kinds(model), sliding, moe))
    sublayers: dict[tuple[Operator, ...], Sublayer] = {}
    built = {kind: _layer(model, kind, sublayers) for kind in set(kinds)}
    return tuple(built[kind] for kind in kinds)
