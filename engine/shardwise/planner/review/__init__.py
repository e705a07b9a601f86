"""The review of a run that exists: what holds it back, and what to change. See docs/check-a-run.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from shardwise.errors import InputError
from shardwise.frameworks.common.read.out_of_memory import out_of_memory
from shardwise.job.calibration import with_link_tests
from shardwise.job.job import Job
from shardwise.job.load import JobSpec, load_job
from shardwise.job.measurements import Measured, read_measured
from shardwise.notation import percent, seconds
from shardwise.parallel.layout import KEYS
from shardwise.planner.calibration import calibrating
from shardwise.planner.causes import Cause, causes
from shardwise.planner.display import Displayed
from shardwise.planner.estimate import Estimate, estimate
from shardwise.planner.failure import FRAGMENTATION, LIMIT, OTHER_PROCESS, Diagnosis, allocator_setting
from shardwise.planner.review.changes import Change, changes, overflows
from shardwise.planner.review.edits import spelling_note
from shardwise.planner.review.judgement import judged
from shardwise.planner.search.advice import remedies, with_smaller_weights
from shardwise.planner.search.space import SEARCHED
from shardwise.planner.steps import Steps, finish

# What can take the room from a run that has enough, and how it gets that room back.
_CROWDING = {
    FRAGMENTATION: ("fragmentation", "after the first change"),
    OTHER_PROCESS: ("another process", "once the chip is its own"),
    LIMIT: ("its own limit", "without that limit"),
}
_NOT_ESTIMATED = {"evaluation": "in evaluation", "saving": "as it saves", "loading": "as it loads the model"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Review(Displayed):
    estimate: Estimate  # of the layout as it is
    measured: Measured
    answer: str
    beside: tuple[str, ...]  # sentences that put each measurement beside its estimate
    explained: bool = True  # if the estimate does not explain what was measured, nothing is advised
    failure: Diagnosis | None = None  # of a run that is out of memory
    causes: tuple[Cause, ...] = ()
    changes: tuple[Change, ...] = ()  # in order; each is made on top of those before it
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shardwise review`; docs/jobs.md explains each key."""
        return {
            "answer": self.answer,
            "job": self.estimate.job.to_dict(),
            "estimate": self.estimate.to_dict(),
            "measured": self.measured.to_dict(),
            "beside": list(self.beside),
            "explained": self.explained,
            "failure": self.failure and self.failure.to_dict(),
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


def _settings_note(result: Estimate, made: tuple[Change, ...]) -> Iterator[str]:
    job = result.job
    if any(change.keys and (change.remove or change.add) for change in made):
        yield spelling_note(job, made[0].plan.layout)
    elif any(change.keys for change in made) and not job.framework:
        yield "Name the job’s framework to get the settings for each change."


def _remedies(result: Estimate) -> Steps[list[str]]:
    """Where no layout of these chips fits: narrower gradients, more chips, or adapters."""
    kept = {key: getattr(result.layout, key) for key in KEYS if key not in SEARCHED}
    found = yield from remedies(replace(result.job, layout=kept), short_of_memory=True)
    lighter = yield from with_smaller_weights(result.job)
    return [*(item.sentence for item in found if item.kind != "unpin"), *lighter]


def _allocator_change(result: Estimate) -> Change:
    sentence = "Let the allocator’s segments grow. That costs no time, and needs PyTorch 2.1 or later."
    return Change(sentence, result, {}, 0.0, (), (f"export {allocator_setting(result.job)}",))


def _advice(result: Estimate, measured: Measured, blame: str | None) -> Steps[tuple[str, tuple[Change, ...]]]:
    """The verdict, and the changes. A run that has room once its chip is its own needs no other layout."""
    has_room = result.fits and measured.needed_bytes <= result.memory_limit_bytes
    if has_room and blame in _CROWDING:
        cause, cure = _CROWDING[blame]
        fit = "fits" if result.fits_is_sure else "may fit"
        made: tuple[Change, ...] = (_allocator_change(result),) if blame == FRAGMENTATION else ()
        if not result.leaves_headroom:
            made += yield from changes(result, measured)
        return f"It runs out of memory because of {cause}. By the estimate it {fit} {cure}.", made
    made = yield from changes(result, measured)
    return _answer(result, measured, made), made


def reviewed(job: Job, measured: Measured) -> Steps[Review]:
    job, before, diagnosis, beside, unexplained = yield from judged(job, measured)
    allocation = diagnosis and diagnosis.allocation
    tensor = f" The request for {allocation.sentence}" if allocation and allocation.is_single else ""
    seen = Review(estimate=before, measured=measured, answer="", beside=beside, failure=diagnosis)
    if unexplained:
        answer = f"Shardwise cannot explain {', or '.join(unexplained)}, so it advises no change of layout."
        if when := _NOT_ESTIMATED.get(measured.failed_during or ""):
            answer = f"It runs out of memory {when}, and not in a step of training."
        return replace(seen, answer=answer + tensor, explained=False)
    result = estimate((yield from calibrating(job))) if job.calibration else before
    yield
    answer, made = yield from _advice(result, measured, diagnosis.blame if diagnosis else None)
    stuck = not made and not result.fits and overflows(result, measured)
    remedied = (yield from _remedies(result)) if stuck else []
    verdict, _, rest = answer.partition(". ")
    return replace(
        seen,
        estimate=result,
        answer=f"{verdict}.{tensor} {rest}" if rest else answer + tensor,
        causes=causes(result, overflows(result, measured)),
        changes=made,
        notes=(*remedied, *_settings_note(result, made)),
    )


def _said_by(message: str) -> dict[str, object]:
    failure = out_of_memory(message)
    if not failure:
        raise InputError("measured is text, but holds no message that a chip ran out of memory")
    return failure.measured


def review(job: JobSpec, measured: Mapping[str, Any] | str | None = None) -> Review:
    """Review a job's layout.

    `measured` may give `step_time_s`, `peak_memory_bytes` and `out_of_memory`, or be PyTorch's error as text.
    """
    given = _said_by(measured) if isinstance(measured, str) else measured
    seen = read_measured(given or {})
    return finish(reviewed(with_link_tests(load_job(job), given or {}), seen))
