"""The single allocations that a job makes, any of which may be the one that failed."""

from collections.abc import Iterator
from math import ceil, prod
from typing import NamedTuple

from shardwise.catalog.blocks.operator import COLUMNS, EXPERT_COLUMNS, Operator
from shardwise.catalog.layers import layer_stack
from shardwise.estimator.execution import EMBEDDING, HEAD, LAYER, PARAMETERS, TRAINED
from shardwise.estimator.shards import matrix_share, output_share, residual_share, stage_params, tensor_split
from shardwise.estimator.workload import Workload
from shardwise.frameworks.torchtitan.execution.loss import LOSS_CHUNKS
from shardwise.frameworks.transformers.execution.loss import TILE_TOKENS, TILE_WORDS
from shardwise.job.job import Job
from shardwise.job.measurements import PLACES
from shardwise.parallel.layout import DEEPSPEED, TRANSFORMERS, Layout

LOGITS, SCORES = "logits", "attention scores"
_BYTES = {"fp32": 4, "bf16": 2, "fp16": 2, "bool": 1}
_BLOCKS = {"attention": "attention", "mlp": "an MLP", "experts": "the experts"}
_FUSED_QKV = "qkv_proj"
_MEGATRON_VOCAB_MULTIPLE = 128  # on each TP rank
_FLAT_SLACK = 0.002  # a flat buffer is padded, and may leave the norms to another


class SizedTensor(NamedTuple):
    name: str  # it follows the shape in a sentence
    shape: tuple[int, ...]
    dtype: str
    places: tuple[str, ...]  # those of `PLACES` in which it can be made
    # It grows with this power of the sequences' length. For weights, gradients and optimizer state it is 0.
    power: int = 0
    is_usual: bool = True  # an unusual one is named only if no usual one has the size
    slack: float = 0.0  # the share by which its real size may differ

    @property
    def bytes(self) -> int:
        return prod(self.shape) * _BYTES[self.dtype]

    @property
    def words(self) -> str:
        return f"{' × '.join(f'{side:,}' for side in self.shape)} {self.name} in {self.dtype}"


def _half(layout: Layout) -> str:
    return "fp16" if layout.precision == "fp16" else "bf16"


def _in_both_formats(layout: Layout, tensor: SizedTensor) -> Iterator[SizedTensor]:
    """The tensor as it is given, and as an unusual one in the other width."""
    yield tensor
    yield tensor._replace(dtype=_half(layout) if tensor.dtype == "fp32" else "fp32", is_usual=False)


