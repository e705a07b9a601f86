"""The nearest layout that a framework runs, for one that it objects to."""

from collections.abc import Collection
from typing import NamedTuple

from shardwise.estimator.validity import problem
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_MOST_CHANGES = 24  # beyond these, two stand-ins are undoing each other


class StandIn(NamedTuple):
    layout: Layout
    differences: tuple[str, ...] = ()  # why it differs from what was stated
    obstacle: str | None = None  # why the framework still does not run it


def with_usual_modules(job: Job, framework: Framework, layout: Layout) -> Layout:
    """Selective recomputation that names no modules means the framework's usual ones."""
    layout = layout.settled()
    if layout.recompute != "selective" or layout.recompute_modules:
        return layout
    usual = framework.menu(job.pinned(flash_attention=layout.flash_attention)).recompute_modules
    return layout._replace(recompute_modules=usual[0] if usual else ())


def stand_in(job: Job, framework: Framework, layout: Layout, stated: Collection[str]) -> StandIn:
    """A change to a key that was not `stated` needs no mention."""
    differences: dict[str, None] = {}
    for _ in range(_MOST_CHANGES):
        layout = with_usual_modules(job, framework, layout)
        objection = framework.objection(job, layout)
        if objection is None:
            return StandIn(layout, tuple(differences))
        changes = {key: new for key, new in (objection.instead or {}).items() if new != getattr(layout, key)}
        changed = layout._replace(**changes).settled()
        if not changes or problem(job, changed):
            break
        if any(key in stated for key in changes):
            differences[objection.reason] = None
        layout = changed
    return StandIn(layout, tuple(differences), objection and objection.reason)
