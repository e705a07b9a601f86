"""One step laid out in time: a row for each pipeline stage or, with one stage, for each kind of work."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

from shardwise.estimator.time.step_time import StepTime
from shardwise.explorable.drawing.bars import Segment, legend
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn
from shardwise.notation import seconds
from shardwise.parallel.schedules.schedule import FORWARD
from shardwise.planner.estimate import Estimate
from shardwise.planner.steps import Steps
from shardwise.planner.timeline import FOLDED, IDLE, StagePhase, StepTimeline, timeline
from shardwise.planner.wording import counted
from shardwise.reports.figures.frame import COLUMN, PHONE, WHOLE, figure
from shardwise.reports.figures.step_time import TIME_PARTS
from shardwise.reports.render.tags import Html

_PASSES_A_STAGE = 16  # before the middle of the step is folded
_FOLD_SHARE = 0.16  # the most of the width that the folded microbatches take
_STAGES_A_PIXEL = 2  # passes narrower than a pixel for every so many stages are drawn as one
_ROWS_HEIGHT, _LABEL_HEIGHT = 190, 13
# Hatching does not show at this size, so a lighter fill stands in for it.
_PARTS = {
    FORWARD: Segment("forward", "compute faint"),
    **{
        kind: part._replace(colour=f"{part.colour} faint", fill="solid") if part.fill == "hatched" else part
        for kind, part in zip(StepTime._fields, TIME_PARTS, strict=True)
    },
    "pp": Segment("PP traffic", "layers"),
    "stragglers": Segment("stragglers", "muted pale"),
    "compute": Segment("backward", "compute"),
    "recompute": Segment("recompute", "compute pale"),
}


class _Block(NamedTuple):
    """A stretch of time. Where it adds up several passes, each kind takes its share of the row's height."""

    kind: str
    start_s: float
    end_s: float
    below: float = 0.0
    share: float = 1.0


class _TimeScale:
    """Turns a time into a pixel. The folded microbatches may be squeezed, to leave room for the others."""

    def __init__(self, step: StepTimeline, left: float, right: float) -> None:
        self.end_s = step.stages[0][-1].spans[-1].end_s
        folds = [
            _ends(_runs(stage[at : at + 2], 0)[0])
            for stage in step.stages
            for at, phase in enumerate(stage)
            if phase.name == FOLDED
        ]
        self.fold = (max(start for start, _ in folds), min(end for _, end in folds)) if folds else (0.0, 0.0)
        fold_s = max(0.0, self.fold[1] - self.fold[0])
        self._skipped_s = max(0.0, fold_s - (self.end_s - fold_s) * _FOLD_SHARE / (1 - _FOLD_SHARE))
        self.scale = Scale(Axis("", 0, self.end_s - self._skipped_s), left, right)

    @property
    def is_squeezed(self) -> bool:
        return self._skipped_s > 0

    def __call__(self, time_s: float) -> float:
        start, end = self.fold
        through = min(1.0, max(0.0, (time_s - start) / (end - start))) if self.is_squeezed else 0.0
        return self.scale(time_s - through * self._skipped_s)


def _ends(run: Sequence[StagePhase]) -> tuple[float, float]:
    return run[0].spans[0].start_s, run[-1].spans[-1].end_s


def _runs(stage: Sequence[StagePhase], least_s: float) -> list[list[StagePhase]]:
    """Phases shorter than `least_s` are put together, and so are the folded microbatches and their waits."""
    runs: list[list[StagePhase]] = []
    for phase in stage:
        last = runs[-1] if runs else None
        is_wait_of_fold = last is not None and last[-1].name == FOLDED and phase.name == IDLE
        are_short = last is not None and all(
            end - start < least_s for start, end in map(_ends, (last, [phase]))
        )
        if last and (is_wait_of_fold or (are_short and FOLDED not in (phase.name, last[0].name))):
            last.append(phase)
        else:
            runs.append([phase])
    return runs


def _blocks(run: Sequence[StagePhase], forward_share: float) -> Iterator[_Block]:
    spans = [
        span._replace(kind=FORWARD) if span.kind == "compute" and phase.name == FORWARD else span
        for phase in run
        for span in phase.spans
    ]
    if len(run) == 1 and run[0].name != FOLDED:
        yield from (_Block(*span) for span in spans)
        return
    totals: dict[str, float] = defaultdict(float)
    for kind, start_s, end_s in spans:
        totals[kind] += end_s - start_s
    if run[0].name == FOLDED:
        totals[FORWARD] = forward_share * totals["compute"]
        totals["compute"] -= totals[FORWARD]
    below, whole_s = 0.0, sum(totals.values())
    for kind in filter(totals.get, _PARTS):
        yield _Block(kind, *_ends(run), below, totals[kind] / whole_s)
        below += totals[kind] / whole_s


def _forward_share(stage: Sequence[StagePhase]) -> float:
    """The share is of the compute in the passes that are not folded."""
    totals: dict[str, float] = defaultdict(float)
    for phase in stage:
        if phase.name != FOLDED:
            totals[phase.name] += sum(end - start for kind, start, end in phase.spans if kind == "compute")
    return totals[FORWARD] / sum(totals.values())