def logits(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    """Those of a whole microbatch. Older losses drop the last token of each sequence."""
    tokens, vocab = round(job.microbatch_tokens(layout)), job.model.vocab
    if job.framework == "megatron":
        multiple = _MEGATRON_VOCAB_MULTIPLE * layout.tp
        vocab = ceil(vocab / multiple) * multiple
    sequences = layout.microbatch * job.training_pass.sequences
    for dtype in ("fp32", _half(layout)):
        split = SizedTensor(LOGITS, (tokens, ceil(vocab / layout.tp)), dtype, ("loss",), power=1)
        yield split
        yield split._replace(shape=(tokens - sequences, split.shape[1]), is_usual=False)
        if layout.tp > 1:
            yield split._replace(shape=(tokens, vocab), is_usual=False)


def _loss_chunks(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    tokens, vocab = round(job.microbatch_tokens(layout)), ceil(job.model.vocab / layout.tp)
    shapes = {
        "torchtitan": (tokens // LOSS_CHUNKS, vocab),
        TRANSFORMERS: (min(tokens, TILE_TOKENS), min(vocab, TILE_WORDS)),
    }
    if layout.chunked_loss and (shape := shapes.get(layout.framework)):
        yield from _in_both_formats(layout, SizedTensor("logits of a chunk", shape, "fp32", ("loss",)))


def _operators(job: Job) -> list[Operator]:
    """The model's own, without any adapters, and queries, keys and values as one."""
    found: list[Operator] = []
    for layer in dict.fromkeys(layer_stack(job.model)):
        found += layer.operators.values()
        q, kv = layer.operators.get("q_proj"), layer.operators.get("kv_proj")
        if q and kv and not job.model.mla:
            found.append(
                q._replace(name=_FUSED_QKV, width=q.width + kv.width, matrices=q.matrices + kv.matrices)
            )
    return list(dict.fromkeys(found))


def _place_of(operator: Operator) -> str:
    if operator.experts or operator.name == "router":
        return "experts"
    return "mlp" if operator.name.startswith(("mlp_", "shared_")) else "attention"


def _cuts(job: Job, operator: Operator) -> tuple[int, ...]:
    """Into how many tensors it may be cut. Some code fuses the gate and up matrices, or keys and values."""
    is_gated = operator.name.endswith("_up") and operator.split in (COLUMNS, EXPERT_COLUMNS)
    is_pair = (is_gated and job.model.gated) or (operator.name == "kv_proj" and not job.model.mla)
    return (2, 1) if is_pair else (1,)


def _is_usual_cut(job: Job, operator: Operator, parts: int) -> bool:
    """Transformers fuses no matrices, but for routed experts and for Phi."""
    is_apart = job.framework == TRANSFORMERS and not operator.experts and "phi" not in job.model.name.lower()
    return not is_apart or (parts == max(_cuts(job, operator)) and operator.name != _FUSED_QKV)


def _activations(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    split, tokens, half = tensor_split(layout), job.microbatch_tokens(layout), _half(layout)
    rows, hidden = round(tokens * residual_share(split)), job.model.hidden
    everywhere = tuple(place for place in PLACES if place != "sharding")
    stream = SizedTensor("hidden states", (rows, hidden), half, everywhere, power=1)
    # Norms compute in fp32, so both widths are usual.
    yield from (stream, stream._replace(dtype="fp32"))
    if rows != round(tokens):
        yield stream._replace(shape=(round(tokens), hidden))
    halves = (round(tokens), job.model.heads * job.model.head_dim // (2 * layout.tp))
    yield SizedTensor(
        "activations of attention", halves, half, ("attention",), power=1
    )  # as they are rotated
    for operator in _operators(job):
        place, copies = _place_of(operator), operator.top_k or 1
        width = round(operator.width * output_share(operator, split) / copies)
        if not operator.matrices or (copies == 1 and operator.width == hidden):
            continue
        # A norm of queries or keys makes tensors of attention, and the shared experts are an MLP.
        places = (place, "norm") if place == "attention" else ("mlp", "experts")
        for parts in _cuts(job, operator):
            shape = (round(tokens) * copies, width // parts)
            tensor = SizedTensor(f"activations of {_BLOCKS[place]}", shape, half, places, power=1)
            is_usual = _is_usual_cut(job, operator, parts)
            yield tensor._replace(is_usual=is_usual)
            # Adapters compute in fp32, as does a norm of queries and keys.
            is_upcast = bool(job.finetune or (place == "attention" and job.model.qk_norm))
            yield tensor._replace(dtype="fp32", is_usual=is_usual and is_upcast)


def _scores(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    sequences, length = layout.microbatch * job.training_pass.sequences, job.seq_len
    square, is_eager = (length // layout.cp, length), not layout.flash_attention
    for heads in dict.fromkeys(one.attention.heads for one in _operators(job) if one.attention):
        shape = (sequences, max(1, heads // layout.tp), *square)
        for dtype in ("fp32", _half(layout)):
            yield SizedTensor(SCORES, shape, dtype, ("attention",), power=2, is_usual=is_eager)
    for dtype in (_half(layout), "bool", "fp32"):
        yield SizedTensor(
            "entries of attention’s mask", (sequences, *square), dtype, ("attention",), 2, False
        )


def _matrices(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    """Each as a weight, its gradient or one of its optimizer's moments, which all have its shape."""
    split, model = tensor_split(layout), job.model
    table = (ceil(model.vocab / layout.tp), model.hidden)
    yield SizedTensor(
        "values of the embedding or the output head", table, "fp32", ("embedding", "loss", "sharding")
    )
    for operator in _operators(job):
        if operator.matrices and operator.inputs:
            place, experts = _place_of(operator), (operator.experts or layout.ep) // layout.ep
            outputs = round(operator.matrices * matrix_share(operator, split) / operator.inputs / experts)
            for parts in _cuts(job, operator):
                shape = (outputs // parts, operator.inputs)
                matrix = SizedTensor(
                    f"values of a matrix of {_BLOCKS[place]}", shape, "fp32", (place, "sharding")
                )
                yield matrix._replace(is_usual=_is_usual_cut(job, operator, parts))
                if operator.experts:
                    yield matrix._replace(shape=(experts, *shape))


def _flat_buffers(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    work = Workload(job)
    sizes: list[tuple[str, float]] = []
    for stage in work.stages(layout):
        params = stage_params(work, stage, tensor_split(layout))
        whole, trained = params[PARAMETERS], params[TRAINED]
        sizes += [("the model", sum(whole)), ("all that trains", sum(trained))]
        sizes += [("the experts", whole.expert), ("all but the experts", whole.dense)]
        if layout.zero:
            sizes += [("this chip’s shard of all that trains", trained.dense / layout.dense_shards)]
            sizes += [("this chip’s shard of the experts", trained.expert / layout.expert_shards)]
        if layout.zero >= 2:
            tables = sum(params[EMBEDDING]) + sum(params[HEAD])
            sizes += [("one whole layer", sum(params[LAYER])), ("the embedding and the output head", tables)]
    if job.framework == TRANSFORMERS and layout.sharding == DEEPSPEED:
        sizes.append(("DeepSpeed’s bucket", layout.bucket_size or job.model.hidden**2))
    # Where two have one size, the first names it.
    for size, name in {round(size): name for name, size in reversed(sizes) if size}.items():
        yield SizedTensor(f"values of {name}", (size,), "fp32", ("sharding",), slack=_FLAT_SLACK)


def _states(job: Job, layout: Layout) -> Iterator[SizedTensor]:
    matrices, shards = list(_matrices(job, layout)), layout.dense_shards
    if layout.zero >= 2 and shards > 1:
        for whole in list(matrices):
            shape = (ceil(whole.shape[0] / shards), *whole.shape[1:])
            name = whole.name.replace("values of", "values of a shard of")
            matrices.append(whole._replace(name=name, shape=shape, places=("sharding",), is_usual=False))
    tensors = (*matrices, *_flat_buffers(job, layout))
    yield from tensors
    yield from (tensor._replace(dtype=_half(layout)) for tensor in tensors)


def tensors_of(job: Job, layout: Layout) -> list[SizedTensor]:
    kinds = (logits, _loss_chunks, _scores, _activations, _states)
    return [tensor for kind in kinds for tensor in kind(job, layout) if tensor.bytes]
