"""The plan for a job: its best layouts, and advice where another job would do better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from shardwise.errors import InputError
from shardwise.estimator.workload import Workload
from shardwise.inputs.keys import bounded
from shardwise.job.job import Job
from shardwise.job.load import JobSpec
from shardwise.job.request import MAX_PLAN_CHIPS, Request, read_request
from shardwise.job.sentence import Sentence, separated
from shardwise.notation import percent
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.planner.calibration import calibrating
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate
from shardwise.planner.search import advice
from shardwise.planner.search.advice import Advice
from shardwise.planner.search.best_first import fill
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.chip_counts import best_on, fewest_needed, for_any_count, whole_estimate
from shardwise.planner.search.leanest import leanest
from shardwise.planner.search.obstacles import why_none_fits, why_none_runs
from shardwise.planner.search.ranking.roomiest import roomiest
from shardwise.planner.search.ranking.safety import safer_than, safest_tie
from shardwise.planner.search.ranking.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.space import LEVELS, Space, no_headroom
from shardwise.planner.steps import Steps, finish
from shardwise.planner.wording import (
    chips_words,
    fit_sentence,
    launch_words,
    speed_words,
)

TOP = 5
MAX_TOP = 100
_WORTH_THE_RISK = 0.97  # of the best step; a tighter layout that gains less is not named
_WORTH_NARROWING = 0.85  # the same, for a narrower number format
_NARROWER = {"bf16": "fp8", "fp16": "fp8", "fp8": "fp4"}
_GENERIC_NOTE = (
    "No real framework runs this job, so the plan is for a generic one. That one is idealised, so its plan "
    "does not compare with a real framework’s, and has no settings to export."
)


def _entry(result: Estimate) -> dict[str, Any]:
    return {"chips": result.job.chips, **result.to_dict()}


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan(Displayed):
    job: Job
    answer: str  # whether it fits, then how fast it is and what it costs, and then the layout
    plans: tuple[Estimate, ...] = ()  # best first; each uses all the chips and fits
    simplest: Estimate | None = None  # of those within the estimate's error of the best
    safer: Estimate | None = None  # within that error, and much safer than the best
    tighter: Estimate | None = None  # much faster than the best, but without the default headroom
    faster_precision: Estimate | None = None  # much faster than the best, in a narrower number format
    closest: Estimate | None = None  # if there is no plan, the layout that needs the least memory
    advice: tuple[Advice, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def best(self) -> Estimate | None:
        return self.plans[0] if self.plans else None

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise plan`; docs/jobs.md explains each key."""
        return {
            "not_understood": list(self.job.model.not_understood),
            "answer": str(self.answer),
            "job": self.job.to_dict(),
            "plans": [
                {**_entry(result), "simplest": result is self.simplest, "safer": result is self.safer}
                for result in self.plans
            ],
            "tighter": self.tighter and _entry(self.tighter),
            "faster_precision": self.faster_precision and _entry(self.faster_precision),
            "closest": self.closest and _entry(self.closest),
            "advice": [
                {"kind": item.kind, "sentence": str(item.sentence), "plan": _entry(item.plan)}
                for item in self.advice
            ],
            "notes": list(map(str, self.notes)),
        }


def answer_sentences(best: Estimate) -> tuple[str, str, str]:
    return fit_sentence(best), f"It takes about {speed_words(best)}.", f"Use {launch_words(best)}."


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
    if job.framework:
        return Plan(job=job, answer=Sentence("This job does not run in ", refusals[0]))
    result = yield from _searched(job, textbook, top, with_simplest)
    return replace(result, notes=(separated(" ", [_GENERIC_NOTE, *refusals]),))


def _on_its_mesh(job: Job, best: Estimate) -> Job:
    """Searching every mesh again for a side question would double the wait."""
    return job.pinned(**{key: getattr(best.layout, key) for key in (*LEVELS["meshes"], "framework")})


def _tighter(job: Job, best: Estimate) -> Steps[Estimate | None]:
    """What the headroom costs."""
    full = replace(_on_its_mesh(job, best), headroom=0.0)
    found = yield from best_on(full, job.chips, _WORTH_THE_RISK * best.step_time_s)
    return found if found and not found.fits_is_sure else None


def _faster_precision(job: Job, best: Estimate) -> Steps[Estimate | None]:
    """The next narrower format. It changes what the model learns, so no plan takes it unasked."""
    narrower = _NARROWER.get(best.layout.precision)
    if narrower is None or job.precision_problem(narrower):
        return None
    narrowed = _on_its_mesh(job, best).pinned(precision=narrower)
    return (yield from best_on(narrowed, job.chips, _WORTH_NARROWING * best.step_time_s))


def advised(result: Plan, days: float | None = None) -> Steps[Plan]:
    job, best, tighter, narrower = for_any_count(result.job), result.best, None, None
    if not (best and best.leaves_headroom):
        found = yield from advice.remedies(job, short_of_memory=bool(best or result.closest))
    else:
        # If it is generic unasked, only its number of chips may have kept the real frameworks from it.
        found = yield from advice.idling(job, best if job.framework or best.framework != GENERIC else None)
        if job.headroom is None and best.has_range:
            tighter = yield from _tighter(result.job, best)
        narrower = yield from _faster_precision(result.job, best)
    if days is not None:
        found += yield from advice.deadline(job, days)
    notes, offloads_its_base = result.notes, best and job.finetune and "weights" in best.layout.offload
    if result.closest or offloads_its_base:
        notes += tuple((yield from advice.with_smaller_weights(result.job)))
    return replace(result, advice=tuple(found), tighter=tighter, faster_precision=narrower, notes=notes)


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


def _no_count(job: Job) -> InputError:
    refusals = candidates(Workload(job)).refusals if job.framework else []
    none = f"no layout of this job runs and leaves the headroom on up to {MAX_PLAN_CHIPS:,} chips"
    return InputError(". ".join([none, *refusals]))


def _fewest_chips(job: Job) -> Steps[int]:
    found = yield from fewest_needed(job)
    if found is None:
        raise _no_count(job)
    return found.job.chips


def planned(request: Request, top: int = TOP, export: str | None = None) -> Steps[Plan]:
    """`export` is the framework whose settings are wanted, if any are."""
    job, days = request.job.pinned(framework=export) if export else request.job, request.days
    job = yield from calibrating(job)
    found, notes = None, request.notes
    if request.finds_chips and days is not None:
        found = yield from advice.deadline(job, days)
        if not found:
            raise _no_count(job)
        pins = dict(found[0].changes)
        job = replace(job, chips=pins.pop("chips")).pinned(**pins)
    elif request.finds_chips:
        job = replace(job, chips=(yield from _fewest_chips(job)))
        notes += (f"No number of chips was given, so this plan takes the fewest: {job.chips:,}.",)
    result = yield from ranked_for_export(job, export, top) if export else ranked(job, top)
    result = replace(result, advice=tuple(found)) if found else (yield from advised(result, days))
    followable = tuple(advice.with_batch(item, request.batch_tokens) for item in result.advice)
    return replace(result, advice=followable, notes=(*notes, *result.notes))


def plan(job: JobSpec, top: int = TOP) -> Plan:
    """Search the layouts of a job, given as a mapping or a job file. The layout keys it states are pinned."""
    return finish(planned(read_request(job), bounded(top, "top", 1, MAX_TOP)))
