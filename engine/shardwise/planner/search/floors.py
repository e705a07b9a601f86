"""Lower bounds on the step time of every layout that shares some choices. They make the pruning exact.

None assumes how an operator's time goes with its size. They rest on these facts, which the tests check:
no operator beats the chip's matmul rate; spreading experts further never slows their kernels; recomputation
and offloading never save time; and a schedule idles least when its three passes are equal.
"""

from collections.abc import Sequence
from math import ceil
from operator import mul
from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.estimator.checkpoint_time import layer_costs
from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.flops import layer_flops
from shardwise.estimator.layer_time import Microbatch, head_cost, layer_times, microbatch_of
from shardwise.estimator.shards import TensorSplit
from shardwise.estimator.stages import chunk_layers
from shardwise.estimator.step_time import bubble_s, hops_s
from shardwise.estimator.weight_traffic import WeightTraffic, exposed_traffic_s
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Passes, Pipeline
from shardwise.planner.search.space import Space

_EQUAL_PASSES = Passes(1 / 3, 1 / 3, 1 / 3)


class LayerSeconds(NamedTuple):
    """The least that a microbatch takes in each kind of layer and, last, in the output head."""

    each: Sequence[float]
    computing_s: float  # in the whole model, without traffic


class StageSeconds(NamedTuple):
    """The least that a microbatch takes on the slowest stage, and what else a step must then take."""

    slowest_s: float
    others_s: float


def arithmetic_s(work: Workload) -> list[float]:
    """For one token on one chip: each kind of layer and, last, the head, at the rate of a large matmul."""
    job = work.job
    rate = (
        max(work.flops_per_s, work.fp8_flops_per_s)
        if job.layout.get("precision") in ("fp8", "fp4")
        else work.flops_per_s
    )
    layers = [layer_flops(layer, job.seq_len) for layer in job.layer_kinds]
    each = [flops.weights / rate + flops.attention / work.flops_per_s for flops in layers]
    return [*each, 6 * head_params(job.model) / work.flops_per_s]


def _counts(work: Workload) -> list[int]:
    return [*map(work.kind_of_layer.count, range(len(work.job.layer_kinds))), 1]


def any_layout_s(work: Workload) -> float:
    """The arithmetic alone, spread evenly over the chips."""
    return sum(map(mul, _counts(work), arithmetic_s(work))) * work.job.batch_tokens / work.job.chips


