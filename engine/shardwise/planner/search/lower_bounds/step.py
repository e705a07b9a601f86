"""Lower bounds on the step time of every layout that shares some choices. They make the pruning exact.

None takes time to be convex in anything. They rest on these facts, which the tests check: no operator beats
the chip's matmul rate; a larger microbatch is never slower for each token; spreading experts further never
slows their kernels; slower kernels never shorten a layer; recomputation and offloading never save time; and a
schedule idles least when its forward pass and its two gradients take equal times and its microbatches are
many. Also, more replicas never leave more room, and no part of the weights' traffic shortens a step by
growing.
"""

from collections.abc import Sequence
from math import ceil, inf
from operator import mul
from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.estimator.flops import kind_flops, outer_flops
from shardwise.estimator.time.weight_traffic import WeightTraffic, exposed_traffic_s
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, PassTimes, Pipeline
from shardwise.planner.search.space import Space

_EQUAL_TIMES = PassTimes(1 / 3, 1 / 3, 1 / 3)


class MicrobatchTime(NamedTuple):
    """The least seconds that one microbatch takes."""

    slowest_s: float  # on the slowest stage
    all_s: float  # on all the stages together
    computing_s: float  # the same, without traffic


class Idling(NamedTuple):
    """The least that a schedule adds to a step."""

    bubble: float  # counted in microbatches
    hops_s: float = 0.0  # the sends between stages


def arithmetic_s(work: Workload) -> tuple[float, float]:
    """For one token on one chip, at the rate of a large matmul: the whole model, and its quickest layer."""
    job, rates = work.job, work.rates
    rate = rates.quantized if job.layout.get("precision") in ("fp8", "fp4") else rates.matmul
    layers = [kind_flops(job, kind) for kind in range(len(job.layer_kinds))]
    each = [flops.weights / rate + flops.attention / rates.matmul for flops in layers]
    head_s = outer_flops(job, head_params(job.model)) / rates.matmul
    return sum(map(mul, work.layer_counts, each)) + head_s, min(each)


def any_layout_s(work: Workload) -> float:
    """The arithmetic alone, spread evenly over the chips."""
    return arithmetic_s(work)[0] * work.job.trained_tokens / work.job.chips


def longest_stage(work: Workload, pp: int) -> int:
    """Some stage holds at least so many layers."""
    return ceil(len(work.kind_of_layer) / pp)


def least_bubble(pipeline: Pipeline) -> float:
    """It is counted in microbatches, and is infinite for a pipeline that cannot run."""
    schedule = SCHEDULES[pipeline.schedule]
    return inf if schedule.problem(pipeline) else schedule.idle(pipeline, _EQUAL_TIMES)


class BubbleBounds:
    """The shortest bubble among a space's schedules, counted in microbatches."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._known: dict[tuple[int, int], float] = {}

    def or_fewer_microbatches(self, layout: Layout) -> float:
        """Fewer microbatches never shorten a schedule's bubble, but they may allow more chunks."""
        key = pp, microbatches = layout.pp, self._space.job.microbatches(layout)
        if key not in self._known:
            offered = self._space.possible_schedules(pp, whole_rounds=True)
            options = {(one["schedule"], one["virtual_stages"]) for one in offered}
            pipelines = (Pipeline(name, pp, microbatches, chunks) for name, chunks in options)
            self._known[key] = min(map(least_bubble, pipelines), default=inf)
        return self._known[key]


def step_bound_s(
    work: Workload,
    layout: Layout,
    time: MicrobatchTime,
    idlings: Sequence[Idling],
    weights: WeightTraffic | None = None,
) -> float:
    """Under the best of the `idlings`, which come from the shortest bubble up."""
    pp, microbatches, (slowest_s, all_s, computing_s) = layout.pp, work.job.microbatches(layout), time
    step_s, waits = microbatches * (slowest_s + work.straggling * computing_s / pp), 0.0
    if pp > 1:
        others_s, waits = (all_s - slowest_s) / (pp - 1), idlings[-1].bubble / (pp - 1)
        step_s += min([bubble * others_s + hops_s for bubble, hops_s in idlings])
    if weights:
        # A slower slowest stage hides more traffic and shortens the bubble, but never by more than it adds.
        exposed_s = exposed_traffic_s(work, layout, weights.network, slowest_s)
        step_s += weights.optimizer_s + exposed_s * max(0.0, 1 - waits / microbatches)
        step_s += exposed_traffic_s(work, layout, weights.host, inf) if any(weights.host) else 0.0
    return step_s
