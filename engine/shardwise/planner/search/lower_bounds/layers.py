"""A microbatch's seconds in each kind of layer. Pipelines of every depth share them."""

from math import inf
from operator import attrgetter, mul

from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.checkpoint_time import layer_costs, offload_s
from shardwise.estimator.time.layer_time import Cost, Microbatch, head_cost, layer_times, microbatch_of
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.space import NO_EXPERT_SPLIT

Checkpoints = tuple[Checkpoint, ...]
_SHAPE = attrgetter("tp", "cp", "microbatch")
_EXPERT_KEYS = attrgetter(*NO_EXPERT_SPLIT)


class LayerSeconds:
    """For a layout that has chosen how to spread its experts, or has none."""

    def __init__(self, work: Workload, batch: Microbatch, head: Cost) -> None:
        self._work, self.batch, self.head, self.head_s = work, batch, head, sum(head)
        costs = [time.cost for time in layer_times(work, batch)]
        self.plain_s = list(map(self._total_s, costs))  # with no recomputation or offloading
        self.computing_s = self.in_model([cost.compute for cost in costs]) + head.compute
        self.have_experts = [layer.kind.moe for layer in work.job.layer_kinds]
        self._under: dict[Checkpoints, list[float]] = {}

    def _total_s(self, cost: Cost) -> float:
        return sum(cost)

    def _priced(self, checkpoints: Checkpoints) -> list[float]:
        return list(map(self._total_s, layer_costs(self._work, self.batch, checkpoints)))

    def in_model(self, layers_s: list[float]) -> float:
        total: float = sum(map(mul, self._work.layer_counts, layers_s))
        return total

    def under(self, checkpoints: Checkpoints) -> list[float]:
        layers_s = self._under.get(checkpoints)
        if layers_s is None:
            layers_s = self._under[checkpoints] = self._priced(checkpoints)
        return layers_s


class LeastLayerSeconds(LayerSeconds):
    """For any spread of the experts. What a real one adds to `plain_s`, it adds under any checkpoints."""

    def _total_s(self, cost: Cost) -> float:
        return cost.compute + cost.recompute + cost.tp + cost.cp

    def _priced(self, checkpoints: Checkpoints) -> list[float]:
        """Slower experts hide more of an offload, so only the part that never hides is counted."""
        pairs = enumerate(zip(super()._priced(checkpoints), checkpoints, strict=True))
        return [seconds + offload_s(self._work, self.batch, kind, one, inf) for kind, (seconds, one) in pairs]


class LayerBounds:
    def __init__(self, work: Workload, memory: MemoryBounds) -> None:
        self._work, self._memory = work, memory
        self._known: dict[tuple[object, ...], LayerSeconds] = {}

    def _for_any_split(self, layout: Layout) -> LayerSeconds:
        work, unsplit = self._work, layout.choosing(NO_EXPERT_SPLIT)
        batch = microbatch_of(work, unsplit, self._memory.layers(unsplit))
        if not work.model.is_moe:
            return LayerSeconds(work, batch, head_cost(work, batch))
        # The experts' kernels are quickest where they are spread to the utmost, and evenly loaded.
        spread = work.model.experts * max(layout.tp, layout.expert_tp)
        batch = batch._replace(split=TensorSplit(layout.tp, layout.sequence_parallel, spread, 1))
        return LeastLayerSeconds(work, batch, head_cost(work, batch))

    def before_experts(self, layout: Layout) -> LayerSeconds:
        key = _SHAPE(layout)
        if key not in self._known:
            self._known[key] = self._for_any_split(layout)
        return self._known[key]

    def with_experts(self, layout: Layout) -> LayerSeconds:
        key = _SHAPE(layout), _EXPERT_KEYS(layout)
        if key not in self._known:
            batch = microbatch_of(self._work, layout, self._memory.layers(layout))
            self._known[key] = LayerSeconds(self._work, batch, self.before_experts(layout).head)
        return self._known[key]
