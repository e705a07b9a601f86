"""The bridge's two waterfalls, from the chapter's bound to the estimate."""

from shardwise.chapter.bridge.steps import estimate_of, memory_steps, time_steps
from shardwise.chapter.bridge.waterfall import Unit, WaterfallStep, draw_waterfall
from shardwise.chapter.figures.parts.memory_colours import ACTIVATIONS, BUFFERS, GRADIENTS, LOGITS, OPTIMIZER
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.rooflines.whole_job import has_ep
from shardwise.explorable.drawing.bars import Segment
from shardwise.explorable.drawing.canvas import LINE_PX, Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import percent, seconds, size

_SECONDS = (Unit("ms", 1e-3), Unit("s", 1))
_BYTES = (Unit("MB", 1e6), Unit("GB", 1e9), Unit("TB", 1e12), Unit("PB", 1e15))
_BOUND, _ESTIMATE = Segment("The chapter’s bound", "muted"), Segment("The planner’s estimate", "muted")
_WHOLE_SEQUENCES = Segment("Whole sequences", "batch", "tint")
# The colours are those of the planner's bars.
_TIME_PARTS = {
    "bound": _BOUND,
    "whole_sequences": _WHOLE_SEQUENCES,
    "other_weights": Segment("The model’s other matrices", "compute"),
    "attention": Segment("Attention", "compute"),
    "kernel_speed": Segment("Kernels at their real speed", "compute", "tint"),
    "between_matmuls": Segment("Norms, gates and launches", "compute", "tint"),
    "tp": Segment("TP’s traffic", "ffn"),
    "cp": Segment("CP’s traffic", "context", "hatched"),
    "ep": Segment("Tokens sent to experts", "experts"),
    "fsdp": Segment("FSDP’s traffic", "batch"),
    "ring_latency": Segment("The latency of FSDP’s ring", "batch", "hatched"),
    "optimizer": OPTIMIZER._replace(name="The optimizer"),
    "stragglers": Segment("Stragglers", "muted", "tint"),
}
_SLICED_EXPERTS = Segment("TP’s traffic for the experts", "experts")
_MEMORY_PARTS = {
    "bound": _BOUND._replace(name="The chapter’s count"),
    "whole_sequences": _WHOLE_SEQUENCES,
    "state": GRADIENTS._replace(name="Gradients and master weights"),
    "activations": ACTIVATIONS._replace(name="Other activations"),
    "logits": LOGITS._replace(name="Logits"),
    "buffers": BUFFERS._replace(name="Gathered layers and buffers"),
}


def _with_footing(canvas: Canvas, drawn: Drawn, text: str, narrow_lines: int) -> Drawn:
    """The room is the same whatever the text, so that a drag does not move the page."""
    top = drawn.height + 20
    canvas.paragraph(0, top, text, canvas.width, "muted")
    lines = narrow_lines if canvas.narrow else 2
    return Drawn(top + (lines - 1) * LINE_PX + 6, f"{drawn.summary} {text}")


def draw_time(canvas: Canvas, s: Setup) -> Drawn:
    result, absent = estimate_of(s), {"ep": not s.is_moe, "ring_latency": s.is_torus}
    amounts = time_steps(s)._asdict()
    parts = _TIME_PARTS if has_ep(s) else _TIME_PARTS | {"ep": _SLICED_EXPERTS}
    steps = [WaterfallStep(part, amounts[key]) for key, part in parts.items() if not absent.get(key)]
    text = f"That is {percent(result.mfu)} of the chips’ peak (MFU)."
    if result.has_range:
        low, high = result.step_time_range_s
        text += f" A real step would likely take from {seconds(low)} to {seconds(high)}."
    if not result.fits:
        text += " But this job does not fit in memory."
    return _with_footing(canvas, draw_waterfall(canvas, steps, _ESTIMATE, _SECONDS), text, narrow_lines=3)


def draw_memory(canvas: Canvas, s: Setup) -> Drawn:
    result, amounts = estimate_of(s), memory_steps(s)._asdict()
    steps = [WaterfallStep(part, amounts[key]) for key, part in _MEMORY_PARTS.items()]
    limit = result.memory_limit_bytes
    text = f"It {'fits' if result.fits else 'does not fit'} in the {size(limit)} that tensors can use."
    if not result.fits:
        leaner = estimate_of(s, recompute="full")
        text += f" With full recomputation it would need {size(leaner.peak_memory_bytes)}"
        text += (
            f", and take {seconds(leaner.step_time_s)} a step."
            if leaner.fits
            else ", which is still too much."
        )
    return _with_footing(
        canvas, draw_waterfall(canvas, steps, _ESTIMATE, _BYTES, limit), text, narrow_lines=4
    )
