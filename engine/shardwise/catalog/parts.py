"""The parts of a model that have sizes of their own. Each is an object inside a shape."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LatentAttention:
    """Multi-head latent attention. A `q_lora_rank` of 0 projects queries directly."""

    q_lora_rank: int
    kv_lora_rank: int
    qk_nope_head_dim: int
    qk_rope_head_dim: int
    v_head_dim: int


@dataclass(frozen=True, kw_only=True)
class LinearAttention:
    """A gated delta rule, as in Qwen3-Next and Kimi Linear. A rank of 0 means no low-rank step."""

    key_heads: int
    value_heads: int
    key_dim: int
    value_dim: int
    conv_kernel: int = 4
    decay_rank: int = 0  # with a rank, each channel has its own decay; without, each head
    gate_rank: int = 0  # of the output's gate
    channel_decay: bool = False  # each channel has its own decay, with no low-rank step


@dataclass(frozen=True, kw_only=True)
class SparseAttention:
    """A small indexer scores the context, and a token attends to the best `selected` entries."""

    selected: int
    index_heads: int
    index_head_dim: int


@dataclass(frozen=True, kw_only=True)
class LowRankAttention:
    """DeepSeek-V4's projections: low-rank queries, keys that are also the values, grouped low-rank output."""

    q_rank: int
    out_rank: int
    out_groups: int


@dataclass(frozen=True, kw_only=True)
class Mamba:
    """A state-space mixer. It is Mamba-2, or with a `step_rank` the first Mamba, whose heads are 1 wide."""

    heads: int
    head_dim: int
    state: int
    groups: int = 1  # of heads that read and write their states alike
    conv_kernel: int = 4
    chunk: int = 128  # tokens that its kernel handles at once
    step_rank: int = 0
    conv_bias: bool = True
    bias: bool = False
    norm: bool = True


@dataclass(frozen=True, kw_only=True)
class GatedLinearAttention:
    """Linear attention with a fixed decay and a gate on its output, as in MiniMax-01 and Ling 2.5."""

    heads: int
    head_dim: int


@dataclass(frozen=True, kw_only=True)
class LayerEmbedding:
    """A further token table for each layer, as in the small Gemma 4 models."""

    width: int
    vocab: int
