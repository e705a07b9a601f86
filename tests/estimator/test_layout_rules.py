import pytest
from planner.sample_jobs import TINY, job

from shardwise import plan
from shardwise.estimator.validity import LayoutError
from shardwise.parallel.layout import TRANSFORMERS_KEYS, Layout
from shardwise.planner.estimate import estimate


@pytest.mark.parametrize(
    ("keys", "reason", "nearest"),
    [
        ({"tp": 7}, "64 attention heads", {"tp": 8, "dp": 8}),
        ({"model": "llama-2-13b", "tp": 16}, "40 attention heads", {"tp": 8}),
        ({"chips": 128, "pp": 128}, "80 layers", {"pp": 64}),
        ({"chips": 48, "cp": 3}, "sequence of 4,096", {}),
        ({"tp": 8, "dp": 4}, "is 32, but the job has 64", {"tp": 8, "dp": 8}),
        ({"tp": 8, "pp": 3}, "does not divide the 64 chips", {"tp": 8}),
        ({"batch": 100}, "batch of 100", {"dp": 4}),
        ({"microbatch": 3}, "rank's 4 sequences", {"microbatch": 4}),
        ({"replicas": 5}, "replicas", {"replicas": 4}),
        ({"ep": 8}, "dense", {"ep": 1}),
        ({"model": "mixtral-8x7b", "ep": 16}, "8 routed experts", {"ep": 8}),
        ({"model": "deepseek-v3", "pp": 4, "ep": 32}, "which is 16", {"ep": 16}),
        ({"model": "mixtral-8x7b", "ep": 8, "replicas": 16}, "replicas, which is 4", {"ep": 4}),
        ({"virtual_stages": 2}, "needs a pipeline", {"virtual_stages": 1, "schedule": "1f1b"}),
        ({"pp": 16, "virtual_stages": 8}, "too many", {"virtual_stages": 5}),
        ({"pp": 4, "virtual_stages": 2, "schedule": "1f1b"}, "needs the interleaved", {"virtual_stages": 1}),
        ({"hardware": "a100", "precision": "fp8"}, "A100 has no fp8", {"precision": "bf16"}),
    ],
)
def test_a_layout_that_cannot_run_gets_the_reason_and_the_nearest(keys, reason, nearest):
    with pytest.raises(LayoutError, match=reason) as caught:
        estimate(job(**keys))
    suggested = caught.value.nearest._asdict()
    assert nearest.items() <= suggested.items()
    assert all(f"{key} {value}" in str(caught.value) for key, value in nearest.items())
    assert estimate({**job(**keys), "layout": suggested}).layout == caught.value.nearest


def test_a_chip_count_that_nothing_can_use_gets_another():
    with pytest.raises(LayoutError, match="on 1,024 chips"):
        estimate(job(chips=1021, tp=8))


def test_any_chip_count_can_run():
    assert estimate(job("llama-2-13b", chips=105, batch=84, tp=5, pp=3)).layout.dp == 7


def test_the_defaults_are_the_documented_ones():
    result = estimate(job("llama-3-8b", batch=64))
    assert result.layout == Layout(
        1, 1, 64, 1, 1, 1, 1, 1, 1, "1f1b", 1, "none", "bf16", "fp32", True, True, True
    )
    assert result.defaulted == tuple(key for key in Layout._fields if key not in TRANSFORMERS_KEYS)


@pytest.mark.parametrize(("batch", "chunks"), [(64, 1), (32, 2), (8, 4), (6, 1)])
def test_a_pipeline_interleaves_by_default_until_its_bubble_is_small(batch, chunks):
    layout = estimate(job(chips=32, tp=8, pp=4, batch=batch)).layout
    assert (layout.virtual_stages, layout.schedule) == (chunks, "interleaved" if chunks > 1 else "1f1b")


def test_the_default_microbatch_is_the_largest_that_fits():
    assert estimate(job("llama-3-8b", tp=8)).layout.microbatch == 16384 // 4096
    sharded = {"zero": 3, "recompute": "full", "batch": 4096}
    chosen = estimate(job(**sharded))
    assert chosen.fits
    assert not estimate(job(**sharded, microbatch=2 * chosen.layout.microbatch)).fits


def test_no_pipeline_cuts_a_model_whose_layers_loop():
    looped = {**TINY, "loops": 4}
    with pytest.raises(LayoutError, match="a pipeline cannot cut this model"):
        estimate(job(looped, chips=8, pp=2))
    assert {one.layout.pp for one in plan(job(looped, chips=8, batch=2), top=20).plans} == {1}
