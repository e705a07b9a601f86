"""The ways to spread a layout's experts, each with a floor on what its traffic adds to a microbatch."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from shardwise.estimator.layer_time import expert_exchange_s, layer_times
from shardwise.estimator.layer_traffic import exposed_s
from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import TensorSplit
from shardwise.parallel.layout import Layout
from shardwise.planner.search.bounds import Bounds
from shardwise.planner.search.fitting import Fitting
from shardwise.planner.search.space import Choice, Space

_ALL_BUT_THE_DISPATCHER = itemgetter("ep", "expert_tp", "expert_overlap")
_EXCHANGES = 4  # out and back, in each pass


class Spread(NamedTuple):
    traffic_s: float  # in the whole model
    computing_s: float  # the same for its layers, where the busiest chip sets the pace
    # The quickest dispatcher first. It stands for them all, until its buffers are found to be in the way.
    choices: list[Choice]


class ExpertTraffic:
    def __init__(self, space: Space, memory: Fitting) -> None:
        self._space, self._work, self._memory = space, space.work, memory
        self._spreads: dict[tuple[object, ...], Spread] = {}
        self._groups: dict[tuple[int, int], list[list[Choice]]] = {}

    def _spread(self, layout: Layout, alike: list[Choice], bounds: Bounds) -> Spread:
        work, split = (
            self._work,
            TensorSplit(layout.tp, layout.sequence_parallel, alike[0]["ep"], alike[0]["expert_tp"]),
        )
        busiest = bounds.spread._replace(imbalance=imbalance(work.job, split.ep))
        costs = [time.cost for time in layer_times(work, busiest)]
        batches = (
            busiest._replace(split=split, once_per_domain=one["dispatcher"] == "deepep") for one in alike
        )
        timed = sorted(
            zip([expert_exchange_s(work, batch) for batch in batches], alike, strict=True), key=itemgetter(0)
        )
        exchange_s, quickest = timed[0]
        overlap = self._memory.layers(layout._replace(**quickest)).ep_overlap * work.expert_hiding
        traffic_s = sum(
            count * _EXCHANGES * exposed_s(exchange_s, cost.compute / _EXCHANGES, overlap)
            for count, cost, layer in zip(bounds.counts, costs, work.job.layer_kinds, strict=True)
            if layer.kind.moe
        )
        computing_s = sum(count * cost.compute for count, cost in zip(bounds.counts, costs, strict=True))
        # A busier chip's longer matmuls hide more of the tensor-parallel traffic.
        paired = zip(bounds.counts, bounds.costs, costs, strict=True)
        traffic_s -= sum(count * (even.tp - busy.tp) for count, even, busy in paired)
        return Spread(traffic_s, computing_s, [choice for _, choice in timed])

    def options(self, layout: Layout, bounds: Bounds) -> list[Spread]:
        """Those that leave room for the states. Pipelines of several depths share them."""
        ranks, found = (layout.tp, layout.dense_shards), []
        if ranks not in self._groups:
            self._groups[ranks] = [
                list(alike) for _, alike in groupby(self._space.experts(layout), _ALL_BUT_THE_DISPATCHER)
            ]
        roomy = self._memory.roomy_experts(layout)
        for alike in self._groups[ranks]:
            if (alike[0]["ep"], alike[0]["expert_tp"]) not in roomy:
                continue
            key = layout.tp, layout.cp, layout.microbatch, _ALL_BUT_THE_DISPATCHER(alike[0])
            if key not in self._spreads:
                self._spreads[key] = self._spread(layout, alike, bounds)
            found.append(self._spreads[key])
        return found
