"""One estimated step in the Chrome trace format, which Perfetto opens. Each pipeline stage is a track."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from shardwise.planner.estimate import Estimate
from shardwise.planner.timeline import FOLDED, IDLE, StagePhase, timeline
from shardwise.reports.estimate import TIME_NAMES
from shardwise.reports.wording import job_words, outcome_words, whole_layout_words

Event = dict[str, Any]


def _microseconds(seconds: float) -> int:
    return round(1e6 * seconds)


def _slices(name: str, category: str, stage: int, start_s: float, end_s: float) -> Iterator[Event]:
    """In whole microseconds, since a viewer nests slices only if their ends agree exactly."""
    start, end = _microseconds(start_s), _microseconds(end_s)
    if end > start:
        yield {
            "name": name,
            "cat": category,
            "ph": "X",
            "ts": start,
            "dur": end - start,
            "pid": 1,
            "tid": stage,
        }


def _phase_name(phase: StagePhase, folded: int) -> str:
    if phase.name == FOLDED:
        return f"{folded:,} more microbatches, added up"
    return phase.name.replace("_", " ")


def _phase_events(stage: int, phase: StagePhase, folded: int) -> Iterator[Event]:
    if phase.name != IDLE:
        ends = phase.spans[0].start_s, phase.spans[-1].end_s
        args = {} if phase.microbatch is None else {"microbatch": phase.microbatch, "chunk": phase.chunk}
        for event in _slices(_phase_name(phase, folded), "phase", stage, *ends):
            yield {**event, "args": args}
    for kind, start_s, end_s in phase.spans:
        yield from _slices(TIME_NAMES.get(kind, kind), kind, stage, start_s, end_s)


def _events(result: Estimate) -> Iterator[Event]:
    step = timeline(result)
    yield {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": job_words(result.job)}}
    # Perfetto adds a thread's number to its name, and keeps thread 0 for a machine's idle task.
    for stage, phases in enumerate(step.stages, 1):
        yield {"name": "thread_name", "ph": "M", "pid": 1, "tid": stage, "args": {"name": "stage"}}
        for phase in phases:
            yield from _phase_events(stage, phase, step.folded)


def write(estimates: Sequence[Estimate]) -> str:
    result = estimates[0]
    about = {
        "source": "An estimate by Shardwise, and not a measurement. Traffic that compute hides is left out.",
        "layout": whole_layout_words(result.layout),
        "estimate": outcome_words(result),
        "warnings": " ".join(result.warnings),
    }
    trace = {"displayTimeUnit": "ms", "otherData": about, "traceEvents": list(_events(result))}
    return json.dumps(trace, ensure_ascii=False, separators=(",", ":")) + "\n"
