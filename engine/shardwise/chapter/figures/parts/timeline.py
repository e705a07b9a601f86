"""A pipeline's step as the scheduler ran it: a row a stage, a block a pass."""

from shardwise.chapter.figures.parts.memory_strip import STRIP_PX, draw_strip
from shardwise.explorable.drawing.canvas import SMALL_PX, Canvas, text_width
from shardwise.explorable.drawing.highlight import counted, status_line
from shardwise.explorable.figure import Drawn
from shardwise.notation import number, percent
from shardwise.parallel.schedules import SCHEDULES, PassTimes, Pipeline
from shardwise.parallel.schedules.schedule import (
    BACKWARD,
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    VSchedule,
)
from shardwise.parallel.schedules.simulator import Timeline, simulate

_MOST_STAGES, _MOST_MICROBATCHES, _MOST_CHUNKS = 16, 64, 4
_MOST_FORWARDS = 512
_MOST_LABELS = 140
_LEAST_TICK_PX = 2
_TOP, _BAND = 42, 136
_STYLES = {
    FORWARD: "pass forward",
    BACKWARD: "pass backward",
    INPUT_GRADIENT: "pass backward",
    WEIGHT_GRADIENT: "pass weights",
}
_SHORT_NAMES = {
    "forward": "fwd",
    "backward": "bwd",
    "input grad": "input",
    "weight grad": "weight",
    "backward, or its input grad": "bwd",
    "from the far end": "far end",
}
_ROUTES = {
    "down": "forward down the stages, then back",
    "up": "forward up the stages, then back",
    "v": "forward down and up, then back again",
}

_Case = tuple[str, str, str, str]  # a pipeline and its results, each with a style


def _unsplit_ticks(pipeline: Pipeline) -> int:
    """The step under GPipe. Every schedule is drawn on this axis, so that a shorter step looks shorter."""
    return 3 * pipeline.chunks * (pipeline.microbatches + pipeline.stages - 1)


def _is_two_way(pipeline: Pipeline) -> bool:
    return SCHEDULES[pipeline.schedule].runs_in_reverse(pipeline, pipeline.microbatches - 1)