def _draw_axis(canvas: Canvas, clock: _TimeScale, y: float) -> None:
    left, right = clock(0), clock(clock.end_s)
    canvas.line(left, y, right, y, "axis")
    times = [0.0, *clock.fold] if clock.is_squeezed else clock.scale.ticks(90)
    last = seconds(clock.end_s)
    free_from, free_to = 0.0, right - label_width(last, "small strong") - 6
    for time_s in times:
        x, words = clock(time_s), seconds(time_s) if time_s else "0"
        half = label_width(words, "small") / 2
        canvas.line(x, y, x, y + 4, "axis")
        if free_from <= x - half and x + half <= free_to:
            canvas.text(x, y + 17, words, "small muted middle")
            free_from = x + half
    canvas.line(right, y, right, y + 4, "axis")
    canvas.text(right, y + 17, last, "small strong end", mark="end")


class _Rows:
    """Where the rows stand at one width, and the shapes in them. Each kind of work is one path."""

    def __init__(self, step: StepTimeline, width: int) -> None:
        self.step, self.by_kind = step, len(step.stages) == 1
        present = {FORWARD, *(span.kind for stage in step.stages for one in stage for span in one.spans)}
        self.kinds = [kind for kind in _PARTS if kind in present]
        self.names = [f"stage {number}" for number, _ in enumerate(step.stages, 1)]
        if self.by_kind:
            self.names = [_PARTS[kind].name for kind in self.kinds]
        self.left, self.top = 74 if self.by_kind else 56, 18 if step.folded else 2
        self.pitch = max(3.0, min(19.0 if self.by_kind else 26.0, _ROWS_HEIGHT / len(self.names)))
        self.height = self.pitch - min(3, self.pitch / 5)
        self.clock = _TimeScale(step, self.left, width - 1)
        self._least_s = self.clock.scale.axis.high * max(1.2, len(step.stages) / _STAGES_A_PIXEL) / width
        self._forward_share = _forward_share(step.stages[step.slowest])
        self.paths: dict[str, list[str]] = defaultdict(list)
        self.partings: list[str] = []  # between passes that are wide enough, or they would run together

    def add(self, stage: int) -> None:
        for run in _runs(self.step.stages[stage], self._least_s):
            for block in _blocks(run, self._forward_share):
                self._add_block(stage, block)
            start, end = map(self.clock, _ends(run))
            if len(run) == 1 and run[0].microbatch is not None and end - start >= 7 and not self.by_kind:
                self.partings.append(f"M{end:.1f} {self.top + stage * self.pitch:.1f}v{self.pitch:.1f}")

    def _add_block(self, stage: int, block: _Block) -> None:
        row, below = (self.kinds.index(block.kind), 0.0) if self.by_kind else (stage, block.below)
        x, y = self.clock(block.start_s), self.top + row * self.pitch + self.height * (1 - below)
        width = max(self.clock(block.end_s) - x, 0.8 if self.by_kind else 0.0)
        if width * block.share >= 0.15:
            shape = f"M{x:.1f} {y:.1f}h{width:.1f}v{-self.height * block.share:.1f}h{-width:.1f}z"
            self.paths[block.kind].append(shape)


def _draw(canvas: Canvas, by_width: Mapping[int, _Rows]) -> Drawn:
    rows = by_width[canvas.width]
    step, clock = rows.step, rows.clock
    for row, name in enumerate(rows.names):
        y = rows.top + row * rows.pitch
        canvas.rect(rows.left, y, canvas.width - 1 - rows.left, rows.height, "panel")
        if row % ceil(_LABEL_HEIGHT / rows.pitch) == 0:
            canvas.text(rows.left - 7, y + rows.height / 2 + 4, name, "small end muted")
    for kind, shapes in rows.paths.items():
        canvas.path("".join(shapes), f"{_PARTS[kind].fill} {_PARTS[kind].colour}", kind=kind)
    if rows.partings:
        canvas.path("".join(rows.partings), "line paper")

    bottom = rows.top + len(rows.names) * rows.pitch + 2
    if step.folded:
        middle, words = sum(map(clock, clock.fold)) / 2, f"{step.folded:,} more microbatches"
        canvas.text(middle, 11, f"{words}, squeezed" if clock.is_squeezed else words, "small muted middle")
        if clock.is_squeezed:
            canvas.line(middle + 3, rows.top - 2, middle - 3, bottom, "paper break")
    _draw_axis(canvas, clock, bottom)
    bottom += 22
    parts = [_PARTS[kind] for kind in rows.kinds]
    if not rows.by_kind:
        bottom = legend(canvas, 0 if canvas.narrow else rows.left, bottom + 2, parts)
    said = f"A step of {seconds(clock.end_s)} on {counted(len(step.stages), 'stage')}"
    return Drawn(bottom, f"{said}: {', '.join(part.name for part in parts)}.")


def timeline_figure(result: Estimate) -> Steps[Html]:
    """A deep pipeline has thousands of passes, so this pauses after each stage."""
    step = timeline(result, _PASSES_A_STAGE * result.layout.pp)
    by_width = {}
    for width in (PHONE, COLUMN, WHOLE):
        yield
        by_width[width] = _Rows(step, width)
        for stage in range(len(step.stages)):
            by_width[width].add(stage)
            yield
    caption = "Traffic shows only where compute does not hide it." if result.job.chips > 1 else None
    return figure("One step in time", partial(_draw, by_width=by_width), list(by_width), caption)
