"""Floors for every layout with one mesh and microbatch, and perhaps one split of the experts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import ceil, inf
from operator import mul, sub, truediv
from typing import NamedTuple

from shardwise.estimator.time.layer_time import Cost, Microbatch
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.memory import Spare
from shardwise.planner.search.lower_bounds.ranks import Witness
from shardwise.planner.search.lower_bounds.recomputation import Saving, Savings, layers_to_cover
from shardwise.planner.search.lower_bounds.step import MicrobatchFloor


class PricedSaving(NamedTuple):
    """Seconds for one microbatch. Where only some layers are covered, all but the last are with none."""

    layers_s: list[float]  # in each kind
    all_s: float
    longest_s: float  # on the stage with the most layers
    witnesses_s: float  # on the slowest witness
    covering_s: float  # the least that covering one layer adds


@dataclass(slots=True, kw_only=True)
class Bounds:
    """Seconds are for one microbatch."""

    savings: Savings
    mesh: Layout  # with the experts' keys at their defaults, where a layer keeps least
    witnesses: Sequence[Witness]
    counts: Sequence[int]  # of each kind of layer
    longest: int  # some stage holds so many layers
    even_chunks: bool  # a stage's chunks differ by one layer at the most
    spread: Microbatch  # with the experts spread to the utmost
    head_s: float
    computing_s: float  # in the whole model, without traffic
    costs: list[Cost]  # of each kind, with no saving
    _priced: dict[int, PricedSaving] = field(default_factory=dict, init=False)

    def options(self, offload: tuple[str, ...]) -> list[Saving]:
        return self.savings.listed(self.mesh, offload, self.witnesses)

    def _priced_afresh(self, saving: Saving) -> PricedSaving:
        each = partial(self.savings.layers_s, self.spread, self.costs)
        layers_s, covering_s = each(saving.covered), 0.0
        if saving.uncovered:
            covered_s, layers_s = layers_s, each(saving.uncovered)
            covering_s = max(0.0, min(map(sub, covered_s, layers_s)))
        witnesses_s = max([one.least(layers_s) + one.has_head * self.head_s for one in self.witnesses])
        all_s = sum(map(mul, self.counts, layers_s))
        return PricedSaving(layers_s, all_s, self.longest * min(layers_s), witnesses_s, covering_s)

    def _price(self, saving: Saving) -> PricedSaving:
        priced = self._priced.get(id(saving))
        if priced is None:
            priced = self._priced[id(saving)] = self._priced_afresh(saving)
        return priced

    def on_witnesses(
        self, options: Iterable[Saving], room: Sequence[float], in_flight: Sequence[float]
    ) -> MicrobatchFloor | None:
        """With the cheapest saving that fits the witnesses' tokens in flight into their room, if any does."""
        pp, budgets, all_s, stage_s = self.mesh.pp, list(map(truediv, room, in_flight)), inf, inf
        for saving in options:
            covered = layers_to_cover(saving, budgets)
            if covered < inf:
                priced = self._price(saving)
                # Another stage may cover one layer fewer than the witness does, and the head's stage none.
                added_s = (
                    (covered - 1 if pp > 1 and covered else covered) * priced.covering_s * self.even_chunks
                )
                all_s = min(all_s, priced.all_s + (pp - 1 or 1) * added_s)
                stage_s = min(stage_s, max(priced.longest_s + added_s, priced.witnesses_s))
                if not saving.costs_time:
                    break  # nothing is cheaper than saving nothing
        if all_s == inf:
            return None
        all_s += self.head_s
        return MicrobatchFloor(max(all_s / pp, stage_s), all_s, self.computing_s)

    def on_stages(self, saving: Saving, spare: Sequence[Spare], chunks: int) -> MicrobatchFloor | None:
        """For the real stages of a pipeline with so many chunks on each, if the saving may fit them."""
        covered, uncovered, each_chunk = saving.covered, saving.uncovered, 0
        for one in spare:
            stage, chip = one.stage, one.chip
            rebuilt = 0.0 if uncovered else max(map(mul, map(bool, stage.layers), covered.rebuilt))
            if (
                one.host < 0
                or sum(map(mul, stage.layers, covered.layers)) + rebuilt * self.spread.tokens / one.tokens
                > chip
            ):
                return None
            if uncovered:
                over = sum(map(mul, stage.layers, uncovered.layers)) - chip
                each_chunk = max(each_chunk, ceil(over / (saving.saved * chunks) - 1e-9))
        each_chunk *= self.even_chunks
        priced, slowest_s, all_s = self._price(saving), 0.0, 0.0
        for one in spare:
            stage = one.stage
            stage_s = sum(map(mul, stage.layers, priced.layers_s)) + stage.has_head * self.head_s
            if each_chunk:
                stage_s += min(each_chunk * chunks, sum(stage.layers)) * priced.covering_s
            slowest_s, all_s = max(slowest_s, stage_s), all_s + len(stage.ranks) * stage_s
        return MicrobatchFloor(slowest_s, all_s, self.computing_s)
