"""Why a job has no layout that runs, or none that fits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.job.sentence import JobKey, Sentence, choice_words, separated
from shardwise.notation import size
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.planner.defaults import implied_choices
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.chip_counts import state_bytes
from shardwise.planner.search.space import LEVELS, SEARCHED, Space
from shardwise.planner.wording import chips_words


def pins_words(job: Job) -> str:
    return separated(", ", (choice_words(key, value) for key, value in job.layout.items() if key in SEARCHED))


def _no_way_words(job: Job) -> str:
    return Sentence(f"no way to divide them and the {job.global_batch:,} sequences has ", pins_words(job))


def _meshes(job: Job, pins: Mapping[str, Any]) -> list[Layout]:
    return Space(Workload(replace(job, layout=pins)), framework_named(GENERIC)).meshes()


def _degrees_fault(job: Job, degrees: Mapping[str, Any]) -> str:
    """For pinned degrees that no mesh has. It names only those without which there would be one."""
    causes = dict(degrees)
    for axis in degrees:
        others = {key: degree for key, degree in causes.items() if key != axis}
        if not _meshes(job, others):
            causes = others
    mesh = Layout(**causes)
    if len(causes) == len(LEVELS["meshes"]) and (fault := problem(job, mesh)):
        return fault
    if fault := problem(replace(job, chips=mesh.chips), mesh):
        return fault
    if job.chips % mesh.chips:
        product = separated("·", map(JobKey, causes))
        return Sentence(product, f" is {mesh.chips:,}, which does not divide the {job.chips:,} chips")
    pinned = replace(job, layout=causes)
    if causes.keys() == {"tp", "pp", "cp"} and (
        fault := problem(job, mesh._replace(dp=job.chips // mesh.chips))
    ):
        return Sentence("with ", pins_words(pinned), ", ", fault)
    return _no_way_words(pinned)


def _pins_fault(job: Job) -> str | None:
    """What `estimate` says most often of the layouts that have the pins."""
    pins = implied_choices(job)
    stated = Layout(**pins)
    if "virtual_stages" not in pins:
        stated = stated._replace(virtual_stages=SCHEDULES[stated.schedule].fewest_chunks)
    elif "schedule" not in pins and stated.virtual_stages > 1:
        stated = stated._replace(schedule="interleaved")
    degrees = {axis: pins[axis] for axis in LEVELS["meshes"] if axis in pins}
    meshes = _meshes(job, degrees)
    if not meshes:
        return _degrees_fault(job, degrees)
    trials = [stated._replace(tp=mesh.tp, pp=mesh.pp, dp=mesh.dp, cp=mesh.cp) for mesh in meshes]
    faults = Counter(filter(None, (problem(job, layout) for layout in trials)))
    return faults.most_common(1)[0][0] if faults else None


def why_none_runs(job: Job) -> str:
    """For a job on which no layout can run, whatever its memory."""
    if lacking := job.precision_problem():
        return lacking
    if not _meshes(job, {}):
        others = (limit for limit in job.split_limits if limit.things not in ("attention heads", "KV heads"))
        heads = ", ".join([f"{job.model.heads} heads", *(f"{one.number} {one.things}" for one in others)])
        return (
            f"they cannot all be shared among {heads}, {job.model.layers} layers and "
            f"{job.global_batch:,} sequences of {job.seq_len:,} tokens"
        )
    return _pins_fault(job) or _no_way_words(job)


def why_none_fits(job: Job, closest: Estimate) -> str:
    state, memory = state_bytes(job), job.chips * job.hardware.HBM
    on_hosts = job.chips * closest.capacity.host if closest.layout.offload else 0
    if state > memory + on_hosts:
        held = f"{chips_words(job.chips)} {'holds' if job.chips == 1 else 'hold'} {size(memory)}"
        hosts = f", with {size(on_hosts)} more on the hosts" if closest.layout.offload else ""
        return f"weights, gradients and optimizer state alone take {size(state)}, and {held}{hosts}"
    if closest.memory_margin_bytes >= 0:
        return (
            f"the leanest layout keeps {size(closest.host_memory_bytes)} a chip on the host, "
            f"which can spare {size(closest.capacity.host)}"
        )
    return (
        f"the leanest layout needs {size(closest.peak_memory_bytes)} a chip, and tensors can use "
        f"{size(closest.memory_limit_bytes)} of its {size(job.hardware.HBM)}"
    )
