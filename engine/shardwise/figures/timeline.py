"""A pipeline's step as the scheduler ran it: a row a stage, a block a pass."""

from shardwise.drawing.canvas import SMALL_PX, Canvas, text_width
from shardwise.drawing.highlight import counted, status_line
from shardwise.figures.figure import Drawn
from shardwise.notation import number, percent
from shardwise.parallel.schedule import (
    FORWARD,
    SCHEDULES,
    WEIGHTS,
    Pipeline,
    Timeline,
    most_held,
    simulate,
)

_MOST_STAGES, _MOST_MICROBATCHES, _MOST_CHUNKS = 16, 64, 4
_MOST_FORWARDS = 512
_MOST_LABELS = 140
_LEAST_TICK_PX = 2
_TOP, _BAND = 42, 136

_Case = tuple[str, str, str, str]  # a pipeline and its results, each with a style


def _unsplit_ticks(pipeline: Pipeline) -> int:
    """The step under GPipe. Every schedule is drawn on this axis, so that a shorter step looks shorter."""
    return 3 * pipeline.chunks * (pipeline.microbatches + pipeline.stages - 1)


def drawable(pipeline: Pipeline, width: float) -> Pipeline:
    """The pipeline itself if it is legible and quick, else one with about as many microbatches a stage."""
    chunks = min(pipeline.chunks, _MOST_CHUNKS)
    fewest = min(pipeline.stages, 4)
    for stages in (min(pipeline.stages, _MOST_STAGES), min(pipeline.stages, 8), fewest):
        wanted = max(1, round(pipeline.microbatches * stages / pipeline.stages))
        by_width = int(width / (3 * chunks * _LEAST_TICK_PX)) - stages + 1
        room = min(_MOST_MICROBATCHES, _MOST_FORWARDS // (stages * chunks), by_width)
        if wanted <= room:
            break
    return Pipeline(pipeline.schedule, stages, min(wanted, room), chunks)


def _size(pipeline: Pipeline) -> str:
    chunks = f" of {pipeline.chunks} chunks" if pipeline.chunks > 1 else ""
    microbatches = counted(pipeline.microbatches, "microbatch", "microbatches")
    return f"{counted(pipeline.stages, 'stage')}{chunks}, {microbatches}"


def _block(w: float, h: float, marked: int) -> str:
    """From the top left. A marked block has a corner cut off, so that colour is not its only sign."""
    cut = min(5, w / 2, h / 3)
    top = f"h{w - cut:.1f}l{cut:.1f} {cut:.1f}v{h - cut:.1f}" if marked else f"h{w:.1f}v{h:.1f}"
    return f"{top}h{-w:.1f}z"


def _legend(canvas: Canvas, pipeline: Pipeline) -> None:
    entries = [("pass forward", "forward"), ("pass backward", "backward")]
    if pipeline.schedule == "zero-bubble":
        entries[1:] = [("pass backward", "input grad"), ("pass weights marked", "weight grad")]
    if pipeline.chunks > 1:
        entries.append(("pass backward marked", "chunk 2" if pipeline.chunks < 4 else "chunks 2, 4"))
    x = 0.0
    for style, name in [*entries, ("idle", "idle")]:
        canvas.path(f"M{x:.1f} 2{_block(11, 11, 'marked' in style)}", style)
        canvas.text(x + 16, 12, name, "small muted")
        x += text_width(name, SMALL_PX) + (23 if canvas.narrow else 32)


def _blocks(canvas: Canvas, shown: Pipeline, timeline: Timeline, left: float, tick_px: float) -> None:
    row_px = _BAND / shown.stages
    gap = min(1.0, tick_px / 4)
    height = row_px - (3 if row_px > 12 else 1.5)
    labelled = (
        height >= 13
        and tick_px >= text_width(str(shown.microbatches), SMALL_PX) - 0.5
        and sum(map(len, timeline.passes)) <= _MOST_LABELS
    )
    xs = [f"M{left + tick * tick_px + gap / 2:.1f} " for tick in range(timeline.ticks)]
    shapes = {
        (ticks, marked): _block(ticks * tick_px - gap, height, marked)
        for ticks in (1, 2)
        for marked in (0, 1)
    }
    outlines: list[dict[tuple[str, int], str]] = [{} for _ in range(shown.microbatches)]
    labels: list[list[tuple[float, float, str]]] = [[] for _ in outlines]
    for stage, passes in enumerate(timeline.passes):
        y = _TOP + stage * row_px
        canvas.rect(left, y, timeline.ticks * tick_px, height, "idle")
        at = f"{y:.1f}"
        for kind, microbatch, chunk, start, end in passes:
            marked = 1 if kind == WEIGHTS else chunk % 2
            mine, key = outlines[microbatch], (kind, marked)
            mine[key] = mine.get(key, "") + xs[start] + at + shapes[end - start, marked]
            if labelled:
                ink = "" if kind == FORWARD else " dark" if marked else " paper"
                labels[microbatch].append((left + (start + end) / 2 * tick_px, y + height / 2 + 4, ink))
    for microbatch, mine in enumerate(outlines):
        says = f"Microbatch {microbatch + 1}: forward down the stages, then back."
        with canvas.group("spot flight", lights="", says=says):
            for (kind, marked), commands in mine.items():
                canvas.path(commands, f"pass {kind}" + " marked" * marked)
            for x, y, ink in labels[microbatch]:
                canvas.text(x, y, str(microbatch + 1), f"small middle{ink}")


def _cases(asked: Pipeline, shown: Pipeline, timeline: Timeline, bubble: float | None) -> list[_Case]:
    """The drawing's results, and the asked pipeline's in bold. They are one only if nothing was reduced."""
    measured = f"measured bubble {percent(timeline.bubble)}, most held {number(max(timeline.held))}"
    if shown == asked:
        check = "" if bubble is None else f"bubble by formula {percent(bubble)}"
        return [
            (_size(asked), "", measured, "strong"),
            ("Held: microbatches whose activations a stage keeps", "small muted", check, "small muted"),
        ]
    real = f"most held {number(most_held(asked))}"
    if bubble is not None:
        real = f"bubble {percent(bubble)}, {real}"
    return [
        (f"Drawn smaller: {_size(shown)}", "small", measured, "small muted"),
        (f"Yours: {_size(asked)}", "small", f"by formula, {real}", "strong"),
    ]


def _margins(canvas: Canvas, timeline: Timeline, left: float) -> None:
    """Each stage's number and the activations that it holds; where rows are thin, the outer ones only."""
    stages = len(timeline.held)
    row_px = _BAND / stages
    canvas.text(0, _TOP - 8, "stage", "small muted")
    canvas.text(canvas.width, _TOP - 8, "held", "small muted end")
    for stage, held in enumerate(timeline.held):
        if row_px >= 15 or stage in (0, stages - 1):
            y = _TOP + (stage + 0.5) * row_px + 3
            canvas.text(left - 5, y, str(stage + 1), "small layers end")
            canvas.text(canvas.width, y, number(held), "small end", held=held)


def draw_timeline(
    canvas: Canvas,
    stages: int,
    microbatches: int,
    schedule: str,
    chunks: int = 1,
    bubble: float | None = None,
) -> Drawn:
    """`chunks` counts only when interleaved. `bubble` is the formula's, stated beside a reduced case."""
    asked = Pipeline(schedule, stages, microbatches, chunks if schedule == "interleaved" else 1)
    left, right = (19, 30) if canvas.narrow else (30, 36)
    width = canvas.width - left - right
    shown = drawable(asked, width)
    timeline = simulate(shown)
    tick_px = width / _unsplit_ticks(shown)
    _legend(canvas, shown)
    _blocks(canvas, shown, timeline, left, tick_px)
    _margins(canvas, timeline, left)
    end = left + timeline.ticks * tick_px
    canvas.line(end, _TOP - 4, end, _TOP + _BAND, "axis")
    canvas.text(min(end, left + width - 8), _TOP - 8, "step ends", "small muted end")
    canvas.text(left + 22, _TOP - 8, "time →", "small muted")
    y = _TOP + _BAND + 14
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
    said = " ".join(f"{case}; {result}." if result else f"{case}." for case, _, result, _ in cases)
    return Drawn(y + 10 + 2 * line_px, f"{SCHEDULES[schedule]}. {said}")
