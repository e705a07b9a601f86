"""The parts of the accuracy page, computed from the measured runs when the site is built."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from markupsafe import Markup

from shardwise import notation
from shardwise.errors import look_up
from shardwise.estimator import fitted
from shardwise.estimator.time.curves import curve_table
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.figure import WIDTHS, Drawn, to_svg
from shardwise.planner import trust
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.output.results import kept
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.training.measured import hugging_face, plots, wording
from shardwise_site.training.measured.conformance_table import conformance_rows
from shardwise_site.training.measured.constants_table import constant_rows
from shardwise_site.training.measured.report import TARGETS, SourceReport, accuracy_report, source_reports
from shardwise_site.training.measured.validation import ROW_FOLDS, recorded_coverage, timed_runs_by_trait


def _part(template: str, caption: Markup, **values: object) -> Markup:
    return render(
        f"accuracy/{template}.html",
        report=accuracy_report(),
        targets=TARGETS,
        words=wording,
        notation=notation,
        caption=caption,
        **values,
    )


def _plot(title: str, draw: Callable[[Canvas], Drawn], caption: Markup) -> Markup:
    drawings = {layout: Markup(to_svg(draw, layout)) for layout in WIDTHS}
    return _part("plot", caption, title=title, drawings=drawings, band=plots.BAND)


def _against_measured(metric: wording.Metric, caption: Markup) -> Markup:
    draw = partial(plots.against_measured, report=accuracy_report(), metric=metric)
    return _plot(f"{metric.title}, predicted against measured", draw, caption)


def _by_source(caption: Markup) -> Markup:
    draw = partial(plots.by_source, report=accuracy_report())
    return _plot("Step time, with each source left out of the fit", draw, caption)


def _stack_sources() -> list[SourceReport]:
    return source_reports({row.run: row.said for row in hugging_face.published_scores()})


def _stack(caption: Markup) -> Markup:
    rows = hugging_face.published_scores()
    scores, sources = hugging_face.scores(rows), hugging_face.source_scores(rows)
    return _part("transformers", caption, scores=scores, sources=sources, mean_size=hugging_face.mean_size)


def _stack_by_source(caption: Markup) -> Markup:
    draw = partial(plots.by_source, report=replace(accuracy_report(), sources=_stack_sources()))
    return _plot("Step time under Transformers, with each source left out", draw, caption)


_PARTS: dict[str, Callable[[Markup], Markup]] = {
    "summary": partial(_part, "summary"),
    "time-plot": partial(_against_measured, wording.TIME),
    "memory-plot": partial(_against_measured, wording.MEMORY),
    "source-plot": _by_source,
    "errors": partial(_part, "errors", folds=ROW_FOLDS),
    "transformers": _stack,
    "transformers-plot": _stack_by_source,
    "rankings": partial(_part, "rankings"),
    "worst": partial(_part, "worst"),
    "overfull": partial(_part, "overfull"),
    "coverage": lambda caption: _part("coverage", caption, counts=timed_runs_by_trait()),
    "ranges": partial(_part, "ranges", errors=fitted.TIME_ERRORS, trust=trust),
    "memory-ranges": lambda caption: _part(
        "memory-ranges", caption, rows=recorded_coverage(), errors=fitted.MEMORY_ERRORS
    ),
    "conformance": lambda caption: _part("conformance", caption, rows=conformance_rows()),
    "constants": lambda caption: _part("constants", caption, rows=constant_rows()),
    "time-runs": partial(_part, "runs", metric=wording.TIME),
    "memory-runs": partial(_part, "runs", metric=wording.MEMORY),
    "sources": lambda caption: _part(
        "sources", caption, kernels=curve_table()["credits"], stack=_stack_sources()
    ),
}


# These run the estimator on every record.
_SLOW_PARTS = ("conformance", "transformers", "transformers-plot", "sources")


def _accuracy(hook: Hook, page: Page) -> Markup:
    part = look_up("part of the accuracy page", hook.argument, _PARTS)
    page.styles.add("accuracy")
    if page.source.name == "accuracy":
        # Nothing on that page is live, so it does without the engine.
        page.template, page.script = "accuracy/page.html", "accuracy.js"
        page.is_live = False
    caption = hook.body()
    if hook.argument in _SLOW_PARTS:
        return Markup(kept(["accuracy", hook.argument, caption], partial(part, caption)))
    return part(caption)


ACCURACY = HookRule(
    _accuracy,
    ":::{accuracy} errors",
    "A part of the estimator's measured record. On the page `accuracy`, it turns the engine off.",
)
