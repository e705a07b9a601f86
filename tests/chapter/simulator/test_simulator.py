"""The simulator's own parts, since every other test here leans on them."""

import numpy as np
import pytest
from chapter.simulator.chips import Chip, bytes_each, mesh
from chapter.simulator.engine import Engine
from chapter.simulator.layer import assert_same, forward, problem, unsharded
from chapter.simulator.rings import all_gather, all_reduce, reduce_scatter


@pytest.fixture
def arrays():
    return list(np.random.default_rng(0).normal(size=(4, 8, 12)))


def test_all_gather(arrays):
    chips = mesh(4)
    for gathered in all_gather(chips, arrays, axis=1):
        assert_same(gathered, np.hstack(arrays))
    assert chips[3].sent == {chips[0]: 3 * 96 * 2}


def test_reduce_scatter(arrays):
    chips = mesh(4)
    assert_same(np.hstack(reduce_scatter(chips, arrays, axis=1)), sum(arrays))
    assert chips[1].sent == {chips[2]: 3 * 24 * 2}


def test_all_reduce_costs_both(arrays):
    chips = mesh(4)
    for total in all_reduce(chips, arrays):
        assert_same(total, sum(arrays))
    assert bytes_each(chips) == 2 * 3 * 24 * 2


@pytest.mark.parametrize("name", ["x", "w_in", "w_out"])
def test_the_unsharded_gradients_match_finite_differences(name):
    given = problem()
    array = getattr(given, name)
    step = 1e-6 * np.random.default_rng(1).normal(size=array.shape)

    def loss(value):
        return (unsharded(*given._replace(**{name: value})).out * given.d_out).sum()

    gradient = getattr(unsharded(*given), f"d_{name}")
    assert (gradient * step).sum() == pytest.approx((loss(array + step) - loss(array - step)) / 2)


def test_the_unsharded_layer_has_the_engines_sizes():
    x, w_in, w_out, _ = problem()
    chip, values = Chip(), Engine().values
    forward(chip, x, w_in, w_out)
    assert chip.flops == values["layer.flops"]
    assert 2 * (w_in.size + w_out.size) == values["layer.weight_bytes"]
    assert 2 * x.size == values["layer.activation_bytes"]
