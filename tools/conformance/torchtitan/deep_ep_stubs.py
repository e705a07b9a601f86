"""Stands in for DeepEP, which needs GPUs. No token has two experts on one rank, so the most rows arrive."""

import sys
from types import ModuleType
from typing import Any

import torch
from torchao_stubs import used


class ElasticBuffer:
    """Its memory lies outside PyTorch's allocator, and is not counted."""

    def __init__(self, group: Any, **settings: Any) -> None:
        used.add("DeepEP's kernels and buffer")
        vars(self).update(settings, group=group)

    @staticmethod
    def get_buffer_size_hint(*_: Any, **__: Any) -> int:
        return 0


class _Exchange(torch.autograd.Function):
    """Gives so many rows, and saves nothing."""

    @staticmethod
    def forward(context: Any, sent: torch.Tensor, rows: int) -> torch.Tensor:
        context.shape = sent.shape
        return sent.new_empty(rows, sent.shape[1])

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient.new_empty(context.shape), None


def _dispatch(tokens: Any, experts: Any, scores: Any, num_experts: int, **_: Any) -> tuple[torch.Tensor, ...]:
    rows, ranks = experts.numel(), sys.modules["torchtitan.distributed.deepep.deepep"]._buffer.group.size()
    handle = experts.new_empty(len(tokens))  # its length says how many tokens come back
    arrived = _Exchange.apply(tokens, rows), experts.new_empty(rows, 1), _Exchange.apply(scores, rows)
    return *arrived, experts.new_empty(num_experts // ranks), handle


def _permute(tokens: Any, experts: Any, scores: Any) -> tuple[torch.Tensor, ...]:
    order = experts.new_empty(len(tokens))
    return tokens.index_select(0, order), scores[order, 0], order


def install() -> None:
    sys.modules["deep_ep"] = ModuleType("deep_ep")
    sys.modules["deep_ep"].ElasticBuffer = ElasticBuffer
    from torchtitan.distributed.deepep import deepep

    deepep._permute_tokens = _permute
    torch.ops.deepep.dispatch = _dispatch
    torch.ops.deepep.combine = lambda tokens, handle, _: _Exchange.apply(tokens, len(handle))
