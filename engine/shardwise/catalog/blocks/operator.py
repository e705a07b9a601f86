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


class Attention(NamedTuple):
    """The shape of an ATTENTION operator."""

    heads: int
    qk_width: int  # over all query heads
    v_width: int  # over all query heads
    keys: tuple[str, ...]  # the tensors that other chips need under context parallelism
    window: int = 0  # the most tokens that a token attends to, or as many as cost the same; 0 for all
    scattered: bool = False  # those tokens may lie anywhere, as in sparse or compressed attention

    def keys_seen(self, seq_len: int) -> float:
        """How many tokens the average token attends to, under the causal mask and the window."""
        window = min(self.window or seq_len, seq_len)
        return window - window * window / (2 * seq_len)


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

    @property
    def params(self) -> int:
        return self.matrices + self.vectors

    @property
    def active_params(self) -> int:
        return self.params * self.top_k // self.experts if self.experts else self.params

    @property
    def multiply_adds(self) -> int:
        """With its weights, for one token."""
        return self.matrices * self.top_k // self.experts if self.experts else self.matrices


class LayerKind(NamedTuple):
    """What sets one layer of a model apart from another."""

    attention: str  # a letter of the attention pattern
    sliding: bool
    moe: bool


Block = Callable[[Model, LayerKind], Iterator[Operator]]


def matmul(
    name: str, source: str, inputs: int, outputs: int, split: str, *modules: str, bias: bool = False
) -> Operator:
    return Operator(
        name, MATMUL, split, (source,), (source,), outputs, modules, inputs * outputs, bias * outputs
    )


def elementwise(
    name: str, sources: tuple[str, ...], width: int, split: str, *modules: str, vectors: int = 0
) -> Operator:
    """A norm, an activation function or a gate. Its backward pass needs its inputs."""
    return Operator(name, ELEMENTWISE, split, sources, sources, width, modules, vectors=vectors)


def addition(name: str, sources: tuple[str, ...], width: int, *modules: str) -> Operator:
    return Operator(name, ELEMENTWISE, TOKENS, sources, (), width, modules)
