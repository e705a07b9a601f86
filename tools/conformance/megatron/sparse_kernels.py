"""Stand-ins for sparse attention's kernels, in FlashMLA and cuDNN's frontend. Each only makes its outputs."""

import types
from typing import Any

import gpu
import torch


def _scores(*shape: int) -> torch.Tensor:
    return gpu.empty(shape, dtype=torch.float32)


def flash_mla_sparse_fwd(query: torch.Tensor, *_: Any, d_v: int, indexer_topk: int = 0, **__: Any) -> Any:
    tokens, heads, _ = query.shape
    if d_v != 512 or heads % 64:
        raise ValueError(f"FlashMLA takes values of 512 and heads in 64s, not {d_v} and {heads}")
    sums = [_scores(tokens, heads) for _ in range(3 if indexer_topk else 2)]
    return query.new_empty(tokens, heads, d_v), *sums


def _attention_backward(query: Any, keys: Any, *args: Any, **_: Any) -> dict[str, torch.Tensor]:
    return {"dq": torch.empty_like(query), "dkv": torch.empty_like(keys), "d_sink": _scores(query.shape[1])}


def _top_k(scores: torch.Tensor, *_: Any, top_k: int, return_val: bool, **__: Any) -> dict[str, Any]:
    values = _scores(len(scores), top_k) if return_val else None
    return {"indices": gpu.empty(len(scores), top_k, dtype=torch.int32), "values": values}


def _indexer_backward(*inputs: torch.Tensor, **_: Any) -> dict[str, torch.Tensor]:
    return dict(zip(("d_index_q", "d_weights", "d_index_k"), map(torch.empty_like, inputs), strict=False))


def _compactify(indices: torch.Tensor) -> dict[str, torch.Tensor]:
    lengths = torch.full(indices.shape[:1], indices.shape[1], dtype=torch.int32)
    return {"indices": torch.empty_like(indices), "topk_length": lengths}


DSA = types.SimpleNamespace(
    indexer_forward_wrapper=lambda query, keys, *_, **__: {
        "scores": _scores(*query.shape[:2], keys.shape[1])
    },
    indexer_top_k_wrapper=_top_k,
    indexer_backward_wrapper=_indexer_backward,
    sparse_attn_score_recompute_wrapper=lambda *args, **_: {"target": _scores(*args[3].shape)},
    sparse_indexer_score_recompute_wrapper=lambda *args, **_: {"predict": _scores(*args[3].shape)},
    sparse_attention_backward_wrapper=_attention_backward,
    compactify_wrapper=_compactify,
)
