"""One layout in detail, and the reader's own beside the best."""

from collections.abc import Callable
from functools import partial

from shardwise.chapter.figures.parts.cluster import draw_cluster
from shardwise.chapter.figures.parts.timeline import draw_timeline
from shardwise.notation import percent, seconds, size
from shardwise.parallel.fabric import fabric_of
from shardwise.parallel.layout import GENERIC
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.plan import Plan
from shardwise.planner.wording import (
    framework_words,
    mesh_words,
    offload_words,
    recompute_words,
    schedule_words,
    sharding_words,
    slower_words,
)
from shardwise.planner_page.figures.peak_memory import draw_memory
from shardwise.planner_page.figures.step_time import TIME_PARTS, draw_time
from shardwise.planner_page.markup import button, figure
from shardwise.planner_page.panels.verdict import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import Chosen
from shardwise.planner_page.variables import PIN_VARIABLES
from shardwise.reports.document import Paragraph, Warnings
from shardwise.reports.estimate import bottleneck, layout_sentence
from shardwise.reports.render.html import render
from shardwise.reports.render.tags import Html, joined, tag
from shardwise.reports.wording import memory_words

_COMPARED: dict[str, Callable[[Estimate], str]] = {
    "Framework": lambda result: framework_words(result.layout),
    "Layout": lambda result: mesh_words(result.layout),
    "Sharding": lambda result: sharding_words(result.layout),
    "Schedule": lambda result: schedule_words(result.layout) or "no pipeline",
    "Microbatches": lambda result: f"{result.microbatches:,}, each of {result.layout.microbatch:,}",
    "Recompute": lambda result: recompute_words(result.layout),
    "Offload": lambda result: offload_words(result.layout) or "none",
    "Step": lambda result: seconds(result.step_time_s),
    "MFU": lambda result: percent(result.mfu),
    "Memory": lambda result: size(result.peak_memory_bytes),
}


def detail(chosen: Chosen) -> Html:
    result, label = chosen
    if result is None:
        return tag(
            "p.empty", "Your layout cannot run." if label == "Your layout" else "There is no layout to show."
        )
    layout, shape = result.layout, ("tp", "cp", "dp", "pp", "ep", "expert_tp")
    degrees = {axis: getattr(layout, axis) for axis in shape}
    groups = partial(draw_cluster, fabric=fabric_of(result.job.hardware), **degrees)
    timeline = partial(
        draw_timeline,
        stages=layout.pp,
        microbatches=result.microbatches,
        schedule=layout.schedule,
        chunks=layout.virtual_stages,
    )
    ideal = "Stages are drawn as equal. The step time above allows for uneven ones."
    return joined(
        render([Paragraph([layout_sentence(label, layout), " ", bottleneck(result)])]),
        figure("Where the time goes", partial(draw_time, results={"A step takes": result}),
               "On the slowest stage. Traffic counts only where compute does not hide it."),
        figure("What the fullest chip holds", partial(draw_memory, results={"The peak is": result}),
               memory_words(result)),
        figure("Its groups on the cluster", groups),
        figure("Its pipeline", timeline, ideal) if layout.pp > 1 else None,
        render([Warnings(result.warnings)]),
    )  # fmt: skip


def _side_by_side(results: dict[str, Estimate]) -> Html:
    head = tag("tr", tag("td"), *(tag("th", label, scope="col") for label in results))
    rows = []
    for name, words in _COMPARED.items():
        cells = [words(result) for result in results.values()]
        style = "tr.same" if len(set(cells)) < len(cells) else "tr"
        rows.append(tag(style, tag("th", name, scope="row"), *(tag("td", cell) for cell in cells)))
    return tag("table.side-by-side", tag("thead", head), tag("tbody", *rows))


def _judgement(yours: Plan, best: Estimate | None, searched: bool) -> Html:
    if yours.best is None:
        return tag("p", tag("strong", yours.answer))
    if best is None or yours.best.layout == best.layout:
        return tag("p", tag("strong", "Your choices lead to the best layout."))
    if (yours.best.framework == GENERIC) != (best.framework == GENERIC):
        unranked = "A generic estimate is idealised, so it is not ranked against a real framework’s."
        return tag("p", tag("strong", "No real framework runs your choices as they are. "), unranked)
    gap = slower_words(yours.best.step_time_s, best.step_time_s)
    parts = zip(TIME_PARTS, yours.best.time, best.time, strict=True)
    losses = {part.name: mine - theirs for part, mine, theirs in parts}
    worst = max(losses, key=lambda kind: losses[kind])
    why = f" The largest loss is {seconds(losses[worst])} more for {worst}." if losses[worst] > 0 else ""
    risk = ", but it is not sure to fit" if best.fits_is_sure and not yours.best.fits_is_sure else ""
    return tag("p", tag("strong", f"{'At its best, yours' if searched else 'Yours'} is {gap}{risk}."), why)


def comparison(yours: Plan | None, best: Estimate | None, question: Question) -> Html:
    if yours is None:
        return tag("p.empty", "Set any of these to see your layout beside the best.")
    mine = yours.best or yours.closest
    results = {label: result for label, result in (("Best", best), ("Yours", mine)) if result}
    labelled = {f"{label}:": result for label, result in results.items()}
    said = joined(
        _judgement(yours, best, question.measured is None),
        *(offer(advice, question) for advice in yours.advice),
    )
    pinned = (PIN_VARIABLES[key] for key in yours.job.layout if key in PIN_VARIABLES)
    cleared = dict.fromkeys([*pinned, "pins", "pick"], "")
    clear = button("Clear your choices", cleared, "clear", "clear")
    if mine is None:
        return joined(said, tag("p.actions", clear))
    shown = question.pick == "yours"
    picked = {"pick": "" if shown else "yours"}
    use = button("Show and export yours", picked, "yours", "toggle", aria_pressed=str(shown).lower())
    return joined(
        said,
        _side_by_side(results),
        figure("Step time, side by side", partial(draw_time, results=labelled)),
        figure("Memory, side by side", partial(draw_memory, results=labelled)),
        tag("p.actions", use, clear),
    )
