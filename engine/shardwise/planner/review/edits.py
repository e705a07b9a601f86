"""What to edit for a change: the difference between a framework's own settings before and after it."""

from difflib import SequenceMatcher
from textwrap import dedent
from typing import NamedTuple

from shardwise.frameworks import framework_named
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, KEYS, Layout
from shardwise.planner.review.moves import is_on_the_stack
from shardwise.planner.stand_ins import stand_in


class Edit(NamedTuple):
    remove: tuple[str, ...] = ()
    add: tuple[str, ...] = ()


def _settings(job: Job, layout: Layout) -> list[str] | None:
    """The export's lines without its comments, for the nearest layout that the job's framework runs."""
    framework = framework_named(job.framework or GENERIC)
    if framework.export is None or framework.cluster_refusal(job):
        return None
    nearest = stand_in(job, framework, layout._replace(framework=framework.key), KEYS)
    if nearest.obstacle:
        return None
    paragraphs = framework.export.write(job.pinned(**nearest.layout._asdict()), nearest.layout)
    lines = "\n".join(line for paragraph in paragraphs for line in paragraph).split("\n")
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def _dedented(lines: list[str]) -> list[str]:
    return dedent("\n".join(lines)).splitlines()


def edit(job: Job, before: Layout, after: Layout, job_after: Job | None = None) -> Edit:
    """Empty where the job's framework has no export, or cannot express one of the layouts."""
    if is_on_the_stack(job, before):
        from shardwise.frameworks.transformers.changes import tool_changes

        return Edit(*map(tuple, tool_changes(job).lines(before, after)))
    old, new = _settings(job, before), _settings(job_after or job, after)
    if old is None or new is None:
        return Edit()
    remove, add = [], []
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new, False
    ).get_opcodes():
        if action != "equal":
            remove += _dedented(old[old_start:old_end])
            add += _dedented(new[new_start:new_end])
    return Edit(tuple(remove), tuple(add))


def spelling_note(job: Job, layout: Layout) -> str:
    """How far the lines of an edit can be taken as they are."""
    if is_on_the_stack(job, layout):
        from shardwise.frameworks.transformers.changes import tool_changes

        return tool_changes(job).spelling_note(layout)
    release = framework_named(job.framework or GENERIC).release
    return f"The settings are spelt as in {release}. Other releases may name them otherwise."
