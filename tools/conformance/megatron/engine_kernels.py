"""Transformer Engine's compiled extension, as functions that only make their outputs.

Its Python is the real one, so that decides what a layer keeps, which kernel it asks for, and what it refuses.
The checks here are those of the extension's C++, and of cuDNN's frontend.
"""

import enum
import os
import sys
import types
from importlib.util import find_spec, module_from_spec
from math import prod
from typing import Any
from unittest.mock import MagicMock

import gpu
import torch
from gpu import PROPERTIES, Queue, nothing

DType = enum.IntEnum(
    "DType",
    "kByte kInt32 kFloat32 kFloat16 kBFloat16 kFloat8E4M3 kFloat8E5M2 kFloat8E8M0 kFloat4E2M1 kFloat8UE5M3",
)
_TORCH_TYPES = {DType.kFloat32: torch.float32, DType.kFloat16: torch.float16, DType.kBFloat16: torch.bfloat16}
_BLOCKS = {"MXFP8Quantizer": 32, "NVFP4Quantizer": 16}  # quantizer.cpp
_BACKENDS = {"NVTE_No_Backend": -1, "NVTE_F16_arbitrary_seqlen": 1, "NVTE_FP8": 2}
NVTE_Fused_Attn_Backend = enum.IntEnum("NVTE_Fused_Attn_Backend", _BACKENDS)

FP8FwdTensors = enum.IntEnum(
    "FP8FwdTensors", [f"GEMM{n}_{role}" for n in "123" for role in ("INPUT", "WEIGHT", "OUTPUT")], start=0
)
FP8BwdTensors = enum.IntEnum(
    "FP8BwdTensors", [f"GRAD_{role}{n}" for n in "123" for role in ("OUTPUT", "INPUT")], start=0
)


class Names(type):
    """An enumeration that has whichever members are asked for."""

    def __getattr__(cls, name: str) -> int:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(cls, name, number := len(vars(cls)))
        return number


