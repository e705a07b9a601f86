"""The traffic of experts: sampled routing on real models, and an AllToAll hop by hop over a torus."""

import numpy as np
import pytest
from chapter.simulator.chips import mesh
from chapter.simulator.engine import W_ICI, Engine
from chapter.simulator.layer import D

from shardwise import bounds

SAMPLES = 8000


def sampled_copies(routed, used, EP, nodes):
    """For each token, its copies over the fast link and over the scale-out network."""
    rng = np.random.default_rng(routed + EP)
    experts = rng.random((SAMPLES, routed)).argpartition(used, axis=1)[:, :used]
    needed = np.zeros((SAMPLES, EP), dtype=bool)
    np.put_along_axis(needed, experts * EP // routed, True, axis=1)
    needed = needed.reshape(SAMPLES, nodes, -1)
    # Tokens start on the first chip of the first node, and enter any other node at its first chip.
    return needed[:, :, 1:].sum(axis=(1, 2)), needed[:, 1:].any(axis=2).sum(axis=1)


def mean_of(samples):
    """Within four standard errors."""
    return pytest.approx(samples.mean(), abs=4 * samples.std() / np.sqrt(SAMPLES))


@pytest.mark.parametrize(
    ("model", "routed", "used", "hardware", "EP", "nodes"),
    [
        ("deepseek-v3", 256, 8, "h100", 8, 1),
        ("deepseek-v3", 256, 8, "h800", 64, 8),
        ("deepseek-v3", 256, 8, "gb200", 64, 1),
        ("deepseek-v3", 256, 8, "gb200", 128, 2),
        ("gpt-oss-120b", 128, 4, "h100", 16, 2),
        ("kimi-k3", 896, 16, "b200", 128, 16),
        ("mixtral-8x7b", 8, 2, "h100", 8, 1),
    ],
)
def test_sampled_routing_gives_the_engines_copies(model, routed, used, hardware, EP, nodes):
    near, far = sampled_copies(routed, used, EP, nodes)
    values = bounds(model, hardware, EP=EP)
    assert (values["ep.near_copies"], values["ep.far_copies"]) == (mean_of(near), mean_of(far))


def test_the_books_rule_overstates_deepseeks_traffic_by_half():
    _, far = sampled_copies(256, 8, EP=64, nodes=8)
    values = bounds("deepseek-v3", "h800", EP=64, B=64_000)
    seconds = far * 1000 * 4 * 7168 / 50e9
    assert values["ep.comms_time"] == mean_of(seconds)
    assert values["ep.book_comms_time"] == pytest.approx(1.5 * seconds.mean(), rel=0.02)


def carry(chips, rows, start, end, tie_step):
    """Along one axis after another, the short way round. `tie_step` is the way to go to the far side."""
    at = list(start)
    for axis, side in enumerate(chips.shape):
        ahead = (end[axis] - at[axis]) % side
        step = tie_step if 2 * ahead == side else 1 if 2 * ahead < side else -1
        while at[axis] != end[axis]:
            sender = chips[tuple(at)]
            at[axis] = (at[axis] + step) % side
            rows = sender.send(rows, chips[tuple(at)])
    return rows


@pytest.mark.parametrize("shape", [(8,), (4, 4), (8, 4), (4, 4, 4)])
def test_an_all_to_all_on_a_torus_takes_as_long_as_its_busiest_link(shape):
    """Each token goes to two experts, so each chip has two rows for every chip: one for each way round."""
    chips = mesh(*shape)
    EP, row = chips.size, np.arange(D, dtype=float)
    for home in np.ndindex(shape):
        for expert in np.ndindex(shape):
            for tie_step in (1, -1):
                carry(chips, carry(chips, row, home, expert, tie_step), expert, home, tie_step)

    busiest = max(max(chip.sent.values()) for chip in chips.flat)
    engine = Engine("mixtral-8x7b", B=EP * EP, E=EP, k=2, EP=EP, axes=len(shape))
    assert busiest == engine.bytes("ep.comms_time", W_ICI / 2)  # W_ici counts both directions
