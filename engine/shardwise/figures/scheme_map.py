"""A map over chips and batch of the simplest scheme that stays compute-bound."""

from functools import lru_cache
from itertools import pairwise

from shardwise.figures import sweep
from shardwise.figures.canvas import Canvas, Point
from shardwise.figures.chart import Chart, Series
from shardwise.figures.figure import Drawn, Figure
from shardwise.figures.geometry import held_in
from shardwise.figures.labels import Spot
from shardwise.figures.readout import Stop, add_marker
from shardwise.figures.scales import Axis, brief, doublings, powers_around
from shardwise.figures.stack import Part, legend
from shardwise.figures.verdict import draw_verdict, verdict_of
from shardwise.notation import count
from shardwise.roofline import checklist, fsdp, mixed
from shardwise.roofline.quantity import at_least
from shardwise.roofline.setup import Setup

_CHIPS_SHOWN = (4, 2**17)
_BATCHES_SHOWN = (1e4, 1e9)
_REGIONS = (
    Part("FSDP alone", "batch", "tint"),
    Part("with TP", "ffn", "tint"),
    Part("with EP", "experts", "tint"),
    Part("a pipeline, or nothing", "muted", "tint"),
)
_LEAST_BAND_PX = 5
# All that the floors depend on. They take longer to find than a drag allows, so they are kept under these.
_GIVENS = ("D", "D_r", "F", "E", "k", "shared", "C", "W_ici", "W_dcn", "domain", "torus_axes", "M_TP")


@lru_cache(maxsize=256)
def _least_batches(givens: tuple[float, ...], chips: float) -> tuple[float, float, float]:
    """The least batch that hides all traffic with FSDP alone, with TP allowed too, and with EP as well."""
    # The other fields are left unset, so that a formula that came to read one would fail, and not go stale.
    s = object.__new__(Setup).but(**dict(zip(_GIVENS, givens, strict=True)), B=1.0, DP=chips, TP=1)
    alone = fsdp.min_batch_tokens(fsdp.over_all_chips(s)) if chips > 1 else 0.0
    token_seconds, with_tp = mixed.math_seconds(s), alone
    for split in mixed.splits(s):
        if not at_least(token_seconds, mixed.tp_seconds(split)):
            break
        with_tp = min(with_tp, max(mixed.fsdp_seconds(split), mixed.dcn_seconds(split)) / token_seconds)
    return alone, with_tp, min(with_tp, checklist.lowest_floor(s) * chips) if s.is_moe else with_tp


def _columns(x: Axis, total: float) -> list[float]:
    """N halved and doubled, since the degrees on offer are N's divisors; powers of two where N will not halve."""
    odd = round(total) // (round(total) & -round(total))
    family = [odd * power for power in doublings(1, x.high / odd)]
    return sweep.within(x, [x.low, *doublings(x.low, max(odd / 1.5, 1)), *family, x.high])


def _border(columns: list[float], batches: list[float]) -> list[Point]:
    """Where any batch will do, the border drops off the map, halfway between two columns."""
    points = [(columns[0], batches[0])]
    for (before, least_before), (chips, least) in pairwise(zip(columns, batches, strict=True)):
        if least and not least_before:
            middle = (before * chips) ** 0.5
            points += [(middle, 0), (middle, least * middle / chips)]
        points.append((chips, least))
    return points


def _inside(chart: Chart, columns: list[float], upper: list[float], lower: list[float]) -> list[Spot]:
    """Spots down the middle of a region: where it is deepest, and of those the nearest to the map's middle."""
    middle = (chart.box.left + chart.box.right) / 2
    spots = []
    for chips, high, low in zip(columns, upper, lower, strict=True):
        x, top, bottom = chart.x(chips), chart.y.clamped(high), chart.y.clamped(low)
        if bottom - top >= _LEAST_BAND_PX:
            spots.append((-min(round((bottom - top) / 8), 18), abs(x - middle), x, (top + bottom) / 2))
    return [(x, y, 0, 0) for _, _, x, y in sorted(spots)]


def _least(batch: float) -> str:
    return f"from {count(batch)} tokens" if batch > 1 else "any batch"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    total = s.N
    x = Axis("chips ({N} = {DP} × {TP})", *powers_around(*_CHIPS_SHOWN, total, base=2), brief, 10)
    y = Axis("batch in tokens ({B})", *powers_around(*_BATCHES_SHOWN, s.B), brief, 10)
    chart = Chart(canvas, x, y, 270 if canvas.narrow else 320)
    givens, columns = tuple([getattr(s, name) for name in _GIVENS]), _columns(x, total)
    borders = [list(border) for border in zip(*[_least_batches(givens, chips) for chips in columns], strict=True)]
    regions = [part for part in _REGIONS if s.is_moe or part.name != "with EP"]
    borders = borders[: len(regions) - 1]

    left, top, right, _ = chart.box
    chart.shade("tint muted pale", region=regions[-1].name)
    outlines = [(part, _border(columns, border)) for part, border in zip(regions, borders, strict=False)][::-1]
    for part, outline in outlines:
        edge = held_in([(chart.x(chips), chart.y(batch)) for chips, batch in outline], chart.box)
        canvas.polygon([(left, top), *edge, (right, top)], f"tint {part.colour}", region=part.name)
    chart.frame()
    for part, outline in outlines:
        chart.curve(outline, part.colour, series=part.name)
    at = chart.pin(total, s.B, 11)
    limits = [[y.high] * len(columns), *borders, [0.0] * len(columns)]
    for part, (upper, lower) in zip(regions, pairwise(limits), strict=True):
        chart.labels.place(part.name, f"small strong {part.colour}", _inside(chart, columns, upper, lower))

    series = [
        Series(part.name, part.colour, border, _least, chart.y) for part, border in zip(regions, borders, strict=False)
    ]
    chart.readout(columns, sweep.chips, series, total)
    floors = _least_batches(givens, total)[: len(borders)]
    way = next((part for part, floor in zip(regions, floors, strict=False) if at_least(s.B, floor)), None)
    place = f"{count(s.B)} tokens on {sweep.chips(total)}"
    if way:
        result = f"{place}: " + ("FSDP alone is enough" if way is regions[0] else f"FSDP needs to be mixed {way.name}")
    else:
        result = f"{place}: short of {count(floors[-1])}, only a pipeline may help"
    stops = [
        Stop(chart.x(chips), {"DP": chips / s.TP})
        for chips in columns
        if chips % s.TP == 0 and chips / s.TP <= sweep.MOST["DP"]
    ]
    add_marker(canvas, *at, "Chips (left and right) and batch (up and down)", result, stops, sweep.batch_stops(chart.y))
    verdict = verdict_of(s.B, floors[-1])._replace(detail=result)
    needs = [f"{part.name}, {_least(floor)}" for part, floor in zip(regions, floors, strict=False)]
    return Drawn(
        draw_verdict(canvas, legend(canvas, 0, chart.bottom + 4, regions), verdict),
        f"{result}. These chips are compute-bound: {'; '.join(needs)}.",
    )


MAP = Figure("map", "Which scheme keeps the chips busy", _draw, ("B", "DP", "TP", "M_TP"))
