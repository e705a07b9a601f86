"""Which frameworks run a job, and why the others do not."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.frameworks import PRETRAINING_FRAMEWORKS, framework_named
from shardwise.job.job import Job
from shardwise.job.sentence import Sentence
from shardwise.parallel.layout import GENERIC
from shardwise.planner.search.leanest import has_layout
from shardwise.planner.search.space import Space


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


def candidates(work: Workload) -> Candidates:
    """The framework that the job names, or else the real ones."""
    found, named = Candidates([], []), work.job.framework
    for framework in map(framework_named, [named] if named else PRETRAINING_FRAMEWORKS):
        refusal = framework.refusal(work.job)
        if refusal is None:
            space = Space(work, framework)
            if has_layout(space):
                found.spaces.append(space)
                continue
            # With no objection, no layout reached the framework: the job itself has none.
            if objection := space.furthest_objection():
                refusal = Sentence(_forced_pipeline(work), objection.reason)
        if refusal:
            found.refusals.append(Sentence(f"{framework.title}: ", refusal))
    return found


def runs_anywhere(job: Job, counts: Iterable[int]) -> Job:
    """For a search over numbers of chips: the job, or the same as `generic` if no real framework runs it."""
    if job.framework or any(candidates(Workload(replace(job, chips=chips))).spaces for chips in counts):
        return job
    return job.pinned(framework=GENERIC)
