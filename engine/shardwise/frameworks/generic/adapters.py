"""What fine-tuning changes: frozen weights are only held and gathered, and adapters alone have states."""

from collections.abc import Iterator

from shardwise.estimator.execution import (
    AMONG_SHARDS,
    BACKWARD,
    FROZEN,
    LARGEST_PACKED,
    LOSS,
    PACKED,
    TO_HOST,
    WHOLE,
    Allocation,
    Transfer,
    zero_shards,
)
from shardwise.job.adapters import PACKED_BYTES
from shardwise.job.finetune import QLORA, Finetune
from shardwise.parallel.layout import Layout

_FROZEN_BYTES = 2


def _widths(finetune: Finetune) -> dict[str, float]:
    return {FROZEN: _FROZEN_BYTES, **({PACKED: PACKED_BYTES} if finetune.method == QLORA else {})}


def layer_bytes(finetune: Finetune) -> float:
    """For each parameter of a layer as it is gathered. Its adapters and norms are too small to count."""
    return min(_widths(finetune).values())


def frozen_states(finetune: Finetune, layout: Layout) -> Iterator[Allocation]:
    held = zero_shards(layout) if layout.zero == 3 else WHOLE
    for sized_by, width in _widths(finetune).items():
        yield Allocation("weights", sized_by, width, held, on_host="weights" in layout.offload)


def frozen_buffers(finetune: Finetune) -> Iterator[Allocation]:
    """A 4-bit matrix is dequantized into 16 bits for each use, and that copy is then dropped."""
    if finetune.method == QLORA:
        yield Allocation("buffers", LARGEST_PACKED, _FROZEN_BYTES, during=(LOSS, BACKWARD))


def frozen_transfers(finetune: Finetune, layout: Layout) -> Iterator[Transfer]:
    """Weights that are not on the chip are fetched for each pass, as wide as they are stored."""
    held = zero_shards(layout) if layout.zero == 3 else WHOLE
    for sized_by, width in _widths(finetune).items():
        if layout.zero == 3:
            yield from [Transfer(AMONG_SHARDS, width, held, True, layout.overlap, sized_by)] * 2
        if "weights" in layout.offload:
            yield Transfer(TO_HOST, 2 * width, held, True, layout.overlap, sized_by)
