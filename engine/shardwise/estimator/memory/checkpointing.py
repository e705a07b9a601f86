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


def _residual_sums(layer: Layer) -> list[tuple[str, ...]]:
    """Under hyper-connections, each block's streams and its output, which their mixing saves."""
    sums = (operator.reads for name, operator in layer.operators.items() if name.endswith("_residual"))
    return list(sums) if layer.streams > 1 else []


def _widened(layer: Layer, tensors: dict[str, float], with_mixture: bool) -> dict[str, float]:
    """A block's input is all the streams. Its norm saves their mixture, which is as wide as one."""
    inputs = {streams for streams, _ in _residual_sums(layer)}
    mixture = ACTIVATION_BYTES if with_mixture else 0
    return {
        name: layer.streams * each + mixture if name in inputs else each for name, each in tensors.items()
    }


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
    saved = {**saved, **{output: ACTIVATION_BYTES for _, output in _residual_sums(layer)}}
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
    needed = _widened(layer, needed, with_mixture=len(dropped) < len(layer.operators))
    rebuilt = _widened(layer, rebuilt, with_mixture=True)
    on_host = {tensor: width for tensor, width in needed.items() if tensor in offloaded}
    kept = {tensor: width for tensor, width in needed.items() if tensor not in on_host}
    return Checkpoint(kept, on_host, rebuilt | on_host, frozenset(recomputed))
