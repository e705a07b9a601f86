"""The scales, clipping, labels and bars that charts are made of."""

import pytest
from chapter.figures.chart_reading import Drawing, setup, span

from shardwise.chapter.figures.parts.sweep_cache import cached_sweep
from shardwise.explorable.drawing.bars import Segment, stacked_bar
from shardwise.explorable.drawing.geometry import Box, clamp_line, clip_line
from shardwise.explorable.drawing.labels import Labels, around
from shardwise.explorable.drawing.readout import CrosshairStop, add_readout
from shardwise.explorable.drawing.scales import Axis, Scale, powers_around
from shardwise.explorable.drawing.spans import spans_under
from shardwise.explorable.figure import Drawn, to_svg

BOX = Box(0, 0, 100, 100)


def drawn(paint):
    return Drawing(to_svg(lambda canvas: (paint(canvas), Drawn(100, "A drawing"))[1], "wide"))


@pytest.mark.parametrize(
    ("axis", "ticks"),
    [
        (Axis("", 0, 93), [0, 20, 40, 60, 80]),
        (Axis("", -0.3, 0.3), [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]),
        (Axis("", 1, 100, base=10), [1, 2, 5, 10, 20, 50, 100]),
        (Axis("", 3, 2e4, base=10), [10, 100, 1e3, 1e4]),
        (Axis("", 1e-6, 1e6, base=10), [1e-6, 1e-4, 1e-2, 1, 1e2, 1e4, 1e6]),
        (Axis("", 1, 4096, base=2), [1, 4, 16, 64, 256, 1024, 4096]),
        (Axis("", 0, 10, ticks=(3, 7, 11)), [3, 7]),
    ],
)
def test_ticks_are_round_and_keep_their_distance(axis, ticks):
    assert Scale(axis, 0, 300).ticks(40) == pytest.approx(ticks)


def test_a_logarithmic_scale_puts_zero_off_the_axis():
    scale = Scale(Axis("", 1, 100, base=10), 200, 0)
    assert scale.visible_pixels([1, 10, 100, 101, 0, None]) == pytest.approx([200, 100, 0, None, None, None])
    assert scale.clamped(0) == 200


def test_an_exact_power_does_not_widen_an_axis():
    assert powers_around(0.001, 1000, 0) == (0.001, 1000)
    assert powers_around(8, base=2) == (8, 16)


def test_a_line_that_leaves_and_returns_is_two_runs():
    runs = clip_line([(0, 50), (10, 30), (50, -50), (100, 50)], BOX)
    rounded = [[(round(x), round(y)) for x, y in run] for run in runs]
    assert rounded == [[(0, 50), (25, 0)], [(75, 0), (100, 50)]]
    assert clip_line([(0, 120), (100, 101)], BOX) == []


def test_a_held_line_follows_the_edge():
    assert clamp_line([(0, 150), (100, -50)], BOX) == [(0, 100), (25, 100), (75, 0), (100, 0)]


def test_a_window_can_open_and_close_between_two_samples():
    assert spans_under([1, 100], [[4, 0.04], [0.05, 5]], 1) == [pytest.approx([4, 20])]
    assert spans_under([1, 100], [[30, 0.3], [0.05, 5]], 1) == []


def test_labels_step_off_lines_and_each_other_until_no_room_is_left():
    def paint(canvas):
        labels = Labels(canvas, Box(0, 25, 60, 100))
        labels.avoid([(0, 35), (60, 35)])
        assert [labels.place("label", "small", around(30, 50)) for _ in range(4)] == [True] * 3 + [False]

    marks = list(drawn(paint).root)
    baselines = [float(mark.get("y")) for mark in marks]
    assert baselines[0] > 50 and baselines[1] >= baselines[0] + 15
    assert ["halo" in mark.get("class") for mark in marks] == [False, False, True]


def test_a_bar_that_outruns_its_axis_is_cut_and_marked():
    parts = [Segment("a", "compute"), Segment("b", "network"), Segment("c", "batch")]
    bar = drawn(lambda canvas: stacked_bar(canvas, Scale(Axis("", 0, 10), 0, 200), 0, 20, parts, [4, 9, 1]))
    assert [span(mark) for part in "abc" for mark in bar.marks(part=part)] == [(0, 80), (80, 200)]
    assert bar.root.findall(".//*[@class='line paper break']")


def test_a_readout_carries_any_text_as_text():
    name = """<b>it's "mine" &amp; more</b>"""
    chart = drawn(lambda canvas: add_readout(canvas, BOX, [(name, "")], [CrosshairStop(1, 2, name, [name])]))
    assert chart.reading(name) == {name: name}


def test_a_kept_sweep_follows_the_fabric_and_cannot_read_the_batch():
    runs = []
    alpha = cached_sweep(lambda s, axes: runs.append(axes) or s.C / (s.W_ici * axes))
    assert [alpha(setup(**changes), 1) for changes in ({}, {"B": 5}, {"W_ici": 9e10})] == [2550, 2550, 5100]
    assert len(runs) == 2
    with pytest.raises(AttributeError):
        cached_sweep(lambda s, _: s.B)(setup(), None)