def _like(tensor: Any, *shape: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    return gpu.empty(shape or tuple(tensor.size()), dtype=dtype or tensor.dtype)


def create_empty_quantized_tensor(
    quantizer: Any, shape: Any, dtype: torch.dtype, device: Any = None, pinned: bool = False
) -> Any:
    shape, block = tuple(shape), _BLOCKS.get(type(quantizer).__name__, 1)
    if prod(shape[:-1]) % block or shape[-1] % block:
        raise ValueError(f"{type(quantizer).__name__} needs multiples of {block}, and is given {shape}")
    if type(quantizer).__name__ == "Float8Quantizer":  # for Adam's moments
        return quantizer.create_tensor_from_data(gpu.empty(shape, dtype=torch.uint8), dtype)
    made = quantizer.create_metadata(shape, dtype=dtype)
    return made["cls"].__tensor_unflatten__(quantizer.alloc_tensors(shape, device=device), made, shape, None)


def _output(shape: Any, dtype: torch.dtype, quantizer: Any) -> Any:
    if quantizer is None:
        return gpu.empty(tuple(shape), dtype=dtype)
    return create_empty_quantized_tensor(quantizer, shape, dtype)


def quantize(tensor: Any, quantizer: Any, output: Any = None, *_: Any) -> Any:
    return _output(tensor.shape, tensor.dtype, quantizer) if output is None else output


def dequantize(tensor: Any, dtype: int) -> torch.Tensor:
    return _like(tensor, dtype=_TORCH_TYPES[int(dtype)])


def split_quantize(tensor: torch.Tensor, rows: list[int], quantizers: list[Any], **_: Any) -> list[Any]:
    if sum(rows) != len(tensor):
        raise ValueError(f"{len(tensor)} rows are split into {sum(rows)}")
    pairs = zip(rows, quantizers, strict=True)
    return [_output((count, tensor.shape[-1]), tensor.dtype, quantizer) for count, quantizer in pairs]


def bgrad_quantize(tensor: torch.Tensor, quantizer: Any) -> tuple[torch.Tensor, Any]:
    return _like(tensor, tensor.shape[-1]), quantize(tensor, quantizer)


def fp8_transpose(tensor: torch.Tensor, _: Any, out: torch.Tensor | None = None) -> torch.Tensor:
    return _like(tensor, tensor.shape[-1], *tensor.shape[:-1]) if out is None else out


def swap_first_dims(tensor: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
    return _like(tensor.transpose(0, 1)) if out is None else out


def generic_gemm(*args: Any, **_: Any) -> tuple[Any, Any, None, Any]:
    left, turns_left, right, turns_right, out, quantizer, dtype, bias, _bias_type, _gelu, _in, grad = args[
        :12
    ]
    if type(left) is type(right) is torch.Tensor and left.dtype != right.dtype:
        raise TypeError(f"cuBLAS is given {left.dtype} and {right.dtype}")
    (*a_rows, a_columns), (*b_rows, b_columns) = left.size(), right.size()
    summed, columns = (a_columns, prod(a_rows)) if turns_left else (prod(a_rows), a_columns)
    b_summed, rows = (prod(b_rows), [b_columns]) if turns_right else (b_columns, b_rows)
    if summed != b_summed:
        raise ValueError(f"A matmul is given {tuple(left.size())} and {tuple(right.size())}")
    if hasattr(left, "update_usage") and (summed % 16 or columns % 16):
        raise ValueError(f"A quantized matmul needs multiples of 16, and is given {summed} × {columns}")
    if out is None:
        out = _output((*rows, columns), _TORCH_TYPES[int(dtype)] if dtype else left.dtype, quantizer)
    bias_grad = _like(bias, b_columns) if grad and bias is not None else None
    return out, bias_grad, None, _.get("extra_output")


def te_general_grouped_gemm(*args: Any) -> list[torch.Tensor]:
    """It writes into its arguments, and returns the biases."""
    return args[7]


def rmsnorm_fwd(tensor: Any, _weight: Any, _eps: float, out: Any, quantizer: Any, dtype: int, *_: Any) -> Any:
    if out is None:
        out = _output(tensor.shape, _TORCH_TYPES[int(dtype)], quantizer)
    return out, None, _like(tensor, prod(tensor.shape[:-1]), dtype=torch.float32)


def layernorm_fwd(tensor: Any, weight: Any, _bias: Any, *args: Any) -> Any:
    out, _, deviation = rmsnorm_fwd(tensor, weight, *args)
    return out, _like(deviation), deviation


def rmsnorm_bwd(_grad: Any, tensor: Any, _deviation: Any, weight: Any, *_: Any) -> Any:
    return _like(tensor), _like(weight)


def layernorm_bwd(_grad: Any, tensor: Any, _mean: Any, _deviation: Any, weight: Any, *_: Any) -> Any:
    return _like(tensor), _like(weight), _like(weight)


def in_cudnn(widths: tuple[int, int]) -> bool:
    """The backward pass's limits, in scaled_dot_product_flash_attention.h."""
    if PROPERTIES.major == 10:
        return (
            max(widths) <= 128
            or widths in ((192, 128), (256, 256))
            or 256 < min(widths) <= max(widths) <= 512
        )
    return max(widths) <= (256 if PROPERTIES.major == 9 else 128)


def get_fused_attn_backend(asked: Any) -> tuple[int, str]:
    """flash-attn is not installed, so cuDNN stands in for it on the heads that only it takes."""
    widths = asked.head_dim_qk, asked.head_dim_v
    widest = 256 if (PROPERTIES.major, PROPERTIES.minor) in ((8, 0), (12, 0)) else 192
    in_flash_attn = (
        max(widths) <= widest and asked.softmax_type == MODULE.NVTE_Softmax_Type.NVTE_VANILLA_SOFTMAX
    )
    if all(width % 8 == 0 for width in widths) and (in_cudnn(widths) or in_flash_attn):
        return NVTE_Fused_Attn_Backend.NVTE_F16_arbitrary_seqlen, ""
    return NVTE_Fused_Attn_Backend.NVTE_No_Backend, f"No kernel takes heads of {widths}."


def fused_attn_fwd(tokens: int, *args: Any) -> list[torch.Tensor]:
    (query, _, value), sinks = args[15:18], args[26]
    *_, heads, _ = query.shape
    sums = _like(
        query, query.numel() // query.shape[-1] // heads // tokens, heads, tokens, 1, dtype=torch.float32
    )
    seeds = torch.zeros(2, dtype=torch.int64)
    return [
        _like(query, *query.shape[:-1], value.shape[-1]),
        sums,
        seeds,
        *([] if sinks is None else [sinks]),
    ]


def fused_attn_bwd(*args: Any) -> list[torch.Tensor | None]:
    inputs, kept = args[19:22], args[25]
    gradients = [_like(one) for one in inputs]
    _like(inputs[0], dtype=torch.float32)  # cuDNN's workspace, in which the queries' gradient is summed
    return [*gradients, None, _like(kept[2]) if len(kept) > 2 else None]


def fused_rope_forward(tensor: torch.Tensor, *_: Any) -> torch.Tensor:
    return _like(tensor)


def multi_tensor_l2norm(_chunk: int, _flag: Any, lists: Any, *_: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.ones(1), torch.ones(len(lists[0]))


def device_supports_multicast(*_: Any) -> bool:
    return PROPERTIES.multicast


class CommOverlap:
    """A userbuffer. It lies outside PyTorch's allocator, and is counted all the same."""

    copy_into_buffer = nothing

    def __init__(self, shape: list[int], dtype: torch.dtype, _helper: Any, ranks: int, *_: Any, **__: Any):
        self.whole, self.ranks = gpu.empty(shape, dtype=dtype), ranks

    def get_buffer(self, local_chunk: bool = False, shape: Any = None) -> torch.Tensor:
        part = self.whole[: len(self.whole) // self.ranks] if local_chunk else self.whole
        return part.view(tuple(shape or part.shape))

    def is_fp8_ubuf(self) -> bool:
        return self.whole.dtype == torch.uint8

    def is_p2p_overlap(self) -> bool:
        return isinstance(self, CommOverlapP2P)

    def with_cublasmp(self) -> bool:
        return False

    is_atomic_gemm = with_cublasmp

    def get_communication_stream(self) -> tuple[Queue, Queue]:
        return Queue(), Queue()


class CommOverlapP2P(CommOverlap):
    """The kind that passes chunks round a ring."""


def _missing(name: str) -> Any:
    """Any other name is an enumeration, a class of no account, or a kernel that works in place."""
    if name.startswith("__"):
        raise AttributeError(name)
    found = Names(name, (), {"__init__": nothing}) if name[0].isupper() else nothing
    setattr(MODULE, name, found)
    return found


MODULE: Any = types.ModuleType("transformer_engine_torch")
vars(MODULE).update(
    {name: value for name, value in globals().items() if not name.startswith("_")},
    __getattr__=_missing,
    fused_rope_backward=fused_rope_forward,
    get_cublasLt_version=lambda: 130400,
    get_cudnn_version=lambda: 92800,
    get_num_cublas_streams=lambda: 4,
    get_stream_priority_range=Queue.priority_range,
)


def install() -> None:
    """The package must not look for its libraries, nor for ONNX."""
    os.environ["NVTE_PROJECT_BUILDING"] = "1"
    sys.modules[MODULE.__name__] = MODULE
    sys.modules["transformer_engine.jax"] = None  # type: ignore[assignment]
    sys.modules["transformer_engine.pytorch.onnx_extensions"] = MagicMock()
    spec: Any = find_spec("transformer_engine")
    package = sys.modules[spec.name] = module_from_spec(spec)
    import transformer_engine.common as common

    common.load_framework_extension = nothing
    spec.loader.exec_module(package)
    package.pytorch.QuantizedTensor.untyped_storage = lambda _: torch.UntypedStorage(0)  # It asks the driver.
