"""One layer's operators, each kept or recomputed, with its bytes and its FLOPs."""

from typing import NamedTuple

from shardwise.catalog.blocks.operator import LAYER_INPUT, SCORES
from shardwise.chapter.estimated import activations
from shardwise.chapter.estimated.drawings.buttons import Button, add_buttons
from shardwise.chapter.figures.parts.memory_colours import ACTIVATIONS, LOGITS
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.bars import Segment, legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import Drawn
from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout

_TITLES = {
    LAYER_INPUT: "The layer’s input",
    "attn_norm": "Norm",
    "q_down": "Latent queries",
    "q_down_norm": "Their norm",
    "q_proj": "Queries",
    "q_norm": "Queries’ norm",
    "kv_down": "Latent keys and values",
    "kv_down_norm": "Their norm",
    "kv_proj": "Keys and values",
    "k_norm": "Keys’ norm",
    "core_attn": "Attention",
    "out_proj": "Output projection",
    "attn_residual": "Residual sum",
    "mlp_norm": "The MLP’s norm",
    "mlp_up": "Up projection",
    "mlp_act": "Activation",
    "mlp_down": "Down projection",
    "dispatch": "Copies for the experts",
    "expert_up": "Experts: up",
    "expert_act": "Experts: activation",
    "expert_down": "Experts: down",
    "shared_up": "Shared: up",
    "shared_act": "Shared: activation",
    "shared_down": "Shared: down",
}
_SCORES, _SAVED = Segment("scores", "context"), Segment("saved by recomputing", "batch", "tint")
_TOP = 24


class _Row(NamedTuple):
    name: str
    output: float  # bytes, if it were kept
    scores: float
    is_marked: bool
    is_rerun: bool
    flops: float  # of running it again, as a share of the layer's training

    @property
    def title(self) -> str:
        return _TITLES.get(self.name) or self.name.replace("_", " ").capitalize()

    @property
    def held(self) -> float:
        return self.output + self.scores

    @property
    def can_be_marked(self) -> bool:
        return self.held > 0 and self.name != LAYER_INPUT


def _rows(s: Setup, layout: Layout) -> tuple[list[_Row], float]:
    """The rows, and the bytes that the layer keeps as it is marked."""
    work = activations.one_sequence(s)
    layer = activations.usual_layer(work)
    marked = activations.marked_in(work, layer, s.recomputed)
    whole, kept = activations.kept_by(work, layer, layout), activations.kept_by(work, layer, layout, marked)
    rows = [_Row(LAYER_INPUT, whole.tensors.get(LAYER_INPUT, 0), 0, False, False, 0)]
    for name, operator in layer.operators.items():
        scores = whole.tensors.get(SCORES, 0) if name == "core_attn" else 0
        flops = activations.rerun_share(layer, operator, work.job.seq_len)
        rows.append(_Row(name, whole.tensors.get(name, 0), scores, name in marked, name in kept.rerun, flops))
    return [row for row in rows if row.held or row.flops], kept.total


def _share(flops: float) -> str:
    return "<0.1%" if 0 < flops < 0.001 else percent(round(flops, 3))


def _tick_box(canvas: Canvas, y: float, is_ticked: bool) -> None:
    canvas.rect(4.5, y - 11, 13, 13, "solid compute" if is_ticked else "hollow muted", radius=3)
    if is_ticked:
        canvas.path(f"M7.5 {y - 4.5:.1f}l2.5 3l4.5 -6", "line thick paper")


