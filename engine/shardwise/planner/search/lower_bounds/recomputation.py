"""What each way of recomputing or offloading activations keeps and costs at the least."""

from collections.abc import Collection, Sequence
from itertools import compress
from math import ceil, inf
from operator import attrgetter, gt, sub
from typing import NamedTuple

from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.memory.activations import layer_activations
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.checkpoint_time import Repeats, layer_costs, repeats
from shardwise.estimator.time.layer_time import Cost, LayerTime, Microbatch
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.space import Choice, Space

# A layer keeps least with these.
NO_EXPERT_SPLIT = {"ep": 1, "expert_tp": 1, "dispatcher": "alltoall", "expert_overlap": False}
Repeated = tuple[Cost, Repeats]  # a layer's cost under a checkpoint at the least, and what it does again


class KeptActivations(NamedTuple):
    """Bytes for each token, under one checkpoint for each kind of layer."""

    checkpoints: tuple[Checkpoint, ...]
    layers: list[float]  # in each kind
    rebuilt: list[float]
    ranks: list[float]  # on each `LeastStage`


class RecomputeOption(NamedTuple):
    """One choice of recomputation and offloading, on one mesh."""

    choice: Choice
    covered: KeptActivations  # by the layers that it applies to
    costs_time: bool
    uncovered: KeptActivations | None = None  # by the others, where it may apply to only some
    saved: float = 0.0  # the most that covering one layer saves, for each token


class RecomputeOptions:
    def __init__(self, space: Space, memory: MemoryBounds) -> None:
        self._space, self._work, self._memory = space, space.work, memory
        self._listed: dict[tuple[object, ...], list[RecomputeOption]] = {}
        self._costs: dict[tuple[object, ...], list[Repeated]] = {}

    def _option(self, mesh: Layout, choice: Choice, ranks: Sequence[LeastStage]) -> RecomputeOption:
        layout = mesh.choosing(choice)
        how, split = self._memory.layers(layout), TensorSplit(mesh.tp, mesh.sequence_parallel, 1, 1)

        def kept_under(checkpoints: tuple[Checkpoint, ...]) -> KeptActivations:
            each = layer_activations(self._work, checkpoints, split)
            kept, rebuilt = [layer.kept for layer in each], [layer.rebuilt for layer in each]
            return KeptActivations(checkpoints, kept, rebuilt, [rank.total(kept) for rank in ranks])

        covered, settled = kept_under(how.checkpoints), layout.settled()
        if not (settled.recompute_layers or settled.offload_layers or self._space.counted_key(layout)):
            costs_time = any(one.recomputed or one.offloaded for one in how.checkpoints)
            return RecomputeOption(choice, covered, costs_time)
        uncovered = kept_under(how.other_checkpoints)
        saved = max(1e-9, *map(sub, uncovered.layers, covered.layers))
        return RecomputeOption(choice, covered, True, uncovered, saved)

    def listed(
        self, mesh: Layout, offload: tuple[str, ...], ranks: Sequence[LeastStage]
    ) -> list[RecomputeOption]:
        """In the order of `Space.recomputation`."""
        key = mesh.tp, mesh.cp, mesh.pp, "activations" in offload
        if key not in self._listed:
            offloading = mesh._replace(offload=offload)
            self._listed[key] = [
                self._option(offloading, one, ranks) for one in self._space.recomputation(mesh)
            ]
        return self._listed[key]

    def repeated(self, quickest: Microbatch, kept: KeptActivations) -> list[Repeated]:
        """One for each kind of layer."""
        work, checkpoints = self._work, kept.checkpoints
        key = quickest.split.tp, quickest.cp, quickest.tokens, quickest.imbalance, checkpoints
        found = self._costs.get(key)
        if found is None:
            again = [repeats(work, quickest, kind, one) for kind, one in enumerate(checkpoints)]
            found = self._costs[key] = list(zip(layer_costs(work, quickest, checkpoints), again, strict=True))
        return found


def layer_s(time: LayerTime, repeated: Repeated) -> float:
    """A layer's seconds, from its `time` with no recomputation."""
    (least, again), cost = repeated, time.cost
    seconds: float = sum(cost) + least.recompute + sum(again.traffic_s(time))
    # Slower kernels hide more of an offload, but never more than they add.
    return seconds + max(0.0, least.offload + least.compute - cost.compute) if least.offload else seconds


def layers_to_cover(option: RecomputeOption, budgets: Sequence[float]) -> float:
    """The fewest that bring each rank within its budget. It is infinite if even all of them do not."""
    if any(map(gt, option.covered.ranks, budgets)):
        return inf
    if option.uncovered is None:
        return 0
    return max(0, ceil(max(map(sub, option.uncovered.ranks, budgets)) / option.saved - 1e-9))


class EarlyRules:
    """The framework's rules on recomputation that can be tried while some keys are still unchosen."""

    def __init__(self, space: Space, unchosen: Collection[str]) -> None:
        self._job, self._rules = space.job, space.early_rules("recomputation", unchosen)
        self._read = attrgetter("pp", *{key for rule in self._rules for key in rule.keys})
        self._allowed: dict[object, list[bool]] = {}

    def allowed(self, layout: Layout, options: list[RecomputeOption]) -> list[RecomputeOption]:
        key = self._read(layout)
        if key not in self._allowed:
            layouts = [layout.choosing(option.choice).settled() for option in options]
            self._allowed[key] = [
                not any(rule.check(self._job, one) for rule in self._rules) for one in layouts
            ]
        return list(compress(options, self._allowed[key]))
