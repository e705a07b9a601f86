"""LFM2's mixer: a convolution over the last few tokens, with a gate on either side."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    MIXER_INPUT,
    ROWS,
    LayerKind,
    Limit,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.model import CONVOLUTION, Model


def short_convolution(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if kind.attention != CONVOLUTION:
        return
    hidden = model.hidden
    yield matmul("conv_proj", MIXER_INPUT, hidden, 3 * hidden, COLUMNS, "qkv_proj")
    mixed = elementwise("conv", ("conv_proj",), hidden, COLUMNS, vectors=model.short_conv * hidden)
    yield mixed._replace(limits=(Limit(hidden, "convolution channels"),))
    yield matmul("out_proj", "conv", hidden, hidden, ROWS, "out_proj")
