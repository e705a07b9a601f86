"""Context parallelism: each chip keeps its queries, while keys and values go round a ring.

Queries are [token, KV head, query head of that KV head, size]. Keys and values are [KV head, token, size].
"""

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, flops_each, mesh
from chapter.simulator.engine import W_ICI, Engine
from chapter.simulator.layer import assert_same
from chapter.simulator.rings import ring_share

T = 24


def unsharded_attention(q, k, v):
    scores = np.einsum("tkgd,ksd->tkgs", q, k)
    weights = np.exp(scores) * np.tri(T)[:, None, None, :]
    return np.einsum("tkgs,ksd->tkgd", weights / weights.sum(axis=-1, keepdims=True), v)


def zigzag(CP):
    """Each chip's positions: an early run and a late one, so that the causal mask leaves all equal work."""
    runs = np.split(np.arange(T), 2 * CP)
    return [np.concatenate([runs[rank], runs[-1 - rank]]) for rank in range(CP)]


def ring_attention(chips, q, k, v):
    """Softmax is summed block by block. Scores are small here, so it needs no running maximum."""
    CP, positions = len(chips), zigzag(len(chips))
    blocks = [(own, k[:, own], v[:, own]) for own in positions]
    sums, norms = np.zeros((*q.shape[:3], v.shape[-1])), np.zeros((*q.shape[:3], 1))
    for step in range(CP):
        if step:
            blocks = [
                (at, chips[rank - 1].send(keys, chips[rank]), chips[rank - 1].send(values, chips[rank]))
                for rank, (at, keys, values) in enumerate([blocks[-1], *blocks[:-1]])
            ]
        for chip, own, (at, keys, values) in zip(chips, positions, blocks, strict=True):
            for token in own:
                seen = at <= token
                weights = np.exp(chip.matmul(q[token], keys[:, seen].mT))
                sums[token] += chip.matmul(weights, values[:, seen])
                norms[token] += weights.sum(axis=-1, keepdims=True)
    return sums / norms


@pytest.mark.parametrize("CP", [1, 2, 6])
@pytest.mark.parametrize(
    ("model", "heads", "kv_heads", "key_size", "value_size"),
    [("llama-3-70b", 64, 8, 128, 128), ("gemma-7b", 16, 16, 256, 256), ("deepseek-v3", 128, 128, 192, 128)],
)
def test_cp(CP, model, heads, kv_heads, key_size, value_size):
    rng, chips, engine = np.random.default_rng(0), mesh(CP), Engine(model, T=T, CP=CP)
    q = rng.normal(size=(T, kv_heads, heads // kv_heads, key_size)) / np.sqrt(key_size)
    k, v = rng.normal(size=(kv_heads, T, key_size)), rng.normal(size=(kv_heads, T, value_size))

    assert_same(ring_attention(chips, q, k, v), unsharded_attention(q, k, v))
    # A token also attends to itself: T·(T+1)/2 pairs, where the engine takes T²/2.
    assert flops_each(chips) == engine.flops("cp.math_time", (T + 1) / T)
    assert bytes_each(chips) == engine.bytes("cp.comms_time", W_ICI, ring_share(CP))
