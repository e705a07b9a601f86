"""Which kinds of attention shorten the context-parallel ring."""

import pytest
from planner.sample_jobs import TINY, run
from pytest import approx

SPARSE = {"selected": 256, "index_heads": 4, "index_head_dim": 64}


def ring_s(**attention):
    return run({**TINY, **attention}, chips=8, seq_len=2**17, batch=1, cp=8, overlap=False).time.cp


def indexers_ring_s(width):
    """An indexer's own keys go round too, as would one KV head of half that width."""
    return ring_s(kv_heads=1, head_dim=width // 2)


@pytest.mark.parametrize(
    ("attention", "indexed_share", "index_width"),
    [
        ({"attention_pattern": "IR", "sparse": SPARSE}, 1 / 2, 64),
        # Pooling takes values and their weights, over groups that overlap.
        ({"attention_pattern": "C", "sparse": SPARSE, "sliding_window": 128}, 1, 4 * 64),
        ({"attention_pattern": "H"}, 0, 64),
    ],
)
def test_a_layer_that_may_read_any_token_needs_the_whole_ring(attention, indexed_share, index_width):
    assert ring_s(**attention) == approx(ring_s() + indexed_share * indexers_ring_s(index_width))


def test_a_sliding_window_shortens_the_ring_even_beside_sparse_layers():
    # Of the seven blocks of 2¹⁴ tokens, a window needs 128 tokens for each of a chip's two chunks.
    sliding = ring_s() * (2 * 128 / 2**14) / 7
    assert ring_s(sliding_window=128) == approx(sliding)
    mixed = ring_s(attention_pattern="AI", sparse=SPARSE, sliding_window=128, sliding_layers=4)
    assert mixed == approx((sliding + ring_s() + indexers_ring_s(64)) / 2)
