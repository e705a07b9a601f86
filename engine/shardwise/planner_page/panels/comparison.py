"""The reader's own layout beside the best."""

from collections.abc import Callable

from shardwise.notation import percent, seconds, size
from shardwise.parallel.layout import GENERIC
from shardwise.planner.estimate import Estimate
from shardwise.planner.search.result import Plan
from shardwise.planner.steps import Steps
from shardwise.planner.wording import (
    framework_words,
    mesh_words,
    offload_words,
    recompute_words,
    schedule_words,
    sharding_words,
    slower_words,
)
from shardwise.planner_page.markup import button
from shardwise.planner_page.panels.offers import offer
from shardwise.planner_page.question import Question
from shardwise.planner_page.searches import first_of, is_unexplained, your_plan
from shardwise.planner_page.variables import PIN_VARIABLES
from shardwise.reports.figures.step_time import TIME_PARTS, time_figure
from shardwise.reports.render.tags import Html, joined, tag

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


def _side_by_side(results: dict[str, Estimate]) -> Html:
    """It leaves out the choices that both make."""
    head = tag("tr", tag("td"), *(tag("th", label, scope="col") for label in results))
    rows = []
    for name, words in _COMPARED.items():
        cells = [words(result) for result in results.values()]
        if len(set(cells)) == len(cells) or name == "Layout":
            rows.append(tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells)))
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


def comparison(question: Question) -> Steps[Html]:
    yours = yield from your_plan(question)
    if yours is None or (yield from is_unexplained(question)):
        return Html()
    best, mine = (yield from first_of(question.unpinned)).best, yours.best or yours.closest
    results = {label: result for label, result in (("Best", best), ("Yours", mine)) if result}
    said = joined(
        _judgement(yours, best, question.measured is None),
        *(offer(advice, question, plans_anew=False) for advice in yours.advice),
    )
    pinned = (PIN_VARIABLES[key] for key in yours.job.layout if key in PIN_VARIABLES)
    cleared = dict.fromkeys([*pinned, "pins", "pick"], "")
    clear = button("Clear your choices", cleared, "clear", "clear")
    if mine is None:
        return joined(said, tag("p.actions", clear))
    shown = question.pick == "yours"
    picked = {"pick": "" if shown else "yours"}
    use = button("Show and export yours", picked, "yours", "toggle", aria_pressed=str(shown).lower())
    table, others = _side_by_side(results), {"The best layout": best} if best else {}
    # A run that is being checked has its pictures at the top of the page.
    if question.run:
        return joined(said, table, tag("p.actions", use))
    return joined(said, table, time_figure(mine, others), tag("p.actions", use, clear))
