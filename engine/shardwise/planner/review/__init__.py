"""The review of a run that exists: what holds it back, and what to change. See docs/check-a-run.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from shardwise.frameworks import framework_named
from shardwise.job.job import Job, JobSpec, load_job
from shardwise.job.measurements import Measured, read_measured
from shardwise.notation import percent, seconds
from shardwise.parallel.layout import GENERIC, KEYS
from shardwise.planner.calibration import calibrating
from shardwise.planner.causes import Cause, causes
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.review.changes import Change, changes, overflows
from shardwise.planner.review.judgement import judged
from shardwise.planner.search.advice import remedies
from shardwise.planner.search.space import SEARCHED
from shardwise.planner.steps import Steps, finish


@dataclass(frozen=True, kw_only=True)
class Review:
    estimate: Estimate  # of the layout as it is
    measured: Measured
    answer: str
    beside: tuple[str, ...]  # sentences that put each measurement beside its estimate
    explained: bool = True  # if the estimate does not explain what was measured, nothing is advised
    causes: tuple[Cause, ...] = ()
    changes: tuple[Change, ...] = ()  # in order; each is made on top of those before it
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise review`; docs/check-a-run.md explains each key."""
        return {
            "answer": self.answer,
            "job": self.estimate.job.to_dict(),
            "estimate": self.estimate.to_dict(),
            "measured": self.measured.to_dict(),
            "beside": list(self.beside),
            "explained": self.explained,
            "causes": [cause._asdict() for cause in self.causes],
            "changes": [change.to_dict() for change in self.changes],
            "notes": list(map(str, self.notes)),
        }


def _answer(result: Estimate, measured: Measured, made: tuple[Change, ...]) -> str:
    if overflows(result, measured):
        short = "It runs out of memory" if measured.out_of_memory else "By the estimate it does not fit"
        if not made:
            return f"{short}, and no other layout of these chips fits."
        fitted_s = seconds(made[0].plan.step_time_s)
        return f"{short}. The first change is the cheapest that fits, at {fitted_s} a step."
    if not made:
        return "No change of layout makes this run much faster with memory to spare."
    before_s, after_s = result.step_time_s, made[-1].plan.step_time_s
    count = "One change takes" if len(made) == 1 else f"{len(made)} changes take"
    gain = percent(round(1 - after_s / before_s, 3))
    return f"{count} the estimated step from {seconds(before_s)} to {seconds(after_s)}, which is {gain} less."


def _settings_note(job: Job, made: tuple[Change, ...]) -> Iterator[str]:
    framework = framework_named(job.framework or GENERIC)
    if any(change.remove or change.add for change in made):
        yield f"The settings are spelt as in {framework.release}. Other releases may name them otherwise."
    elif made and not job.framework:
        yield "Name the job’s framework to get the settings for each change."


def _remedies(result: Estimate) -> Steps[list[str]]:
    """Where no layout of these chips fits: narrower gradients, or more chips."""
    kept = {key: getattr(result.layout, key) for key in KEYS if key not in SEARCHED}
    found = yield from remedies(replace(result.job, layout=kept), short_of_memory=True)
    return [item.sentence for item in found if item.kind != "unpin"]


def reviewed(job: Job, measured: Measured) -> Steps[Review]:
    before, beside, unexplained = yield from judged(job, measured)
    if unexplained:
        answer = f"Shardwise cannot explain {', or '.join(unexplained)}, so it advises no change of layout."
        return Review(estimate=before, measured=measured, answer=answer, beside=beside, explained=False)
    result = estimate((yield from calibrating(job))) if job.calibration else before
    yield
    made = yield from changes(result, measured)
    stuck = not made and not result.fits and overflows(result, measured)
    remedied = (yield from _remedies(result)) if stuck else []
    return Review(
        estimate=result,
        measured=measured,
        answer=_answer(result, measured, made),
        beside=beside,
        causes=causes(result, overflows(result, measured)),
        changes=made,
        notes=(*remedied, *_settings_note(job, made)),
    )


def review(job: JobSpec, measured: Mapping[str, Any] | None = None) -> Review:
    """Review a job's layout. `measured` may give `step_time_s`, `peak_memory_bytes` and `out_of_memory`."""
    return finish(reviewed(load_job(job), read_measured(measured or {})))
