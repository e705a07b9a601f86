"""One step laid out in time: a row for each pipeline stage or, with one stage, for each kind of work."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shardwise.estimator.time.step_time import StepTime
from shardwise.explorable.drawing.bars import Segment, legend
from shardwise.explorable.drawing.canvas import Canvas, label_width
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn
from shardwise.notation import seconds
from shardwise.parallel.schedules.schedule import FORWARD
from shardwise.planner.estimate import Estimate
from shardwise.planner.timeline import FOLDED, IDLE, Phase, StepTimeline, timeline
from shardwise.planner.wording import counted
from shardwise.reports.figures.frame import COLUMN, PHONE, WHOLE, figure
from shardwise.reports.figures.step_time import TIME_PARTS
from shardwise.reports.render.tags import Html

_PASSES_A_STAGE = 16  # before the middle of the step is folded
_FOLD_SHARE = 0.16  # the most of the width that the folded microbatches take
_MOST_BLOCKS = 2400  # beyond these, neighbouring passes are drawn as one
_ROWS_HEIGHT = 190
# Hatching does not show at this size, so a lighter fill stands in for it.
_PARTS = {
    FORWARD: Segment("forward", "compute faint"),
    **{
        kind: part._replace(colour=f"{part.colour} faint", fill="solid") if part.fill == "hatched" else part
        for kind, part in zip(StepTime._fields, TIME_PARTS, strict=True)
    },
    "pp": Segment("PP traffic", "layers"),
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


class _Clock:
    """Turns a time into a pixel. The folded microbatches may be squeezed, to leave room for the others."""

    def __init__(self, step: StepTimeline, left: float, right: float) -> None:
        self.end_s = step.stages[0][-1].spans[-1].end_s
        folds = [_ends(run) for stage in step.stages for run in _runs(stage, 0) if run[0].name == FOLDED]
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


def _ends(run: Sequence[Phase]) -> tuple[float, float]:
    return run[0].spans[0].start_s, run[-1].spans[-1].end_s


def _runs(stage: Sequence[Phase], least_s: float) -> list[list[Phase]]:
    """Phases shorter than `least_s` are put together, and so are the folded microbatches and their waits."""
    runs: list[list[Phase]] = []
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


def _blocks(run: Sequence[Phase], forward_share: float) -> Iterator[_Block]:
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


def _forward_share(stage: Sequence[Phase]) -> float:
    """Of the compute in the passes that are not folded."""
    totals: Counter[bool] = Counter()
    for phase in stage:
        if phase.name != FOLDED:
            computing = (end - start for kind, start, end in phase.spans if kind == "compute")
            totals.update({phase.name == FORWARD: sum(computing)})
    return totals[True] / totals.total()


def _draw_axis(canvas: Canvas, clock: _Clock, y: float) -> None:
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


def _part_passes(canvas: Canvas, step: StepTimeline, clock: _Clock, top: float, pitch: float) -> None:
    """A line between passes that are wide enough, or those of one kind would run together."""
    lines = [
        f"M{clock(end_s):.1f} {top + row * pitch:.1f}v{pitch:.1f}"
        for row, stage in enumerate(step.stages)
        for start_s, end_s in (_ends([phase]) for phase in stage if phase.microbatch is not None)
        if clock(end_s) - clock(start_s) >= 7
    ]
    canvas.path("".join(lines), "line paper")


def _draw(canvas: Canvas, step: StepTimeline) -> Drawn:
    stages = len(step.stages)
    left = 74 if stages == 1 else 56
    clock = _Clock(step, left, canvas.width - 1)
    least_s = clock.scale.axis.high * max(stages / _MOST_BLOCKS, 1.2 / canvas.width)
    forward_share = _forward_share(step.stages[step.slowest])
    blocks = [
        [block for run in _runs(stage, least_s) for block in _blocks(run, forward_share)]
        for stage in step.stages
    ]
    present = {block.kind for row in blocks for block in row}
    kinds = [kind for kind in _PARTS if kind in present]
    names = (
        [_PARTS[kind].name for kind in kinds] if stages == 1 else [f"stage {n + 1}" for n in range(stages)]
    )
    pitch = max(3.0, min(19.0 if stages == 1 else 26.0, _ROWS_HEIGHT / len(names)))
    top, height = 18 if step.folded else 2, pitch - min(3, pitch / 5)
    for row, name in enumerate(names):
        canvas.rect(left, top + row * pitch, canvas.width - 1 - left, height, "panel")
        if row % round(max(1, 14 / pitch + 0.4)) == 0:
            style = "strong" if stages > 1 and row == step.slowest else "muted"
            canvas.text(left - 7, top + row * pitch + height / 2 + 4, name, f"small end {style}")

    paths = defaultdict(list)
    for stage, row_blocks in enumerate(blocks):
        for kind, start_s, end_s, below, share in row_blocks:
            row, lift = (kinds.index(kind), 0.0) if stages == 1 else (stage, below)
            x, y = clock(start_s), top + row * pitch + height * (1 - lift)
            width = max(clock(end_s) - x, 0.8 if stages == 1 else 0.0)
            if width * share >= 0.15:
                paths[kind].append(f"M{x:.1f} {y:.1f}h{width:.1f}v{-height * share:.1f}h{-width:.1f}z")
    for kind, commands in paths.items():
        part = _PARTS[kind]
        canvas.path("".join(commands), f"{part.fill} {part.colour}", kind=kind)

    if stages > 1:
        _part_passes(canvas, step, clock, top, pitch)
    bottom = top + len(names) * pitch + 2
    if step.folded:
        middle = (clock(clock.fold[0]) + clock(clock.fold[1])) / 2
        canvas.text(
            middle,
            11,
            f"{step.folded:,} more microbatches{', squeezed' if clock.is_squeezed else ''}",
            "small muted middle",
        )
        if clock.is_squeezed:
            canvas.line(middle + 3, top - 2, middle - 3, bottom, "paper break")
    _draw_axis(canvas, clock, bottom)
    bottom += 22
    if stages > 1:
        bottom = legend(canvas, 0 if canvas.narrow else left, bottom + 2, [_PARTS[kind] for kind in kinds])
    said = ", ".join(_PARTS[kind].name for kind in kinds)
    return Drawn(bottom, f"A step of {seconds(clock.end_s)} on {counted(stages, 'stage')}: {said}.")


def timeline_figure(result: Estimate) -> Html:
    step = timeline(result, _PASSES_A_STAGE * result.layout.pp)
    caption = "Traffic shows only where compute does not hide it." if result.job.chips > 1 else None
    return figure("One step in time", partial(_draw, step=step), (PHONE, COLUMN, WHOLE), caption)
