"""One chip's part of an operator, a layer and a stage, after TP and EP and before ZeRO."""

from collections.abc import Iterable
from operator import mul, sub
from typing import NamedTuple

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    EXPERT_COLUMNS,
    EXPERT_ROWS,
    LAYER_INPUT,
    ROWS,
    SCORES,
    TOKENS,
    Operator,
)
from shardwise.catalog.layers import Layer, Sublayer
from shardwise.catalog.parameters import embedding_params, head_params
from shardwise.estimator.execution import (
    EMBEDDING,
    HEAD,
    LARGEST_PACKED,
    LAYER,
    MATRICES,
    PARAMETERS,
    TRAINED,
    Shards,
)
from shardwise.estimator.stages import Stage
from shardwise.estimator.workload import Workload, remembered
from shardwise.job.passes import ADAPTERS, FROZEN, PACKED
from shardwise.parallel.layout import Layout


class Params(NamedTuple):
    """ZeRO spreads the routed experts' parameters over other ranks than the rest."""

    dense: float
    expert: float = 0.0

    def sharded_bytes(self, bytes_each: float, shards: Shards) -> float:
        """The bytes that each of the ranks which share them holds."""
        return bytes_each * (self.dense / shards.dense + self.expert / shards.expert)


class TensorSplit(NamedTuple):
    """The choices that cut a layer's tensors."""

    tp: int
    sequence_parallel: bool
    ep: int
    expert_tp: int


def tensor_split(layout: Layout) -> TensorSplit:
    return TensorSplit(layout.tp, layout.sequence_parallel, layout.ep, layout.expert_tp)


def residual_share(split: TensorSplit) -> float:
    """The part of the residual stream that one chip holds."""
    return 1 / split.tp if split.sequence_parallel else 1.0


def work_share(operator: Operator, split: TensorSplit) -> float:
    """TP ranks route a part of the tokens each, so they share the experts' work though not their weights."""
    if operator.split == TOKENS:
        return residual_share(split)
    return 1 / min(split.tp, operator.most_shards or split.tp)


def output_share(operator: Operator, split: TensorSplit) -> float:
    if operator.split == ROWS:
        return residual_share(split)
    return work_share(operator, split) * (split.expert_tp if operator.split == EXPERT_ROWS else 1)


def matrix_share(operator: Operator, split: TensorSplit) -> float:
    if operator.split in (EXPERT_COLUMNS, EXPERT_ROWS):
        return 1 / (split.ep * split.expert_tp)
    return work_share(operator, split) if operator.split in (COLUMNS, ROWS) else 1.0


@remembered
def sublayer_widths(work: Workload, sublayer: Sublayer, split: TensorSplit) -> dict[str, float]:
    """The elements of each tensor on one chip, for each token of the chip's part of a microbatch."""
    (source,) = sublayer.operators[0].reads
    widths = {source: work.model.hidden * residual_share(split)}
    for operator in sublayer.operators:
        widths[operator.name] = operator.width * output_share(operator, split)
        if (shape := operator.attention) and not shape.recurrent:
            scores = shape.heads * work.job.seq_len / max(1, shape.pooled) / split.tp
            widths[SCORES] = widths.get(SCORES, 0.0) + scores
    return widths


@remembered
def layer_widths(work: Workload, layer: Layer, split: TensorSplit, imbalance: float) -> dict[str, float]:
    """Each tensor's elements for a token, on a chip whose experts get `imbalance` times an even share."""
    widths = {LAYER_INPUT: work.model.hidden * residual_share(split), SCORES: 0.0}
    for sublayer in layer.sublayers:
        widths |= sublayer_widths(work, sublayer, split if sublayer.has_experts else without_experts(split))
    for name, operator in layer.operators.items():
        if operator.experts and operator.split != TOKENS:
            widths[name] *= imbalance
    return widths


def without_experts(split: TensorSplit) -> TensorSplit:
    return TensorSplit(split.tp, split.sequence_parallel, 1, 1)


class LayerParams(NamedTuple):
    """Each field has a figure for each of the job's kinds of layer."""

    matrices: tuple[float, ...]  # outside the routed experts
    vectors: tuple[float, ...]  # the same; every TP rank holds them whole
    experts: tuple[float, ...]


@remembered
def layer_params(work: Workload, split: TensorSplit) -> LayerParams:
    kinds = []
    for layer in work.job.layer_kinds:
        matrices = vectors = experts = 0.0
        for operator in layer.operators.values():
            if operator.experts:
                experts += operator.params * matrix_share(operator, split)
            elif operator.params:
                matrices += operator.matrices * matrix_share(operator, split)
                vectors += operator.vectors
        kinds.append((matrices, vectors, experts))
    return LayerParams(*zip(*kinds, strict=True))


def _matrices_of(operators: Iterable[tuple[int, Operator]], split: TensorSplit) -> Params:
    """Each operator comes with the number of layers that have it."""
    held = [0.0, 0.0]
    for count, operator in operators:
        held[bool(operator.experts)] += count * operator.matrices * matrix_share(operator, split)
    return Params(*held)


def _by_storage(
    work: Workload, layers: tuple[int, ...], whole: Params, split: TensorSplit
) -> dict[str, Params]:
    """A stage's parameters by how they are held, for a step in which some pass leaves them frozen."""
    kinds = zip(layers, work.job.layer_kinds, strict=True)
    operators = [(count, one) for count, layer in kinds if count for one in layer.operators.values()]
    adapters = _matrices_of(((count, one) for count, one in operators if one.adapter), split)
    packed = _matrices_of(((count, one) for count, one in operators if one.packed), split)
    each = (_matrices_of([(1, one)], split) for _, one in operators if one.packed)
    return {
        TRAINED: adapters if work.job.training_pass.trains == ADAPTERS else whole,
        PACKED: packed,
        FROZEN: Params(*[max(0.0, rest) for rest in map(sub, map(sub, whole, adapters), packed)]),
        LARGEST_PACKED: max(each, key=sum, default=Params(0.0)),
    }


def stage_params(work: Workload, stage: Stage, split: TensorSplit) -> dict[str, Params]:
    """By the names that an allocation may be sized by."""
    return _stage_params(work, stage.layers, stage.has_embedding, stage.has_head, split)


@remembered
def _stage_params(
    work: Workload, layers: tuple[int, ...], has_embedding: bool, has_head: bool, split: TensorSplit
) -> dict[str, Params]:
    model, each = work.model, layer_params(work, split)
    matrices, vectors, experts = (sum(map(mul, layers, column)) for column in each)
    embedding, head = (
        has_embedding * embedding_params(model) / split.tp,
        has_head * head_params(model) / split.tp,
    )
    # A tied head needs a copy of the table unless the same stage holds both.
    outside = embedding + has_head * model.hidden + (0 if model.tied_embeddings and has_embedding else head)
    outside += has_head * work.job.mtp_layers * 2 * model.hidden**2 / split.tp
    present = [
        Params(each.matrices[kind] + each.vectors[kind], each.experts[kind])
        for kind, count in enumerate(layers)
        if count
    ]
    whole = Params(matrices + vectors + outside, experts)
    return {
        **(_by_storage(work, layers, whole, split) if work.frozen else {TRAINED: whole}),
        PARAMETERS: whole,
        MATRICES: Params(matrices, experts),
        LAYER: max(present, key=sum, default=Params(0.0)),
        EMBEDDING: Params(embedding),
        HEAD: Params(head),
    }
