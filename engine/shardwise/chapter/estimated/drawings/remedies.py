"""A chip's memory after each remedy. The reader steps down the rows, and the axis closes in as they go."""

from shardwise.chapter.estimated.drawings.buttons import Button, add_buttons
from shardwise.chapter.estimated.drawings.memory_bars import TOP, MemoryRow, draw_rows, row_px
from shardwise.chapter.estimated.jobs import memory_limit
from shardwise.chapter.estimated.pricing import stage_times
from shardwise.chapter.estimated.remedies import AppliedRemedy, steps
from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import LINE_PX, Canvas
from shardwise.explorable.figure import Drawn
from shardwise.notation import count, size, times
from shardwise.parallel.layout import Layout

_BUTTON_WIDTH, _BUTTON_HEIGHT = 76, 32
_LONGEST_AXIS = 5  # times the limit, so that the bars that nearly fit can be read from the first step


def _degrees(layout: Layout, before: Layout) -> str:
    changed = (key for key in ("tp", "ep", "pp") if getattr(layout, key) > getattr(before, key))
    sharded = ["ZeRO-3"] if layout.zero == 3 else []
    return ", ".join([*sharded, *(f"{key.upper()} {getattr(layout, key):,}" for key in changed)])


def _row(s: Setup, step: AppliedRemedy, before: AppliedRemedy) -> MemoryRow:
    layout = step.layout
    name, idle = {
        "none": ("Unsharded", ""),
        "zero": ("ZeRO-1", "one chip"),
        "tp": (f"Tensor, TP {layout.tp:,}", "not used"),
        "experts": (
            f"Experts, EP {layout.ep:,}" if s.is_moe else "Experts",
            "not used" if s.is_moe else "dense model",
        ),
        "pipeline": (f"Pipeline, PP {layout.pp:,}", "not used"),
        "recompute": ("Recompute all" if layout.recompute == "full" else "Recompute the cheap", ""),
        "fp8": (s.hardware.eight_bit or "fp8", "not on this chip"),
        "wider": ("Shard further", "not needed" if step.memory.total <= memory_limit(s) else "no chips left"),
    }[step.key]
    return MemoryRow(name, step.memory if step is before or layout != before.layout else None, idle)


def _tokens_cost(s: Setup, layout: Layout) -> str:
    math, _, tokens = stage_times(s, layout)
    return f"{times(tokens / math)} as long as a layer’s matmuls"


def _story(s: Setup, step: AppliedRemedy, before: AppliedRemedy) -> str:
    layout, chips = step.layout, sweep.chips(step.layout.chips)
    match step.key:
        case "none":
            return (
                f"Each of {chips} holds the whole model, at 18 bytes a parameter, and all that the backward"
                f" pass needs of one sequence."
            )
        case "zero":
            return (
                f"The optimizer has 12 of those 18 bytes, and ZeRO-1 deals them out over all {chips}."
                " That costs no traffic, so it always comes first."
            )
        case "tp":
            return (
                f"TP cuts each layer’s weights and activations {layout.tp:,} ways. The price is traffic in"
                f" every layer, {_tokens_cost(s, layout)}."
            )
        case "experts":
            return (
                f"A chip now keeps {count(s.E_r / layout.ep)} of a layer’s {count(s.E_r)} routed experts."
                f" The tokens must go to them, which takes {_tokens_cost(s, layout._replace(tp=1))}."
            )
        case "pipeline":
            return (
                f"A chip now has 1/{layout.pp:,} of the layers. But the first stage holds {layout.pp:,}"
                " microbatches at once, so the activations hardly move. The price is a bubble."
            )
        case "recompute" if layout.recompute == "full":
            return (
                "Recomputing only the cheap operators would not do. Each layer keeps just its input, for up"
                " to a third more FLOPs, and the loss is taken in chunks."
            )
        case "recompute":
            expansions = ", and latent attention’s expansions," if s.model.mla else ""
            return f"Norms and activation functions{expansions} are run again, which takes few FLOPs."
        case "fp8":
            return (
                "The inputs that the matmuls keep take one byte a number, not two. The weights do not shrink,"
                " since a wider copy still takes the updates."
            )
    outcome = "It fits" if step.memory.total <= memory_limit(s) else "Even that is too much"
    return f"Those degrees were not enough, so take {_degrees(layout, before.layout)}. {outcome}."


def _stepper(canvas: Canvas, x: float, top: float, label: str, target: AppliedRemedy) -> Button:
    canvas.rect(x + 0.5, top + 0.5, _BUTTON_WIDTH - 1, _BUTTON_HEIGHT - 1, "hollow axis", radius=6)
    canvas.text(x + _BUTTON_WIDTH / 2, top + 20.5, label, "strong middle")
    return Button((x, top, _BUTTON_WIDTH, _BUTTON_HEIGHT), label.strip("←→ "), target.key)


def draw(canvas: Canvas, s: Setup) -> Drawn:
    taken, limit = steps(s), memory_limit(s)
    befores = [taken[0], *taken[:-1]]
    rows = [_row(s, step, before) for step, before in zip(taken, befores, strict=True)]
    used = [at for at, row in enumerate(rows) if row.memory]
    asked = next(at for at, step in enumerate(taken) if step.key == s.remedy)
    place = max(place for place, at in enumerate(used) if at <= asked)
    at = used[place]
    step, before = taken[at], befores[at]
    reach = max(min(before.memory.total, 3 * step.memory.total), step.memory.total, 1.2 * limit)
    drawn = draw_rows(canvas, rows, limit, 1.02 * min(reach, _LONGEST_AXIS * limit), at)

    top, lines = drawn.height + 10, 5 if canvas.narrow else 3
    story = _story(s, step, before)
    if step is not before and step.memory.total < before.memory.total:
        story += f" This step frees {size(before.memory.total - step.memory.total)}."
    left = canvas.width - 2 * _BUTTON_WIDTH - 8
    canvas.paragraph(0, top + 13, story, canvas.width if canvas.narrow else left - 16)
    if canvas.narrow:
        top += lines * LINE_PX + 6
    # Both buttons go round, so that neither vanishes from under the reader's finger.
    is_last = place == len(used) - 1
    buttons = [
        _stepper(canvas, left, top, "← Back", taken[used[place - 1]]),
        _stepper(
            canvas,
            left + _BUTTON_WIDTH + 8,
            top,
            "Restart" if is_last else "Next →",
            taken[used[(place + 1) % len(used)]],
        ),
    ]
    pitch = row_px(canvas)
    buttons += [
        Button((0, TOP + row * pitch, canvas.width, pitch), rows[row].name, taken[row].key, row == at)
        for row in used
    ]
    add_buttons(canvas, "remedy", buttons)
    return Drawn(top + (_BUTTON_HEIGHT + 2 if canvas.narrow else lines * LINE_PX), f"{drawn.summary} {story}")
