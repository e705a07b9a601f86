"""The timeline of the reader's pipeline, under the schedule that they chose."""

from shardwise.chapter.estimated import activations
from shardwise.chapter.figures.parts.timeline import draw_timeline
from shardwise.chapter.rooflines.parallelism import pipeline
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import Drawn
from shardwise.parallel.schedules import SCHEDULES

_BUBBLES = {
    "gpipe": pipeline.bubble,
    "1f1b": pipeline.bubble,
    "interleaved": pipeline.interleaved_bubble,
    "zero-bubble": pipeline.split_backward_bubble,
    "dualpipe": pipeline.dualpipe_bubble,
    "dualpipev": pipeline.dualpipev_bubble,
}


def draw(canvas: Canvas, s: Setup) -> Drawn:
    bubble = _BUBBLES[s.schedule](s)
    chunks = round(s.chunks) if s.schedule == "interleaved" else SCHEDULES[s.schedule].fewest_chunks
    schedule = "1f1b" if s.schedule == "interleaved" and chunks == 1 else s.schedule
    # A microbatch is one sequence, and a stage is taken to have an even share of the layers.
    held_bytes = activations.model(s) / s.PP
    return draw_timeline(canvas, round(s.PP), round(s.microbatches), schedule, chunks, bubble, held_bytes)
