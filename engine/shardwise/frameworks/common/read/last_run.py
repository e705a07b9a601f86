"""A log that was appended to holds several runs. Only the last is read."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardwise.frameworks.common.read.out_of_memory import failure_positions
from shardwise.frameworks.common.read.progress_bar import training_progress

STEP, FAILURE, START, RESUME, PEAK = "step", "failure", "start", "resume", "peak"
# Each starts with plain text, which is far quicker to find in a long log.
_STEPS = (r"iteration +(\d{1,12})/ *\d+ *\|", r"step: *(\d{1,12})(?: +loss|, seconds)")
_MARKS = {
    START: (
        "using world size: ", "-- arguments --", "Starting job: ", "Config param ",
        r"Building (?:\d-D )?device mesh", r"\* Running training \*",
    ),
    RESUME: (
        r"loading (?:\w+ )?checkpoint from", "Loading the checkpoint", "restoring from this run's directory",
    ),
    PEAK: (r"max allocated: \d",),
}  # fmt: skip
# How torchrun and srun say which rank printed a line.
_RANK = re.compile(r"\[(?:rank|default)\d+\]|\s*\d+: ")
_LONGEST_PREFIX = 300


class _Event(NamedTuple):
    position: int
    kind: str
    number: int = 0  # of a step
    rank: str = ""


def _events(text: str) -> Iterator[_Event]:
    for pattern in _STEPS:
        for found in re.finditer(pattern, text):
            prefix = text[max(0, found.start() - _LONGEST_PREFIX) : found.start()].rpartition("\n")[2]
            rank = _RANK.match(prefix)
            yield _Event(found.start(), STEP, int(found[1]), rank[0] if rank else "")
    yield from (_Event(bar.position, STEP, bar.step) for bar in training_progress(text))
    for kind, patterns in _MARKS.items():
        for pattern in patterns:
            yield from (_Event(found.start(), kind) for found in re.finditer(pattern, text))
    yield from (_Event(position, FAILURE) for position in failure_positions(text))


class _Run:
    def __init__(self) -> None:
        self.events: list[_Event] = []
        self.has_begun = False  # it has taken a step, or has failed
        self._numbers: dict[str, list[int]] = {}  # of each rank's steps, rising
        self._since_failure: list[_Event] | None = None

    def _goes_back(self, step: _Event) -> bool:
        """Ranks that share a log may be a step apart, which is no new start."""
        numbers = self._numbers.get(step.rank, [])
        return len(numbers) > 1 and (step.number < numbers[-2] or step.number <= numbers[0])

    def successors(self, event: _Event) -> list[_Event]:
        """The first events of the next run, if this one shows that there is a next. Otherwise it is added."""
        if self.has_begun and (
            event.kind in (START, RESUME) or (event.kind == STEP and self._goes_back(event))
        ):
            return [event]
        if event.kind == STEP and self._since_failure is not None:
            # One step may have waited in a buffer while the failure was printed. Two show that work went on.
            if self._since_failure and event.number != self._since_failure[0].number:
                first = self._since_failure[0]
                later = [one for one in self.events if one.position >= first.position]
                del self.events[-len(later) :]
                return [*later, event]
            self._since_failure.append(event)
        self._add(event)
        return []

    def _add(self, event: _Event) -> None:
        self.events.append(event)
        self.has_begun |= event.kind in (STEP, FAILURE)
        if event.kind == FAILURE:
            self._since_failure = []
        elif event.kind == STEP:
            numbers = self._numbers.setdefault(event.rank, [])
            if not numbers or event.number > numbers[-1]:
                numbers.append(event.number)


def _runs(text: str) -> list[_Run]:
    runs, pending = [_Run()], sorted(_events(text), reverse=True)
    while pending:
        if successors := runs[-1].successors(pending.pop()):
            runs.append(_Run())
            pending += reversed(successors)
    return runs


def last_run_text(text: str) -> tuple[str, list[str]]:
    """The log with earlier runs left blank, so that its lines keep their numbers, and a note if it had any.

    A run that prints no settings of its own goes on with the last that were printed.
    """
    runs = _runs(text)
    if len(runs) == 1:
        return text, []

    def end_of(run: _Run) -> int:
        return text.find("\n", run.events[-1].position) + 1

    starts = [at for at, run in enumerate(runs) if any(event.kind == START for event in run.events)]
    latest = max(starts, default=0)
    blanks = [(0, end_of(runs[latest - 1]))] if latest else []
    if latest < len(runs) - 1:
        first = next(event for event in runs[latest].events if event.kind not in (START, RESUME))
        blanks.append((text.rfind("\n", 0, first.position) + 1, end_of(runs[-2])))
    for start, end in reversed(blanks):
        text = text[:start] + "\n" * text.count("\n", start, end) + text[max(start, end) :]
    return text, [f"It holds {len(runs):,} runs, and only the last was read."]
