"""A framework's settings for a layout, under a heading that says how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

from shardwise.catalog.approximations import doubt
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named, readers
from shardwise.frameworks.common.comments import comment, file_of
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.parallel.layout import KEYS, spelt
from shardwise.planner.defaults import layout_under
from shardwise.planner.estimate import Estimate, estimate_layout
from shardwise.planner.stand_ins import StandIn, stand_in
from shardwise.reports.export.heading import caveats, comment_list
from shardwise.reports.wording import outcome_words


def _under(framework: Framework, result: Estimate) -> StandIn:
    """What the job states holds. The rest takes this framework's defaults."""
    job = result.job
    if result.framework == framework.key:
        return StandIn(result.layout)
    if refusal := framework.cluster_refusal(job) or framework.step_refusal(job):
        return StandIn(result.layout, obstacle=refusal)
    refusal = framework.model_refusal(job)
    if refusal and not all(layer.is_usual for layer in job.layer_kinds):
        return StandIn(result.layout, obstacle=refusal)
    found = layout_under(Workload(job), framework)
    if refusal:
        return found._replace(differences=(f"{refusal} The model is yours to add.", *found.differences))
    return found


def _statable(framework: Framework, job: Job, found: StandIn) -> tuple[Job, StandIn]:
    """Where the file can state less than the framework runs, its rules judge what is left."""
    assert framework.export
    stated, layout, reasons = framework.export.nearest(job, found.layout)
    if found.obstacle or (stated, layout) == (job, found.layout):
        return job, found
    again = stand_in(stated, framework, layout, KEYS)
    return stated, again._replace(differences=(*found.differences, *reasons, *again.differences))


def _import_comment(job: Job, settings: str) -> list[str]:
    """What the settings cannot say. The readers are loaded only once something is exported."""
    from shardwise.planner.importing import import_files
    from shardwise.planner.importing.export_comment import import_comment

    return import_comment(job, import_files([("", settings.encode())]).filled({"hardware": job.hardware}).job)


def write(key: str, estimates: Sequence[Estimate]) -> str:
    """For the first estimate, priced again if it was made under another framework."""
    framework, asked = framework_named(key), estimates[0]
    assert framework.export
    stated, (layout, differences, obstacle) = _statable(framework, asked.job, _under(framework, asked))
    heading = comment(f"Settings for {framework.title}, from Shardwise. They follow {framework.release}.")
    if unsure := doubt(asked.job.model):
        heading = [*comment(unsure), "#", *heading]
    if obstacle:
        refused = f"{framework.title} CANNOT EXPRESS THIS PLAN, so no settings follow:"
        return file_of(heading + comment_list(refused, [obstacle]))
    job, is_as_asked = replace(stated, layout=layout._asdict()), (stated, layout) == (asked.job, asked.layout)
    result = asked if is_as_asked else estimate_layout(Workload(job), layout)
    heading += comment(f"The estimate of these settings: {outcome_words(result)}.")
    heading += caveats(result)
    heading += comment_list(f"{framework.title} expresses this plan ONLY NEARLY:", differences)
    changed = [
        key for key in KEYS if key in asked.job.layout and getattr(layout, key) != getattr(asked.layout, key)
    ]
    if differences and (
        shown := [f"{key} {spelt(getattr(layout, key))}" for key in changed if key != "framework"]
    ):
        heading += comment(f"So they have {', '.join(shown)}.")
    paragraphs = framework.export.write(job, layout)
    for_import = (
        _import_comment(job, file_of(*paragraphs)) if any(one.framework == key for one in readers()) else []
    )
    return file_of(heading + for_import, *paragraphs)
