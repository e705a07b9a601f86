"""Stands in for Attention Gym's kernels, which need a GPU. Each saves what the real one saves.

The sizes follow attn_gym 0.0.17's autograd functions. The room that a kernel works in is not counted.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torchao_stubs import used
from torchtitan.models.common import attn_gym

CHUNK = 64


class _Kernel(torch.autograd.Function):
    """Gives a tensor like `like`. It saves the inputs that `saved` numbers, and the tensors of `made`."""

    @staticmethod
    def forward(context: Any, like: Any, saved: Any, made: Any, *inputs: torch.Tensor) -> torch.Tensor:
        used.add("Attention Gym's kernels")
        new = inputs[0].new_empty
        output = new(like.shape, dtype=like.dtype)
        own = [output if one == "output" else new(one.shape, dtype=one.dtype) for one in made]
        context.save_for_backward(*(inputs[index] for index in saved), *own)
        context.inputs = [_like(one) for one in inputs]
        return output

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        _saved = context.saved_tensors
        return None, None, None, *(gradient.new_empty(one.shape, dtype=one.dtype) for one in context.inputs)


def _like(tensor: torch.Tensor, dtype: torch.dtype | None = None, last: int = 0) -> SimpleNamespace:
    shape = (*tensor.shape[:-1], last or tensor.shape[-1])
    return SimpleNamespace(shape=shape, dtype=dtype or tensor.dtype)


def causal_conv1d(x: torch.Tensor, weight: torch.Tensor, **_: Any) -> torch.Tensor:
    return _Kernel.apply(_like(x), (0, 1), (), x, weight)


def l2norm(x: torch.Tensor, **_: Any) -> torch.Tensor:
    return _Kernel.apply(_like(x), (0,), [_like(x, torch.float32, 1)], x)


def bound_gate(raw: torch.Tensor, *parameters: torch.Tensor, **_: Any) -> torch.Tensor:
    return _Kernel.apply(_like(raw, torch.float32), (0, 1, 2), (), raw, *parameters)


def chunk_kda(q: Any, k: Any, v: Any, gate: Any, beta: Any, **_: Any) -> tuple[torch.Tensor, None]:
    """It saves the gate's running sum, and two matrices within each chunk."""
    made = [_like(gate), _like(v, last=CHUNK), _like(v, last=CHUNK)]
    return _Kernel.apply(_like(v), (0, 1, 2, 4), made, q, k, v, gate, beta), None


def chunk_gdn(q: Any, k: Any, v: Any, gate: Any, beta: Any, **_: Any) -> tuple[torch.Tensor, None]:
    made = [_like(gate), _like(v, last=CHUNK)]
    return _Kernel.apply(_like(v), (0, 1, 2, 4), made, q, k, v, gate, beta.float()), None


def gather_attn(query: Any, local: Any, sparse: Any, indices: Any, attention_sink: Any, **_: Any) -> Any:
    """The Triton kernel, which also saves the indices twice. torchtitan's layout makes it copy the query."""
    query, log_sum_exp = query.contiguous(), _like(query, torch.float32, 1)
    made = ["output", log_sum_exp, _like(indices), _like(indices)]
    output = _Kernel.apply(_like(query), (0, 1, 2, 3), made, query, local, sparse, attention_sink)
    return output, SimpleNamespace(lse=query.new_empty(query.shape[:-1], dtype=torch.float32))


def lightning_indexer(query: torch.Tensor, _keys: Any, _weights: Any, top_k: int, **_: Any) -> torch.Tensor:
    return query.new_zeros((*query.shape[:2], top_k), dtype=torch.int32)


def install() -> None:
    """Before the models that use them are imported."""
    for kernel in (causal_conv1d, l2norm, bound_gate, chunk_kda, chunk_gdn, gather_attn, lightning_indexer):
        setattr(attn_gym, kernel.__name__, kernel)
    attn_gym.context_parallel_gdn, attn_gym.context_parallel_kda = chunk_gdn, chunk_kda
    attn_gym.context_parallel_conv_history = lambda x, routing, _: x[
        :, : routing.tail_sources.shape[1]
    ].clone()


def pass_for_cuda(kda: Any) -> None:
    """KDA's first step refuses tensors that are not on a GPU."""

    def prepare_inputs(_: Any, q: Any, k: Any, gate: Any, beta: Any, a_log: Any, dt_bias: Any) -> Any:
        return l2norm(q), l2norm(k), bound_gate(gate, a_log.float(), dt_bias.float()), beta.float().sigmoid()

    kda.KDAKernel.prepare_inputs = prepare_inputs
