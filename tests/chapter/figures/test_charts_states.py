"""What holds of the charts in any state, and that the map gives the checklist's answers."""

import re

import pytest
from chapter.figures.chart_reading import Drawing, number, setup
from chapter.rooflines.sample_states import setups, states, value

from shardwise.chapter.figures.parts import sweep
from shardwise.chapter.figures.parts.regions import least_batches
from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.variables import VARIABLES

MARKED = ("scaling", "roofline", "tp-limit", "split", "batch-sweep", "map", "expert-cost")
ADVICE = ("FSDP alone is enough", "needs TP", "needs EP", "its own traffic shows", "only a pipeline")


def checklists_answer(s):
    """An index into ADVICE."""
    if value(s, "check.fsdp"):
        return 0
    if value(s, "check.tp") is not None:
        return 1
    if s.B / s.N >= value(s, "check.floor"):
        return 2
    return 3 if value(s, "check.ep") is not None else 4


def test_each_border_of_the_map_is_where_the_checklist_changes_its_answer():
    seen = set()
    for s in setups()[::3]:
        (borders,) = least_batches(s, (s.N,))
        for batch in {border * side for border in borders if border for side in (0.999, 1.001)}:
            region = sum(batch < border for border in borders)
            assert checklists_answer(s.but(B=batch)) == region, (s.model_name, s.hardware_name, s.N, batch)
            seen.add(region)
    assert seen == {0, 1, 2, 3, 4}


def _covers(outline, x, y):
    """By counting the edges that a ray to the right crosses."""
    edges = zip(outline, outline[1:] + outline[:1], strict=True)
    return (
        sum(
            (ay > y) != (by > y) and x < ax + (y - ay) * (bx - ax) / (by - ay) for (ax, ay), (bx, by) in edges
        )
        % 2
    )


@pytest.mark.parametrize(
    ("settings", "region", "answer"),
    [
        ({"B": 8e6}, "FSDP alone", 0),
        ({}, "with TP", 1),
        ({"model": "deepseek-v3", "hardware": "gb200", "DP": 2, "B": 4e4}, "with EP", 2),
        ({"model": "deepseek-v3", "hardware": "h100", "B": 6e7}, "EP, not hidden", 3),
        ({"hardware": "h100", "DP": 768}, "a pipeline, or nothing", 4),
    ],
)
def test_the_marker_lies_in_the_region_that_the_checklist_names(settings, region, answer):
    chart, s = Drawing.of("map", **settings), setup(**settings)
    assert checklists_answer(s) == answer
    assert ADVICE[answer] in chart.summary
    assert chart.marker() == pytest.approx((s.N, s.B), rel=0.01)
    ground, *painted = [mark.get("data-region") for mark in chart.root.iterfind(".//*[@data-region]")]
    under = [name for name in painted if _covers(chart.pixels(region=name), *chart.spec("drag")["at"])]
    assert [ground, *under][-1] == region


def test_the_batch_sweep_marks_the_floors_that_the_text_quotes():
    checked = 0
    for s in setups()[::5]:
        if s.N <= 1:
            continue
        summary = Drawing(FIGURES["batch-sweep"].svg(s)).summary
        for name, quantity in (("FSDP alone", "mixed.fsdp_floor"), ("the best mix", "mixed.whole_floor")):
            floor = value(s, quantity) * s.N
            quoted = re.search(rf"{name} needs (\S+) token", summary)
            assert bool(quoted) == bool(floor)
            if 1 <= floor < 1e15:
                assert number(quoted[1]) == pytest.approx(floor, rel=0.006)
                checked += 1
    assert checked > 100


def test_markers_know_the_ends_of_their_variables():
    assert sweep.MOST == {name: VARIABLES[name].high for name in sweep.MOST}


@pytest.mark.parametrize("name", MARKED)
def test_a_marker_goes_to_the_stop_that_it_is_sent_to(name):
    moves = 0
    for state in states()[::13]:
        chart = Drawing(FIGURES[name].svg(setup_of(state)))
        if chart.root.find(".//*[@data-drag]") is None:
            continue
        for axis, track in enumerate(chart.spec("drag")["tracks"]):
            for stop in {0, len(track["pixels"]) // 2, len(track["pixels"]) - 1} if track["pixels"] else ():
                entries = [(variable, str(values[stop])) for variable, values in track["settings"].items()]
                moved = Drawing(FIGURES[name].svg(setup_of(state.with_all(entries)))).spec("drag")
                # An axis that had stretched to reach the marker may have shrunk.
                if moved["tracks"][axis] == track:
                    assert abs(moved["at"][axis] - track["pixels"][stop]) <= 1
                    moves += 1
    assert moves > 30


@pytest.mark.parametrize("name", [*MARKED, "memory", "overlap"])
def test_a_chart_keeps_its_height_and_has_a_readout_on_the_canvas(name):
    heights = set()
    for s in setups()[::7]:
        chart = Drawing(FIGURES[name].svg(s, "narrow"))
        if chart.root.find(".//*[@data-readout]") is None:
            assert name in ("split", "batch-sweep", "expert-cost")
            continue
        heights.add((chart.root.get("viewBox"), name == "map" and s.is_moe))
        spec = chart.spec("readout")
        left, top, right, bottom = spec["box"]
        assert 0 <= spec["start"] < len(spec["rows"])
        for x, _, heading, values, dots in spec["rows"]:
            assert heading and len(values) == len(spec["series"])
            assert left - 1 <= x <= right + 1
            assert all(top - 1 <= dot <= bottom + 1 for dot in dots if dot is not None)
        assert len(list(chart.root.iter())) < 250
    assert len(heights) == (2 if name == "map" else 1)  # a mixture of experts has a longer legend
