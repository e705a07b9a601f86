"""Every hook, by the name that Markdown uses."""

from shardwise_site.hooks import boxes, claim, figure, live, plot, scenario, slider, when
from shardwise_site.hooks.hook import Rule
from shardwise_site.training.hooks import accuracy, bridge, planner, table

ROLES: dict[str, Rule] = {
    "slider": slider.SLIDER,
    "live": live.LIVE,
    "text": live.TEXT,
    "verdict": live.VERDICT,
    "scenario": scenario.SCENARIO,
    "claim": claim.CLAIM,
    "bridge": bridge.BRIDGE,
}

BLOCKS: dict[str, Rule] = {
    "figure": figure.FIGURE,
    "plot": plot.PLOT,
    "when": when.WHEN,
    "otherwise": when.OTHERWISE,
    "note": boxes.NOTE,
    "try": boxes.TRY,
    "takeaway": boxes.TAKEAWAY,
    "box": boxes.BOX,
    "details": boxes.DETAILS,
    "table": table.TABLE,
    "planner": planner.PLANNER,
    "accuracy": accuracy.ACCURACY,
}
