"""One step of a forward pass, for one token and before any parallelism."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from shardwise.catalog.model import Model

# Kinds of operator.
MATMUL, GROUPED_MATMUL, ATTENTION = "matmul", "grouped matmul", "attention"
ELEMENTWISE, DISPATCH = "elementwise", "dispatch"

# How tensor and expert parallelism split an operator.
TOKENS = "tokens"  # its weights are whole; sequence parallelism splits its work and output
COLUMNS = "columns"  # its weights, work and output are split by tp
ROWS = "rows"  # its weights and work are split by tp, and its output is summed over those ranks
EXPERT_COLUMNS = "expert columns"  # its weights are split by ep·expert_tp, its work and output by tp
EXPERT_ROWS = "expert rows"  # the same, but each expert_tp rank has the whole width of its output

# Tensors that are no operator's output.
LAYER_INPUT = "layer_input"
SCORES = "scores"  # of attention; they exist only without flash attention

MIXER_INPUT, FEED_FORWARD_INPUT = "attn_norm", "mlp_norm"


def _causal(most: float, length: float) -> float:
    """The mean, over a sequence, of the earlier places that are within reach."""
    most = min(most, length)
    return most - most * most / (2 * length)


class Attention(NamedTuple):
    """The shape of an ATTENTION operator."""

    heads: int
    qk_width: int  # over all query heads
    v_width: int  # over all query heads
    keys: tuple[str, ...]  # the tensors that other chips need under context parallelism
    window: int = 0  # the most tokens that a token attends to, or as many as cost the same; 0 for all
    scattered: bool = False  # those tokens may lie anywhere, as in sparse or compressed attention
    chunked: bool = False  # the window is a fixed stretch of the sequence
    pooled: int = 0  # beside the window, which is then none if 0, it reads an entry for every so many tokens
    selected: int = 0  # the most of those entries that it reads; 0 for all
    # It carries a state along the sequence, and has no scores. Context parallelism trades its heads.
    recurrent: bool = False

    def keys_seen(self, seq_len: float) -> float:
        """How many keys the average token attends to, under the causal mask."""
        if self.recurrent:
            return self.window
        if self.pooled:
            entries = seq_len / self.pooled
            return _causal(self.window, seq_len) + _causal(self.selected or entries, entries)
        if self.chunked and self.window:
            chunks, rest = divmod(seq_len, self.window)
            return (chunks * self.window**2 + rest**2) / (2 * seq_len)
        return _causal(self.window or seq_len, seq_len)


class Limit(NamedTuple):
    """Things that tensor parallelism must share out evenly."""

    number: int
    things: str
    copied: bool = False  # or else, with more ranks than things, each rank may hold a copy of one
    with_cp: bool = False  # the context-parallel ranks share them out too

    def allows(self, tp: int, cp: int) -> bool:
        ranks = tp * cp if self.with_cp else tp
        return self.number % ranks == 0 or (self.copied and ranks % self.number == 0)


class Operator(NamedTuple):
    name: str  # of its output too; no other in its layer has it
    kind: str
    split: str
    reads: tuple[str, ...]
    saves: tuple[str, ...]  # what its backward pass needs
    width: int  # of its output; a routed tensor counts all of a token's top_k copies
    modules: tuple[str, ...] = ()  # the words of `layout.recompute_modules` that cover it
    matrices: int = 0  # weights in matmuls, over all experts
    vectors: int = 0  # norms, biases and the like, which cost no FLOPs
    most_shards: int = 0  # beyond so many TP ranks, the ranks hold copies; 0 for no limit
    experts: int = 0
    top_k: int = 0
    attention: Attention | None = None
    limits: tuple[Limit, ...] = ()
    inputs: int = 0  # the width that a matmul contracts
    # In fine-tuning:
    frozen: bool = False  # its weights get no gradient
    packed: bool = False  # its matrices are stored in 4 bits
    adapter: bool = False  # it is part of an adapter, which stays in 16 bits and needs no collective

    @property
    def params(self) -> int:
        return self.matrices + self.vectors

    @property
    def active_params(self) -> int:
        return self.params * self.top_k // self.experts if self.experts else self.params

    @property
    def multiply_adds(self) -> int:
        """The multiply-adds of one token with this operator's weights."""
        return self.matrices * self.top_k // self.experts if self.experts else self.matrices


class LayerKind(NamedTuple):
    """What sets one layer of a model apart from another."""

    attention: str  # a letter of the attention pattern
    sliding: bool
    moe: bool
    mlp: bool = True  # it has an MLP or experts
    shares_kv: bool = False


Block = Callable[[Model, LayerKind], Iterator[Operator]]


def matmul(
    name: str, source: str, inputs: int, outputs: int, split: str, *modules: str, bias: bool = False
) -> Operator:
    reads, matrices, vectors = (source,), inputs * outputs, outputs if bias else 0
    return Operator(name, MATMUL, split, reads, reads, outputs, modules, matrices, vectors, inputs=inputs)


def elementwise(
    name: str, sources: tuple[str, ...], width: int, split: str, *modules: str, vectors: int = 0
) -> Operator:
    """A norm, an activation function or a gate. Its backward pass needs its inputs."""
    return Operator(name, ELEMENTWISE, split, sources, sources, width, modules, vectors=vectors)


def addition(name: str, sources: tuple[str, ...], width: int, *modules: str) -> Operator:
    return Operator(name, ELEMENTWISE, TOKENS, sources, (), width, modules)
