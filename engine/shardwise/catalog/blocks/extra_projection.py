"""Any further projections of a layer's input, which a shape gives as `extra_width`."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import COLUMNS, MIXER_INPUT, LayerKind, Operator, matmul
from shardwise.catalog.model import Model


def mixing_width(streams: int) -> int:
    """The `extra_width` of hyper-connections. Each of two blocks reads all streams, and weighs them."""
    return 2 * streams * (2 + streams) * streams if streams > 1 else 0


def extra_projection(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if model.extra_width:
        yield matmul("extra_proj", MIXER_INPUT, model.hidden, model.extra_width, COLUMNS, "qkv_proj")
