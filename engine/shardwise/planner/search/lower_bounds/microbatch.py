"""A lower bound on one microbatch's time, with the recomputation that memory forces on a layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf
from operator import mul, sub, truediv
from typing import NamedTuple

from shardwise.estimator.time.layer_time import LayerTime, Microbatch
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import ActivationBudget
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.lower_bounds.recomputation import (
    KeptActivations,
    RecomputeOption,
    RecomputeOptions,
    Repeated,
    layer_s,
    layers_to_cover,
)
from shardwise.planner.search.lower_bounds.step import MicrobatchTime


class OptionTime(NamedTuple):
    """Seconds for one microbatch. Where only some layers are covered, all but the last are with none."""

    layers_s: list[float]  # in each kind
    all_s: float
    longest_s: float  # on the stage with the most layers
    slowest_rank_s: float  # among the `LeastStage`s
    quickest_rank_s: float
    covering_s: float  # the least that covering one layer adds


@dataclass(slots=True, kw_only=True)
class MicrobatchBounds:
    """For every layout with one mesh and microbatch, and perhaps one split of the experts."""

    recomputation: RecomputeOptions
    mesh: Layout  # with the experts' keys at their defaults, where a layer keeps least
    ranks: Sequence[LeastStage]
    layer_counts: Sequence[int]
    longest: int  # some stage holds so many layers
    even_chunks: bool  # a stage's chunks differ by one layer at the most
    quickest: Microbatch  # with the experts spread to the utmost, and routing at its most even
    head_s: float
    computing_s: float  # in the whole model, without traffic
    times: Sequence[LayerTime]  # of each kind, with no recomputation
    repeated: dict[int, list[Repeated]] = field(default_factory=dict)  # by the id of a `KeptActivations`
    _priced: dict[int, OptionTime] = field(default_factory=dict, init=False)

    def with_times(self, times: Sequence[LayerTime]) -> "MicrobatchBounds":
        """For one split of the experts, whose layers take these."""
        added = [new.cost.compute - old.cost.compute for new, old in zip(times, self.times, strict=True)]
        return replace(
            self, times=times, computing_s=self.computing_s + sum(map(mul, self.layer_counts, added))
        )

    def options(self, offload: tuple[str, ...]) -> list[RecomputeOption]:
        return self.recomputation.listed(self.mesh, offload, self.ranks)

    def _layers_s(self, kept: KeptActivations) -> list[float]:
        repeated = self.repeated.get(id(kept))
        if repeated is None:
            repeated = self.repeated[id(kept)] = self.recomputation.repeated(self.quickest, kept)
        return list(map(layer_s, self.times, repeated))

    def _priced_afresh(self, option: RecomputeOption) -> OptionTime:
        layers_s, covering_s = self._layers_s(option.covered), 0.0
        if option.uncovered:
            covered_s, layers_s = layers_s, self._layers_s(option.uncovered)
            covering_s = max(0.0, min(map(sub, covered_s, layers_s)))
        ranks_s = [one.total(layers_s) + one.has_head * self.head_s for one in self.ranks]
        all_s = sum(map(mul, self.layer_counts, layers_s))
        return OptionTime(
            layers_s, all_s, self.longest * min(layers_s), max(ranks_s), min(ranks_s), covering_s
        )

    def _price(self, option: RecomputeOption) -> OptionTime:
        priced = self._priced.get(id(option))
        if priced is None:
            priced = self._priced[id(option)] = self._priced_afresh(option)
        return priced

    def without_recomputation(self) -> MicrobatchTime:
        """The time with no regard to memory, which is much quicker to work out."""
        layers_s = [sum(time.cost) for time in self.times]
        all_s = sum(map(mul, self.layer_counts, layers_s)) + self.head_s
        return MicrobatchTime(
            max(all_s / self.mesh.pp, self.longest * min(layers_s)), all_s, self.computing_s
        )

    def on_ranks(
        self, options: Iterable[RecomputeOption], free_bytes: Sequence[float], in_flight: Sequence[float]
    ) -> MicrobatchTime | None:
        """The time under the cheapest option that fits each rank's tokens in flight into its free bytes."""
        pp, budgets, all_s, stage_s = self.mesh.pp, list(map(truediv, free_bytes, in_flight)), inf, inf
        for option in options:
            covered = layers_to_cover(option, budgets)
            if covered == inf:
                continue
            _, option_s, longest_s, slowest_s, quickest_s, covering_s = self._price(option)
            if covered:
                own_s = covered * covering_s
                # Another stage may cover one layer fewer than this one does, and the head's stage none.
                added_s = own_s - covering_s if self.even_chunks else 0.0
                option_s += max(own_s, (pp - 1) * added_s)
                longest_s = max(longest_s + added_s, quickest_s + own_s)
            all_s, stage_s = min(all_s, option_s), min(stage_s, max(longest_s, slowest_s))
            if not option.costs_time:
                break  # nothing is cheaper than recomputing nothing
        if all_s == inf:
            return None
        all_s += self.head_s
        return MicrobatchTime(max(all_s / pp, stage_s), all_s, self.computing_s)

    def on_stages(
        self, option: RecomputeOption, budgets: Sequence[ActivationBudget], chunks: int
    ) -> MicrobatchTime | None:
        """For the real stages of a pipeline with so many chunks on each, if the option may fit them."""
        covered, uncovered, needed = option.covered, option.uncovered, []
        for one in budgets:
            stage, chip = one.stage, one.chip
            rebuilt = 0.0 if uncovered else max(map(mul, map(bool, stage.layers), covered.rebuilt))
            if (
                one.host < 0
                or sum(map(mul, stage.layers, covered.layers)) + rebuilt * self.quickest.tokens / one.tokens
                > chip
            ):
                return None
            over = sum(map(mul, stage.layers, uncovered.layers)) - chip if uncovered else 0.0
            needed.append(ceil(over / option.saved - 1e-9) if over > 0 else 0)
        if self.even_chunks:
            # Every chunk covers as many layers as those of the fullest stage must.
            needed = [ceil(max(needed) / chunks) * chunks] * len(budgets)
        priced, slowest_s, all_s = self._price(option), 0.0, 0.0
        for one, layers in zip(budgets, needed, strict=True):
            stage = one.stage
            stage_s = sum(map(mul, stage.layers, priced.layers_s)) + stage.has_head * self.head_s
            if layers:
                stage_s += min(layers, sum(stage.layers)) * priced.covering_s
            slowest_s, all_s = max(slowest_s, stage_s), all_s + len(stage.ranks) * stage_s
        return MicrobatchTime(slowest_s, all_s, self.computing_s)
