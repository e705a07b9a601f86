"""Lets PyTorch's context parallelism run on CPUs, whose flash kernel it does not know by name."""

from typing import Any

import torch

aten = torch.ops.aten
_library = torch.library.Library("aten", "IMPL")


def _forward(
    query: Any, key: Any, value: Any, _: float = 0.0, causal: bool = False, *__: Any, **more: Any
) -> Any:
    out, sums = aten._scaled_dot_product_flash_attention_for_cpu(query, key, value, 0.0, causal, **more)
    unused = [torch.empty(0) for _ in range(5)]
    return out, sums, *unused[:2], query.shape[2], key.shape[2], *unused[2:]


def _backward(*args: Any, **more: Any) -> Any:
    tensors, causal = args[:6], args[11]
    return aten._scaled_dot_product_flash_attention_for_cpu_backward(*tensors, 0.0, causal, **more)


def _attention(query: Any, key: Any, value: Any, *, is_causal: bool, scale: float, **_: Any) -> Any:
    return aten._scaled_dot_product_flash_attention(query, key, value, 0.0, is_causal, scale=scale)[0]


def install() -> None:
    _library.impl("_scaled_dot_product_flash_attention", _forward, "CPU")
    _library.impl("_scaled_dot_product_flash_attention_backward", _backward, "CPU")
    torch.nn.functional.scaled_dot_product_attention = _attention
