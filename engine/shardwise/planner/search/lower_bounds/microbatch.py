"""A lower bound on one microbatch's time, with the recomputation that memory forces on a layout."""

from collections.abc import Iterable, Sequence
from math import ceil, inf
from operator import add, mul, sub
from typing import NamedTuple

from shardwise.planner.search.lower_bounds.layers import LayerSeconds
from shardwise.planner.search.lower_bounds.memory import ActivationBudget
from shardwise.planner.search.lower_bounds.ranks import Depth
from shardwise.planner.search.lower_bounds.recomputation import RecomputeOption, layers_to_cover
from shardwise.planner.search.lower_bounds.step import MicrobatchTime


class OptionTime(NamedTuple):
    """Seconds for one microbatch. Where only some layers are covered, the first three are with none."""

    layers_s: list[float]  # in each kind
    all_s: float
    slowest_s: float
    covering_s: float  # the least that covering one layer adds


class MicrobatchBounds:
    """For every layout with one mesh and microbatch, and perhaps one split of the experts."""

    def __init__(self, layers: LayerSeconds, depth: Depth) -> None:
        self.layers, self.depth = layers, depth
        self._priced: dict[int, OptionTime] = {}

    def _price(self, option: RecomputeOption) -> OptionTime:
        priced = self._priced.get(id(option))
        if priced is None:
            layers = self.layers
            layers_s, covering_s = layers.under(option.covered.checkpoints), 0.0
            if option.uncovered:
                covered_s, layers_s = layers_s, layers.under(option.uncovered.checkpoints)
                covering_s = max(0.0, min(map(sub, covered_s, layers_s)))
            all_s, slowest_s = layers.in_model(layers_s), self.depth.slowest_s(layers_s, layers.head_s)
            priced = OptionTime(layers_s, all_s + layers.head_s, slowest_s, covering_s)
            self._priced[id(option)] = priced
        return priced

    def without_recomputation(self) -> MicrobatchTime:
        """The time with no regard to memory, which is much quicker to work out."""
        layers = self.layers
        all_s = layers.in_model(layers.plain_s) + layers.head_s
        return MicrobatchTime(self.depth.slowest_s(layers.plain_s, layers.head_s), all_s, layers.computing_s)

    def with_routing(self, time: MicrobatchTime, added_s: float) -> MicrobatchTime:
        """One of its times, where each layer with experts takes so much longer."""
        layers, depth = self.layers, self.depth
        each_s = [added_s if has_experts else 0.0 for has_experts in layers.have_experts]
        all_s, routed_s = time.all_s + layers.in_model(each_s), list(map(add, layers.plain_s, each_s))
        slowest_s = max(time.slowest_s, all_s / depth.pp, depth.slowest_s(routed_s, layers.head_s))
        return MicrobatchTime(slowest_s, all_s, time.computing_s)

    def on_ranks(self, options: Iterable[RecomputeOption], budgets: Sequence[float]) -> MicrobatchTime | None:
        """The time under the cheapest option that keeps each rank within its bytes for a token."""
        depth, all_s, stage_s = self.depth, inf, inf
        for option in options:
            covered = layers_to_cover(option, budgets)
            if covered == inf:
                continue
            layers_s, option_s, slowest_s, covering_s = self._price(option)
            if covered:
                own_s = covered * covering_s
                # Another stage may cover one layer fewer than this one does, and the head's stage none.
                added_s = own_s - covering_s if depth.even_chunks else 0.0
                option_s += max(own_s, (depth.pp - 1) * added_s)
                fullest_s = min([rank.total(layers_s) for rank in depth.ranks]) + own_s
                slowest_s = max(slowest_s, fullest_s, depth.longest * min(layers_s) + added_s)
            all_s, stage_s = min(all_s, option_s), min(stage_s, slowest_s)
            if not option.costs_time:
                break  # nothing is cheaper than recomputing nothing
        if all_s == inf:
            return None
        return MicrobatchTime(max(all_s / depth.pp, stage_s), all_s, self.layers.computing_s)

    def on_stages(
        self, option: RecomputeOption, budgets: Sequence[ActivationBudget], chunks: int, longest_chunk: int
    ) -> MicrobatchTime | None:
        """For the real stages of a pipeline with so many chunks on each, if the option may fit them."""
        covered, uncovered, needed = option.covered, option.uncovered, []
        for stage, held, chip, host in budgets:
            rebuilt = 0.0 if uncovered else max(map(mul, map(bool, stage.layers), covered.rebuilt))
            if host < 0 or sum(map(mul, stage.layers, covered.layers)) + rebuilt / held > chip:
                return None
            over = sum(map(mul, stage.layers, uncovered.layers)) - chip if uncovered else 0.0
            needed.append(ceil(over / option.saved - 1e-9) if over > 0 else 0)
        priced, slowest_s, all_s = self._price(option), 0.0, 0.0
        # Every chunk covers as many layers as those of the fullest stage must, or all that it has.
        each = ceil(max(needed) / chunks)
        for (stage, *_), own in zip(budgets, needed, strict=True):
            stage_s = sum(map(mul, stage.layers, priced.layers_s)) + stage.has_head * self.layers.head_s
            if each:
                layers = sum(stage.layers)
                least = each * chunks if self.depth.even_chunks else max(own, layers * each / longest_chunk)
                stage_s += min(layers, least) * priced.covering_s
            slowest_s, all_s = max(slowest_s, stage_s), all_s + len(stage.ranks) * stage_s
        return MicrobatchTime(slowest_s, all_s, self.layers.computing_s)
