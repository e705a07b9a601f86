"""What each way of recomputing or offloading activations keeps at the least."""

from collections.abc import Collection, Sequence
from itertools import compress
from math import ceil, inf
from operator import attrgetter, gt, sub
from typing import NamedTuple

from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.memory.activations import layer_activations
from shardwise.estimator.shards import tensor_split
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import MemoryBounds
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.space import NO_EXPERT_SPLIT, Choice, Space


class KeptActivations(NamedTuple):
    """Bytes for each token, under one checkpoint for each kind of layer."""

    checkpoints: tuple[Checkpoint, ...]
    layers: list[float]  # in each kind
    rebuilt: list[float]
    ranks: Sequence[float] = ()  # on each `LeastStage`

    def on(self, ranks: Sequence[LeastStage]) -> "KeptActivations":
        return self._replace(ranks=[rank.total(self.layers) for rank in ranks])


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
        self._for_any_depth: dict[tuple[int, int, bool], list[RecomputeOption]] = {}
        self._listed: dict[tuple[int, int, int, bool], list[RecomputeOption]] = {}

    def _option(self, mesh: Layout, choice: Choice) -> RecomputeOption:
        layout = mesh.choosing(choice)
        how, split = self._memory.layers(layout), tensor_split(layout)

        def kept_under(checkpoints: tuple[Checkpoint, ...]) -> KeptActivations:
            each = layer_activations(self._work, checkpoints, split)
            return KeptActivations(checkpoints, [one.kept for one in each], [one.rebuilt for one in each])

        covered, settled = kept_under(how.checkpoints), layout.settled()
        if not (settled.recompute_layers or settled.offload_layers or self._space.counted_key(layout)):
            costs_time = any(one.recomputed or one.offloaded for one in how.checkpoints)
            return RecomputeOption(choice, covered, costs_time)
        uncovered = kept_under(how.other_checkpoints)
        saved = max(1e-9, *map(sub, uncovered.layers, covered.layers))
        return RecomputeOption(choice, covered, True, uncovered, saved)

    def _options(self, layout: Layout, offload: tuple[str, ...]) -> list[RecomputeOption]:
        key = layout.tp, layout.cp, "activations" in offload
        if key not in self._for_any_depth:
            mesh = layout.choosing({**NO_EXPERT_SPLIT, "offload": offload})
            self._for_any_depth[key] = [self._option(mesh, one) for one in self._space.recomputation(mesh)]
        return self._for_any_depth[key]

    def listed(
        self, layout: Layout, offload: tuple[str, ...], ranks: Sequence[LeastStage]
    ) -> list[RecomputeOption]:
        """On the layout's mesh, in the order of `Space.recomputation`."""
        key = layout.tp, layout.cp, layout.pp, "activations" in offload
        if key not in self._listed:
            self._listed[key] = [
                one._replace(
                    covered=one.covered.on(ranks), uncovered=one.uncovered and one.uncovered.on(ranks)
                )
                for one in self._options(layout, offload)
            ]
        return self._listed[key]


def token_budgets(free_bytes: Sequence[float], held: Sequence[float], tokens: float) -> list[float]:
    """The bytes that each rank has for a token, where it holds so many microbatches of these tokens."""
    return [free / (count * tokens) for free, count in zip(free_bytes, held, strict=True)]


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
