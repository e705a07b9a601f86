"""What expert parallelism costs and what it buys: the tokens' round trip, and the floor that it leaves."""

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.sweep_cache import cached_sweep
from shardwise.chapter.figures.parts.verdict import Verdict, draw_verdict, verdict_of
from shardwise.chapter.rooflines.parallelism import dp, ep
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.drawing.canvas import Canvas
from shardwise.explorable.drawing.chart import Chart, Series
from shardwise.explorable.drawing.readout import add_marker
from shardwise.explorable.drawing.scales import Axis, brief, doublings, powers_around
from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import NotApplicable, at_least
from shardwise.notation import count, times

# By whether the tokens hide, and whether the weights do.
_WORDS = {
    (True, True): "tokens and weights hide",
    (True, False): "the weights are exposed",
    (False, True): "the tokens are exposed",
    (False, False): "both are exposed",
}


def _floor(group: Setup) -> float | None:
    try:
        return ep.floor_tokens_per_chip(group)
    except NotApplicable:
        return None


@cached_sweep
def _sweep(s: Setup, givens: tuple[float, ...]) -> tuple[list[float], list[float], list[float | None]]:
    """The exact ratio, the book's and the floor at each width. The batch changes none of them."""
    chips, axes, *widths = givens
    groups = [s.but(B=1.0, DP=chips, axes=axes, EP=width) for width in widths]
    exact = [ep.ratio_beside_weights(group) for group in groups]
    book = [ep.book_comms_seconds(ep.beside_weights(group)) / ep.math_seconds(group) for group in groups]
    return exact, book, [_floor(group) for group in groups]


def _verdict(s: Setup, ratio: float, floor: float | None) -> Verdict:
    """Both the tokens and the weights must hide, so the words say which do."""
    tokens = dp.tokens_per_chip(s)
    trip = f"the trip takes {times(ratio)}" if ratio else "no token travels"
    if floor is None:
        words = "the tokens hide" if at_least(1, ratio) else "the tokens are exposed"
        return verdict_of(1, ratio)._replace(words=words, detail=f"{trip}; EP is wider than DP")
    words = _WORDS[at_least(1, ratio), at_least(tokens, floor)]
    detail = f"{trip}; {count(tokens)} a chip against a floor of {count(floor)}"
    return verdict_of(1, max(ratio, floor / tokens))._replace(words=words, detail=detail)


def _titles(s: Setup) -> tuple[str, str]:
    cost, gain = "the cost: tokens’ round trip over matmuls", "the gain: FSDP’s floor, in tokens a chip"
    if not s.is_torus:
        return cost, gain
    spread = s.but(EP=2)
    shares = ep.beside_weights(spread).axes, ep.weight_axes(spread)
    near, far = ("1 axis" if axes == 1 else f"{count(axes)} axes" for axes in shares)
    return f"{cost}, on {near}", f"{gain}, on {far}"


def _draw(canvas: Canvas, s: Setup) -> Drawn:
    ep.require_experts(s)
    tokens = dp.tokens_per_chip(s)
    x = Axis("expert-parallel degree ({EP})", 1, max(2, s.E_r), count, 2)
    offered = sweep.within(x._replace(high=s.E_r), [*doublings(1, s.E_r), s.E_r])
    widths = sweep.within(x._replace(high=s.E_r), [*offered, s.EP, s.domain])
    exact, book, floors = _sweep(s, (s.DP, s.axes, *widths))
    ratio, floor = exact[widths.index(s.EP)], floors[widths.index(s.EP)]
    cost, gain = _titles(s)
    ratio_axis = sweep.ratio_axis(cost, 0.5, 2, *exact, *book)
    span = powers_around(tokens / 1.5, tokens * 1.5, *filter(None, floors))
    upper, lower = Chart.pair(canvas, x, ratio_axis, Axis(gain, *span, brief, 10), 150)

    upper.shade("wash network", y=(1, ratio_axis.high))
    lower.shade("wash network", y=(tokens, span[1]))
    upper.frame(x_labels=False)
    lower.frame()
    edge = sweep.domain_edge(upper, s)
    sweep.domain_edge(lower, s)
    tie, supply = upper.horizontal_rule(1, "compute"), lower.horizontal_rule(tokens, "batch", series="tokens")
    curves = (
        (upper, book if book != exact else [], "the book’s rule", "dashed muted"),
        (upper, exact, "even routing", "thick network"),
        (lower, floors, "floor", "thick experts"),
    )
    lines = [
        chart.curve(zip(widths, [value or None for value in values], strict=False), style, series=name)
        for chart, values, name, style in curves
    ]
    at = upper.pin(s.EP, ratio, 11)
    floor_at = None if floor is None else lower.dot(s.EP, floor, mark="floor")
    upper.note(at, times(ratio) if ratio else "none", gap=13)
    if floor_at and floor is not None:
        lower.note(floor_at, count(floor))
    upper.name(lines[1], "even routing", "strong network", 0.85)
    upper.name(lines[0], "the book’s rule", "muted", 0.7)
    lower.name(lines[2], "floor", "strong experts", 0.1)
    lower.name(supply, f"{{B}} / {{DP}} = {count(tokens)}", "batch", 0)
    upper.name(tie, "hidden" if canvas.narrow else "hidden below 1×", "compute", 1, side=1)
    sweep.name_domain_edge(upper, edge, s, 0)

    series = [
        Series("round trip, even routing", "network", exact, times, upper.y),
        Series("by the book’s rule", "muted", book, times, upper.y),
        Series("floor, tokens a chip", "experts", floors, count, lower.y),
    ]
    upper.readout(widths, lambda width: f"EP {count(width)}", series, s.EP, lower.box.bottom)
    verdict = _verdict(s, ratio, floor)
    stops = sweep.track(upper.x, "EP", offered)
    add_marker(canvas, *at, "Expert-parallel degree", f"EP {count(s.EP)}: {verdict.words}", stops)
    return Drawn(
        draw_verdict(canvas, lower.bottom, verdict),
        f"With EP {count(s.EP)}, {verdict.words}: {verdict.detail}.",
    )


EXPERT_COST = Figure(
    "expert-cost",
    "What expert parallelism costs and buys",
    _draw,
    ("EP", "B", "DP", "F", "k", "axes", "M_TP"),
)
