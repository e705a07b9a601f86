"""Lower bounds on the step time of every layout that shares some choices. They make the pruning exact.

None takes time to be convex in anything. They rest on these facts, which the tests check: no operator beats
the chip's matmul rate; a larger microbatch is never slower for each token; spreading experts further never
slows their kernels; recomputation and offloading never save time; and a schedule idles least when its three
passes are equal and its microbatches many.
"""

from math import ceil, inf
from operator import mul
from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.flops import layer_flops, outer_flops
from shardwise.estimator.time.step_time import hops_s
from shardwise.estimator.time.weight_traffic import WeightTraffic, exposed_traffic_s
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Passes, Pipeline
from shardwise.planner.search.space import Space

_EQUAL_PASSES = Passes(1 / 3, 1 / 3, 1 / 3)


class MicrobatchFloor(NamedTuple):
    """The least seconds that one microbatch takes."""

    slowest_s: float  # on the slowest stage
    all_s: float  # on all the stages together
    computing_s: float  # the same, without traffic


def kind_counts(work: Workload) -> list[int]:
    return list(map(work.kind_of_layer.count, range(len(work.job.layer_kinds))))


def arithmetic_s(work: Workload) -> tuple[float, float]:
    """For one token on one chip, at the rate of a large matmul: the whole model, and its quickest layer."""
    job = work.job
    quantized = job.layout.get("precision") in ("fp8", "fp4")
    rate = max(work.flops_per_s, work.fp8_flops_per_s) if quantized else work.flops_per_s
    layers = [layer_flops(layer, job.seq_len) for layer in job.layer_kinds]
    each = [flops.weights / rate + flops.attention / work.flops_per_s for flops in layers]
    head_s = outer_flops(job, head_params(job.model)) / work.flops_per_s
    return sum(map(mul, kind_counts(work), each)) + head_s, min(each)


def any_layout_s(work: Workload) -> float:
    """The arithmetic alone, spread evenly over the chips."""
    return arithmetic_s(work)[0] * work.job.batch_tokens / work.job.chips


def longest_stage(work: Workload, pp: int) -> int:
    """Some stage holds at least so many layers."""
    return ceil(len(work.kind_of_layer) / pp)


def least_idle(pipeline: Pipeline) -> float:
    """Counted in microbatches. It is infinite for a pipeline that cannot run."""
    schedule = SCHEDULES[pipeline.schedule]
    return inf if schedule.problem(pipeline) else schedule.idle(pipeline, _EQUAL_PASSES)


class LeastIdle:
    """The shortest bubble among a space's schedules, counted in microbatches."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._known: dict[tuple[int, int, bool], float] = {}

    def _least(self, layout: Layout, every_option: bool) -> float:
        key = pp, microbatches, _ = layout.pp, self._space.job.microbatches(layout), every_option
        if key not in self._known:
            offered = [(one["schedule"], one["virtual_stages"]) for one in self._space.schedules(layout)]
            options = self._space.schedule_options(pp) if every_option else offered
            pipelines = (Pipeline(name, pp, microbatches, chunks) for name, chunks in options)
            self._known[key] = min(map(least_idle, pipelines), default=inf)
        return self._known[key]

    def of(self, layout: Layout) -> float:
        return self._least(layout, every_option=False)

    def or_fewer_microbatches(self, layout: Layout) -> float:
        """Fewer microbatches never shorten a schedule's bubble, but they may allow more chunks."""
        return self._least(layout, every_option=True)


def step_floor_s(
    work: Workload, layout: Layout, floor: MicrobatchFloor, idle: float, weights: WeightTraffic | None = None
) -> float:
    pp, microbatches, slowest_s = layout.pp, work.job.microbatches(layout), floor.slowest_s
    waits = idle / (pp - 1) if pp > 1 else 0.0  # for each of the other stages
    step_s = microbatches * (slowest_s + work.straggling * floor.computing_s / pp) + waits * (
        floor.all_s - slowest_s
    )
    if weights:
        # A slower slowest stage hides more traffic and shortens the bubble, but never by more than it adds.
        exposed_s = exposed_traffic_s(work, layout, weights.network, slowest_s)
        step_s += weights.optimizer_s + exposed_s * max(0.0, 1 - waits / microbatches)
        step_s += exposed_traffic_s(work, layout, weights.host, inf) if any(weights.host) else 0.0
    return step_s


def least_hops_s(work: Workload, layout: Layout, how: LayerExecution) -> float:
    """What a microbatch's sends between stages add, at the least."""
    if layout.pp == 1:
        return 0.0
    return hops_s(work, layout, how.compiled) * (1 - how.pp_overlap * work.hiding)
