"""The plan for a job: its best layouts, and advice where another job would do better."""

from dataclasses import replace

from shardwise.errors import InputError
from shardwise.estimator.workload import Workload
from shardwise.inputs.keys import bounded
from shardwise.job.job import Job
from shardwise.job.load import JobSpec
from shardwise.job.request import MAX_PLAN_CHIPS, Request, read_request
from shardwise.parallel.layout import GENERIC
from shardwise.planner.calibration import calibrating
from shardwise.planner.estimate import Estimate
from shardwise.planner.search import advice
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.chip_counts import best_on, fewest_needed, for_any_count, without_offloading
from shardwise.planner.search.ranked import TOP, ranked, ranked_for_export
from shardwise.planner.search.result import Plan
from shardwise.planner.search.space import LEVELS
from shardwise.planner.steps import Steps, finish

MAX_TOP = 100
_WORTH_THE_RISK = 0.97  # of the best step; a tighter layout that gains less is not named
_WORTH_NARROWING = 0.85  # the same, for a narrower number format
_NARROWER = {"bf16": "fp8", "fp16": "fp8", "fp8": "fp4"}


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
        found += yield from advice.with_liger(_on_its_mesh(result.job, best), best)
        narrower = yield from _faster_precision(result.job, best)
    if days is not None:
        found += yield from advice.deadline(job, days)
    notes, offloads_its_base = result.notes, best and job.finetune and "weights" in best.layout.offload
    if result.closest or offloads_its_base:
        notes += tuple((yield from advice.with_smaller_weights(result.job)))
    return replace(result, advice=tuple(found), tighter=tighter, faster_precision=narrower, notes=notes)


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
        fewest = "the fewest" if "offload" in job.layout else "the fewest that need no offloading"
        job = replace(without_offloading(job), chips=(yield from _fewest_chips(job)))
        notes += (f"No number of chips was given, so this plan takes {fewest}: {job.chips:,}.",)
    result = yield from ranked_for_export(job, export, top) if export else ranked(job, top)
    result = replace(result, advice=tuple(found)) if found else (yield from advised(result, days))
    followable = tuple(advice.with_batch(item, request.batch_tokens) for item in result.advice)
    return replace(result, advice=followable, notes=(*notes, *result.notes))


def plan(job: JobSpec, top: int = TOP) -> Plan:
    """Search the layouts of a job, given as a mapping or a job file. The layout keys it states are pinned."""
    return finish(planned(read_request(job), bounded(top, "top", 1, MAX_TOP)))
