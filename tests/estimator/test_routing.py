"""Real data loads the experts unevenly, and a job that says nothing of its routing is priced so."""

import random
from statistics import fmean

import pytest
from pytest import approx

from shardwise import estimate
from shardwise.estimator.routing import imbalance
from shardwise.job.load import load_job

LAYERS, HIDDEN, FFN, TOKENS = 16, 1024, 512, 4096
MODEL = {"layers": LAYERS, "hidden": HIDDEN, "ffn": 4096, "heads": 8, "vocab": 1000, "expert_ffn": FFN}


def spec(experts=32, top_k=8, model=None, layout=None, **keys):
    shape = {**MODEL, "experts": experts, "top_k": top_k, **(model or {})}
    sizes = {"chips": 32, "seq_len": TOKENS, "global_batch": 64}
    return {
        "model": shape,
        "hardware": "h100",
        **sizes,
        "layout": {"microbatch": 1, **(layout or {})},
        **keys,
    }


@pytest.mark.parametrize(("ep", "measured"), [(2, 1.10), (4, 1.26), (8, 1.53), (16, 2.00)])
def test_the_busiest_chip_is_as_under_a_trained_router(ep, measured):
    """The figures are what tools/router_load.py prints for Granite 3.1 1B-A400M, with its 32 experts."""
    assert imbalance(load_job(spec()), ep) == approx(measured, rel=0.07)


@pytest.mark.parametrize(("experts", "ep"), [(128, 8), (128, 64), (512, 32)])
@pytest.mark.parametrize(("router", "spread"), [({}, 0.7), ({"router": {"expert_bias": True}}, 0.37)])
def test_it_is_the_mean_of_the_largest_of_the_chips_loads(experts, ep, router, spread):
    draw = random.Random(0)

    def busiest():
        return max(fmean(draw.gauss(1, spread) for _ in range(experts // ep)) for _ in range(ep))

    expected = fmean(busiest() for _ in range(200))
    assert imbalance(load_job(spec(experts, model=router)), ep) == approx(expected, rel=0.03)


def test_it_is_one_on_one_chip_and_never_more_than_a_router_can_send():
    assert imbalance(load_job(spec()), 1) == imbalance(load_job(spec(routing_imbalance=2)), 1) == 1
    assert imbalance(load_job(spec(8, top_k=6)), 8) == approx(8 / 6)


@pytest.mark.parametrize("stated", [1, 1.1, 3])
def test_a_stated_figure_wins(stated):
    assert imbalance(load_job(spec(routing_imbalance=stated)), 8) == stated


def test_every_layer_waits_for_its_busiest_chip():
    busiest = imbalance(load_job(spec()), 8)
    even, usual, stated = (
        estimate(spec(layout={"ep": 8}, routing_imbalance=one)).step_time_s for one in (1, None, busiest)
    )
    assert even < usual == approx(stated)


@pytest.mark.parametrize("pp", [1, 4])
def test_a_stages_excess_of_memory_grows_as_the_root_of_its_layers(pp):
    layout = {"ep": 8, "pp": pp, "schedule": "1f1b"}
    even, usual = (estimate(spec(layout=layout, routing_imbalance=one)).memory for one in (1, None))
    # Each of 8 copies of a token keeps the expert's input, its two projections and their product.
    routed = TOKENS * 8 * 2 * (HIDDEN + 3 * FFN)
    excess = (imbalance(load_job(spec()), 8) - 1) * routed * (LAYERS / pp) ** 0.5
    assert usual.activations - even.activations == approx(pp * excess)
