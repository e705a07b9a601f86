"""The search's tree: how a partly chosen layout branches, and a lower bound on the time of each branch."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shardwise.estimator.stages import chunk_layers
from shardwise.estimator.time.layer_time import padded_tokens
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.time.weight_traffic import WeightTraffic
from shardwise.estimator.validity import schedule_problem
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.experts import ExpertOption, ExpertOptions
from shardwise.planner.search.lower_bounds.layers import LayerBounds
from shardwise.planner.search.lower_bounds.memory import ActivationBudget, MemoryBounds
from shardwise.planner.search.lower_bounds.microbatch import MicrobatchBounds
from shardwise.planner.search.lower_bounds.pipelines import Pipelines, ScheduleOption, pipelines_of
from shardwise.planner.search.lower_bounds.ranks import Depth, depth_of
from shardwise.planner.search.lower_bounds.recomputation import (
    EarlyRules,
    RecomputeOption,
    RecomputeOptions,
    token_budgets,
)
from shardwise.planner.search.lower_bounds.shardings import ReplicaOption, ShardingOptions, Shardings
from shardwise.planner.search.lower_bounds.step import (
    BubbleBounds,
    Idling,
    MicrobatchTime,
    arithmetic_s,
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


class Batched(NamedTuple):
    """A mesh with one microbatch, and what holds however its experts are spread."""

    layout: Layout
    bounds: MicrobatchBounds
    pipelines: Pipelines
    time: MicrobatchTime


def _least_weights(group: Sequence[ReplicaOption]) -> WeightTraffic:
    """For one option, or for all those up to some number of replicas."""
    return group[-1].least_weights if len(group) > 1 else group[0].weights


class Tree:
    """One method for each level. Each does its costly work only once its branch might still win."""

    def __init__(self, space: Space) -> None:
        self.space, self.work, self._job, self._framework = space, space.work, space.job, space.framework
        self._memory, self._bubbles = MemoryBounds(space), BubbleBounds(space)
        self._layers = LayerBounds(space.work, self._memory)
        self._recompute_options = RecomputeOptions(space, self._memory)
        self._before_schedules = EarlyRules(space, unchosen=(*LEVELS["replicas"], *LEVELS["schedules"]))
        self._before_splits = EarlyRules(space, unchosen=("replicas", "stage_layers"))
        self._schedule_rules = space.early_rules("schedules", unchosen=("replicas",))
        self._sharding_options = ShardingOptions(space, self._memory)
        self._expert_options = ExpertOptions(space, self._memory, self._layers)
        self._offloads = {"activations" in parts: parts for parts in space.offloads()}.values()
        self._depths: dict[int, Depth | None] = {}
        self._pipelines: dict[tuple[object, ...], Pipelines | None] = {}

    def _under_any_offload(
        self, layout: Layout, bounds: MicrobatchBounds, free_bytes: list[float], held: list[float]
    ) -> MicrobatchTime | None:
        listed, ranks = self._recompute_options.listed, bounds.depth.ranks
        options = [option for offload in self._offloads for option in listed(layout, offload, ranks)]
        return bounds.on_ranks(options, token_budgets(free_bytes, held, self._job.microbatch_tokens(layout)))

    def _without_states(
        self, layout: Layout, bounds: MicrobatchBounds, held: list[float] | None = None
    ) -> MicrobatchTime | None:
        """Without the microbatches that are `held`, the bound also holds for larger ones."""
        held = held or bounds.depth.fewest_held(self._job.microbatches(layout))
        return self._under_any_offload(layout, bounds, [self.space.limit(layout).chip] * len(held), held)

    def meshes(self) -> Iterator[Branch]:
        all_s, layer_s = arithmetic_s(self.work)
        for mesh in self.space.meshes():
            tokens = self._job.trained_tokens / (mesh.dp * mesh.cp * mesh.tp)
            stage_s = max(all_s / mesh.pp, longest_stage(self.work, mesh.pp) * layer_s)
            yield Branch(tokens * stage_s, mesh, partial(self._mesh, mesh))

    def _largest(self, mesh: Layout) -> Layout:
        """No microbatch is quicker for each token. Without `cp`, the whole batch serves for every depth."""
        whole = {"microbatch": self._job.global_batch}
        return mesh.choosing(self.space.microbatches(mesh)[-1] if mesh.cp > 1 else whole)

    def _mesh(self, mesh: Layout) -> Iterator[Branch]:
        """Many meshes lose even with unlimited memory, which spares finding what their layers keep."""
        if mesh.pp not in self._depths:
            self._depths[mesh.pp] = depth_of(self.space, mesh)
        depth = self._depths[mesh.pp]
        if depth and (smallest := next(self.space.branches("microbatches", mesh), None)):
            largest = MicrobatchBounds(self._layers.before_experts(self._largest(mesh)), depth)
            grow = partial(self._memory_needed, mesh, smallest, largest)
            yield self._from_microbatch(smallest, largest, largest.without_recomputation(), grow)

    def _memory_needed(self, mesh: Layout, smallest: Layout, largest: MicrobatchBounds) -> Iterator[Branch]:
        """Most meshes lose even with free routing, which spares finding where their experts fit."""
        if time := self._without_states(smallest, largest):
            yield self._from_microbatch(smallest, largest, time, partial(self._routing, mesh, largest))

    def _routing(self, mesh: Layout, largest: MicrobatchBounds) -> Iterator[Branch]:
        if degrees := self._memory.fitting_expert_degrees(mesh):
            routed = mesh.choosing({"ep": min(degrees)[0]})
            options = self._expert_options.listed(self._largest(mesh)) if self._job.model.is_moe else []
            added_s = options[0].added_s if options else 0.0
            yield from self._larger(self.space.branches("microbatches", routed), largest, added_s)

    def _from_microbatch(
        self, layout: Layout, largest: MicrobatchBounds, time: MicrobatchTime, grow: Grow
    ) -> Branch:
        """One branch for this microbatch and all larger ones, which keep and idle no less."""
        batch, bubble = largest.layers.batch, self._bubbles.or_fewer_microbatches(layout)
        share = padded_tokens(self._job, layout, batch.how) / batch.tokens
        time = MicrobatchTime(*[share * seconds for seconds in time])
        return Branch(step_bound_s(self.work, layout, time, [Idling(bubble)]), layout, grow)

    def _larger(
        self, layouts: Iterator[Layout], largest: MicrobatchBounds, added_s: float
    ) -> Iterator[Branch]:
        if (layout := next(layouts, None)) and (time := self._without_states(layout, largest)):
            grow = partial(self._microbatch, layout, layouts, largest, added_s)
            yield self._from_microbatch(layout, largest, largest.with_routing(time, added_s), grow)

    def _pipelines_for(self, layout: Layout, bounds: MicrobatchBounds) -> Pipelines | None:
        batch = bounds.layers.batch
        key = layout.pp, self._job.microbatches(layout), batch.tokens / layout.tp, batch.how
        if key not in self._pipelines:
            self._pipelines[key] = pipelines_of(self.space, layout, batch.how, bounds.depth.ranks)
        return self._pipelines[key]

    def _microbatch(
        self, layout: Layout, larger: Iterator[Layout], largest: MicrobatchBounds, added_s: float
    ) -> Iterator[Branch]:
        bounds = MicrobatchBounds(self._layers.before_experts(layout), largest.depth)
        pipelines = self._pipelines_for(layout, bounds)
        if pipelines and (time := self._without_states(layout, bounds, pipelines.held)):
            batched = Batched(layout, bounds, pipelines, time)
            bound_s = step_bound_s(self.work, layout, time, pipelines.idlings)
            yield Branch(bound_s, layout, partial(self._experts, batched))
        yield from self._larger(larger, largest, added_s)

    def _experts(self, batched: Batched) -> Iterator[Branch]:
        parent, bounds, pipelines, _ = batched
        if self._job.model.is_moe:
            yield from self._slower_experts(batched, iter(self._expert_options.listed(parent)))
            return
        for layout in self.space.branches("experts", parent):
            if shardings := self._sharding_options.fitting(layout, bounds.depth.ranks):
                yield from self._sharding(layout, shardings, bounds, pipelines)

    def _slower_experts(self, batched: Batched, options: Iterator[ExpertOption]) -> Iterator[Branch]:
        """One branch for the next spread of the experts, and all slower ones."""
        if option := next(options, None):
            time = batched.bounds.with_routing(batched.time, option.added_s)
            bound_s = step_bound_s(self.work, batched.layout, time, batched.pipelines.idlings)
            yield Branch(bound_s, batched.layout, partial(self._dispatch, batched, option, time, options))

    def _dispatch(
        self, batched: Batched, option: ExpertOption, time: MicrobatchTime, slower: Iterator[ExpertOption]
    ) -> Iterator[Branch]:
        parent, bounds, pipelines, _ = batched
        layout = next(filter(None, (self.space.take("experts", parent, one) for one in option.choices)), None)
        if layout and (shardings := self._sharding_options.fitting(layout, bounds.depth.ranks)):
            # With no pipeline, most spreads lose by their weights' traffic, which spares pricing the layers.
            weights = self._sharding_options.least_weights(layout, shardings) if layout.pp == 1 else None
            grow = partial(self._expert_layers, layout, shardings, bounds.depth, pipelines, weights)
            yield Branch(step_bound_s(self.work, layout, time, pipelines.idlings, weights), layout, grow)
        yield from self._slower_experts(batched, slower)

    def _expert_layers(
        self,
        layout: Layout,
        shardings: Shardings,
        depth: Depth,
        pipelines: Pipelines,
        weights: WeightTraffic | None,
    ) -> Iterator[Branch]:
        bounds = MicrobatchBounds(self._layers.with_experts(layout), depth)
        free = self._memory.less_gradients(
            shardings.free_bytes, layout, depth.ranks, pipelines.gradient_bytes
        )
        if time := self._under_any_offload(layout, bounds, free, pipelines.held):
            bound_s = step_bound_s(self.work, layout, time, pipelines.idlings, weights)
            yield Branch(bound_s, layout, partial(self._sharding, layout, shardings, bounds, pipelines))

    def _budgets(self, layout: Layout, depth: Depth, schedules: Pipelines | ScheduleOption) -> list[float]:
        free = self._memory.free_bytes(layout, depth.ranks)
        free = self._memory.less_gradients(free, layout, depth.ranks, schedules.gradient_bytes)
        return token_budgets(free, schedules.held, self._job.microbatch_tokens(layout))

    def _sharding(
        self, parent: Layout, shardings: Shardings, bounds: MicrobatchBounds, pipelines: Pipelines
    ) -> Iterator[Branch]:
        """With the room that the fewest replicas leave."""
        for layout in filter(None, (self.space.take("sharding", parent, one) for one in shardings.choices)):
            listed = self._recompute_options.listed(layout, layout.offload, bounds.depth.ranks)
            options = self._before_schedules.allowed(layout, listed)
            if time := bounds.on_ranks(options, self._budgets(layout, bounds.depth, pipelines)):
                bound_s = step_bound_s(self.work, layout, time, pipelines.idlings)
                yield Branch(bound_s, layout, partial(self._weights, layout, bounds, pipelines, time))

    def _weights(
        self, layout: Layout, bounds: MicrobatchBounds, pipelines: Pipelines, time: MicrobatchTime
    ) -> Iterator[Branch]:
        replicas = self._sharding_options.replicas(layout)
        # The more chunks there are, the more traffic hides.
        chunked = layout.choosing({"virtual_stages": self._job.model.layers + 3 if layout.pp > 1 else 1})
        # Replicas change a pipeline's time so little that one branch stands for them all until the end.
        for group in [replicas] if replicas and layout.pp > 1 else [[one] for one in replicas]:
            bound_s = step_bound_s(self.work, chunked, time, pipelines.idlings, _least_weights(group))
            yield Branch(bound_s, layout, partial(self._schedules, layout, bounds, pipelines, group))

    def _schedules(
        self, parent: Layout, bounds: MicrobatchBounds, pipelines: Pipelines, replicas: list[ReplicaOption]
    ) -> Iterator[Branch]:
        options = self._recompute_options.listed(parent, parent.offload, bounds.depth.ranks)
        roomiest, weights = parent.choosing(replicas[0].choice), _least_weights(replicas)
        for schedule in pipelines.options:
            layout = parent.choosing(schedule.choice)
            allowed = self._before_splits.allowed(layout, options)
            if time := bounds.on_ranks(allowed, self._budgets(roomiest, bounds.depth, schedule)):
                grow = partial(self._recomputation, layout, bounds, schedule, allowed, replicas)
                yield Branch(step_bound_s(self.work, layout, time, [schedule.idling], weights), layout, grow)

    def _on_stages(
        self,
        layout: Layout,
        bounds: MicrobatchBounds,
        option: RecomputeOption,
        budgets: list[ActivationBudget],
    ) -> MicrobatchTime | None:
        longest = max(chunk_layers(self._job, layout)) + self._job.mtp_layers if option.uncovered else 1
        return bounds.on_stages(option, budgets, layout.virtual_stages, longest)

    def _recomputation(
        self,
        parent: Layout,
        bounds: MicrobatchBounds,
        schedule: ScheduleOption,
        options: list[RecomputeOption],
        replicas: list[ReplicaOption],
    ) -> Iterator[Branch]:
        """With the room that the fewest replicas leave."""
        job, weights = self._job, _least_weights(replicas)
        for layout in map(parent.choosing, schedule.splits):
            if schedule_problem(job, layout) or any(rule.check(job, layout) for rule in self._schedule_rules):
                continue
            budgets = self._memory.activation_budgets(layout, replicas[0].choice)
            for option in options:
                if time := self._on_stages(layout, bounds, option, budgets):
                    bound_s = step_bound_s(self.work, layout, time, [schedule.idling], weights)
                    grow = partial(self._replicas, layout, bounds, schedule.idling, option, replicas)
                    yield Branch(bound_s, layout, grow)

    def _replicas(
        self,
        parent: Layout,
        bounds: MicrobatchBounds,
        idling: Idling,
        option: RecomputeOption,
        replicas: list[ReplicaOption],
    ) -> Iterator[Branch]:
        for one in replicas:
            layout = self.space.take("replicas", parent, one.choice)
            if layout and self.space.allows("schedules", layout):
                budgets = self._memory.activation_budgets(layout)
                if not (time := self._on_stages(layout, bounds, option, budgets)):
                    return  # more replicas leave less room
                bound_s = step_bound_s(self.work, layout, time, [idling], one.weights)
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
