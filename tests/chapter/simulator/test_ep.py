"""Expert parallelism on a switched fabric: In[B_EP, D], routed experts spread over EP chips.

Every chip has one token for each way to choose its routed experts. Routing is then exactly even, and
the counts must equal the engine's, not just come near them. Shared experts are on every chip.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from chapter.simulator.chips import bytes_each, bytes_out_each, clear_counts, flops_each, mesh
from chapter.simulator.engine import W_DCN, W_ICI, C, Engine
from chapter.simulator.layer import D, assert_same, backward, forward, problem, unsharded
from chapter.simulator.rings import all_reduce, ring_share

from shardwise.catalog.model_presets import MODELS

ROUTED, USED = 8, 3
# CHOSEN[token, expert], for the tokens of one chip.
CHOSEN = np.array([np.isin(range(ROUTED), choice) for choice in combinations(range(ROUTED), USED)])
TOKENS = len(CHOSEN)


def round_trip(nodes, source, payload, run_expert):
    """Takes each row to its experts and sums what they return. A row crosses to a node once, to the chip
    in the source's own place there, and goes on from that chip once to each other that needs it."""
    (place,) = np.nonzero(nodes == source)[1]
    result = np.zeros_like(payload)
    for node, held in zip(nodes, np.arange(ROUTED).reshape(*nodes.shape, -1), strict=True):
        relay, to_node = node[place], CHOSEN[:, held.ravel()].any(axis=1)
        at_relay = source.send(payload[to_node], relay)
        node_sum = np.zeros_like(at_relay)
        for chip, experts in zip(node, held, strict=True):
            to_chip = CHOSEN[to_node][:, experts].any(axis=1)
            at_chip = relay.send(at_relay[to_chip], chip)
            chip_sum = np.zeros_like(at_chip)
            for expert in experts:
                rows = CHOSEN[to_node][to_chip, expert]
                chip_sum[rows] += run_expert(chip, source, expert, at_chip[rows])
            node_sum[to_chip] += chip.send(chip_sum, relay)
        result[to_node] += relay.send(node_sum, source)
    return result


class Layer:
    """Routed experts work on the first `width` columns, which stand for a latent space."""

    def __init__(self, nodes, width):
        self.nodes, self.width = nodes, width
        self.weights = {expert: problem(1 + expert, width=width)[1:3] for expert in range(ROUTED)}
        self.weights["shared"] = problem(99)[1:3]
        self.kept = {}
        self.gradients = defaultdict(lambda: [0, 0])  # by chip and expert

    def _forward(self, chip, source, expert, x):
        out, hidden = forward(chip, x, *self.weights[expert])
        self.kept[source, expert] = x, hidden
        return out

    def _backward(self, chip, source, expert, d_out):
        x, hidden = self.kept[source, expert]
        d_x, d_w_in, d_w_out = backward(chip, x, *self.weights[expert], hidden, d_out)
        self.gradients[chip, expert][0] += d_w_in
        self.gradients[chip, expert][1] += d_w_out
        return d_x

    def _pass(self, run_expert, batch):
        results = []
        for source, rows in zip(self.nodes.flat, np.split(batch, self.nodes.size), strict=True):
            results.append(run_expert(source, source, "shared", rows))
            results[-1][:, : self.width] += round_trip(self.nodes, source, rows[:, : self.width], run_expert)
        return np.vstack(results)

    def forward(self, x):
        return self._pass(self._forward, x)

    def backward(self, d_out):
        return self._pass(self._backward, d_out)

    def unsharded(self, x, d_out):
        """The output, the input's gradient, and each expert's two gradients."""
        out, d_x, *shared = unsharded(x, *self.weights["shared"], d_out)
        gradients = {"shared": shared}
        for expert, rows in enumerate(np.tile(CHOSEN, (len(x) // TOKENS, 1)).T):
            part = rows, slice(self.width)
            own_out, own_d_x, *gradients[expert] = unsharded(x[part], *self.weights[expert], d_out[part])
            out[part] += own_out
            d_x[part] += own_d_x
        return out, d_x, gradients


def engine_for(width, **variables):
    model = replace(MODELS["deepseek-v3"], expert_latent=width if width < D else 0)
    return Engine(model, "h100", E=ROUTED + 1, k=USED + 1, shared=1, **variables)


@pytest.mark.parametrize("width", [D, D // 2], ids=["full", "latent"])
@pytest.mark.parametrize(("n", "domain"), [(1, 1), (1, 2), (1, 8), (2, 2), (2, 4), (4, 2), (8, 1)])
def test_ep(n, domain, width):
    nodes, EP = mesh(n, domain), n * domain
    x, _, _, d_out = problem(tokens=EP * TOKENS)
    layer = Layer(nodes, width)
    out, d_x, gradients = layer.unsharded(x, d_out)
    layout = {"B": len(x), "EP": EP, "domain": domain}
    engine = engine_for(width, **layout)
    # The engine reports the slower level, so each is made the slower in turn.
    near = engine_for(width, **layout, W_dcn=100 * W_ICI).bytes("ep.comms_time", W_ICI) if domain > 1 else 0
    far = engine.bytes("ep.comms_time", W_DCN) if n > 1 else 0

    assert_same(layer.forward(x), out)
    assert flops_each(nodes) == engine.flops("ep.math_time")
    assert (bytes_each(*nodes), bytes_out_each(nodes)) == (near, far)
    clear_counts(nodes)

    assert_same(layer.backward(d_out), d_x)
    assert flops_each(nodes) == engine.flops("ep.math_time", 2)
    assert (bytes_each(*nodes), bytes_out_each(nodes)) == (near, far)
    for expert in range(ROUTED):
        holder = nodes.flat[expert * EP // ROUTED]
        for actual, expected in zip(layer.gradients[holder, expert], gradients[expert], strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("width", [D, D // 2], ids=["full", "latent"])
@pytest.mark.parametrize(("replicas", "EP"), [(3, 1), (3, 2), (3, 4), (2, 2)])
def test_the_floor_with_routed_gradients_reduced_outside_ep(replicas, EP, width):
    """All in one node. A row is an EP group, and a column holds the same routed experts."""
    chips, DP = mesh(replicas, EP), replicas * EP
    x, _, _, d_out = problem(tokens=DP * TOKENS)
    partial = {}
    for group, own_x, own_d_out in zip(chips, np.split(x, replicas), np.split(d_out, replicas), strict=True):
        layer = Layer(group[None], width)
        layer.forward(own_x)
        clear_counts(group)
        layer.backward(own_d_out)
        partial |= layer.gradients
    math_seconds_per_token = flops_each(chips) / C / TOKENS

    comms_seconds = 0
    for expert, gradients in layer.unsharded(x, d_out)[2].items():
        holders = chips.ravel() if expert == "shared" else chips[:, expert * EP // ROUTED]
        clear_counts(chips)
        for matrix, expected in enumerate(gradients):
            total = all_reduce(holders, [partial[chip, expert][matrix] for chip in holders])
            assert_same(total, [expected] * len(holders))
        comms_seconds += chips[0, 0].sent.total() / ring_share(len(holders)) / W_ICI

    floor = engine_for(width, DP=DP, EP=EP, domain=DP).values["ep.floor"]
    assert comms_seconds / math_seconds_per_token == pytest.approx(floor)
