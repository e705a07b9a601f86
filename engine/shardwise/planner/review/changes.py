"""The few changes that help a run most, each made on top of those before it."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from shardwise.estimator.workload import Workload
from shardwise.job.job import Job
from shardwise.job.measurements import Measured
from shardwise.job.sentence import JobKey, Sentence, value_words
from shardwise.notation import percent, seconds, size
from shardwise.parallel.layout import KEYS, TRANSFORMERS, Layout, plain_choices
from shardwise.planner.estimate import Estimate
from shardwise.planner.headroom import headroom
from shardwise.planner.review.edits import edit
from shardwise.planner.review.moves import Neighbourhood, changed_keys, switched_keys, with_switches_on
from shardwise.planner.review.stack_words import new_phrases
from shardwise.planner.search.chip_counts import whole_estimate
from shardwise.planner.search.space import Headroom, no_headroom
from shardwise.planner.steps import Steps
from shardwise.planner.wording import listed

_MOST_MOVES = 4
_WORTH_A_MOVE = 0.98  # of the step before it
_WORTH_A_NEW_LAYOUT = 0.95
# A run that overflowed where the estimate saw room must shed this share, since the shortfall is unknown.
_SHED = 0.15


class Change(NamedTuple):
    sentence: str
    plan: Estimate  # with this change and those before it
    keys: dict[str, Any]  # the keys of the layout or the job that change, with their new values
    gain: float  # the share of the step that it saves; below 0 where memory is bought with time
    remove: tuple[str, ...]  # lines of the framework's settings
    add: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": str(self.sentence),
            "plan": self.plan.to_dict(),
            "keys": plain_choices(self.keys),
            "gain": self.gain,
            "remove": list(self.remove),
            "add": list(self.add),
        }


def overflows(result: Estimate, measured: Measured) -> bool:
    """What was seen counts for more than the estimate."""
    return measured.out_of_memory or not (result.fits or measured.step_time_s)


def _free_share(result: Estimate, measured: Measured, margin: Headroom) -> Headroom:
    """What a change must leave free: `margin`, and what the run showed the estimate to miss."""
    peak, limit = result.peak_memory_bytes, result.memory_limit_bytes
    usable = min(1.0, peak / (measured.peak_memory_bytes or peak))
    most = (1 - _SHED) * peak / limit if result.fits and overflows(result, measured) else 1.0
    return lambda layout: 1 - min(most, usable * (1 - margin(layout)))


def _setting_words(key: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if key in ("recompute_layers", "offload_layers", "stage_layers") and not value:
        return "even" if key == "stage_layers" else "all"
    return value_words(key, value)


def _applies(key: str, layout: Layout) -> bool:
    return {
        "recompute_modules": layout.recompute == "selective",
        "recompute_layers": layout.recompute == "full",
        "offload_layers": "activations" in layout.offload,
    }.get(key, True)


def _keys_words(before: Estimate, after: Estimate, keys: dict[str, Any]) -> str:
    """A key that only refined a choice is not named when that choice ends, and has no past when it begins."""
    phrases = []
    for key, value in keys.items():
        if _applies(key, after.layout):
            was = getattr(before.layout if key in KEYS else before.job, key)
            past = Sentence(" from ", _setting_words(key, was)) if _applies(key, before.layout) else ""
            phrases.append(Sentence(JobKey(key), past, " to ", _setting_words(key, value)))
    return listed(phrases)


def _change_words(before: Estimate, after: Estimate, keys: dict[str, Any]) -> Sentence:
    phrases = new_phrases(before, after) if after.layout.framework == TRANSFORMERS else []
    return (
        Sentence("Use ", listed(phrases))
        if phrases
        else Sentence("Change ", _keys_words(before, after, keys))
    )


def _change(job: Job, before: Estimate, layout: Layout) -> Change:
    """`job` is the run's own, with any of its keys that have been switched on."""
    after = whole_estimate(Workload(replace(job, layout=layout._asdict())), layout)
    keys = switched_keys(before.job, job) | changed_keys(before.layout, layout)
    gain = 1 - after.step_time_s / before.step_time_s
    more = after.peak_memory_bytes - before.peak_memory_bytes
    time = f"{percent(round(abs(gain), 3))} {'less' if gain >= 0 else 'more'}"
    memory = f"{size(abs(more))} {'more' if more > 0 else 'less'}" if abs(more) > 5e7 else "as before"
    sentence = Sentence(
        "" if after.leaves_headroom else "No layout is sure to fit, and this is the roomiest. ",
        _change_words(before, after, keys),
        f". A step then takes {seconds(after.step_time_s)} ({time}), ",
        f"and tensors take {size(after.peak_memory_bytes)} a chip ({memory}).",
    )
    lines = edit(replace(before.job, layout=job.layout), before.layout, layout, job)
    return Change(sentence, after, keys, gain, *lines)


def changes(result: Estimate, measured: Measured) -> Steps[tuple[Change, ...]]:
    """Each leaves the headroom. For a run that overflows, the first makes it fit.

    If no layout leaves the headroom, such a run gets the roomiest that fits, or no change if none does.
    """
    job, now, made = result.job, result, []
    free = _free_share(result, measured, partial(headroom, job))
    if overflows(result, measured) and not with_switches_on(job, now.layout, free):
        nearby = Neighbourhood(job, result.layout, free)
        found = (yield from nearby.best_move()) or (yield from nearby.best_of_all())
        if found is None:
            tight = Neighbourhood(job, result.layout, _free_share(result, measured, no_headroom))
            layout = yield from tight.roomiest()
            return (_change(job, now, layout),) if layout else ()
        made.append(_change(job, now, found.layout))
        now = made[-1].plan
    if switched := with_switches_on(job, now.layout, free):
        made.append(_change(switched, now, now.layout))
        job, now = switched, made[-1].plan
    while len(made) < _MOST_MOVES:
        found = yield from Neighbourhood(job, now.layout, free).best_move(_WORTH_A_MOVE * now.step_time_s)
        if found is None:
            break
        made.append(_change(job, now, found.layout))
        now = made[-1].plan
    last = yield from Neighbourhood(job, now.layout, free).best_of_all(_WORTH_A_NEW_LAYOUT * now.step_time_s)
    return (*made, _change(job, now, last.layout)) if last else tuple(made)
