import json
import random
import re
from itertools import pairwise
from math import sqrt
from pathlib import Path
from xml.etree import ElementTree

import pytest

from shardwise import InputError
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable.declaration import scope_of
from shardwise.explorable.plots import binding as live_plot
from shardwise.explorable.session import Session, value_or_none
from shardwise.explorable.units import exact
from shardwise_site.hooks.plots.defaults import plot_spec
from shardwise_site.hooks.plots.options import read_options
from shardwise_site.markdown.content import PageSource
from shardwise_site.output.builder import read_pages
from shardwise_site.page import Page
from shardwise_site.place import Place, collected_warnings
from shardwise_site.training import training_site

MATTER = """---
variables:
  x: {default: 2, min: 0, max: 10, step: 0.5}
  u: {default: -1, min: -5, max: 5}
  price: {default: 2.5, min: 1, max: 10, step: 0.5, unit: dollars, label: price of a chip-hour}
formulas:
  day: {value: 24 * price * DP, unit: dollars, label: cost of a day}
  budget: $50k
cases:
  gpu: {hardware: h100}
---
"""
FIRST_LINE = MATTER.count("\n") + 1


def block(argument, *lines):
    return "\n".join([f":::{{plot}} {argument}", *lines, ":::\n"])


class Drawing:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.summary = self.root.get("aria-label")
        self.texts = ["".join(text.itertext()).strip() for text in self.root.findall(".//{*}text")]
        self.crossings = [float(mark.get("data-crossing")) for mark in self.having("crossing")]

    def having(self, name):
        return self.root.findall(f".//*[@data-{name}]")

    def data(self, name):
        return json.loads(self.having(name)[0].get(f"data-{name}"))

    def lines(self):
        paths = [re.findall(r"(-?[\d.]+) (-?[\d.]+)", mark.get("d")) for mark in self.having("series")]
        return [[(float(x), float(y)) for x, y in path] for path in paths]


@pytest.fixture
def page_of(notes):
    return lambda *blocks: read_pages(notes({"a.md": MATTER + "".join(blocks)}), training_site)[0]


@pytest.fixture
def drawn(page_of):
    return lambda *lines: Drawing(re.search("<svg.*?</svg>", page_of(block(*lines)).sections[0])[0])


@pytest.fixture
def spec_of(page_of):
    return lambda *lines: next(iter(page_of(block(*lines)).plots.values())).spec


@pytest.mark.parametrize(
    ("argument", "crossings"),
    [
        ("B / DP, fsdp.floor over DP", [2e6 / 2550]),
        ("gpu.B / gpu.DP, 2475 over gpu.B", [2475 * 512]),
        ("day, budget over price", [50_000 / (24 * 512)]),
        ("tp.math_time, tp.comms_time over TP", [28_672 / 2550]),
        ("fsdp.floor, 1000 over C", [1000 * 180e9]),
        ("tp.max_degree, 4 over F", [4 * 2550]),
        ("u ** 3 - 4 * u over u", [-2, 0, 2]),
        ("x, 4, 10 - x over x", [4, 5, 6]),
        ("1 / (x - 5), x / 10 over x", [(5 + sqrt(65)) / 2]),
        ("1 / (x - 3.3) over x", []),
        ("ceil(x), 4.5 over x", [4]),
        ("min(x, 3), 3 over x", []),
        ("x, x over x", []),
        ("sqrt(u), 1 over u", [1]),
        ("sqrt(u ** 2 - 1) * u, 0 over u", []),
    ],
)
def test_crossings_are_where_the_curves_meet_and_not_at_poles_or_gaps(drawn, argument, crossings):
    assert drawn(argument).crossings == pytest.approx(crossings, rel=1e-5)


def test_a_plot_says_what_it_shows(drawn):
    plot = drawn("day, budget over price")
    assert plot.summary == (
        "From price = $1.00 to $10.00, cost of a day goes from $12,288 to $122,880; budget stays at $50,000;"
        " cost of a day crosses budget at price = $4.07."
        " At price = $2.50, cost of a day is $30,720, budget is $50,000."
    )
    assert {"cross at $4.07", "price = $2.50", "cost of a day: $30,720"} <= {*plot.texts}


