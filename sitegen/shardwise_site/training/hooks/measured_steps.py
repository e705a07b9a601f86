"""Published step times, each beside the chapter's bound on it and the planner's estimate of it."""

from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from shardwise.catalog.hardware_spec import hardware_spec
from shardwise.chapter.estimated.pricing import stage_times
from shardwise.chapter.presets import model_setting
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.drawing.bars import Segment, legend, stacked_bar
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.scales import Axis, Scale
from shardwise.explorable.figure import WIDTHS, Drawn, to_svg
from shardwise.explorable.state import State
from shardwise.notation import count, seconds
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.training.measured.runs import Run
from shardwise_site.training.measured.validation import recorded_estimates

# Well-known runs in 16 bits, one from each of six sources.
_SHOWN = (
    "llama3-405b-8192-cp1",
    "megatron-h100-462b",
    "foundry-70b-h100_80gb-512-s2048",
    "narayanan-t2-175b-zero3-1536",
    "maxtext-v5p-512b-1x512",
    "bridge-gb200-deepseek-v3",
)
_BOUND, _REST = (
    Segment("the chapter’s bound", "muted"),
    Segment("the rest of the measured step", "muted", "tint"),
)
_REACH = 1.3  # of a measured step, which leaves room for an estimate that is too long
_BAR = 14


class Compared(NamedTuple):
    run: Run
    bound_s: float
    estimate_s: float
    measured_s: float


def bound_of(run: Run) -> float:
    """A stage's share of the two-matrix layers, at the run's own degrees and with no bubble."""
    job, layout = run.job, run.layout
    settings = {
        "model": model_setting(job.model),
        "hardware": hardware_spec(job.hardware),
        "B": job.batch_tokens,
    }
    s = setup_of(State.of(TRAINING).with_all((name, str(value)) for name, value in settings.items()))
    return s.L / layout.pp * stage_times(s, layout).both_passes()


def compared_runs() -> list[Compared]:
    """Each estimate comes from constants that were fitted without the run's source."""
    by_id = {run.id: (run, said.by_source_s) for run, said in recorded_estimates().items()}
    found = []
    for run, estimate_s in (by_id[name] for name in _SHOWN):
        assert estimate_s and run.step_time_s
        found.append(Compared(run, bound_of(run), estimate_s, run.step_time_s))
    return found


def _diamond(canvas: Canvas, x: float, y: float) -> None:
    canvas.polygon([(x - 6, y), (x, y - 7), (x + 6, y), (x, y + 7)], "solid ringed")


def _draw(runs: list[Compared], canvas: Canvas) -> Drawn:
    left, right, top, row_px = (0, 160, 22, 44) if canvas.narrow else (216, 490, 22, 27)
    columns = (208, 266, 328) if canvas.narrow else (552, 616, 680)
    for x, heading in zip(columns, ("bound", "estimate", "measured"), strict=True):
        canvas.text(x, 12, heading, "small muted end")
    scale, said = Scale(Axis("", 0, _REACH), left, right), []
    for at, (run, *times) in enumerate(runs):
        (bound_s, estimate_s, measured_s), y = times, top + at * row_px
        name = f"{run.job.model.name}, {count(run.job.chips)} {run.job.hardware.name.removesuffix(' NVL72')}"
        bar_top = y + (20 if canvas.narrow else 2)
        with canvas.group(row=run.id):
            canvas.text(0, y + 13.5, name)
            share = bound_s / measured_s
            stacked_bar(canvas, scale, bar_top, _BAR, (_BOUND, _REST), (share, max(0, 1 - share)))
            _diamond(canvas, scale.clamped(estimate_s / measured_s), bar_top + _BAR / 2)
            for x, time, style in zip(columns, times, ("muted", "", "strong"), strict=True):
                canvas.text(x, bar_top + 11.5, seconds(time), f"end {style}")
        said.append("{}: bound {}, estimate {}, measured {}.".format(name, *map(seconds, times)))
    end = legend(canvas, 0, top + len(runs) * row_px + 2, (_BOUND, _REST))
    key_x, key_y = (6, end + 8) if canvas.narrow else (384, end - 11)
    _diamond(canvas, key_x, key_y)
    canvas.text(key_x + 11, key_y + 4, "the planner’s estimate", "small")
    return Drawn(key_y + 11, " ".join(said))


def _measured_steps(hook: Hook, page: Page) -> Markup:
    runs = compared_runs()
    return render(
        "training/measured-steps.html",
        drawings={layout: Markup(to_svg(partial(_draw, runs), layout)) for layout in WIDTHS},
        caption=hook.body(),
        sources=[one.run.source.label for one in runs],
    )


MEASURED_STEPS = HookRule(
    _measured_steps,
    ":::{measured-steps}",
    "Six published step times, beside the chapter's bound and the planner's estimate.",
)
