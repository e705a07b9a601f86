"""A model unrolled into its layers, each a list of operators."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from shardwise.catalog.blocks import FEED_FORWARDS, MIXERS
from shardwise.catalog.blocks.layer_embedding import layer_embedding
from shardwise.catalog.blocks.operator import (
    LAYER_INPUT,
    ROWS,
    TOKENS,
    Attention,
    LayerKind,
    Operator,
    addition,
    elementwise,
)
from shardwise.catalog.model import ABSENT, FEED_FORWARD, ORDINARY, REUSED, ROTATED, SOFTMAX, Model, settled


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
    loops: int = 1  # a looped model runs it several times, with the same weights
    streams: int = 1  # under hyper-connections, its input and each residual sum are so many times as wide

    @cached_property
    def operators(self) -> dict[str, Operator]:
        """The operators by name, in the order of the forward pass."""
        return {operator.name: operator for half in self.sublayers for operator in half.operators}

    @cached_property
    def attention(self) -> Attention:
        """That of its core of softmax or linear attention. Without one, it is a single head 1 wide."""
        core = self.operators.get("core_attn")
        return (core and core.attention) or Attention(1, 1, 1, ())

    @property
    def is_usual(self) -> bool:
        """It has attention with keys of its own, and then an MLP or experts. Frameworks describe no other."""
        return self.kind.mlp and "kv_proj" in self.operators

    @cached_property
    def total_params(self) -> int:
        return sum(operator.params for operator in self.operators.values())

    @cached_property
    def active_params(self) -> int:
        return sum(operator.active_params for operator in self.operators.values())

    @cached_property
    def multiply_adds(self) -> int:
        """The multiply-adds of one token with the weights, in one pass."""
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
    halves: list[tuple[Operator, ...]] = []
    source = LAYER_INPUT
    for name, present, norms, blocks in (
        ("attn", kind.attention != ABSENT, (model.layer_norms + 1) // 2, MIXERS),
        ("mlp", kind.mlp, model.layer_norms // 2, FEED_FORWARDS),
    ):
        if present:
            inner = [operator for block in blocks for operator in block(model, kind)]
            halves.append(tuple(_residual(model, name, source, norms, inner)))
            source = halves[-1][-1].name
    halves[-1] += tuple(layer_embedding(model, source))
    sublayers = tuple(known.setdefault(half, Sublayer(half)) for half in halves)
    return Layer(kind, sublayers, model.loops, model.residual_streams)


def _spread(count: int, layers: int) -> list[bool]:
    """`count` of the layers, evenly spaced, each at the end of its stretch."""
    return [(i + 1) * count // layers > i * count // layers for i in range(layers)]


def _among(eligible: list[bool], marks: list[bool]) -> list[bool]:
    """A mark for every layer, from those of the eligible ones."""
    remaining = iter(marks)
    return [one and next(remaining) for one in eligible]


def _written_out(pattern: str, layers: int) -> str:
    return (pattern * (layers // len(pattern) + 1))[:layers]


def shortest_period(letters: str, default: str) -> str:
    """The shortest run of letters that gives every layer's when repeated, or none if all are the default."""
    period = letters and letters[: (letters + letters).index(letters, 1)]
    return "" if period == default else period


def attention_kinds(model: Model) -> str:
    """The attention pattern written out, a letter for each layer."""
    return _written_out(model.attention_pattern or ORDINARY, model.layers)


def aligned_chunks(model: Model, chunks: Sequence[int]) -> tuple[int, ...]:
    """A pipeline's chunks, with each cut moved to the nearest layer that reuses no indexer's choice."""
    letters = attention_kinds(model)
    starts = [i for i, letter in enumerate(letters) if letter != REUSED] + [model.layers]
    cuts = [min(starts, key=lambda start: (abs(start - cut), -start)) for cut in accumulate(chunks)]
    return tuple(end - start for start, end in pairwise([0, *cuts]))


def rotated_layers(model: Model) -> list[bool]:
    """Of a model with rotary embeddings, the layers that apply them."""
    return [letter == ROTATED for letter in _written_out(model.rope_pattern or ROTATED, model.layers)]


def has_mlp(model: Model) -> list[bool]:
    return [letter != ABSENT for letter in _written_out(model.mlp_pattern or FEED_FORWARD, model.layers)]


def _moe(model: Model, mlps: list[bool]) -> list[bool]:
    count = sum(mlps)
    dense = min(model.dense_layers, count) if model.is_moe else count
    return _among(
        mlps, _spread(count - dense, count) if model.interleaved else [i >= dense for i in range(count)]
    )


def _sliding(model: Model, letters: str) -> list[bool]:
    attends = [letter in SOFTMAX for letter in letters]
    count = sum(attends)
    return _among(attends, [not full for full in _spread(max(0, count - model.sliding_layers), count)])


@lru_cache(maxsize=32)
def layer_stack(model: Model) -> tuple[Layer, ...]:
    """The layers in order, with sliding ones spread evenly."""
    model = settled(model)
    letters, mlps = attention_kinds(model), has_mlp(model)
    # Patterns of different lengths can drift apart when a reader adds layers, and no layer may be empty.
    mlps = [mlp or letter == ABSENT for letter, mlp in zip(letters, mlps, strict=True)]
    shares_kv = [i >= model.layers - model.shared_kv_layers for i in range(model.layers)]
    kinds = list(map(LayerKind, letters, _sliding(model, letters), _moe(model, mlps), mlps, shares_kv))
    sublayers: dict[tuple[Operator, ...], Sublayer] = {}
    built = {kind: _layer(model, kind, sublayers) for kind in set(kinds)}
    return tuple(built[kind] for kind in kinds)
