"""The ways to spread a layout's experts, in the order of what they add to a layer's time."""

from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from shardwise.estimator.routing import imbalance
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.layer_time import (
    Microbatch,
    expert_exchange_s,
    expert_exchanges,
    exposed_exchange_s,
    layer_time,
)
from shardwise.job.passes import Pass
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.layers import LayerBounds
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.space import Choice, Space

_DEGREES = itemgetter("ep", "expert_tp")


class ExpertOption(NamedTuple):
    added_s: float  # at the least, to each layer that has experts
    degrees: tuple[int, int]  # ep and expert_tp
    # The quickest dispatcher first. It stands for them all, until its buffers are found to be in the way.
    choices: list[Choice]


class _LayerInPass(NamedTuple):
    one: Pass
    loops: int
    seconds: float  # without the exchanges of tokens


class ExpertOptions:
    def __init__(self, space: Space, memory: MemoryBounds, layers: LayerBounds) -> None:
        self._space, self._work, self._memory, self._layers = space, space.work, memory, layers
        self._routed = [kind for kind, layer in enumerate(space.job.layer_kinds) if layer.kind.moe]
        self._options: dict[tuple[object, ...], list[ExpertOption]] = {}
        self._choices: dict[tuple[int, int], dict[tuple[int, int], list[Choice]]] = {}

    def _in_passes(self, kind: int, batch: Microbatch) -> list[_LayerInPass]:
        found = []
        for one in self._work.job.passes:
            layer = one.layer_kinds[kind]
            cost = layer_time(self._work, one, layer, batch).cost
            found.append(_LayerInPass(one, layer.loops, cost.compute + cost.tp + cost.cp))
        return found

    def _with_exchanges_s(
        self, passes: list[_LayerInPass], exchanges_s: list[float], overlap: float
    ) -> float:
        total_s = 0.0
        for (one, loops, seconds), exchange_s in zip(passes, exchanges_s, strict=True):
            each_s = exposed_exchange_s(self._work, one, exchange_s, seconds / loops, overlap)
            total_s += seconds + loops * expert_exchanges(one) * each_s
        return total_s

    def _of_split(self, layout: Layout, choices: list[Choice]) -> list[ExpertOption]:
        """These choices differ only in the overlap and the dispatcher, which leave the kernels alone."""
        work, least, degrees = self._work, self._layers.before_experts(layout), _DEGREES(choices[0])
        split = TensorSplit(layout.tp, layout.sequence_parallel, *degrees)
        batch = least.batch._replace(split=split, imbalance=imbalance(work.job, split.ep))
        kinds = {kind: self._in_passes(kind, batch) for kind in self._routed}
        by_dispatcher, found = {}, []
        for dispatcher in {choice["dispatcher"] for choice in choices}:
            sent = batch._replace(once_per_domain=dispatcher == "deepep")
            by_dispatcher[dispatcher] = [expert_exchange_s(work, one, sent) for one in work.job.passes]
        for _, group in groupby(choices, itemgetter("expert_overlap")):
            alike = sorted(group, key=lambda choice: by_dispatcher[choice["dispatcher"]])
            exchanges_s = by_dispatcher[alike[0]["dispatcher"]]
            overlap = self._memory.layers(layout.choosing(alike[0])).ep_overlap
            added_s = [
                self._with_exchanges_s(passes, exchanges_s, overlap) - least.plain_s[kind]
                for kind, passes in kinds.items()
            ]
            found.append(ExpertOption(min(added_s), degrees, alike))
        return found

    def _by_degrees(self, layout: Layout) -> dict[tuple[int, int], list[Choice]]:
        ranks = layout.tp, layout.dense_shards
        if ranks not in self._choices:
            groups = groupby(self._space.experts(layout), _DEGREES)
            self._choices[ranks] = {degrees: list(choices) for degrees, choices in groups}
        return self._choices[ranks]

    def listed(self, layout: Layout) -> list[ExpertOption]:
        """Those that leave room for the states, from the quickest down."""
        found, choices = [], self._by_degrees(layout)
        for degrees in self._memory.fitting_expert_degrees(layout):
            key = layout.tp, layout.cp, layout.microbatch, degrees
            if key not in self._options:
                self._options[key] = self._of_split(layout, choices[degrees])
            found += self._options[key]
        return sorted(found, key=attrgetter("added_s", "degrees"))
