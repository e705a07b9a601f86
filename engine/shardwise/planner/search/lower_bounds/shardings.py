"""What each way of sharding the states keeps on a chip and sends between chips. Microbatches share them."""

from functools import reduce
from operator import attrgetter
from typing import NamedTuple

from shardwise.estimator.time.weight_traffic import Traffic, WeightTraffic, weight_traffic
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.space import Choice, Space

_UNCHOSEN = "microbatch", "dispatcher", "expert_overlap"
_PLACEMENT = attrgetter("tp", "cp", "pp", "ep", "expert_tp")


class ReplicaOption(NamedTuple):
    choice: Choice
    weights: WeightTraffic
    least_weights: WeightTraffic  # among this option and those with fewer replicas


class Shardings(NamedTuple):
    """Those whose states may fit with the fewest replicas, and the most that any of them leaves."""

    choices: list[Choice]
    free_bytes: list[float]  # on each `LeastStage`


def _least(one: WeightTraffic, other: WeightTraffic) -> WeightTraffic:
    network, host = map(min, one.network, other.network), map(min, one.host, other.host)
    return WeightTraffic(Traffic(*network), Traffic(*host), min(one.optimizer_s, other.optimizer_s))


class ShardingOptions:
    def __init__(self, space: Space, memory: MemoryBounds) -> None:
        self._space, self._job, self._memory = space, space.job, memory
        self._sharding_rules = space.early_rules("sharding", _UNCHOSEN)
        self._replica_rules = space.early_rules("replicas", _UNCHOSEN)
        self._fitting: dict[tuple[int, ...], Shardings | None] = {}
        self._replicas: dict[tuple[object, ...], list[ReplicaOption]] = {}
        self._weights: dict[tuple[object, ...], WeightTraffic] = {}
        self._least_weights: dict[tuple[object, ...], WeightTraffic | None] = {}

    def _shardings(self, parent: Layout, ranks: list[LeastStage]) -> Shardings | None:
        space, memory, choices, free = self._space, self._memory, [], []
        for choice in space.possible_sharding(parent):
            layout = parent.choosing(choice)
            is_refused = any(rule.check(self._job, layout) for rule in self._sharding_rules)
            if not is_refused and memory.mean_fullness(layout) <= 1:
                choices.append(choice)
                free.append(memory.free_bytes(layout, ranks))
        return Shardings(choices, [max(each) for each in zip(*free, strict=True)]) if choices else None

    def fitting(self, layout: Layout, ranks: list[LeastStage]) -> Shardings | None:
        """For a layout that has chosen its experts."""
        key = _PLACEMENT(layout)
        if key not in self._fitting:
            self._fitting[key] = self._shardings(self._space.without(layout, _UNCHOSEN), ranks)
        return self._fitting[key]

    def _traffic(self, layout: Layout) -> WeightTraffic:
        key = self._memory.sharding_of(layout), self._job.microbatches(layout) > 1
        if key not in self._weights:
            transfers = self._space.framework.transfers(self._job, layout)
            self._weights[key] = weight_traffic(self._space.work, layout, transfers)
        return self._weights[key]

    def _replica_options(self, parent: Layout) -> list[ReplicaOption]:
        limit = self._space.limit(self._space.without(parent, _UNCHOSEN))
        found: list[ReplicaOption] = []
        for choice in self._space.replicas(parent):
            layout = parent.choosing(choice)
            if not limit.holds(*self._memory.mean_states(layout)):
                break
            if not any(rule.check(self._job, layout) for rule in self._replica_rules):
                weights = self._traffic(layout)
                least = _least(found[-1].least_weights, weights) if found else weights
                found.append(ReplicaOption(choice, weights, least))
        return found

    def replicas(self, layout: Layout) -> list[ReplicaOption]:
        """Those whose states may fit, from the fewest up. Each leaves less room than the last."""
        key = _PLACEMENT(layout), layout.zero, layout.offload, self._job.microbatches(layout) > 1
        if key not in self._replicas:
            self._replicas[key] = self._replica_options(layout)
        return self._replicas[key]

    def least_weights(self, layout: Layout, shardings: Shardings) -> WeightTraffic | None:
        """Under any of its shardings and replicas. None if no number of replicas runs."""
        key = _PLACEMENT(layout), self._job.microbatches(layout) > 1
        if key not in self._least_weights:
            each = filter(None, (self.replicas(layout.choosing(choice)) for choice in shardings.choices))
            least = [replicas[-1].least_weights for replicas in each]
            self._least_weights[key] = reduce(_least, least) if least else None
        return self._least_weights[key]