class TimeFloors:
    def __init__(self, space: Space) -> None:
        self._space, self._work, self._job = space, space.work, space.job
        self._counts, self._arithmetic_s = _counts(space.work), arithmetic_s(space.work)
        self._idle: dict[tuple[int, int], float] = {}

    def _least_idle(self, pp: int, microbatches: int) -> float:
        """The shortest bubble of any schedule, counted in microbatches."""
        if (pp, microbatches) not in self._idle:
            pipelines = [
                Pipeline(name, pp, microbatches, chunks) for name, chunks in self._space.schedule_options(pp)
            ]
            runnable = [one for one in pipelines if not SCHEDULES[one.schedule].problem(one)]
            idle = [SCHEDULES[one.schedule].idle(one, _EQUAL_PASSES) for one in runnable]
            self._idle[pp, microbatches] = min(idle, default=0.0)
        return self._idle[pp, microbatches]

    def _seconds(self, each: Sequence[float], computing: Sequence[float]) -> LayerSeconds:
        return LayerSeconds(each, sum(map(mul, self._counts, computing)))

    def _priced(self, batch: Microbatch, with_expert_traffic: bool) -> LayerSeconds:
        costs = [time.cost for time in layer_times(self._work, batch)]
        costs.append(head_cost(self._work, batch))
        each = [sum(cost) - (0 if with_expert_traffic else cost.ep) for cost in costs]
        return self._seconds(each, [cost.compute for cost in costs])

    def any_microbatch_s(self, mesh: Layout) -> float:
        """The arithmetic alone, as if in one microbatch and with no bubble."""
        tokens = self._job.batch_tokens / (mesh.dp * mesh.cp * mesh.tp)
        each = [tokens * seconds for seconds in self._arithmetic_s]
        return self._any_stages_s(self._seconds(each, each), mesh.pp, 1, 0.0)

    def any_experts(self, layout: Layout, how: LayerExecution) -> LayerSeconds:
        """Experts are taken as spread to the utmost, and their traffic as free."""
        batch = microbatch_of(self._work, layout, how)
        if experts := self._job.model.experts:
            spread = experts * max(layout.tp, layout.expert_tp)
            batch = batch._replace(split=TensorSplit(layout.tp, layout.sequence_parallel, spread, 1))
        return self._priced(batch, with_expert_traffic=False)

    def any_checkpoint(self, layout: Layout, how: LayerExecution) -> LayerSeconds:
        return self._priced(microbatch_of(self._work, layout, how), with_expert_traffic=True)

    def checkpointed(self, layout: Layout, how: LayerExecution, covered: int) -> LayerSeconds:
        """With at least so many layers of each chunk covered by the layout's checkpoints; 0 for all."""
        work, batch = self._work, microbatch_of(self._work, layout, how)
        head, costs = head_cost(work, batch), layer_costs(work, batch, how.checkpoints)
        if not covered:
            return self._seconds(
                [*map(sum, costs), sum(head)], [one.compute + one.recompute for one in (*costs, head)]
            )
        # Which kinds of layer are covered is not yet known, so each is taken to add the least that any does.
        others = layer_costs(work, batch, how.other_checkpoints)
        share = min(1.0, covered / max(chunk_layers(self._job, layout)))
        added_s = share * min(sum(one) - sum(other) for one, other in zip(costs, others, strict=True))
        each = [*(sum(other) + added_s for other in others), sum(head)]
        return self._seconds(each, [one.compute + one.recompute for one in (*others, head)])

    def _any_stages_s(self, layers: LayerSeconds, pp: int, microbatches: int, idle: float) -> float:
        all_s = sum(map(mul, self._counts, layers.each))
        # Some stage holds at least its share of the layers, and some stage the head.
        slowest_s = max(
            all_s / pp, ceil(self._job.model.layers / pp) * min(layers.each[:-1]), layers.each[-1]
        )
        straggling_s = self._work.straggling * layers.computing_s / pp
        return microbatches * (slowest_s + straggling_s) + idle * (all_s - slowest_s) / max(1, pp - 1)

    def any_schedule_s(self, layout: Layout, layers: LayerSeconds) -> float:
        pp, microbatches = layout.pp, self._job.microbatches(layout)
        return self._any_stages_s(
            layers, pp, microbatches, self._least_idle(pp, microbatches) if pp > 1 else 0.0
        )

    def stages(self, layout: Layout, how: LayerExecution, layers: LayerSeconds) -> StageSeconds:
        """For the layout's own schedule and stages."""
        work, pp, microbatches = self._work, layout.pp, self._job.microbatches(layout)
        slowest_s = all_s = 0.0
        for stage in work.stages(layout, by_layers=False):
            stage_s = sum(map(mul, stage.layers, layers.each)) + stage.has_head * layers.each[-1]
            slowest_s, all_s = max(slowest_s, stage_s), all_s + len(stage.ranks) * stage_s
        others_s = microbatches * work.straggling * layers.computing_s / pp
        if pp > 1:
            hops = hops_s(work, layout, how.compiled) * (
                1 - how.pp_overlap * work.constants.activation_overlap
            )
            others_s += microbatches * hops + bubble_s(
                work, layout, (all_s - slowest_s) / (pp - 1) + hops, 1 / 3
            )
        return StageSeconds(slowest_s, others_s)

    def step_s(self, layout: Layout, stages: StageSeconds, weights: WeightTraffic | None = None) -> float:
        """A slower microbatch hides more traffic, but never more than it adds."""
        floor_s = self._job.microbatches(layout) * stages.slowest_s + stages.others_s
        if weights is None:
            return floor_s
        floor_s += weights.optimizer_s + exposed_traffic_s(
            self._work, layout, weights.network, stages.slowest_s
        )
        return floor_s + exposed_traffic_s(self._work, layout, weights.host, float("inf"))
