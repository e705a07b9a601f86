"""The search's tree: how a partly chosen layout branches, and a floor on the time of each branch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import inf
from operator import itemgetter, mul
from typing import NamedTuple

from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.layer_time import head_cost, layer_times, microbatch_of
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.time.weight_traffic import WeightTraffic, weight_traffic
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Pipeline
from shardwise.planner.search.lower_bounds import step as floors
from shardwise.planner.search.lower_bounds.experts import ExpertTraffic
from shardwise.planner.search.lower_bounds.memory import Fitting, Spare
from shardwise.planner.search.lower_bounds.microbatch import Bounds
from shardwise.planner.search.lower_bounds.ranks import Witness, witnesses
from shardwise.planner.search.lower_bounds.recomputation import EarlyRules, Saving, Savings
from shardwise.planner.search.lower_bounds.step import MicrobatchFloor, step_floor_s
from shardwise.planner.search.space import LEVELS, Choice, Space


class Branch(NamedTuple):
    floor_s: float  # on the step time of all that follows from it
    layout: Layout
    # Makes one more choice and gives what follows. None for a whole layout that fits, with its own time.
    grow: "Callable[[], Iterator[Branch]] | None"


class Tree:
    """One method for each level. Each does its costly work only once its branch might still win."""

    def __init__(self, space: Space) -> None:
        self.space, self.work, self._job, self._framework = space, space.work, space.job, space.framework
        self._memory, self._counts = Fitting(space), floors.kind_counts(space.work)
        self._savings, self._idle = Savings(space, self._memory), floors.LeastIdle(space)
        self._before_schedules = EarlyRules(space, unchosen=(*LEVELS["replicas"], *LEVELS["schedules"]))
        self._before_splits = EarlyRules(space, unchosen=("stage_layers",))
        self._expert_traffic = ExpertTraffic(space, self._memory)
        self._offloads = {"activations" in parts: parts for parts in space.offloads()}.values()
        self._witnesses: dict[int, list[Witness]] = {}

    def _in_flight(self, layout: Layout, bounds: Bounds) -> list[float]:
        """The fewest tokens on each witness."""
        tokens, microbatches = self._job.microbatch_tokens(layout), self._job.microbatches(layout)
        return [tokens * min(microbatches, layout.pp - witness.rank) for witness in bounds.witnesses]

    def _without_states(self, layout: Layout, bounds: Bounds) -> MicrobatchFloor | None:
        options = (saving for offload in self._offloads for saving in bounds.options(offload))
        room = [self.space.limit(layout).chip] * len(bounds.witnesses)
        return bounds.on_witnesses(options, room, self._in_flight(layout, bounds))

    def _spread_bounds(self, layout: Layout) -> Bounds:
        work, job = self.work, self._job
        mesh = layout._replace(ep=1, expert_tp=1, dispatcher="alltoall", expert_overlap=False)
        spread = max(1, job.model.experts * max(layout.tp, layout.expert_tp))
        batch = microbatch_of(work, mesh, self._memory.layers(mesh))
        batch = batch._replace(split=TensorSplit(layout.tp, layout.sequence_parallel, spread, 1))
        costs, head = [time.cost for time in layer_times(work, batch)], head_cost(work, batch)
        return Bounds(
            savings=self._savings,
            mesh=mesh,
            witnesses=self._witnesses[layout.pp],
            counts=self._counts,
            longest=floors.longest_stage(work, layout.pp),
            even_chunks=not (job.layout.get("stage_layers") or job.mtp_layers or self.space.aligns_chunks),
            spread=batch,
            head_s=sum(head),
            computing_s=sum(map(mul, self._counts, [cost.compute for cost in costs])) + head.compute,
            costs=[cost._replace(ep=0.0) for cost in costs],
        )

    def meshes(self) -> Iterator[Branch]:
        all_s, layer_s = floors.arithmetic_s(self.work)
        for mesh in self.space.meshes():
            tokens = self._job.batch_tokens / (mesh.dp * mesh.cp * mesh.tp)
            stage_s = max(all_s / mesh.pp, floors.longest_stage(self.work, mesh.pp) * layer_s)
            yield Branch(tokens * stage_s, mesh, partial(self._mesh, mesh))

    def _mesh(self, mesh: Layout) -> Iterator[Branch]:
        """No microbatch is quicker for each token than the whole batch would be."""
        if mesh.pp not in self._witnesses:
            self._witnesses[mesh.pp] = witnesses(self.space, mesh)
        if self._witnesses[mesh.pp]:
            whole = self._spread_bounds(mesh._replace(microbatch=self._job.global_batch))
            yield from self._larger(self.space.branches("microbatches", mesh), whole)

    def _larger(self, layouts: Iterator[Layout], whole: Bounds) -> Iterator[Branch]:
        """One branch for the next microbatch and all larger ones, which keep and idle no less."""
        if (layout := next(layouts, None)) and (floor := self._without_states(layout, whole)):
            share = layout.microbatch / self._job.global_batch
            floor = MicrobatchFloor(*[share * seconds for seconds in floor])
            floor_s = step_floor_s(self.work, layout, floor, self._idle.or_fewer_microbatches(layout))
            yield Branch(floor_s, layout, partial(self._microbatch, layout, layouts, whole))

    def _microbatch(self, layout: Layout, larger: Iterator[Layout], whole: Bounds) -> Iterator[Branch]:
        if not self._memory.roomy_experts(layout):
            return
        bounds, idle = self._spread_bounds(layout), self._idle.of(layout)
        if idle < inf and (floor := self._without_states(layout, bounds)):
            floor_s = step_floor_s(self.work, layout, floor, idle)
            yield Branch(floor_s, layout, partial(self._experts, layout, bounds, floor))
        yield from self._larger(larger, whole)

    def _experts(self, layout: Layout, bounds: Bounds, floor: MicrobatchFloor) -> Iterator[Branch]:
        if not self._job.model.is_moe:
            for dense in self.space.branches("experts", layout):
                yield from self._sharding(dense, bounds)
            return
        idle = self._idle.of(layout)
        even_s = sum(map(mul, self._counts, [cost.compute for cost in bounds.costs]))
        plain_s = sum(map(mul, self._counts, map(sum, bounds.costs))) + bounds.head_s
        for traffic_s, computing_s, choices in self._expert_traffic.options(layout, bounds):
            # A busier chip may hide an offload that the floor has already paid for, so the two do not add up.
            waiting_s = computing_s - even_s
            all_s = max(floor.all_s, plain_s + waiting_s) + traffic_s
            slowest_s = max(floor.slowest_s, all_s / layout.pp)
            slower = MicrobatchFloor(slowest_s, all_s, floor.computing_s + waiting_s)
            floor_s = step_floor_s(self.work, layout, slower, idle)
            yield Branch(floor_s, layout, partial(self._dispatch, layout, choices, bounds))

    def _dispatch(self, parent: Layout, choices: Sequence[Choice], bounds: Bounds) -> Iterator[Branch]:
        if layout := next(filter(None, (self.space.take("experts", parent, one) for one in choices)), None):
            batch = microbatch_of(self.work, layout, self._memory.layers(layout))
            costs = [time.cost for time in layer_times(self.work, batch)]
            added = (cost.compute - least.compute for cost, least in zip(costs, bounds.costs, strict=True))
            computing_s = bounds.computing_s + sum(map(mul, self._counts, added))
            bounds = replace(bounds, costs=costs, computing_s=computing_s)
            if floor := self._without_states(layout, bounds):
                floor_s = step_floor_s(self.work, layout, floor, self._idle.of(layout))
                yield Branch(floor_s, layout, partial(self._sharding, layout, bounds))

    def _sharding(self, parent: Layout, bounds: Bounds) -> Iterator[Branch]:
        for layout in self.space.branches("sharding", parent):
            yield from self._more_replicas(layout, iter(self.space.replicas(layout)), bounds)

    def _more_replicas(self, parent: Layout, choices: Iterator[Choice], bounds: Bounds) -> Iterator[Branch]:
        """One branch for the next choice and all after it, which leave less room."""
        if choice := next(choices, None):
            room = self._memory.room(parent, choice["replicas"], bounds.witnesses)
            options = self._before_schedules.allowed(parent, bounds.options(parent.offload))
            if room and (floor := bounds.on_witnesses(options, room, self._in_flight(parent, bounds))):
                floor_s = step_floor_s(self.work, parent, floor, self._idle.of(parent))
                yield Branch(
                    floor_s, parent, partial(self._replicas, parent, choice, choices, bounds, floor, room)
                )

    def _replicas(
        self,
        parent: Layout,
        choice: Choice,
        others: Iterator[Choice],
        bounds: Bounds,
        floor: MicrobatchFloor,
        room: list[float],
    ) -> Iterator[Branch]:
        if layout := self.space.take("replicas", parent, choice):
            weights = weight_traffic(self.work, layout, self._framework.transfers(self._job, layout))
            # The more chunks there are, the more traffic hides.
            chunked = layout._replace(virtual_stages=self._job.model.layers + 3) if layout.pp > 1 else layout
            floor_s = step_floor_s(self.work, chunked, floor, self._idle.of(layout), weights)
            yield Branch(floor_s, layout, partial(self._schedules, layout, bounds, room, weights))
        yield from self._more_replicas(parent, others, bounds)

    def _pipelined_s(
        self, layout: Layout, floor: MicrobatchFloor, idle: float, weights: WeightTraffic
    ) -> float:
        hops_s = floors.least_hops_s(self.work, layout, self._memory.layers(layout))
        return (
            step_floor_s(self.work, layout, floor, idle, weights)
            + (self._job.microbatches(layout) + idle) * hops_s
        )

    def _schedules(
        self, parent: Layout, bounds: Bounds, room: list[float], weights: WeightTraffic
    ) -> Iterator[Branch]:
        options, microbatches = bounds.options(parent.offload), self._job.microbatches(parent)
        for (name, chunks), splits in groupby(
            self.space.schedules(parent), itemgetter("schedule", "virtual_stages")
        ):
            pipeline = Pipeline(name, parent.pp, microbatches, chunks)
            if (idle := floors.least_idle(pipeline)) < inf:
                layout, held = parent._replace(schedule=name, virtual_stages=chunks), SCHEDULES[name].held
                in_flight = [bounds.spread.tokens * held(pipeline, one.rank) for one in bounds.witnesses]
                allowed = self._before_splits.allowed(layout, options)
                if floor := bounds.on_witnesses(allowed, room, in_flight):
                    grow = partial(self._recomputation, layout, list(splits), bounds, allowed, idle, weights)
                    yield Branch(self._pipelined_s(layout, floor, idle, weights), layout, grow)

    def _recomputation(
        self,
        parent: Layout,
        splits: Sequence[Choice],
        bounds: Bounds,
        savings: list[Saving],
        idle: float,
        weights: WeightTraffic,
    ) -> Iterator[Branch]:
        for layout in filter(None, (self.space.take("schedules", parent, split) for split in splits)):
            spare = self._memory.spare(layout)
            for saving in savings:
                if floor := bounds.on_stages(saving, spare, layout.virtual_stages):
                    floor_s = self._pipelined_s(layout, floor, idle, weights)
                    yield Branch(floor_s, layout, partial(self._losses, layout, saving.choice, spare))

    def _losses(self, parent: Layout, recomputation: Choice, spare: list[Spare]) -> Iterator[Branch]:
        if not (quickest := self.space.take("recomputation", parent, recomputation)):
            return
        for dispatched in self.space.with_each_dispatcher(quickest):
            fitted = (
                self._memory.fitted(dispatched._replace(**one), spare)
                for one in self.space.losses(dispatched)
            )
            layouts = list(filter(None, fitted))
            for layout in layouts:
                yield Branch(step_time(self.work, self._framework, layout).total, layout, None)
            if layouts and not self.space.counted_key(dispatched):
                return
