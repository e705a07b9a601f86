"""An MLP of two matrices, or of three if it is gated."""

from collections.abc import Iterator

from shardwise.catalog.blocks.operator import (
    COLUMNS,
    FEED_FORWARD_INPUT,
    ROWS,
    LayerKind,
    Operator,
    elementwise,
    matmul,
)
from shardwise.catalog.model import Model


def mlp(model: Model, name: str, source: str, width: int, ffn: int, *modules: str) -> list[Operator]:
    """NAME_up, which holds the gate too, NAME_act and NAME_down: from `width` to `ffn` and back."""
    up, act, down = f"{name}_up", f"{name}_act", f"{name}_down"
    routed = name == "expert"
    up_modules = (*modules, up) if routed else modules
    return [
        matmul(up, source, width, (1 + model.gated) * ffn, COLUMNS, *up_modules, bias=model.mlp_bias),
        elementwise(act, (up,), ffn, COLUMNS, *modules, "moe_act" if routed else "mlp_act"),
        matmul(down, act, ffn, width, ROWS, *modules, bias=model.mlp_bias),
    ]


def dense_mlp(model: Model, kind: LayerKind) -> Iterator[Operator]:
    if not kind.moe:
        ffn = (kind.shares_kv and model.shared_kv_ffn) or model.ffn
        yield from mlp(model, "mlp", FEED_FORWARD_INPUT, model.hidden, ffn, "mlp")
