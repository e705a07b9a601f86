"""How an operator's tensors are counted: in bytes for each token of a chip's part of a microbatch."""

from typing import NamedTuple

from shardwise.catalog.model import Model
from shardwise.frameworks.common.number_formats import BF16, FP32
from shardwise.frameworks.torchtitan.model.families import as_built, has_complex_rope, rope_width

MXFP8 = 1 + 1 / 32  # with a scale for every 32 values
NORM_SAVED = 2 * FP32  # an eager RMSNorm's input and its normalized copy
NORM_SCRATCH = 4 * FP32


class Split(NamedTuple):
    tp: int
    sequence_parallel: bool
    cp: int
    exchanges: bool  # experts lie on other chips
    quantized: bool
    imbalance: float = 1.0  # the tokens that this chip's experts get, over an even share
    compiled: bool = False  # the whole layer is, so its norms and activation function save only their inputs

    @property
    def residual(self) -> float:
        return 1 / self.tp if self.sequence_parallel else 1.0


class Tensors(NamedTuple):
    saved: float = 0.0  # by autograd, until the operator's backward pass is over
    kept: float = 0.0  # under a remat policy that does not run it again
    scratch: float = 0.0  # gradients and temporaries, while its backward pass runs
    output_gradient: float = 0.0  # what a split backward pass holds for the weights' gradient
    for_core: float = 0.0  # kept besides, where attention's core runs again and this operator does not
    always_kept: float = 0.0  # by a region that no policy runs again


def rope_bytes(model: Model) -> int:
    """The bytes of one position in a layer's table."""
    return rope_width(model, as_built(model).rope) * (FP32 if has_complex_rope(model) else 2 * FP32)


def norm(width: float) -> Tensors:
    return Tensors(NORM_SAVED * width, 0, NORM_SCRATCH * width, FP32 * width)


def matmul(inputs: float, outputs: float, *, saves: bool = True, keeps: float | None = None) -> Tensors:
    """It `saves` its input unless an earlier operator has saved that tensor."""
    kept = outputs if keeps is None else keeps
    return Tensors(BF16 * inputs if saves else 0, BF16 * kept, BF16 * (inputs + outputs), BF16 * outputs)
