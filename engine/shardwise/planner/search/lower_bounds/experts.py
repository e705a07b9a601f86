"""The ways to spread a layout's experts, each with a lower bound on what it adds to a microbatch."""

from itertools import groupby
from math import inf
from operator import itemgetter
from typing import NamedTuple

from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.layer_time import (
    Microbatch,
    expert_exchange_s,
    expert_exchanges,
    exposed_exchange_s,
    microbatch_of,
    pass_layer_times,
)
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.space import Choice, Space

_ALL_BUT_THE_DISPATCHER = itemgetter("ep", "expert_tp", "expert_overlap")


class ExpertOption(NamedTuple):
    traffic_s: float  # in the whole model
    computing_s: float  # the same for its layers, where the busiest chip sets the pace
    tp_s: float  # the same for the tensor-parallel traffic that their matmuls do not hide
    # The quickest dispatcher first. It stands for them all, until its buffers are found to be in the way.
    choices: list[Choice]


class LeastRouting(NamedTuple):
    """What routing costs on a mesh at the least, however its experts are spread and its batch is cut."""

    ep: int = 1
    imbalance: float = 1.0
    exchange_s: float = 0.0  # for each token of a microbatch, with all hidden that can be


class ExpertOptions:
    def __init__(self, space: Space, memory: MemoryBounds) -> None:
        self._space, self._work, self._memory = space, space.work, memory
        self._options: dict[tuple[object, ...], ExpertOption] = {}
        self._routing: dict[tuple[object, ...], LeastRouting] = {}
        self._groups: dict[tuple[int, int], list[list[Choice]]] = {}

    def _hidden_twice(self, batch: Microbatch, ep_overlap: float) -> float:
        """The share of the exchange that could still hide, by which slower experts may shorten a layer.

        A longer matmul hides more of both TP's and EP's traffic, which together can be more than it adds.
        """
        by_tp = batch.how.tp_overlap * self._work.hiding if batch.split.tp > 1 else 0.0
        by_ep = ep_overlap * self._work.expert_hiding
        return (by_tp + by_ep - 1) / by_ep if by_tp + by_ep > 1 else 0.0

    def _option(self, layout: Layout, alike: list[Choice], quickest: Microbatch) -> ExpertOption:
        work, passes = self._work, self._work.job.passes
        split = TensorSplit(layout.tp, layout.sequence_parallel, alike[0]["ep"], alike[0]["expert_tp"])
        busiest = quickest._replace(imbalance=imbalance(work.job, split.ep))
        timed = []
        for choice in alike:
            batch = busiest._replace(split=split, once_per_domain=choice["dispatcher"] == "deepep")
            timed.append(([expert_exchange_s(work, one, batch) for one in passes], choice))
        timed.sort(key=itemgetter(0))
        exchanges_s, first = timed[0]
        overlap = self._memory.layers(layout.choosing(first)).ep_overlap
        doubled = self._hidden_twice(quickest, overlap)
        traffic_s = computing_s = tp_s = 0.0
        for one, exchange_s in zip(passes, exchanges_s, strict=True):
            times = pass_layer_times(work, one, busiest)
            for count, layer, time in zip(work.layer_counts, one.layer_kinds, times, strict=True):
                computing_s += count * time.cost.compute
                tp_s += count * time.cost.tp
                if layer.kind.moe:
                    each_s = exposed_exchange_s(work, one, exchange_s, time.cost.compute, overlap)
                    if doubled:
                        each_s -= doubled * (each_s - exposed_exchange_s(work, one, exchange_s, inf, overlap))
                    traffic_s += count * expert_exchanges(one) * each_s
        return ExpertOption(traffic_s, computing_s, tp_s, [choice for _, choice in timed])

    def _fitting(self, layout: Layout) -> list[list[Choice]]:
        """The choices that leave room for the states, in groups that differ only in the dispatcher."""
        ranks, degrees = (layout.tp, layout.dense_shards), self._memory.fitting_expert_degrees(layout)
        if ranks not in self._groups:
            self._groups[ranks] = [
                list(alike) for _, alike in groupby(self._space.experts(layout), _ALL_BUT_THE_DISPATCHER)
            ]
        return [alike for alike in self._groups[ranks] if (alike[0]["ep"], alike[0]["expert_tp"]) in degrees]

    def listed(self, layout: Layout, quickest: Microbatch) -> list[ExpertOption]:
        """Pipelines of several depths share them."""
        found = []
        for alike in self._fitting(layout):
            key = layout.tp, layout.cp, layout.microbatch, _ALL_BUT_THE_DISPATCHER(alike[0])
            if key not in self._options:
                self._options[key] = self._option(layout, alike, quickest)
            found.append(self._options[key])
        return found

    def _routing_with(self, mesh: Layout, choice: Choice) -> LeastRouting:
        """No microbatch is quicker for each token than the whole batch would be."""
        key = mesh.tp, mesh.cp, *choice.values()
        if key not in self._routing:
            work, training = self._work, self._work.job.training_pass
            layout = mesh._replace(microbatch=work.job.global_batch, **choice)
            batch = microbatch_of(work, layout, self._memory.layers(layout))
            whole_s = expert_exchange_s(work, training, batch)
            exposed_s = exposed_exchange_s(work, training, whole_s, inf, batch.how.ep_overlap)
            self._routing[key] = LeastRouting(layout.ep, batch.imbalance, exposed_s / batch.tokens)
        return self._routing[key]

    def least_routing(self, mesh: Layout) -> LeastRouting:
        if not self._work.model.is_moe:
            return LeastRouting()
        each = [self._routing_with(mesh, choice) for alike in self._fitting(mesh) for choice in alike]
        degrees, imbalances, exchanges_s = zip(*each, strict=True)
        return LeastRouting(min(degrees), min(imbalances), min(exchanges_s))
