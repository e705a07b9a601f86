"""The measurements that correct the page's estimates. The variable `calibration` holds them as JSON."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from shardwise.estimator.validity import LayoutError
from shardwise.job.calibration import MAX_ENTRIES, Entry, MeasuredRun
from shardwise.planner.calibration import calibrating
from shardwise.planner.review.judgement import judged
from shardwise.planner.steps import Steps, finish
from shardwise.planner_page.markup import button, folded
from shardwise.planner_page.question import Question
from shardwise.reports.render.tags import Html, joined, tag


def calibration_setting(entries: Iterable[Entry]) -> str:
    written = [entry.to_dict() for entry in entries][-MAX_ENTRIES:]
    return json.dumps(written, separators=(",", ":"), ensure_ascii=False) if written else ""


def _restates(new: Entry, old: Entry) -> bool:
    """The same run measured again, or the same measurement with its run put right."""
    if isinstance(new, MeasuredRun) and isinstance(old, MeasuredRun):
        return new.job == old.job or (new.measured == old.measured and bool(new.measured.step_time_s))
    return new == old


def with_entries(held: Sequence[Entry], added: Sequence[Entry]) -> list[Entry]:
    return [*(old for old in held if not any(_restates(new, old) for new in added)), *added]


def _measured_run(question: Question) -> MeasuredRun | None:
    """For the run that is being checked, if anything was measured of it."""
    run, measured = question.run, question.measured
    return MeasuredRun(replace(run, calibration=()), measured) if run and measured and any(measured) else None


def own_entry(question: Question) -> MeasuredRun | None:
    """The entry that a dropped log adds unasked.

    A run that the estimate cannot explain may have a fault of its own, which says nothing of the cluster.
    """
    if question.run and question.measured:
        with suppress(LayoutError):
            if finish(judged(question.run, question.measured)).unexplained:
                return None
    return _measured_run(question)


def calibrated(question: Question) -> Steps[Question]:
    if not question.job.calibration:
        return question
    return question._replace(
        job=(yield from calibrating(question.job)),
        yours=(yield from calibrating(question.yours)) if question.yours else None,
        unpinned=(yield from calibrating(question.unpinned)),
    )


def what_moved(question: Question) -> Steps[Html]:
    yield
    held, own, buttons = question.job.calibration, _measured_run(question), []
    if own and own not in held:
        setting = calibration_setting(with_entries(held, [own]))
        buttons.append(button("Calibrate on this run", {"calibration": setting}, "calibrate"))
    if held:
        buttons.append(button("Forget the calibration", {"calibration": ""}, "forget", "clear"))
    moved, questioned = question.job.corrections.moved, question.job.corrections.questioned
    actions = tag("p.actions", *buttons) if buttons else None
    doubted = (tag("p.aside", sentence) for sentence in questioned)
    if not moved:
        return joined(*doubted, actions)
    said = (tag("p.aside", sentence) for sentence in moved)
    return joined(*doubted, folded(moved[0].partition(":")[0], *said, actions))
