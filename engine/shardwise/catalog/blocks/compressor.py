"""DeepSeek-V4's pooling of several tokens into one entry that attention can read."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import COLUMNS, MIXER_INPUT, LayerKind, Operator, matmul
from shardwise.catalog.model import COMPRESSED, HEAVILY_COMPRESSED, Model

POOLED = {COMPRESSED: 4, HEAVILY_COMPRESSED: 128}  # tokens in one entry


def pooling(name: str, hidden: int, head_dim: int, letter: str) -> Operator:
    """Values and their weights. The lighter compression pools overlapping groups, so it is twice as wide."""
    width = head_dim * (2 if letter == COMPRESSED else 1)
    projection = matmul(name, MIXER_INPUT, hidden, 2 * width, COLUMNS, "qkv_proj")
    return projection._replace(vectors=POOLED[letter] * width + head_dim)


def compressor(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if kind.attention in POOLED:
        yield pooling("compressor", model.hidden, model.head_dim, kind.attention)
