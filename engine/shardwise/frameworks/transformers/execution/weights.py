"""The weights that one GPU has after tensor parallelism and before any sharding, and how they are stored."""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.layers import Layer, layer_stack
from shardwise.catalog.parameters import embedding_params, head_params, total_params
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.layer import BuiltModel, matrices
from shardwise.job.finetune import EMBED_TOKENS, LM_HEAD
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


class WeightCounts(NamedTuple):
    """The numbers of weights in a layer, a table or the model."""

    trained: float = 0.0
    frozen: float = 0.0
    packed: float = 0.0

    @property
    def total(self) -> float:
        return self.trained + self.frozen + self.packed


class Weights(NamedTuple):
    model: WeightCounts
    layer: WeightCounts  # the largest
    embedding: WeightCounts  # where it is tied, it is counted as the head
    head: WeightCounts
    tied: bool  # one matrix trains as both
    adapters: float
    tensors: tuple[tuple[float, float], ...]  # each size of trained tensor, with the weights in all such
    largest: float


def recipe_of(job: Job, layout: Layout) -> BuiltModel:
    fused, packed = features.fuses_experts(job), features.quantizes_experts(job)
    return BuiltModel(job.model, job.finetune, layout.tp, fused, packed)


def _sum(*units: WeightCounts) -> WeightCounts:
    return WeightCounts(*map(sum, zip(*units, strict=True)))


def _layer(recipe: BuiltModel, layer: Layer) -> tuple[WeightCounts, list[tuple[float, float]]]:
    """With its trained tensors, as in `Weights`."""
    plain = packed = adapters = 0.0
    tensors = []
    for operator in layer.operators.values():
        plain += operator.vectors
        parts = matrices(recipe, operator) if operator.matrices else []
        for one in parts:
            plain, packed = (plain, packed + one.weights) if one.packed else (plain + one.weights, packed)
            adapters += one.adapter
            trained = one.adapter if recipe.finetune else one.weights
            together = len(parts) if operator.experts and recipe.fused_experts else one.at_once
            tensors.append((together * trained, trained))
    return WeightCounts(adapters, plain, packed) if recipe.finetune else WeightCounts(plain), tensors


def _table(recipe: BuiltModel, name: str, count: float, is_own: bool) -> WeightCounts:
    """PEFT trains a copy of a module that it saves, and keeps the original."""
    if recipe.finetune is None:
        return WeightCounts(count if is_own else 0)
    return WeightCounts(count if name in recipe.finetune.modules_to_save else 0, count if is_own else 0)


@lru_cache(maxsize=64)
def _weights(recipe: BuiltModel, splits_embedding: bool) -> Weights:
    model, stack = recipe.model, layer_stack(recipe.model)
    kinds = {layer: _layer(recipe, layer) for layer in dict.fromkeys(stack)}
    layers, table = _sum(*(kinds[layer][0] for layer in stack)), head_params(model)
    # Tables of positions and of each layer's own embeddings are never split, tied or saved.
    others = total_params(model) - sum(layer.total_params for layer in stack)
    others -= table if model.tied_embeddings else 2 * table
    others = max(others, embedding_params(model) - table)
    # Text gives a vision tower no gradient, and so no optimizer state.
    rest = (
        WeightCounts(0, others + model.tower_params)
        if recipe.finetune
        else WeightCounts(others, model.tower_params)
    )
    rows, columns = table / recipe.tp if splits_embedding else table, table / recipe.tp
    embedding = _table(recipe, EMBED_TOKENS, rows, not model.tied_embeddings)
    head = _table(recipe, LM_HEAD, rows if model.tied_embeddings else columns, True)
    tensors = [(table.trained, table.trained) for table in (embedding, head)]
    tensors += [(each, stack.count(layer) * total) for layer in kinds for each, total in kinds[layer][1]]
    return Weights(
        model=_sum(layers, embedding, head, rest),
        layer=max((unit for unit, _ in kinds.values()), key=lambda unit: unit.total),
        embedding=embedding,
        head=head,
        tied=model.tied_embeddings and recipe.finetune is None,
        adapters=layers.trained if recipe.finetune else 0.0,
        tensors=tuple(tensors),
        largest=max(each for each, _ in tensors),
    )


def weights_of(job: Job, layout: Layout) -> Weights:
    """DeepSpeed's tensor parallelism leaves the embedding whole."""
    return _weights(recipe_of(job, layout), not features.uses_deepspeed(layout))
