"""Gemma 4's input from a token table of the layer's own. The tables count as embeddings."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    TOKENS,
    Operator,
    addition,
    elementwise,
    matmul,
)
from shardwise.catalog.model import Model


def layer_embedding(model: Model, source: str) -> Iterator[Operator]:
    """It follows the layer's last residual sum, and adds to that."""
    if not model.layer_embedding:
        return
    hidden, width = model.hidden, model.layer_embedding.width
    # The layer's slice of one projection, which really reads the first layer's input.
    yield matmul("table_proj", source, hidden, width, TOKENS)._replace(saves=())
    yield matmul("table_gate", source, hidden, width, TOKENS)
    yield elementwise("table_input", ("table_gate", "table_proj"), width, TOKENS)
    yield matmul("table_up", "table_input", width, hidden, TOKENS)
    yield elementwise("table_norm", ("table_up",), hidden, TOKENS, vectors=hidden)
    yield addition("table_residual", (source, "table_norm"), hidden)