def test_a_bare_number_is_not_said_to_equal_itself(drawn):
    assert drawn("2 * x, 5 over x").summary == (
        "From x = 0 to 10, 2 × x goes from 0 to 20; 2 × x crosses 5 at x = 2.5. At x = 2, 2 × x is 4."
    )


def test_the_line_follows_the_curve_and_the_marker_sits_on_it(drawn):
    plot = drawn("x ** 2 over x", ":y: 0 to 100")
    left, top, right, bottom = plot.data("readout")["box"]
    [line] = plot.lines()
    middles = [((x1 + x2) / 2, (y1 + y2) / 2) for (x1, y1), (x2, y2) in pairwise(line)]
    for x, y in [*line, *middles, plot.data("drag")["at"]]:
        assert y == pytest.approx(bottom - (bottom - top) * ((x - left) / (right - left)) ** 2, abs=1)
    assert plot.data("drag")["at"][0] == pytest.approx(left + 0.2 * (right - left), abs=1)
    assert plot.data("drag")["tracks"][0]["settings"] == {"x": [step / 2 for step in range(21)]}


@pytest.mark.parametrize(
    "argument", ["1 / (x - 5) over x", "1 / (x - 3.3) over x", "1 / (x - 3.3) ** 2 over x"]
)
def test_a_pole_breaks_the_line_and_does_not_flatten_the_rest(drawn, argument):
    plot = drawn(argument, ":y: linear")
    bottom = plot.data("readout")["box"][3]
    assert len(plot.lines()) == 2
    ticks = [abs(float(text)) for text in plot.texts if re.fullmatch(r"-?[\d.]+", text)]
    assert max(ticks) <= 20
    assert all(0 < y <= bottom + 1 for line in plot.lines() for _, y in line)


def test_a_curve_beyond_any_axis_leaves_the_chart_and_does_not_level_off(drawn):
    (line,) = drawn("10 ** (60 * u) over u").lines()
    assert all(left[1] > right[1] for left, right in pairwise(line))


def test_a_narrow_peak_is_no_pole(drawn):
    assert "100" in drawn("1 / ((x - 3.3) ** 2 + 0.01) over x", ":y: linear").texts


def test_a_line_starts_where_its_values_do(drawn):
    plot = drawn("sqrt(u) over u")
    left, _, right, _ = plot.data("readout")["box"]
    assert plot.lines()[0][0][0] == pytest.approx((left + right) / 2, abs=1)
    assert "sqrt(u): n/a" in plot.texts


def test_a_whole_variable_is_drawn_and_dragged_at_whole_numbers(drawn):
    plot = drawn("ceil(L / PP) over PP", ":x: 1 to 4")
    assert len(plot.lines()[0]) == 4
    assert [row[2:4] for row in plot.data("readout")["rows"]] == [
        [f"PP = {stages}", [layers]] for stages, layers in enumerate(["80", "40", "27", "20"], start=1)
    ]
    assert "1.5" not in plot.texts


def test_a_plot_with_no_value_anywhere_says_why(drawn):
    assert drawn("ep.comms_time over B").summary == "A dense model has no experts to spread."


def test_impossible_states_are_left_out(drawn):
    assert [row[3] for row in drawn("axes * k over k", ":x: 1 to 2").data("readout")["rows"]] == [["1"], [""]]


@pytest.mark.parametrize(
    ("lines", "logs"),
    [
        (["B / DP over DP"], (True, True)),
        (["x ** 2 over x"], (False, False)),
        (["exp(2 * x) over x"], (False, True)),
        (["pipeline.bubble over microbatches", ":y: 0 to 100%"], (True, False)),
        (["B / DP over DP", ":x: linear", ":y: linear"], (False, False)),
        (["x over x", ":x: log", ":y: 1 to 10, log"], (True, True)),
    ],
)
def test_axes_are_logarithmic_where_that_suits_unless_the_author_says(spec_of, lines, logs):
    spec = spec_of(*lines)
    assert (spec.x.is_log, spec.y.is_log) == logs


