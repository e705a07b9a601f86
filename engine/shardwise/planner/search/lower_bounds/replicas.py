"""What each number of replicas keeps on a chip and sends between chips. Many microbatches share them."""

from operator import attrgetter
from typing import NamedTuple

from shardwise.estimator.time.weight_traffic import Traffic, WeightTraffic, weight_traffic
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.space import Choice, Space

_SHARDING = attrgetter("tp", "pp", "dp", "ep", "expert_tp", "zero", "offload")


class ReplicaOption(NamedTuple):
    choice: Choice
    mean_states: tuple[float, float]  # bytes on the chip and on the host
    weights: WeightTraffic
    least_weights: WeightTraffic  # among this option and those with fewer replicas


def _least(one: WeightTraffic, other: WeightTraffic) -> WeightTraffic:
    network, host = map(min, one.network, other.network), map(min, one.host, other.host)
    return WeightTraffic(Traffic(*network), Traffic(*host), min(one.optimizer_s, other.optimizer_s))


class ReplicaOptions:
    def __init__(self, space: Space, memory: MemoryBounds) -> None:
        self._space, self._memory = space, memory
        self._rules = space.early_rules("replicas", unchosen=("microbatch", "dispatcher", "expert_overlap"))
        self._listed: dict[tuple[object, ...], list[ReplicaOption]] = {}

    def _options(self, parent: Layout) -> list[ReplicaOption]:
        space, job = self._space, self._space.job
        found: list[ReplicaOption] = []
        for choice in space.replicas(parent):
            layout = parent.choosing(choice)
            mean = self._memory.mean_states(layout)
            if not space.capacity.holds(*mean):
                break
            if not any(rule.check(job, layout) for rule in self._rules):
                weights = weight_traffic(space.work, layout, space.framework.transfers(job, layout))
                least = _least(found[-1].least_weights, weights) if found else weights
                found.append(ReplicaOption(choice, mean, weights, least))
        return found

    def fitting(self, layout: Layout) -> list[ReplicaOption]:
        """Those whose states may fit, from the fewest replicas up. Each leaves less room than the last."""
        key = _SHARDING(layout), self._space.job.microbatches(layout) > 1
        options = self._listed.get(key)
        if options is None:
            options = self._listed[key] = self._options(layout)
        if not options:
            return options
        limit = self._space.limit(layout)
        return [one for one in options if limit.holds(*one.mean_states)]
