"""From the tensors that a layer's kernels save, and those that are dropped, to what is kept and run again."""

from collections.abc import Collection, Mapping

from shardwise.catalog.blocks.operator import GROUPED_MATMUL, MATMUL, SCORES
from shardwise.catalog.layers import Layer
from shardwise.estimator.execution import Checkpoint

ACTIVATION_BYTES = 2
SCORE_BYTES = 5  # the softmax, its dropout mask and the dropped copy (Korthikanti et al., 2022)


def saved_tensors(layer: Layer, fp8: bool, flash_attention: bool) -> dict[str, float]:
    """Bytes for each element of what the textbook's kernels save. A framework amends it for its own."""
    saved: dict[str, float] = {} if flash_attention else {SCORES: SCORE_BYTES}
    for operator in layer.operators.values():
        in_fp8 = fp8 and operator.kind in (MATMUL, GROUPED_MATMUL) and not operator.adapter
        width = 1 if in_fp8 else ACTIVATION_BYTES
        for tensor in operator.saves:
            saved[tensor] = max(saved.get(tensor, 0), width)
    return saved


def checkpoint(
    layer: Layer,
    saved: Mapping[str, float],
    dropped: Collection[str] = (),
    replayed: Collection[str] = (),
    offloaded: Collection[str] = (),
) -> Checkpoint:
    """The outputs of the `dropped` operators are not kept, and are remade if the backward pass needs them.

    `replayed` operators run again whether or not their output is needed or kept, as all those inside
    `torch.utils.checkpoint` do. `offloaded` names the kept tensors that wait in host memory.
    """
    needed, rebuilt, recomputed = dict(saved), {}, set()
    for name, operator in reversed(layer.operators.items()):
        outputs = (name, SCORES) if operator.attention else (name,)
        # Attention's scores go whenever it is run again, even where its output stays.
        remade = [
            tensor
            for tensor in outputs
            if tensor in needed and (name in dropped or (tensor == SCORES and name in replayed))
        ]
        if remade or name in replayed:
            recomputed.add(name)
            for tensor in operator.reads:
                needed[tensor] = max(needed.get(tensor, 0), ACTIVATION_BYTES)
        for tensor in remade:
            del needed[tensor]
            if tensor in saved:
                rebuilt[tensor] = saved[tensor]
    on_host = {tensor: width for tensor, width in needed.items() if tensor in offloaded}
    kept = {tensor: width for tensor, width in needed.items() if tensor not in on_host}
    return Checkpoint(kept, on_host, rebuilt | on_host, frozenset(recomputed))
