"""From the chapter's bound on one job to the estimate of that job, in steps that add up.

The chapter and the estimator both let a node's GPUs pool their ports, and only the estimator charges a
latency for each rank of a ring. tests/chapter/test_bridge.py holds both choices to published ZeRO-3 runs.
"""

from functools import lru_cache
from typing import NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.model import Model
from shardwise.chapter.estimated.jobs import hardware_of
from shardwise.chapter.rooflines import memory
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.rooflines.whole_job import WholeJob, bound_seconds, has_ep, layer_times, whole_job
from shardwise.errors import InputError
from shardwise.estimator.fitted import CONSTANTS
from shardwise.estimator.flops import Flops
from shardwise.estimator.time.compute_parts import ComputeParts, compute_parts
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.explorable.quantity import NotApplicable
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC
from shardwise.planner.defaults import complete_layout
from shardwise.planner.estimate import Estimate, estimate_layout


class TimeSteps(NamedTuple):
    """Seconds that add up to the estimated step. Traffic is what is exposed beyond the bound's own wait."""

    bound: float
    whole_sequences: float
    other_weights: float
    attention: float
    kernel_speed: float
    between_matmuls: float
    tp: float
    cp: float
    ep: float
    fsdp: float
    ring_latency: float
    optimizer: float
    stragglers: float


class MemorySteps(NamedTuple):
    """Bytes on one chip that add up to the estimated peak."""

    bound: float
    whole_sequences: float
    state: float
    activations: float
    logits: float
    buffers: float


class _Priced(NamedTuple):
    estimate: Estimate
    flops_per_token: Flops
    shares: ComputeParts
    ring_latency_s: float


@lru_cache(maxsize=4)
def _priced(model: Model, hardware: Hardware, seq_len: int, whole: WholeJob, recompute: str) -> _Priced:
    job = Job(
        model=model,
        hardware=hardware,
        chips=whole.tp * whole.cp * whole.dp,
        seq_len=seq_len,
        global_batch=whole.sequences,
        layout={**whole.choices, "recompute": recompute, "framework": GENERIC},
    )
    work, framework = Workload(job), framework_named(GENERIC)
    result = estimate_layout(work, *complete_layout(work))
    without_latency = step_time(Workload(job, CONSTANTS._replace(ring_hop_s=0.0)), framework, result.layout)
    shares = compute_parts(work, result.layout, framework.layers(job, result.layout))
    return _Priced(result, work.flops_per_token, shares, result.time.dp - without_latency.dp)


def _price(s: Setup, recompute: str = "none") -> _Priced:
    try:
        return _priced(s.model, hardware_of(s), round(s.T), whole_job(s), recompute)
    except InputError as error:
        raise NotApplicable(f"The planner refuses this job: {error}.") from error


def estimate_of(s: Setup, recompute: str = "none") -> Estimate:
    return _price(s, recompute).estimate


def _waits(s: Setup) -> tuple[float, float]:
    """The seconds that the bound waits for weights, and for tokens. A pass waits for the slower of them."""
    math, weights, tokens = layer_times(s)
    for_weights = for_tokens = 0.0
    for work in (1, 2):
        if work * weights >= tokens:
            for_weights += max(0.0, work * (weights - math))
        else:
            for_tokens += max(0.0, tokens - work * math)
    return s.L * for_weights, s.L * for_tokens


def time_steps(s: Setup) -> TimeSteps:
    result, flops, shares, ring_latency_s = _price(s)
    time, whole = result.time, s.but(B=result.job.batch_tokens)
    two_matrices_s = 3 * s.L * layer_times(whole).math
    weights_s, attention_s = (each * whole.B / (s.N * s.C) for each in flops)
    between_matmuls_s = (shares.memory_traffic + shares.launches) * time.compute
    waits_for_weights, waits_for_tokens = _waits(whole)
    return TimeSteps(
        bound=bound_seconds(s),
        whole_sequences=bound_seconds(whole) - bound_seconds(s),
        other_weights=weights_s - two_matrices_s,
        attention=attention_s,
        kernel_speed=time.compute - between_matmuls_s - weights_s - attention_s,
        between_matmuls=between_matmuls_s,
        tp=time.tp - (0 if has_ep(s) else waits_for_tokens),
        cp=time.cp,
        ep=time.ep - (waits_for_tokens if has_ep(s) else 0),
        fsdp=time.dp - ring_latency_s - waits_for_weights,
        ring_latency=ring_latency_s,
        optimizer=time.optimizer,
        stragglers=time.stragglers,
    )


def memory_steps(s: Setup) -> MemorySteps:
    result = estimate_of(s)
    held, whole = result.memory, s.but(B=result.job.batch_tokens)
    return MemorySteps(
        bound=memory.mixed_bytes_per_chip(s),
        whole_sequences=memory.mixed_bytes_per_chip(whole) - memory.mixed_bytes_per_chip(s),
        state=held.weights + held.gradients + held.optimizer - memory.state_bytes(s) / s.N,
        activations=held.activations - memory.checkpoint_bytes(whole) / s.N,
        logits=held.logits,
        buffers=held.buffers,
    )