def _draw_row(canvas: Canvas, y: float, row: _Row, bytes_scale: Scale, flops_scale: Scale) -> None:
    """`y` is the baseline. On a phone the bars go under the words."""
    top, height = (y + 6, 6) if canvas.narrow else (y - 11, 14)
    is_dropped = row.is_marked and row.can_be_marked
    if row.can_be_marked:
        _tick_box(canvas, y, is_dropped)
    canvas.text(26, y, row.title, "" if row.held else "muted")
    parts = (_SAVED, _SAVED) if is_dropped else (ACTIVATIONS, _SCORES)
    end = stacked_bar(canvas, bytes_scale, top, height, parts, (row.output, row.scores))
    held = "none needed" if not row.held else f"−{size(row.held)}" if is_dropped else size(row.held)
    style = "small muted" if is_dropped or not row.held else "small"
    x, anchor = (250, " end") if canvas.narrow else (end + 6 if row.held else end, "")
    canvas.text(x, y, held, style + anchor, kept=0 if is_dropped else round(row.held))
    part = Segment("FLOPs", "compute", "solid" if row.is_rerun else "tint")
    end = stacked_bar(canvas, flops_scale, top, height, (part,), (row.flops,))
    if row.name != LAYER_INPUT:
        cost = f"{'+' if row.is_rerun else ''}{_share(row.flops)}" if row.flops else "no matmul"
        x = canvas.width if canvas.narrow else end + 6 if row.flops else end
        canvas.text(
            x, y, cost, ("small strong compute" if row.is_rerun and row.flops else "small muted") + anchor
        )


def _draw_the_model(canvas: Canvas, s: Setup, top: float, layout: Layout) -> Drawn:
    work = activations.one_sequence(s)
    whole, kept = (activations.kept_by_all(work, layout, choice) for choice in ("none", s.recomputed))
    logits = activations.logit_bytes(work, layout)
    text = f"All {count(s.L)} layers keep {size(kept)}. The logits add {size(logits)}."
    canvas.text(0, top, text, "small" if canvas.narrow else "")
    scale = Scale(Axis("", 0, (max(whole, kept) + logits) * 1.001), 0, canvas.width)
    parts = (ACTIVATIONS._replace(name="kept"), LOGITS, _SAVED)
    stacked_bar(canvas, scale, top + 8, 16, parts, (kept, logits, max(0, whole - kept)))
    return Drawn(legend(canvas, 0, top + 30, parts), text)


def draw(canvas: Canvas, s: Setup) -> Drawn:
    layout = activations.tp_group(s, s.norms_split == "on", s.attention_scores == "flash")
    rows, kept = _rows(s, layout)
    bytes_px, flops_px, row_px = (
        ((26, 250), (262, 328), 32) if canvas.narrow else ((196, 420), (506, 626), 24)
    )
    bytes_scale = Scale(Axis("", 0, max(row.held for row in rows) * 1.001), *bytes_px)
    flops_scale = Scale(Axis("", 0, max(row.flops for row in rows) * 1.001), *flops_px)
    canvas.text(0, 12, "Tick to recompute", "small muted")
    if canvas.narrow:
        canvas.text(250, 12, "bytes kept", "small muted end")
        canvas.text(canvas.width, 12, "FLOPs", "small muted end")
    else:
        canvas.text(bytes_px[0], 12, "Bytes kept, for one sequence on one chip", "small muted")
        canvas.text(flops_px[0], 12, "FLOPs to make it again", "small muted")
    buttons = []
    for at, row in enumerate(rows):
        y = _TOP + at * row_px
        with canvas.group(row=row.name):
            _draw_row(canvas, y + 16, row, bytes_scale, flops_scale)
        if row.can_be_marked:
            name = f"Recompute {row.title.lower()}, {size(row.held)}"
            buttons.append(Button((0, y, canvas.width, row_px), name, row.name, row.is_marked))
    add_buttons(canvas, "recomputed", buttons, nothing="none")

    y = _TOP + len(rows) * row_px + 6
    canvas.line(0, y, canvas.width, y, "axis")
    whole, paid = sum(row.held for row in rows), sum(row.flops for row in rows if row.is_rerun)
    totals = f"{size(kept)} of {size(whole)}", f"+{_share(paid)}"
    canvas.text(0 if canvas.narrow else 26, y + 19, "One layer", "strong")
    anchor = " end" if canvas.narrow else ""
    canvas.text(
        250 if canvas.narrow else bytes_px[0], y + 19, totals[0], f"strong batch{anchor}", total=round(kept)
    )
    canvas.text(
        canvas.width if canvas.narrow else flops_px[0],
        y + 19,
        totals[1],
        f"strong compute{anchor}",
        paid=paid,
    )
    below = _draw_the_model(canvas, s, y + 50, layout)
    return below._replace(
        summary=f"One layer keeps {totals[0]}, for {_share(paid)} more FLOPs. {below.summary}"
    )
