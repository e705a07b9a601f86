"""The schedules that a mesh and a microbatch may take, and the least that each adds to a step."""

from itertools import groupby
from math import inf
from operator import itemgetter
from typing import NamedTuple

from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.time.step_time import handover_s
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES, Pipeline
from shardwise.planner.search.lower_bounds.ranks import LeastStage
from shardwise.planner.search.lower_bounds.step import Idling, least_bubble
from shardwise.planner.search.space import Choice, Space


class ScheduleOption(NamedTuple):
    choice: Choice  # without a split of the layers
    splits: list[Choice]
    idling: Idling
    held: list[float]  # microbatches on each `LeastStage`
    gradient_bytes: float  # as in `Framework.whole_gradient_bytes`


class Pipelines(NamedTuple):
    """The schedules that can run, and what holds for them all."""

    options: list[ScheduleOption]
    idlings: list[Idling]  # those that no other beats on both counts, from the shortest bubble up
    held: list[float]
    gradient_bytes: float


def pipelines_of(
    space: Space, layout: Layout, how: LayerExecution, ranks: list[LeastStage]
) -> Pipelines | None:
    job, options = space.job, []
    microbatches = job.microbatches(layout)
    choices = space.possible_schedules(layout.pp, space.whole_rounds(layout))
    for (name, chunks), splits in groupby(choices, itemgetter("schedule", "virtual_stages")):
        pipeline = Pipeline(name, layout.pp, microbatches, chunks)
        if (bubble := least_bubble(pipeline)) < inf:
            choice = {"schedule": name, "virtual_stages": chunks}
            scheduled = layout.choosing(choice)
            hops_s = (microbatches + bubble) * handover_s(space.work, scheduled, how, inf)
            held = [SCHEDULES[name].held(pipeline, one.rank) for one in ranks]
            gradients = space.framework.whole_gradient_bytes(job, scheduled)
            options.append(ScheduleOption(choice, list(splits), Idling(bubble, hops_s), held, gradients))
    if not options:
        return None
    idlings: list[Idling] = []
    for idling in sorted(one.idling for one in options):
        if not idlings or idling.hops_s < idlings[-1].hops_s:
            idlings.append(idling)
    fewest = [min(each) for each in zip(*[one.held for one in options], strict=True)]
    return Pipelines(options, idlings, fewest, min(one.gradient_bytes for one in options))