def test_options_and_a_caption(page_of):
    options = [
        ":title: Two <b>",
        ":x: 1,000 to 4M",
        ":labels: a, b; {c}",
        ":colors: Blue, gray",
        ":unit: seconds",
    ]
    page = page_of(
        block("max(B, 1), 2 over B", *options, ":controls: price", ":name: mine", "", "A *caption*.")
    )
    plot = page.plots["plot-index--mine"]
    assert (plot.spec.x.low, plot.spec.x.high, plot.controls) == (1000, 4e6, ["price"])
    assert [curve[1:] for curve in plot.spec.curves] == [
        ("a, b", "compute", "seconds"),
        ("{c}", "residual", "seconds"),
    ]
    assert "<figcaption><p>A <em>caption</em>.</p>" in page.sections[0]
    assert "Two &lt;b&gt;" in page.sections[0]


@pytest.mark.parametrize(
    ("lines", "below", "cause"),
    [
        (["B"], 0, "EXPRESSION over VARIABLE"),
        (["B over Dp"], 0, "the nearest is “DP”"),
        (["B, dya over DP"], 0, "the nearest is “day”"),
        (["B over model"], 0, "is a menu"),
        (["B over day"], 0, "is a formula"),
        (["model over B"], 0, "is text"),
        (["B, 1,000 over B"], 0, "not 1,000"),
        (["1, 2, 3, 4, 5, 6, 7, 8, 9 over B"], 0, "up to 8 curves"),
        (["B over B", ":titel: x"], 1, "the nearest is “title”"),
        (["B over B", ":x: log", ":x: log"], 2, "already has"),
        (["B over B", ":title: a", ":x: 4M to 1M"], 2, "from a lower number"),
        (["B over B", ":x: 1M"], 1, "an axis reads"),
        (["x over x", ":x: 0 to 20"], 1, "outside"),
        (["x over x", ":y: 0 to 5, log"], 1, "above 0"),
        (["x, 1 over x", ":labels: one"], 1, "each of the 2 curves"),
        (["x over x", ":colours: purpel"], 1, "the nearest is “purple”"),
        (["x over x", ":controls: prise"], 1, "the nearest is “price”"),
        (["x over x", ":name: ../up"], 1, "small letters"),
        (["x over x", ":x: log", "", "Text {live}`nope`"], 3, "unknown name"),
    ],
)
def test_a_mistake_stops_the_build_at_its_line(page_of, lines, below, cause):
    with pytest.raises(InputError) as raised:
        page_of(block(*lines))
    assert f"a.md:{FIRST_LINE + below}: " in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["day, run.days over DP"], "dollars and days"),
        (["x over x", "y: log"], "an option reads"),
        (["x over x", "Caption.", ":y: log"], "before the caption"),
    ],
)
def test_a_likely_slip_is_a_warning(page_of, lines, cause):
    with collected_warnings() as warnings:
        page_of(block(*lines))
    assert [cause in warning.cause for warning in warnings] == [True]


