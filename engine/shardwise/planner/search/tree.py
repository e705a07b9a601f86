"""The search's tree: how a partly chosen layout branches, and a lower bound on the time of each branch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import mul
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
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.time.weight_traffic import WeightTraffic
from shardwise.estimator.validity import schedule_problem
from shardwise.parallel.layout import Layout
from shardwise.planner.search.lower_bounds.experts import ExpertOptions, LeastRouting
from shardwise.planner.search.lower_bounds.memory import ActivationBudget, MemoryBounds
from shardwise.planner.search.lower_bounds.microbatch import MicrobatchBounds
from shardwise.planner.search.lower_bounds.pipelines import Pipelines, ScheduleOption, pipelines_of
from shardwise.planner.search.lower_bounds.ranks import LeastStage, fewest_in_flight, least_stages
from shardwise.planner.search.lower_bounds.recomputation import (
    NO_EXPERT_SPLIT,
    EarlyRules,
    RecomputeOption,
    RecomputeOptions,
)
from shardwise.planner.search.lower_bounds.replicas import ReplicaOption, ReplicaOptions
from shardwise.planner.search.lower_bounds.step import (
    BubbleBounds,
    Idling,
    MicrobatchTime,
    arithmetic_s,
    longest_stage,
    step_bound_s,
)
from shardwise.planner.search.space import LEVELS, Choice, Space

Sharding = tuple[Layout, list[ReplicaOption]]  # with the replicas that it has room for
Grow = Callable[[], Iterator["Branch"]]


class Branch(NamedTuple):
    bound_s: float  # on the step time of all that follows from it
    layout: Layout  # all that follows uses its techniques, and so may be known to add nothing to the list
    # Makes one more choice and gives what follows. None for a whole layout that fits, with its own time.
    grow: Grow | None


def _least_weights(group: Sequence[ReplicaOption]) -> WeightTraffic:
    """For one option, or for all those up to some number of replicas."""
    return group[-1].least_weights if len(group) > 1 else group[0].weights


class Tree:
    """One method for each level. Each does its costly work only once its branch might still win."""

    def __init__(self, space: Space) -> None:
        self.space, self.work, self._job, self._framework = space, space.work, space.job, space.framework
        self._memory, self._counts = MemoryBounds(space), space.work.layer_counts
        self._recompute_options, self._bubbles = RecomputeOptions(space, self._memory), BubbleBounds(space)
        self._before_schedules = EarlyRules(space, unchosen=(*LEVELS["replicas"], *LEVELS["schedules"]))
        self._before_splits = EarlyRules(space, unchosen=("replicas", "stage_layers"))
        self._schedule_rules = space.early_rules("schedules", unchosen=("replicas",))
        self._replica_options = ReplicaOptions(space, self._memory)
        self._expert_options = ExpertOptions(space, self._memory)
        self._offloads = {"activations" in parts: parts for parts in space.offloads()}.values()
        self._may_offload = any("activations" in parts for parts in self._offloads)
        self._ranks: dict[int, list[LeastStage]] = {}

    def _without_states(
        self, layout: Layout, bounds: MicrobatchBounds, pipelines: Pipelines | None = None
    ) -> MicrobatchTime | None:
        """Without `pipelines`, the bound also holds for larger microbatches."""
        in_flight = pipelines.in_flight if pipelines else fewest_in_flight(self._job, layout, bounds.ranks)
        options = chain.from_iterable(map(bounds.options, self._offloads))
        return bounds.on_ranks(options, [self.space.limit(layout).chip] * len(bounds.ranks), in_flight)

    def _computing_s(self, times: Sequence[LayerTime]) -> float:
        return sum([count * time.cost.compute for count, time in zip(self._counts, times, strict=True)])

    def _bounds_before_experts(self, layout: Layout, routing: LeastRouting) -> MicrobatchBounds:
        """The experts are spread to the utmost, where their kernels are quickest, but with this routing."""
        work, job = self.work, self._job
        mesh = layout.choosing(NO_EXPERT_SPLIT)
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
        return Branch(step_bound_s(self.work, layout, time, [Idling(bubble)]), layout, grow)

    def _larger(
        self, layouts: Iterator[Layout], whole: MicrobatchBounds, routing: LeastRouting
    ) -> Iterator[Branch]:
        if layout := next(layouts, None):
            grow = partial(self._microbatch, layout, layouts, whole, routing)
            routed = layout.choosing({"ep": routing.ep})
            if time := self._without_states(routed, whole):
                yield self._from_microbatch(routed, time, grow)

    def _microbatch(
        self, layout: Layout, larger: Iterator[Layout], whole: MicrobatchBounds, routing: LeastRouting
    ) -> Iterator[Branch]:
        if pipelines := pipelines_of(self.space, self._memory, layout, self._ranks[layout.pp]):
            bounds, routed = self._bounds_before_experts(layout, routing), layout.choosing({"ep": routing.ep})
            if time := self._without_states(routed, bounds, pipelines):
                bound_s = step_bound_s(self.work, layout, time, pipelines.idlings)
                yield Branch(bound_s, routed, partial(self._experts, layout, bounds, pipelines, time))
        yield from self._larger(larger, whole, routing)

    def _experts(
        self, layout: Layout, bounds: MicrobatchBounds, pipelines: Pipelines, time: MicrobatchTime
    ) -> Iterator[Branch]:
        if not self._job.model.is_moe:
            for dense in self.space.branches("experts", layout):
                yield from self._sharding(self._shardings(dense), bounds, pipelines)
            return
        even_s = self._computing_s(bounds.times)
        plain_s = bounds.without_recomputation().all_s
        least_traffic_s = sum(map(mul, self._counts, [layer.cost.ep for layer in bounds.times]))
        even_tp_s = sum(map(mul, self._counts, [layer.cost.tp for layer in bounds.times]))
        for traffic_s, computing_s, tp_s, choices in self._expert_options.listed(layout, bounds.quickest):
            waiting_s = computing_s - even_s
            # A busier chip's longer matmuls may hide an offload, or the TP traffic of recomputation, that the
            # bound has already paid for. Then the two do not add up.
            base_s = plain_s if self._may_offload or tp_s < even_tp_s else time.all_s
            all_s = max(time.all_s, base_s + waiting_s + tp_s - even_tp_s) + traffic_s - least_traffic_s
            slowest_s = max(time.slowest_s, all_s / layout.pp)
            slower = MicrobatchTime(slowest_s, all_s, time.computing_s + waiting_s)
            bound_s = step_bound_s(self.work, layout, slower, pipelines.idlings)
            grow = partial(self._dispatch, layout, choices, bounds, pipelines, slower)
            yield Branch(bound_s, layout.choosing(choices[0]), grow)

    def _shardings(self, parent: Layout) -> Iterator[Sharding]:
        for choice in self.space.possible_sharding(parent):
            layout = self.space.take("sharding", parent, choice)
            if layout and (replicas := self._replica_options.fitting(layout)):
                yield layout, replicas

    def _dispatch(
        self,
        parent: Layout,
        choices: Sequence[Choice],
        bounds: MicrobatchBounds,
        pipelines: Pipelines,
        time: MicrobatchTime,
    ) -> Iterator[Branch]:
        layout = next(filter(None, (self.space.take("experts", parent, one) for one in choices)), None)
        if layout and layout.pp > 1:
            yield from self._expert_layers(layout, self._shardings(layout), bounds, pipelines)
        elif layout and (shardings := list(self._shardings(layout))):
            # With no pipeline, most splits lose by their weights' traffic, which spares timing the layers.
            weights = (one.weights for _, replicas in shardings for one in replicas)
            bound_s = min([step_bound_s(self.work, layout, time, pipelines.idlings, one) for one in weights])
            yield Branch(bound_s, layout, partial(self._expert_layers, layout, shardings, bounds, pipelines))

    def _expert_layers(
        self, layout: Layout, shardings: Iterable[Sharding], bounds: MicrobatchBounds, pipelines: Pipelines
    ) -> Iterator[Branch]:
        times = layer_times(self.work, microbatch_of(self.work, layout, self._memory.layers(layout)))
        bounds = bounds.with_times(times)
        if time := self._without_states(layout, bounds, pipelines):
            bound_s = step_bound_s(self.work, layout, time, pipelines.idlings)
            yield Branch(bound_s, layout, partial(self._sharding, shardings, bounds, pipelines))

    def _sharding(
        self, shardings: Iterable[Sharding], bounds: MicrobatchBounds, pipelines: Pipelines
    ) -> Iterator[Branch]:
        for layout, replicas in shardings:
            free = self._memory.free_bytes(layout, bounds.ranks, replicas[0].choice, pipelines.gradient_bytes)
            options = self._before_schedules.allowed(layout, bounds.options(layout.offload))
            if not (time := bounds.on_ranks(options, free, pipelines.in_flight)):
                continue
            # The more chunks there are, the more traffic hides.
            chunked = layout.choosing({"virtual_stages": self._job.model.layers + 3 if layout.pp > 1 else 1})
            # Replicas change a pipeline's time so little that one branch stands for them all until the end.
            for group in [replicas] if layout.pp > 1 else [[one] for one in replicas]:
                bound_s = step_bound_s(self.work, chunked, time, pipelines.idlings, _least_weights(group))
                yield Branch(bound_s, layout, partial(self._schedules, layout, bounds, pipelines, group))

    def _schedules(
        self, parent: Layout, bounds: MicrobatchBounds, pipelines: Pipelines, replicas: list[ReplicaOption]
    ) -> Iterator[Branch]:
        options, weights = bounds.options(parent.offload), _least_weights(replicas)
        for schedule in pipelines.options:
            layout = parent.choosing(schedule.choice)
            free = self._memory.free_bytes(parent, bounds.ranks, replicas[0].choice, schedule.gradient_bytes)
            allowed = self._before_splits.allowed(layout, options)
            if time := bounds.on_ranks(allowed, free, schedule.in_flight):
                grow = partial(self._recomputation, layout, bounds, schedule, allowed, replicas)
                yield Branch(step_bound_s(self.work, layout, time, [schedule.idling], weights), layout, grow)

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
                if time := bounds.on_stages(option, budgets, layout.virtual_stages):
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
                if not (time := bounds.on_stages(option, budgets, layout.virtual_stages)):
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
