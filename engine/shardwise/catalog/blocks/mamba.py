"""A state-space mixer: Mamba-2, or the first Mamba. Falcon-H1 runs one beside attention."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    ATTENTION,
    COLUMNS,
    MIXER_INPUT,
    ROWS,
    Attention,
    LayerKind,
    Limit,
    Operator,
    addition,
    elementwise,
    matmul,
)
from shardwise.catalog.model import MAMBA, PARALLEL, Model
from shardwise.catalog.parts import Mamba


def _scan(ssm: Mamba, reads: tuple[str, ...], multiply_adds: int, vectors: int, *limits: Limit) -> Operator:
    """It is given the window at which softmax attention would cost as much."""
    states, width = ssm.heads * ssm.state, ssm.heads * ssm.head_dim
    window = max(1, round(multiply_adds / (states + width)))
    shape = Attention(
        ssm.heads, states, width, ("ssm_proj", "ssm_gate_proj", "ssm_scan"), window, recurrent=True
    )
    # The fused kernel runs the convolution again in the backward pass, and so keeps only its input.
    return Operator(
        "ssm_scan",
        ATTENTION,
        COLUMNS,
        reads,
        ("ssm_proj",),
        width,
        ("core_attn",),
        vectors=vectors,
        attention=shape,
        limits=limits,
    )


def _convolution(ssm: Mamba, width: int) -> Operator:
    taps = (ssm.conv_kernel + ssm.conv_bias) * width
    return elementwise("ssm_conv", ("ssm_proj",), width, COLUMNS, "qkv_proj", vectors=taps)


def _chunked_scan(hidden: int, ssm: Mamba) -> Iterator[Operator]:
    """Mamba-2 (Dao and Gu, 2024) is attention within a chunk, and passes a state between chunks."""
    width, grouped = ssm.heads * ssm.head_dim, ssm.groups * ssm.state
    mixed = width + 2 * grouped
    yield matmul("ssm_proj", MIXER_INPUT, hidden, mixed + ssm.heads, COLUMNS, "qkv_proj", bias=ssm.bias)
    yield _convolution(ssm, mixed)
    within_chunk, with_state = ssm.chunk * (grouped + width), 2 * width * ssm.state
    # As in Megatron-LM's MambaMixer, a TP rank needs whole groups, and CP shares out the rank's heads.
    limits = Limit(ssm.groups, "Mamba groups"), Limit(ssm.heads, "Mamba heads", with_cp=True)
    yield _scan(ssm, ("ssm_conv",), within_chunk + with_state, 3 * ssm.heads, *limits)


def _selective_scan(hidden: int, ssm: Mamba) -> Iterator[Operator]:
    """The first Mamba makes its step sizes from the convolution's output, and updates a state each token."""
    width, selectors = ssm.heads * ssm.head_dim, ssm.step_rank + 2 * ssm.state
    yield matmul("ssm_proj", MIXER_INPUT, hidden, width, COLUMNS, "qkv_proj", bias=ssm.bias)
    yield _convolution(ssm, width)
    select = matmul("ssm_select", "ssm_conv", width, selectors, COLUMNS, "qkv_proj")
    yield select._replace(vectors=selectors if ssm.norm else 0)
    yield matmul("ssm_step", "ssm_select", ssm.step_rank, width, COLUMNS, "qkv_proj", bias=True)
    reads, limit = ("ssm_conv", "ssm_select", "ssm_step"), Limit(width, "Mamba channels", with_cp=True)
    yield _scan(ssm, reads, 3 * width * ssm.state, width * (ssm.state + 1), limit)


def mamba(model: Model, kind: LayerKind) -> Iterator[Operator]:
    ssm = model.mamba
    if kind.attention not in (MAMBA, PARALLEL) or not ssm:
        return
    hidden, width = model.hidden, ssm.heads * ssm.head_dim
    yield matmul("ssm_gate_proj", MIXER_INPUT, hidden, width, COLUMNS, "qkv_proj", bias=ssm.bias)
    yield from (_selective_scan if ssm.step_rank else _chunked_scan)(hidden, ssm)
    gains = width if ssm.norm and not ssm.step_rank else 0
    yield elementwise("ssm_gate", ("ssm_scan", "ssm_gate_proj"), width, COLUMNS, vectors=gains)
    yield matmul("ssm_out", "ssm_gate", width, hidden, ROWS, "out_proj", bias=ssm.bias)
    if kind.attention == PARALLEL:
        yield addition("mixer_sum", ("out_proj", "ssm_out"), hidden)
