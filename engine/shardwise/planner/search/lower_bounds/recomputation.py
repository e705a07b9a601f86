"""What each way of saving activations keeps and costs at the least. Memory forces one on a layout."""

from collections.abc import Collection, Sequence
from itertools import compress
from math import ceil, inf
from operator import attrgetter, gt, sub
from typing import NamedTuple

from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.memory.activations import layer_activations
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.checkpoint_time import layer_costs
from shardwise.estimator.time.layer_time import Cost, Microbatch, layer_times
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import Fitting
from shardwise.planner.search.lower_bounds.ranks import Witness
from shardwise.planner.search.space import Choice, Space


class Keeping(NamedTuple):
    """Bytes for each token, under one checkpoint for each kind of layer."""

    checkpoints: tuple[Checkpoint, ...]
    layers: list[float]  # in each kind
    rebuilt: list[float]
    witnesses: list[float]


class Saving(NamedTuple):
    """One recomputation and offloading, on one mesh."""

    choice: Choice
    covered: Keeping
    costs_time: bool
    uncovered: Keeping | None = None  # where it covers only some of the layers
    saved: float = 0.0  # the most that covering one layer saves, for each token


class _Added(NamedTuple):
    """What a saving does to one kind of layer."""

    recompute_s: float
    # Traffic that is repeated grows by these factors, however far the experts are spread.
    tp: float
    cp: float
    ep: float
    offloading_s: float  # with the compute that it hides behind; 0 if nothing is offloaded


class Savings:
    def __init__(self, space: Space, memory: Fitting) -> None:
        self._space, self._work, self._memory = space, space.work, memory
        self._listed: dict[tuple[object, ...], list[Saving]] = {}
        self._added: dict[tuple[object, ...], list[_Added]] = {}

    def _saving(self, mesh: Layout, choice: Choice, seen: Sequence[Witness]) -> Saving:
        layout = mesh._replace(**choice)
        how, split = self._memory.layers(layout), TensorSplit(mesh.tp, mesh.sequence_parallel, 1, 1)

        def keeping(checkpoints: tuple[Checkpoint, ...]) -> Keeping:
            each = layer_activations(self._work, checkpoints, split)
            kept = [layer.kept for layer in each]
            return Keeping(
                checkpoints, kept, [layer.rebuilt for layer in each], [one.least(kept) for one in seen]
            )

        covered, settled = keeping(how.checkpoints), layout.settled()
        if not (settled.recompute_layers or settled.offload_layers or self._space.counted_key(layout)):
            return Saving(choice, covered, any(one.recomputed or one.offloaded for one in how.checkpoints))
        uncovered = keeping(how.other_checkpoints)
        return Saving(
            choice, covered, True, uncovered, max(1e-9, *map(sub, uncovered.layers, covered.layers))
        )

    def listed(self, mesh: Layout, offload: tuple[str, ...], seen: Sequence[Witness]) -> list[Saving]:
        """In the order of `Space.recomputation`."""
        key = mesh.tp, mesh.cp, mesh.pp, "activations" in offload
        if key not in self._listed:
            offloading = mesh._replace(offload=offload)
            self._listed[key] = [
                self._saving(offloading, one, seen) for one in self._space.recomputation(mesh)
            ]
        return self._listed[key]

    def _adding(self, spread: Microbatch, checkpoints: tuple[Checkpoint, ...]) -> list[_Added]:
        found = []
        for cost, time in zip(
            layer_costs(self._work, spread, checkpoints), layer_times(self._work, spread), strict=True
        ):
            plain = time.cost
            traffic = (
                cost.tp / (plain.tp or 1),
                cost.cp / (plain.cp or 1),
                cost.ep / plain.ep if plain.ep else 1.0,
            )
            found.append(_Added(cost.recompute, *traffic, cost.offload and cost.offload + cost.compute))
        return found

    def layers_s(self, spread: Microbatch, plain: Sequence[Cost], keeping: Keeping) -> list[float]:
        """Each kind's seconds, from its cost with no saving and what the saving adds at the utmost spread."""
        key = spread.split.tp, spread.cp, spread.tokens, keeping.checkpoints
        if key not in self._added:
            self._added[key] = self._adding(spread, keeping.checkpoints)
        return [
            max(cost.compute, added.offloading_s)
            + added.recompute_s
            + cost.tp * added.tp
            + cost.cp * added.cp
            + cost.ep * added.ep
            for cost, added in zip(plain, self._added[key], strict=True)
        ]


def layers_to_cover(saving: Saving, budgets: Sequence[float]) -> float:
    """The fewest that bring each witness within its budget. It is infinite if even all of them do not."""
    if any(map(gt, saving.covered.witnesses, budgets)):
        return inf
    if saving.uncovered is None:
        return 0
    return max(0, ceil(max(map(sub, saving.uncovered.witnesses, budgets)) / saving.saved - 1e-9))


class EarlyRules:
    """The framework's rules on recomputation that can be tried while some keys are still unchosen."""

    def __init__(self, space: Space, unchosen: Collection[str]) -> None:
        self._job, self._rules = space.job, space.early_rules("recomputation", unchosen)
        self._read = attrgetter("pp", *{key for rule in self._rules for key in rule.keys})
        self._allowed: dict[object, list[bool]] = {}

    def allowed(self, layout: Layout, savings: list[Saving]) -> list[Saving]:
        key = self._read(layout)
        if key not in self._allowed:
            layouts = [layout._replace(**saving.choice).settled() for saving in savings]
            self._allowed[key] = [
                not any(rule.check(self._job, one) for rule in self._rules) for one in layouts
            ]
        return list(compress(savings, self._allowed[key]))