@pytest.mark.parametrize("name", [name for name, one in VARIABLES.items() if not one.choices])
def test_a_curve_has_the_value_that_the_page_has_when_the_reader_sets_the_variable(name):
    """A plot takes short cuts to each state."""
    declared = {"defaults": {"model": "kimi-k3", "hardware": "h100", "numbers": "measured"}}
    sources = ["fsdp.floor", "tp.ratio", "ep.ratio", "cp.ratio", "pipeline.ratio", "memory.state", "run.days"]
    page = Page(PageSource("index", training_site(), declared=declared))
    scope = page.scope
    spec = plot_spec(page, f"{', '.join(sources)} over {name}", read_options("", Place(Path(), 1)))
    values_at = live_plot.Plot(scope, spec).sampler()
    for x in spec.stops[:: len(spec.stops) // 4 + 1]:
        moved = scope_of(TRAINING, declared)
        refused = any(remark.refused for remark in moved.change([(name, exact(x))]))
        expected = [None if refused else value_or_none(moved, moved.compile(one)[0]) for one in sources]
        assert values_at(x) == pytest.approx(expected), x


def test_too_many_plots_are_refused_at_the_first(page_of):
    with pytest.raises(InputError, match=f"a.md:{FIRST_LINE}: a page holds up to 100 plots"):
        page_of(block("x over x") * 101)


def test_each_plot_has_an_embed_named_for_what_it_shows(built):
    files = built(
        {"a.md": MATTER + block("day over price") + block("B / DP over DP") + block("B * DP over DP")}
    )
    names = ["plot-index--day-over-price", "plot-index--b-dp-over-dp", "plot-index--b-dp-over-dp-2"]
    assert re.findall('data-embed="(.*?)"', files["index.html"].decode()) == names
    frames = [files[f"embed/{name}.html"].decode() for name in names]
    assert "cost of a day is $30,720" in frames[0]
    assert re.findall(r'data-var="(\w+)"', frames[0]) == ["price", "DP"]


def test_in_a_session_a_plot_is_redrawn_as_if_afresh_and_only_when_it_must_be(page_of, monkeypatch):
    page = page_of(block("day, budget over price"), block("B / DP, fsdp.floor over DP"))
    manifest, both = json.loads(json.dumps(page.manifest()["engine"])), {"figures": [0, 1]}
    session = Session(TRAINING, manifest)
    shown = session.update(both)["figures"]
    assert all(svg in page.sections[0] for svg in shown.values())
    traced, trace = [], live_plot.Traced
    monkeypatch.setattr(
        live_plot, "Traced", lambda spec, *rest: traced.append(spec.variable) or trace(spec, *rest)
    )
    for name, text, stale, sampled in [
        ("price", "4", [0], []),
        ("DP", "64", [0, 1], ["price"]),
        ("hardware", "h100", [1], ["DP"]),
        ("x", "3", [], []),
        ("B_crit", "1M", [], []),
    ]:
        traced.clear()
        assert session.update({"actions": [{"set": [(name, text)]}]})["staleFigures"] == stale
        reply = session.update(both)
        assert traced == sampled
        shown |= reply["figures"]
        assert (
            shown
            == Session(TRAINING, manifest).update({"actions": [{"load": reply["link"].items()}], **both})[
                "figures"
            ]
        )


@pytest.mark.parametrize("seed", range(3))
def test_no_run_of_changes_leaves_a_plot_stale(page_of, seed):
    """A plot is kept until something that it has read changes, and what it reads depends on the state."""
    plotted = [
        ("fsdp.ratio if DP > 1 else cp.ratio over DP", ":x: 64 to 1024"),
        ("batch.steps, gpu.tp.ratio over B",),
        ("axes * k over k", ":x: 1 to 8"),
    ]
    settings = {"DP": ["1", "512"], "T": ["4k", "32k"], "B": ["1M", "8M"], "B_crit": ["1M", "2M"]}
    settings |= {"E": ["4", "64"], "gpu.TP": ["2", "4"], "hardware": ["h100", "tpu-v5p"]}
    manifest = json.loads(json.dumps(page_of(*(block(*lines) for lines in plotted)).manifest()["engine"]))
    session, shown, chance, every = (
        Session(TRAINING, manifest),
        {},
        random.Random(seed),
        {"figures": [0, 1, 2]},
    )
    for name in chance.choices(list(settings), k=20):
        reply = session.update({"actions": [{"set": [(name, chance.choice(settings[name]))]}], **every})
        shown |= reply["figures"]
        afresh = Session(TRAINING, manifest).update({"actions": [{"load": reply["link"].items()}], **every})
        assert shown == afresh["figures"], reply["link"]
