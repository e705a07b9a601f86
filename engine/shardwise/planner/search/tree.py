"""The search's tree: how a partly chosen layout branches, and a lower bound on the time of each branch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import inf
from operator import itemgetter, mul
from typing import NamedTuple

from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.time.layer_time import (
    LayerTime,
    expert_exchanges,
    head_cost,
    layer_times,
    microbatch_of,
    padded_tokens,
)
from shardwise.estimator.time.step_time import handover_s, step_time
from shardwise.estimator.time.weight_traffic import WeightTraffic, weight_traffic
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Pipeline
from shardwise.planner.search.lower_bounds.experts import ExpertOptions, LeastRouting
from shardwise.planner.search.lower_bounds.memory import ActivationBudget, MemoryBounds
from shardwise.planner.search.lower_bounds.microbatch import MicrobatchBounds
from shardwise.planner.search.lower_bounds.ranks import LeastStage, least_stages
from shardwise.planner.search.lower_bounds.recomputation import EarlyRules, RecomputeOption, RecomputeOptions
from shardwise.planner.search.lower_bounds.step import (
    BubbleBounds,
    MicrobatchTime,
    arithmetic_s,
    least_bubble,
    longest_stage,
    step_bound_s,
)
from shardwise.planner.search.space import LEVELS, Choice, Space

Grow = Callable[[], Iterator["Branch"]]


class Branch(NamedTuple):
    bound_s: float  # on the step time of all that follows from it
    layout: Layout  # all that follows uses its techniques, and so may be known to add nothing to the list
    # Makes one more choice and gives what follows. None for a whole layout that fits, with its own time.
    grow: Grow | None


class Tree:
    """One method for each level. Each does its costly work only once its branch might still win."""

    def __init__(self, space: Space) -> None:
        self.space, self.work, self._job, self._framework = space, space.work, space.job, space.framework
        self._memory, self._counts = MemoryBounds(space), space.work.layer_counts
        self._recompute_options, self._bubbles = RecomputeOptions(space, self._memory), BubbleBounds(space)
        self._before_schedules = EarlyRules(space, unchosen=(*LEVELS["replicas"], *LEVELS["schedules"]))
        self._before_splits = EarlyRules(space, unchosen=("stage_layers",))
        self._expert_options = ExpertOptions(space, self._memory)
        self._offloads = {"activations" in parts: parts for parts in space.offloads()}.values()
        self._ranks: dict[int, list[LeastStage]] = {}

    def _in_flight(self, layout: Layout, bounds: MicrobatchBounds) -> list[float]:
        """The fewest tokens on each of the bounds' ranks."""
        tokens, microbatches = self._job.microbatch_tokens(layout), self._job.microbatches(layout)
        return [tokens * min(microbatches, layout.pp - least.rank) for least in bounds.ranks]

    def _without_states(self, layout: Layout, bounds: MicrobatchBounds) -> MicrobatchTime | None:
        options = (option for offload in self._offloads for option in bounds.options(offload))
        free_bytes = [self.space.limit(layout).chip] * len(bounds.ranks)
        return bounds.on_ranks(options, free_bytes, self._in_flight(layout, bounds))

    def _computing_s(self, times: Sequence[LayerTime]) -> float:
        return sum([count * time.cost.compute for count, time in zip(self._counts, times, strict=True)])

    def _bounds_before_experts(self, layout: Layout, routing: LeastRouting) -> MicrobatchBounds:
        """The experts are spread to the utmost, where their kernels are quickest, but with this routing."""
        work, job = self.work, self._job
        mesh = layout._replace(ep=1, expert_tp=1, dispatcher="alltoall", expert_overlap=False)
        spread = max(1, job.model.experts * max(layout.tp, layout.expert_tp))
        batch = microbatch_of(work, mesh, self._memory.layers(mesh))
        split = TensorSplit(layout.tp, layout.sequence_parallel, spread, 1)
        batch = batch._replace(split=split, imbalance=routing.imbalance)
        times, head = list(layer_times(work, batch)), head_cost(work, batch)
        exchange_s = routing.exchange_s * batch.tokens
        for kind, layer in enumerate(job.layer_kinds):
            if layer.kind.moe:
                cost = times[kind].cost._replace(ep=expert_exchanges(job.training_pass) * exchange_s)
                times[kind] = times[kind]._replace(cost=cost, expert_exchange_s=exchange_s)
        return MicrobatchBounds(
            recomputation=self._recompute_options,
            mesh=mesh,
            ranks=self._ranks[layout.pp],
            layer_counts=self._counts,
            longest=longest_stage(work, layout.pp),
            even_chunks=not (job.layout.get("stage_layers") or job.mtp_layers or self.space.aligns_chunks),
            quickest=batch,
            head_s=sum(head),
            computing_s=self._computing_s(times) + head.compute,
            times=times,
        )

    def meshes(self) -> Iterator[Branch]:
        all_s, layer_s = arithmetic_s(self.work)
        for mesh in self.space.meshes():
            tokens = self._job.trained_tokens / (mesh.dp * mesh.cp * mesh.tp)
            stage_s = max(all_s / mesh.pp, longest_stage(self.work, mesh.pp) * layer_s)
            yield Branch(tokens * stage_s, mesh, partial(self._mesh, mesh))

    def _mesh(self, mesh: Layout) -> Iterator[Branch]:
        """Many meshes lose even with unlimited memory, which spares finding what their layers keep."""
        if mesh.pp not in self._ranks:
            self._ranks[mesh.pp] = least_stages(self.space, mesh)
        if self._ranks[mesh.pp] and (smallest := next(self.space.branches("microbatches", mesh), None)):
            whole = self._whole_batch(mesh, LeastRouting())
            grow = partial(self._memory_needed, mesh, smallest, whole)
            yield self._from_microbatch(smallest, whole.without_recomputation(), grow)

    def _memory_needed(self, mesh: Layout, smallest: Layout, whole: MicrobatchBounds) -> Iterator[Branch]:
        """Most meshes lose even with free routing, which spares finding where their experts fit."""
        if time := self._without_states(smallest, whole):
            yield self._from_microbatch(smallest, time, partial(self._routing, mesh, whole))

    def _routing(self, mesh: Layout, whole: MicrobatchBounds) -> Iterator[Branch]:
        if self._memory.fitting_expert_degrees(mesh):
            routing = self._expert_options.least_routing(mesh)
            if routing != LeastRouting():
                whole = self._whole_batch(mesh, routing)
            yield from self._larger(self.space.branches("microbatches", mesh), whole, routing)

    def _whole_batch(self, mesh: Layout, routing: LeastRouting) -> MicrobatchBounds:
        """No microbatch is quicker for each token than the whole batch would be."""
        return self._bounds_before_experts(mesh._replace(microbatch=self._job.global_batch), routing)

    def _from_microbatch(self, layout: Layout, whole_batch: MicrobatchTime, grow: Grow) -> Branch:
        """One branch for this microbatch and all larger ones, which keep and idle no less."""
        job, bubble = self._job, self._bubbles.or_fewer_microbatches(layout)
        share = layout.microbatch / job.global_batch
        if job.mean_seq_len:
            # Fewer samples are padded less.
            how, whole = self._memory.layers(layout), layout._replace(microbatch=job.global_batch)
            share = padded_tokens(job, layout, how) / padded_tokens(job, whole, how)
        time = MicrobatchTime(*[share * seconds for seconds in whole_batch])
        return Branch(step_bound_s(self.work, layout, time, bubble), layout, grow)

    def _larger(
        self, layouts: Iterator[Layout], whole: MicrobatchBounds, routing: LeastRouting
    ) -> Iterator[Branch]:
        if layout := next(layouts, None):
            grow = partial(self._microbatch, layout, layouts, whole, routing)
            routed = layout._replace(ep=routing.ep)
            if time := self._without_states(routed, whole):
                yield self._from_microbatch(routed, time, grow)

    def _microbatch(
        self, layout: Layout, larger: Iterator[Layout], whole: MicrobatchBounds, routing: LeastRouting
    ) -> Iterator[Branch]:
        bounds, bubble = self._bounds_before_experts(layout, routing), self._bubbles.of(layout)
        if bubble < inf and (time := self._without_states(layout, bounds)):
            bound_s = step_bound_s(self.work, layout, time, bubble)
            yield Branch(
                bound_s, layout._replace(ep=routing.ep), partial(self._experts, layout, bounds, time)
            )
        yield from self._larger(larger, whole, routing)

    def _experts(self, layout: Layout, bounds: MicrobatchBounds, time: MicrobatchTime) -> Iterator[Branch]:
        if not self._job.model.is_moe:
            for dense in self.space.branches("experts", layout):
                yield from self._sharding(dense, bounds)
            return
        bubble = self._bubbles.of(layout)
        even_s = self._computing_s(bounds.times)
        plain_s = bounds.without_recomputation().all_s
        least_traffic_s = sum(map(mul, self._counts, [layer.cost.ep for layer in bounds.times]))
        even_tp_s = sum(map(mul, self._counts, [layer.cost.tp for layer in bounds.times]))
        for traffic_s, computing_s, tp_s, choices in self._expert_options.listed(layout, bounds.quickest):
            # A busier chip's longer matmuls hide more TP traffic. They may also hide an offload that the
            # bound has already paid for, so those two do not add up.
            waiting_s = computing_s - even_s
            all_s = max(time.all_s, plain_s + waiting_s + tp_s - even_tp_s) + traffic_s - least_traffic_s
            slowest_s = max(time.slowest_s, all_s / layout.pp)
            slower = MicrobatchTime(slowest_s, all_s, time.computing_s + waiting_s)
            bound_s = step_bound_s(self.work, layout, slower, bubble)
            yield Branch(
                bound_s, layout.choosing(choices[0]), partial(self._dispatch, layout, choices, bounds)
            )

    def _dispatch(
        self, parent: Layout, choices: Sequence[Choice], bounds: MicrobatchBounds
    ) -> Iterator[Branch]:
        if layout := next(filter(None, (self.space.take("experts", parent, one) for one in choices)), None):
            batch = microbatch_of(self.work, layout, self._memory.layers(layout))
            times = layer_times(self.work, batch)
            computing_s = bounds.computing_s + self._computing_s(times) - self._computing_s(bounds.times)
            bounds = replace(bounds, times=times, computing_s=computing_s)
            if time := self._without_states(layout, bounds):
                bound_s = step_bound_s(self.work, layout, time, self._bubbles.of(layout))
                yield Branch(bound_s, layout, partial(self._sharding, layout, bounds))

    def _sharding(self, parent: Layout, bounds: MicrobatchBounds) -> Iterator[Branch]:
        for choice in self.space.possible_sharding(parent):
            if layout := self.space.take("sharding", parent, choice):
                yield from self._more_replicas(layout, iter(self.space.replicas(layout)), bounds)

    def _more_replicas(
        self, parent: Layout, choices: Iterator[Choice], bounds: MicrobatchBounds, optimizer_s: float = 0.0
    ) -> Iterator[Branch]:
        """One branch for the next choice and all after it, which leave less room and update no faster."""
        if choice := next(choices, None):
            free_bytes = self._memory.free_bytes(parent, choice["replicas"], bounds.ranks)
            options = self._before_schedules.allowed(parent, bounds.options(parent.offload))
            if free_bytes and (time := bounds.on_ranks(options, free_bytes, self._in_flight(parent, bounds))):
                bound_s = step_bound_s(self.work, parent, time, self._bubbles.of(parent)) + optimizer_s
                yield Branch(
                    bound_s,
                    parent,
                    partial(self._replicas, parent, choice, choices, bounds, time, free_bytes),
                )

    def _replicas(
        self,
        parent: Layout,
        choice: Choice,
        others: Iterator[Choice],
        bounds: MicrobatchBounds,
        time: MicrobatchTime,
        free_bytes: list[float],
    ) -> Iterator[Branch]:
        optimizer_s = 0.0
        if layout := self.space.take("replicas", parent, choice):
            weights = weight_traffic(self.work, layout, self._framework.transfers(self._job, layout))
            optimizer_s = weights.optimizer_s
            # The more chunks there are, the more traffic hides.
            chunked = (
                layout.choosing({"virtual_stages": self._job.model.layers + 3}) if layout.pp > 1 else layout
            )
            bound_s = step_bound_s(self.work, chunked, time, self._bubbles.of(layout), weights)
            yield Branch(bound_s, layout, partial(self._schedules, layout, bounds, free_bytes, weights))
        yield from self._more_replicas(parent, others, bounds, optimizer_s)

    def _hops_s(self, layout: Layout, bubble: float) -> float:
        """The least that the sends between stages add to a step."""
        each_s = handover_s(self.work, layout, self._memory.layers(layout), inf)
        return (self._job.microbatches(layout) + bubble) * each_s

    def _schedules(
        self, parent: Layout, bounds: MicrobatchBounds, free_bytes: list[float], weights: WeightTraffic
    ) -> Iterator[Branch]:
        options, microbatches = bounds.options(parent.offload), self._job.microbatches(parent)
        tokens = self._job.microbatch_tokens(parent)
        choices = self.space.possible_schedules(parent.pp, self.space.whole_rounds(parent))
        for (name, chunks), splits in groupby(choices, itemgetter("schedule", "virtual_stages")):
            pipeline = Pipeline(name, parent.pp, microbatches, chunks)
            if (bubble := least_bubble(pipeline)) < inf:
                layout, held = (
                    parent.choosing({"schedule": name, "virtual_stages": chunks}),
                    SCHEDULES[name].held,
                )
                in_flight = [tokens * held(pipeline, one.rank) for one in bounds.ranks]
                allowed = self._before_splits.allowed(layout, options)
                if time := bounds.on_ranks(allowed, free_bytes, in_flight):
                    grow = partial(
                        self._recomputation, layout, list(splits), bounds, allowed, bubble, weights
                    )
                    bound_s = step_bound_s(self.work, layout, time, bubble, weights)
                    yield Branch(bound_s + self._hops_s(layout, bubble), layout, grow)

    def _recomputation(
        self,
        parent: Layout,
        splits: Sequence[Choice],
        bounds: MicrobatchBounds,
        options: list[RecomputeOption],
        bubble: float,
        weights: WeightTraffic,
    ) -> Iterator[Branch]:
        hops_s = self._hops_s(parent, bubble)
        for layout in filter(None, (self.space.take("schedules", parent, split) for split in splits)):
            budgets = self._memory.activation_budgets(layout)
            for option in options:
                if time := bounds.on_stages(option, budgets, layout.virtual_stages):
                    bound_s = step_bound_s(self.work, layout, time, bubble, weights) + hops_s
                    yield Branch(bound_s, layout, partial(self._losses, layout, option.choice, budgets))

    def _losses(
        self, parent: Layout, recomputation: Choice, budgets: list[ActivationBudget]
    ) -> Iterator[Branch]:
        if not (quickest := self.space.take("recomputation", parent, recomputation)):
            return
        for dispatched in self.space.with_each_dispatcher(quickest):
            fitted = (
                self._memory.fitted(dispatched.choosing(one), budgets)
                for one in self.space.losses(dispatched)
            )
            layouts = list(filter(None, fitted))
            for layout in layouts:
                step_s = step_time(self.work, self._memory.executor, layout, replays=False).total
                yield Branch(
                    step_s, layout, partial(self._replay, layout) if layout.virtual_stages > 1 else None
                )
            if layouts and not self.space.counted_key(dispatched):
                return

    def _replay(self, layout: Layout) -> Iterator[Branch]:
        yield Branch(step_time(self.work, self._framework, layout).total, layout, None)
