"""The hooks that every page has, by the name that Markdown uses. A subject adds its own."""

from shardwise_site.hooks import anchor, boxes, claim, figure, live, plot, problem, scenario, slider, when
from shardwise_site.hooks.hook import HookRule
from shardwise_site.subject import SiteSubject

ROLES: dict[str, HookRule] = {
    "slider": slider.SLIDER,
    "live": live.LIVE,
    "text": live.TEXT,
    "scenario": scenario.SCENARIO,
    "claim": claim.CLAIM,
    "anchor": anchor.ANCHOR,
}

BLOCKS: dict[str, HookRule] = {
    "figure": figure.FIGURE,
    "plot": plot.PLOT,
    "when": when.WHEN,
    "otherwise": when.OTHERWISE,
    "note": boxes.NOTE,
    "try": boxes.TRY,
    "takeaway": boxes.TAKEAWAY,
    "box": boxes.BOX,
    "details": boxes.DETAILS,
    "problem": problem.PROBLEM,
    "goal": problem.GOAL,
    "hint": problem.HINT,
}


def roles_of(subject: SiteSubject) -> dict[str, HookRule]:
    return {**ROLES, **subject.roles}


def blocks_of(subject: SiteSubject) -> dict[str, HookRule]:
    return {**BLOCKS, **subject.blocks}
