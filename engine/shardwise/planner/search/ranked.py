"""The best layouts of a job on its own chips, or the closest one if none fits."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from shardwise.estimator.workload import Workload
from shardwise.job.job import Job
from shardwise.job.sentence import Sentence, separated
from shardwise.notation import percent
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.planner.calibration import calibrating
from shardwise.planner.search.best_first import fill
from shardwise.planner.search.candidates import candidates, with_even_batch
from shardwise.planner.search.chip_counts import whole_estimate
from shardwise.planner.search.leanest import leanest
from shardwise.planner.search.obstacles import why_none_fits, why_none_runs
from shardwise.planner.search.ranking.roomiest import roomiest
from shardwise.planner.search.ranking.safety import safer_than, safest_tie
from shardwise.planner.search.ranking.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.result import Plan, answer_sentences
from shardwise.planner.search.space import Space, no_headroom
from shardwise.planner.steps import Steps, finish
from shardwise.planner.wording import chips_words, launch_words, speed_words

TOP = 5
_GENERIC_NOTE = (
    "No real framework runs this job, so the plan is for a generic one. That one is idealised, so its plan "
    "does not compare with a real framework’s, and has no settings to export."
)


def _listed(best: Layout, named: list[Layout | None], shortlist: Shortlist, top: int) -> list[Layout]:
    """The best first. Layouts that the answer names make room for themselves, and may add one row."""
    kept = dict.fromkeys([best, *filter(None, named)])
    # A layout that lost a tie only for its replicas would read as a copy of the best.
    usual = [one for one in shortlist.layouts if one._replace(replicas=best.replicas) != best][: top - 1]
    return [*kept, *(layout for layout in usual if layout not in kept)][: max(len(kept), top + 1)]


def _sure_plan(
    job: Job, spaces: list[Space], shortlist: Shortlist, top: int, with_simplest: bool
) -> Steps[Plan]:
    work, best = spaces[0].work, safest_tie(spaces, shortlist.ties)
    safer = (yield from safer_than(best, spaces, shortlist)) if with_simplest else None
    simplest = min(best, shortlist.simplest or best, key=lambda layout: effort(techniques(work.mesh, layout)))
    listed = {one: whole_estimate(work, one) for one in _listed(best, [simplest, safer], shortlist, top)}
    first, *others = listed.values()
    return Plan(
        job=job,
        answer=" ".join(answer_sentences(first)),
        plans=(first, *sorted(others, key=attrgetter("step_time_s"))),
        simplest=listed[simplest],
        safer=listed[safer] if safer else None,
    )


def _tight_plan(job: Job, spaces: list[Space], fitting: Shortlist, top: int) -> Steps[Plan]:
    """Some layouts fit, but none leaves the headroom."""
    work = spaces[0].work
    first = whole_estimate(work, (yield from roomiest(spaces, fitting.layouts)))
    given = f"The roomiest is {launch_words(first)}: about {speed_words(first)}"
    if job.headroom is not None:
        lacking = f"No layout leaves a headroom of {percent(job.headroom)}."
        free = percent(round(first.memory_margin_bytes / first.memory_limit_bytes, 3))
        return Plan(job=job, answer=f"{lacking} {given}, with {free} free.", closest=first)
    others = (whole_estimate(work, layout) for layout in fitting.layouts[: top - 1])
    faster = (other for other in others if other.step_time_s < first.step_time_s)
    return Plan(job=job, answer=f"No layout is sure to fit. {given}.", plans=(first, *faster))


def _searched(
    job: Job,
    spaces: list[Space],
    top: int,
    with_simplest: bool,
    on_best: Callable[[Plan], None] | None = None,
) -> Steps[Plan]:
    def hand_over(ties: list[Layout]) -> None:
        if on_best:
            alone = Shortlist(1, with_simplest=False)
            alone.ties = ties
            on_best(finish(_sure_plan(job, spaces, alone, 1, with_simplest=False)))

    shortlist = yield from fill(spaces, Shortlist(top, with_simplest), hand_over)
    if shortlist.layouts:
        return (yield from _sure_plan(job, spaces, shortlist, top, with_simplest))
    full = [space.leaving(no_headroom) for space in spaces]
    fitting = yield from fill(full, Shortlist(top, with_simplest=False))
    if fitting.layouts:
        return (yield from _tight_plan(job, spaces, fitting, top))
    lean = yield from leanest(spaces)
    if lean is None:
        answer = Sentence(f"No layout runs on {chips_words(job.chips)}: ", why_none_runs(job), ".")
        return Plan(job=job, answer=answer)
    closest = whole_estimate(spaces[0].work, lean)
    return Plan(job=job, answer=f"It does not fit: {why_none_fits(job, closest)}.", closest=closest)


def ranked(
    job: Job, top: int = TOP, with_simplest: bool = True, on_best: Callable[[Plan], None] | None = None
) -> Steps[Plan]:
    """The layouts on the job's own chips, without advice.

    `on_best` may get a plan of the best layout alone, while the search goes on for the others.
    """
    job = yield from calibrating(job)
    spaces, refusals = candidates(Workload(job))
    yield
    if spaces or not refusals:
        return (yield from _searched(job, spaces, top, with_simplest, on_best))
    textbook = candidates(Workload(job.pinned(framework=GENERIC))).spaces
    if not textbook:
        return (yield from _searched(job, [], top, with_simplest))
    if job.framework or with_even_batch(job):
        return Plan(job=job, answer=Sentence("This job does not run in ", refusals[0]))
    result = yield from _searched(job, textbook, top, with_simplest)
    return replace(result, notes=(separated(" ", [_GENERIC_NOTE, *refusals]),))


def ranked_for_export(job: Job, framework: str, top: int = TOP) -> Steps[Plan]:
    """One framework's plans. Where only the job's pins stand in its way, the layouts that they dictate."""
    result = yield from ranked(job.pinned(framework=framework), top)
    if result.best or result.closest:
        return result
    unpinned = replace(job, layout={"framework": framework})
    if not candidates(Workload(unpinned)).spaces:
        return result
    dictated = yield from ranked(job.pinned(framework=GENERIC), top)
    # With the pins alone as its job, the export mentions only the stand-ins for what the user asked.
    pinned = {id(one): replace(one, job=job) for one in dictated.plans}
    named = {name: pinned.get(id(getattr(dictated, name))) for name in ("simplest", "safer")}
    return replace(dictated, plans=tuple(pinned.values()), simplest=named["simplest"], safer=named["safer"])
