"""Transformer Engine's recipes for matmuls in fewer than 16 bits, and which one a layout gets."""

from typing import NamedTuple

from shardwise.frameworks.megatron.features import is_blackwell
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


class Recipe(NamedTuple):
    flags: tuple[str, ...]
    multiple: int  # of each side of a matmul
    bytes_each: float  # of a weight, with its share of the scales
    copies: int  # the backward pass needs a second one, transposed or scaled the other way


_TENSORWISE = Recipe(("--fp8-format hybrid", "--fp8-recipe tensorwise"), 16, 1, 2)
_TENSORWISE_ON_BLACKWELL = _TENSORWISE._replace(copies=1)  # its matmuls read a matrix either way
_BLOCKWISE = Recipe(("--fp8-format e4m3", "--fp8-recipe blockwise"), 16, 1, 2)
MXFP8 = Recipe(("--fp8-format e4m3", "--fp8-recipe mxfp8"), 32, 1 + 1 / 32, 2)
_NVFP4 = Recipe(("--fp4-format e2m1", "--fp4-recipe nvfp4"), 32, 1 / 2 + 1 / 16, 2)


def recipe_of(job: Job, layout: Layout) -> Recipe | None:
    if layout.precision != "fp8":
        return _NVFP4 if layout.precision == "fp4" else None
    if is_blackwell(job):
        return MXFP8 if layout.block_scaling else _TENSORWISE_ON_BLACKWELL
    return _BLOCKWISE if layout.block_scaling else _TENSORWISE


def stores_fp8(job: Job, layout: Layout) -> bool:
    """`--fp8-param-gather`: the matrices have no bf16 copy.

    Under ZeRO-3 a cached copy of each whole matrix would undo the sharding. Scales for blocks make both
    copies necessary on any GPU, so there the distributed optimizer does without the third. A job may
    decide for itself, though the flag always needs a sharded optimizer.
    """
    with_blocks = layout.block_scaling and layout.zero == 1 and job.optimizer != "muon"
    wanted = (layout.zero == 3 or with_blocks) if job.fp8_param_gather is None else job.fp8_param_gather
    return layout.precision == "fp8" and layout.zero > 0 and wanted
