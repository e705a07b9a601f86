"""Stand-ins for kernels that are compiled for a GPU. Each makes the tensors that the real one makes."""

import importlib
import types
from typing import Any

import bitsandbytes  # noqa: F401  (registers its operators)
import torch
from cuda import attention
from gpu import nothing
from hollow import HOLLOW
from transformers import AttentionInterface, PreTrainedModel

bnb = torch.ops.bitsandbytes
used: set[str] = set()


def _empty(like: torch.Tensor, shape: Any, dtype: torch.dtype) -> torch.Tensor:
    return HOLLOW.made_like(like, tuple(shape), dtype)


def _gemm_4bit(tokens: torch.Tensor, packed: torch.Tensor, shape: list[int], *_: Any, **__: Any) -> Any:
    """Past 1,536 tokens, and for most shapes long before, the whole matrix is unpacked first."""
    used.add("bitsandbytes' kernels")
    unpacked = _empty(tokens, shape, tokens.dtype)
    return _empty(unpacked, (*tokens.shape[:-1], shape[0]), tokens.dtype)


def _int8_rows(tokens: torch.Tensor, threshold: float = 0.0) -> tuple[Any, ...]:
    """No column is an outlier."""
    rows = _empty(tokens, (tokens.numel() // tokens.shape[-1],), torch.float32)
    outliers = _empty(tokens, (0,), torch.int64) if threshold else None
    return _empty(tokens, tokens.shape, torch.int8), rows, outliers


def _gemm_8bit(tokens: torch.Tensor, _: Any, weights: torch.Tensor, *__: Any) -> tuple[Any, ...]:
    used.add("bitsandbytes' kernels")
    sums = _empty(tokens, (tokens.shape[0], weights.shape[0]), torch.int32)
    scaled = _empty(tokens, sums.shape, torch.float16)
    result = scaled if tokens.dtype == torch.float16 else _empty(tokens, sums.shape, tokens.dtype)
    return result, _empty(tokens, (0,), tokens.dtype)


def _paged(*shape: int, dtype: torch.dtype = torch.float32, device: Any = None) -> torch.Tensor:
    """Managed memory is not PyTorch's, but it stays on the GPU while there is room."""
    used.add("bitsandbytes' paged memory, which is counted")
    tensor = torch.empty(shape, dtype=dtype, device="cuda")
    tensor.is_paged, tensor.page_deviceid = True, 0
    return tensor


def _flash_attention(module: Any, query: Any, key: Any, value: Any, *_: Any, **__: Any) -> tuple[Any, None]:
    """It needs no mask for a window or for packed documents, and it pads narrower values."""
    used.add("FlashAttention, for which PyTorch's flash kernel stands in")
    width = value.shape[-1]
    if width < key.shape[-1]:
        value = torch.nn.functional.pad(value, (0, key.shape[-1] - width))
    return attention(query, key, value, is_causal=True).transpose(1, 2).contiguous()[..., :width], None


def _attention_choice() -> None:
    choose = PreTrainedModel._check_and_adjust_attn_implementation
    AttentionInterface.register("flash_attention_2", _flash_attention)

    def chosen(model: Any, name: str | None, *args: Any, **kwargs: Any) -> str:
        if "flash" not in (name or ""):
            return str(choose(model, name, *args, **kwargs))
        if not model._supports_flash_attn:
            raise ValueError(f"{type(model).__name__} does not support FlashAttention")
        return "flash_attention_2"

    PreTrainedModel._check_and_adjust_attn_implementation = chosen


def _host_adam() -> None:
    """DeepSpeed would compile it on first use. It works on the host's memory alone."""
    kernels = types.SimpleNamespace(create_adam=nothing, destroy_adam=nothing, adam_update=nothing)
    kernels.adam_update_scaled, kernels.adam_grad_scale_supported = nothing, lambda: True
    importlib.import_module("deepspeed.ops.op_builder").CPUAdamBuilder.load = lambda *_, **__: kernels


def install() -> None:
    HOLLOW.kernels |= {
        bnb.gemm_4bit.default: _gemm_4bit,
        bnb.int8_vectorwise_quant.default: _int8_rows,
        bnb.int8_mixed_scaled_mm.default: _gemm_8bit,
        bnb.optimizer_update_8bit_blockwise.default: nothing,
        bnb.optimizer_update_32bit.default: nothing,
    }
    functional: Any = importlib.import_module("bitsandbytes.functional")
    functional.get_paged, functional.prefetch_tensor, functional.fill = _paged, nothing, nothing
    _host_adam()
    _attention_choice()
