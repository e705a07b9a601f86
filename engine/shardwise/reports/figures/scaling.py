"""Strong scaling of a plan: the best layout's throughput on each number of chips, at one batch."""

from collections.abc import Mapping
from typing import NamedTuple

from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, brief
from shardwise.explorable.figure import Drawn
from shardwise.explorable.quantity import NotApplicable
from shardwise.notation import count, percent, seconds
from shardwise.planner.estimate import Estimate
from shardwise.planner.wording import chips_words, mesh_words

_MARGIN = 1.3
_MOST_STRETCH = 30  # of the axis, to show a deadline that no point meets


class Deadline(NamedTuple):
    words: str
    tokens_per_s: float  # the least that meets it, or 0 for a run whose length is not known
    chips: int | None  # the fewest that do, which are among the points


def fall_behind(points: Mapping[int, Estimate | None]) -> set[int]:
    """The counts whose best plan is slower than that of a smaller count."""
    behind, fastest = set(), 0.0
    for chips, result in points.items():
        if result and result.tokens_per_s < fastest:
            behind.add(chips)
        elif result:
            fastest = result.tokens_per_s
    return behind


def _tick(chips: float) -> str:
    return f"{chips:,.0f}" if chips < 10_000 else brief(float(f"{chips:.2e}"))


def draw_scaling(
    canvas: Canvas, points: Mapping[int, Estimate | None], present: int, deadline: Deadline
) -> Drawn:
    """`points` rise by their chips, and hold None where there is no plan."""
    plans = {chips: result for chips, result in points.items() if result}
    if not plans:
        raise NotApplicable(f"There is no plan on any count tried, up to {chips_words(max(points))}.")
    rates = [result.tokens_per_s for result in plans.values()]
    per_chip = max(result.tokens_per_s_per_chip for result in plans.values())
    x = Axis("chips", min(points) / _MARGIN, max(points) * _MARGIN, _tick, 2, list(points))
    top = max(_MARGIN * max(rates), 5 * min(rates), min(per_chip * max(points), 3 * max(rates)))
    if 0 < deadline.tokens_per_s < _MOST_STRETCH * top:
        top = max(top, 1.5 * deadline.tokens_per_s)
    y = Axis("tokens a second, with each point’s MFU", min(rates) / 2, top, brief, 10)
    chart = Chart(canvas, x, y, 170)

    if min(plans) > min(points):
        edge = (min(plans) * max(chips for chips in points if chips < min(plans))) ** 0.5
        shaded = chart.shade("wash muted", x=(x.low, edge))
        if shaded.right - shaded.left > 50:
            middle = (shaded.left + shaded.right) / 2, (shaded.top + shaded.bottom) / 2
            canvas.text(*middle, "no plan", "small muted middle")
    chart.frame()
    ideal = chart.curve([(chips, chips * per_chip) for chips in (x.low, x.high)], "dashed muted")
    goal = chart.horizontal_rule(deadline.tokens_per_s, "", mark="deadline")
    behind = fall_behind(points)
    chart.curve(
        [(chips, one.tokens_per_s) for chips, one in plans.items() if chips not in behind], "thick compute"
    )
    named = ({deadline.chips: chips_words(deadline.chips)} if deadline.chips else {}) | {
        present: f"your {chips_words(present)}"
    }
    dots = {
        chips: chart.dot(
            chips,
            result.tokens_per_s,
            *(("", 6) if chips in named else ("muted" if chips in behind else "compute", 4)),
        )
        for chips, result in plans.items()
    }
    chart.name(goal, f"to finish in {deadline.words}", "", 0.15)
    for chips in sorted(plans, key=lambda chips: chips not in named):
        mfu = plans[chips].mfu
        share = f"{mfu:.0%}" if mfu >= 0.01 else "<1%"
        chart.note(
            dots[chips], *((f"{named[chips]}: {share}", "strong") if chips in named else (share, "muted"))
        )
    chart.name(ideal, "ideal", "muted", 0.95, side=-1)

    readings = [
        CrosshairStop(
            *dots[chips],
            f"{chips_words(chips)}: {mesh_words(result.layout)}",
            [seconds(result.step_time_s), count(result.tokens_per_s), percent(result.mfu)],
            [None, dots[chips][1], None],
        )
        for chips, result in plans.items()
    ]
    start = min(sum(chips < present for chips in plans), len(plans) - 1)
    add_readout(
        canvas, chart.box, [("step", ""), ("tokens/s", "compute"), ("MFU", "")], readings, start=start
    )
    said = (f"{chips:,}, {seconds(one.step_time_s)} at {percent(one.mfu)}" for chips, one in plans.items())
    return Drawn(chart.bottom, f"Chips, with the best step and its MFU: {'; '.join(said)}.")
