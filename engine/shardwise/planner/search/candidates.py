"""Which frameworks run a job, and why the others do not."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.frameworks import PRETRAINING_FRAMEWORKS, framework_named
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.job.sentence import Sentence
from shardwise.parallel.layout import GENERIC, TRANSFORMERS
from shardwise.planner.defaults import is_on_few_gpus, usual_framework
from shardwise.planner.search.leanest import has_layout
from shardwise.planner.search.space import Space, spaces_of


class Candidates(NamedTuple):
    spaces: list[Space]
    refusals: list[str]  # a sentence or two on each of the others


def _forced_pipeline(work: Workload) -> str:
    """An objection to a pipeline that nobody asked for needs the reason that there is one."""
    job, meshes = work.job, Space(work, framework_named(GENERIC)).meshes()
    if "pp" in job.layout or not meshes or any(mesh.pp == 1 for mesh in meshes):
        return ""
    return (
        f"The {job.chips:,} chips cannot all share out the batch of {job.global_batch:,} sequences, their "
        "tokens and the heads, so they would need a pipeline. "
    )


def _add(found: Candidates, work: Workload, framework: Framework) -> None:
    refusal = framework.refusal(work.job)
    if refusal is None:
        spaces = spaces_of(work, framework)
        if running := list(filter(has_layout, spaces)):
            found.spaces.extend(running)
            return
        # With no objection, no layout reached the framework: the job itself has none.
        if objection := spaces[0].furthest_objection():
            refusal = Sentence(_forced_pipeline(work), objection.reason)
    if refusal:
        found.refusals.append(Sentence(f"{framework.title}: ", refusal))


def _in_order_of_choice(job: Job) -> list[tuple[str, ...]]:
    if job.framework:
        return [(job.framework,)]
    if usual_framework(job):
        return [(TRANSFORMERS,), PRETRAINING_FRAMEWORKS]
    # Transformers builds any model of the Hub, and runs on cards that are too old for the others.
    if is_on_few_gpus(job) and (job.model.hub_id or not job.hardware.bf16):
        return [PRETRAINING_FRAMEWORKS, (TRANSFORMERS,)]
    return [PRETRAINING_FRAMEWORKS]


def candidates(work: Workload) -> Candidates:
    """Those of the first choice of frameworks in which any runs the job."""
    found = Candidates([], [])
    for keys in _in_order_of_choice(work.job):
        for key in () if found.spaces else keys:
            _add(found, work, framework_named(key))
    return found


def with_even_batch(job: Job) -> Job | None:
    """With the nearest batch that its GPUs can share out, if only that keeps Transformers from running it."""
    if (job.framework or usual_framework(job)) != TRANSFORMERS:
        return None
    least = job.chips * job.layout.get("microbatch", 1)
    even = replace(job, global_batch=least * max(1, round(job.global_batch / least)))

    def runs(one: Job) -> bool:
        return bool(candidates(Workload(one.pinned(framework=TRANSFORMERS))).spaces)

    return even if job.global_batch % least and runs(even) and not runs(job) else None


def runs_anywhere(job: Job, counts: Iterable[int]) -> Job:
    """For a search over numbers of chips: the job, or the same as `generic` if no real framework runs it."""
    if job.framework or any(candidates(Workload(replace(job, chips=chips))).spaces for chips in counts):
        return job
    return job.pinned(framework=GENERIC)