def drawable(pipeline: Pipeline, width: float) -> Pipeline:
    """The pipeline itself if it is legible and quick, else one with about as many microbatches a stage."""
    chunks = min(pipeline.chunks, _MOST_CHUNKS)
    fewest = min(pipeline.stages, 4)
    for stages in (min(pipeline.stages, _MOST_STAGES), min(pipeline.stages, 8), fewest):
        wanted = max(1, round(pipeline.microbatches * stages / pipeline.stages))
        if _is_two_way(pipeline):
            wanted += wanted % 2
        by_width = int(width / (3 * chunks * _LEAST_TICK_PX)) - stages + 1
        room = min(_MOST_MICROBATCHES, _MOST_FORWARDS // (stages * chunks), by_width)
        if wanted <= room:
            break
    # A remainder of microbatches would change an interleaved schedule's rounds.
    return Pipeline(pipeline.schedule, stages, wanted if wanted <= room else room - room % stages, chunks)


def _size(pipeline: Pipeline) -> str:
    chunks = f" of {pipeline.chunks} chunks" if pipeline.chunks > 1 else ""
    microbatches = counted(pipeline.microbatches, "microbatch", "microbatches")
    return f"{counted(pipeline.stages, 'stage')}{chunks}, {microbatches}"


def _block(w: float, h: float, style: str) -> str:
    """The path starts at the top left. Some styles lose a corner, so that colour is not their only sign."""
    cut = min(5, w / 2, h / 3)
    top = cut if "marked" in style else 0
    bottom = cut if "weights" in style else 0
    commands = f"h{w - top:.1f}" + (f"l{top:.1f} {top:.1f}" if top else "") + f"v{h - top - bottom:.1f}"
    return commands + (f"l{-bottom:.1f} {bottom:.1f}" if bottom else "") + f"h{bottom - w:.1f}z"


def _legend(canvas: Canvas, pipeline: Pipeline, timeline: Timeline) -> None:
    kinds = {action.kind for action in timeline.actions[0]}
    backward = "backward, or its input grad" if INPUT_GRADIENT in kinds else "backward"
    entries = {"pass forward": "forward", "pass backward": backward if BACKWARD in kinds else "input grad"}
    if WEIGHT_GRADIENT in kinds:
        entries["pass weights"] = "weight grad"
    if pipeline.chunks > 1:
        entries["pass backward marked"] = "chunk 2" if pipeline.chunks < 4 else "chunks 2, 4"
    elif _is_two_way(pipeline):
        entries["pass backward marked"] = "from the far end"
    entries["idle"] = "idle"
    if canvas.narrow and len(entries) > 4:
        entries = {style: _SHORT_NAMES.get(name, name) for style, name in entries.items()}
    x = 0.0
    for style, name in entries.items():
        canvas.path(f"M{x:.1f} 2{_block(11, 11, style)}", style)
        canvas.text(x + 16, 12, name, "small muted")
        x += text_width(name, SMALL_PX) + (21 if canvas.narrow else 32)


def _blocks(canvas: Canvas, shown: Pipeline, timeline: Timeline, left: float, tick_px: float) -> None:
    row_px = _BAND / shown.stages
    gap = min(1.0, tick_px / 4)
    height = row_px - (3 if row_px > 12 else 1.5)
    labelled = (
        height >= 13
        and tick_px >= text_width(str(shown.microbatches), SMALL_PX) - 0.5
        and sum(map(len, timeline.actions)) <= _MOST_LABELS
    )
    xs = [f"M{left + tick * tick_px + gap / 2:.1f} " for tick in range(round(timeline.duration))]
    styles = {
        (kind, odd): f"{style} marked" if odd else style for kind, style in _STYLES.items() for odd in (0, 1)
    }
    shapes = {
        (kind, odd): _block((2 if kind == BACKWARD else 1) * tick_px - gap, height, style)
        for (kind, odd), style in styles.items()
    }
    schedule = SCHEDULES[shown.schedule]
    in_reverse = [schedule.runs_in_reverse(shown, one) for one in range(shown.microbatches)]
    outlines: list[dict[str, str]] = [{} for _ in range(shown.microbatches)]
    labels: list[list[tuple[float, float, str]]] = [[] for _ in outlines]
    for stage, actions in enumerate(timeline.actions):
        y = _TOP + stage * row_px
        canvas.rect(left, y, timeline.duration * tick_px, height, "idle")
        at = f"{y:.1f}"
        for kind, microbatch, chunk, start, end in actions:
            marked = chunk % 2 or in_reverse[microbatch]
            mine, style = outlines[microbatch], styles[kind, marked]
            mine[style] = mine.get(style, "") + xs[round(start)] + at + shapes[kind, marked]
            if labelled:
                ink = "" if kind == FORWARD else " dark" if style == "pass backward marked" else " paper"
                labels[microbatch].append((left + (start + end) / 2 * tick_px, y + height / 2 + 4, ink))
    for microbatch, mine in enumerate(outlines):
        route = "v" if isinstance(schedule, VSchedule) else "up" if in_reverse[microbatch] else "down"
        says = f"Microbatch {microbatch + 1}: {_ROUTES[route]}."
        with canvas.group("spot flight", lights="", says=says):
            for style, commands in mine.items():
                canvas.path(commands, style)
            for x, y, ink in labels[microbatch]:
                canvas.text(x, y, str(microbatch + 1), f"small middle{ink}")


def _cases(asked: Pipeline, shown: Pipeline, timeline: Timeline, bubble: float | None) -> list[_Case]:
    """The asked pipeline's results. A smaller one's would contradict the text, so they are left out."""
    schedule = SCHEDULES[asked.schedule]
    if bubble is None:
        idle = schedule.idle(asked, PassTimes(1, 1, 1))
        bubble = idle / (idle + 3 * asked.microbatches)
    if shown == asked:
        as_drawn = f"bubble as drawn {percent(timeline.bubble)}, most held {number(max(timeline.held))}"
        check = f"bubble by formula {percent(bubble)}"
        return [
            (_size(asked), "", as_drawn, "strong"),
            ("Held: microbatches whose activations a stage keeps", "small muted", check, "small muted"),
        ]
    most_held = max(schedule.held(asked, rank) for rank in range(asked.stages))
    real = f"bubble {percent(bubble)}, most held {number(most_held)}"
    return [
        (f"Yours: {_size(asked)}", "small", f"by formula, {real}", "strong"),
        (f"Drawn smaller: {_size(shown)}", "small muted", "the same pattern, not to scale", "small muted"),
    ]


def _margins(canvas: Canvas, timeline: Timeline, left: float, with_held: bool) -> None:
    """Each stage's number and the activations that it holds; where rows are thin, the outer ones only."""
    stages = len(timeline.held)
    row_px = _BAND / stages
    canvas.text(0, _TOP - 8, "stage", "small muted")
    if with_held:
        canvas.text(canvas.width, _TOP - 8, "held", "small muted end")
    for stage, held in enumerate(timeline.held):
        if row_px >= 15 or stage in (0, stages - 1):
            y = _TOP + (stage + 0.5) * row_px + 3
            canvas.text(left - 5, y, str(stage + 1), "small layers end")
            if with_held:
                canvas.text(canvas.width, y, number(held), "small end", held=held)


def draw_timeline(
    canvas: Canvas,
    stages: int,
    microbatches: int,
    schedule: str,
    chunks: int = 1,
    bubble: float | None = None,
    held_bytes: float = 0,
) -> Drawn:
    """Any pipeline that its schedule can run. `bubble` replaces the schedule's own, for equal passes.

    Given the bytes of one microbatch on one stage, it adds a strip of each stage's memory.
    """
    asked = Pipeline(schedule, stages, microbatches, chunks)
    left, right = (19, 30) if canvas.narrow else (30, 36)
    width = canvas.width - left - (54 if held_bytes else right)
    shown = drawable(asked, width)
    timeline = simulate(shown)
    tick_px = width / _unsplit_ticks(shown)
    _legend(canvas, shown, timeline)
    _blocks(canvas, shown, timeline, left, tick_px)
    _margins(canvas, timeline, left, with_held=shown == asked)
    end = left + timeline.duration * tick_px
    canvas.line(end, _TOP - 4, end, _TOP + _BAND, "axis")
    canvas.text(min(end, left + width - 8), _TOP - 8, "step ends", "small muted end")
    canvas.text(left + 22, _TOP - 8, "time →", "small muted")
    y = _TOP + _BAND + 14
    if held_bytes:
        peaks = [held_bytes * SCHEDULES[schedule].held(asked, rank) for rank in range(stages)]
        draw_strip(canvas, timeline, left, _TOP + _BAND, tick_px, peaks)
        y += STRIP_PX + 6
    status_line(canvas, 0, y, "Point at a block to follow its microbatch.", "microbatch")

    cases = _cases(asked, shown, timeline, bubble)
    line_px = 36 if canvas.narrow else 19
    for row, (case, case_style, result, result_style) in enumerate(cases):
        top = y + 23 + row * line_px
        canvas.text(0, top, case, case_style)
        if canvas.narrow:
            canvas.text(0, top + 17, result, result_style)
        else:
            canvas.text(canvas.width, top, result, f"{result_style} end")
    said = " ".join(f"{case}; {result}." for case, _, result, _ in cases)
    return Drawn(y + 10 + 2 * line_px, f"{SCHEDULES[schedule].title}. {said}")
