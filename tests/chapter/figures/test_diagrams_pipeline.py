"""The pipeline's timeline: what is drawn is what was run, and a reduced case says that it is one."""

import pytest
from chapter.figures.diagram_tools import Drawing, boxes_of, drawn

from shardwise.chapter.figures.parts.timeline import draw_timeline
from shardwise.explorable.drawing.canvas import SMALL_PX, text_width
from shardwise.explorable.figure import WIDTHS, to_svg
from shardwise.parallel import schedules

SCHEDULES = ["gpipe", "1f1b", "interleaved", "zero-bubble"]


@pytest.mark.parametrize(
    ("schedule", "ticks", "bubble", "held"),
    [
        ("gpipe", 33, "27.3%", [8, 8, 8, 8]),
        ("1f1b", 33, "27.3%", [4, 3, 2, 1]),
        ("interleaved", 28.5, "15.8%", [5.5, 4.5, 3.5, 2.5]),
        ("zero-bubble", 27, "11.1%", [4, 4, 4, 4]),
        ("dualpipe", 26, "7.69%", [5, 5, 5, 5]),
        ("dualpipev", 27, "11.1%", [4.5, 4.5, 4.5, 4.5]),
    ],
)
def test_four_stages_and_eight_microbatches(schedule, ticks, bubble, held):
    timeline = drawn("pipeline", f"schedule={schedule}")
    assert f"bubble as drawn {bubble}, most held {held[0]}" in timeline.texts
    assert list(map(float, timeline.values("held"))) == held
    # Every schedule shares GPipe's axis of 3·(8 + 3) ticks.
    width = float(timeline.styled("idle")[-1].get("width"))
    gpipe_width = float(drawn("pipeline", "schedule=gpipe").styled("idle")[-1].get("width"))
    assert width / gpipe_width == pytest.approx(ticks / 33, abs=1e-3)


def test_a_microbatch_goes_down_the_stages_and_comes_back_at_half_the_speed():
    flights = drawn("pipeline").styled("flight")
    assert len(flights) == 8
    forward, backward = (boxes_of(path) for path in flights[0].findall("{*}path"))
    tick = forward[1][0] - forward[0][0]
    assert [round((x - forward[0][0]) / tick) for x, _, _ in forward + backward] == [0, 1, 2, 3, 10, 8, 6, 4]
    assert [y for _, y, _ in forward] == sorted(y for _, y, _ in backward)


@pytest.mark.parametrize("layout", WIDTHS)
def test_a_reduced_case_gives_only_the_real_ones_numbers(layout):
    timeline = drawn("pipeline", "L=256&PP=256&microbatches=256", layout)
    # 255/511. The one drawn has 15/31, or 48.4%.
    assert timeline.texts[-4:] == [
        "Yours: 256 stages, 256 microbatches",
        "by formula, bubble 49.9%, most held 256",
        "Drawn smaller: 16 stages, 16 microbatches",
        "the same pattern, not to scale",
    ]
    assert not timeline.values("held")
    assert "Drawn smaller" in timeline.summary


@pytest.mark.parametrize("layout", WIDTHS)
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_any_size_is_bounded_and_keeps_the_height(schedule, layout):
    frames = set()
    for stages, microbatches, chunks in [(1, 1, 1), (1, 4096, 16), (256, 1, 4), (256, 4096, 4), (16, 32, 2)]:
        link = f"L=1024&schedule={schedule}&PP={stages}&microbatches={microbatches}&chunks={chunks}"
        timeline = drawn("pipeline", link, layout)
        assert 0 < sum(path.get("d").count("M") for path in timeline.styled("flight")[0].findall("{*}path"))
        assert sum(path.get("d").count("M") for path in timeline.styled("pass")) < 1600
        frames.add(timeline.root.get("viewBox"))
    assert len(frames) == 1


def test_more_stages_than_layers_is_no_pipeline():
    assert "L is only 80" in drawn("pipeline", "PP=128").summary
    assert "80 layers" in drawn("pipeline", "schedule=interleaved&PP=64").summary


def test_a_schedule_that_cannot_run_says_why():
    assert "even number of stages, not 3" in drawn("pipeline", "schedule=dualpipe&PP=3").summary
    assert "so 8, not 4" in drawn("pipeline", "schedule=dualpipev&microbatches=4").summary
    assert "128 chunks" in drawn("pipeline", "schedule=dualpipev&PP=64&microbatches=128").summary


def test_interleaving_one_chunk_is_1f1b():
    assert drawn("pipeline", "schedule=interleaved&chunks=1").summary == drawn("pipeline").summary


def planned(layout, *pipeline):
    return Drawing(to_svg(lambda canvas: draw_timeline(canvas, *pipeline), layout))


def test_a_case_that_was_not_run_gets_its_schedules_formulas():
    # 31/543, and for ZB-V 31 half-passes beside 3·512 whole ones.
    assert planned("wide", 32, 512, "gpipe").texts[-3] == "by formula, bubble 5.71%, most held 512"
    assert planned("wide", 32, 512, "zbv", 2).texts[-3] == "by formula, bubble 0.999%, most held 32"


@pytest.mark.parametrize("layout", WIDTHS)
@pytest.mark.parametrize("key", schedules.SCHEDULES)
def test_every_schedule_is_drawn_at_any_size_within_the_frame(key, layout):
    schedule = schedules.SCHEDULES[key]
    for chunks in {schedule.fewest_chunks, schedule.most_chunks or 12}:
        for stages, microbatches in [
            (1, 2),
            (2, 4),
            (3, 7),
            (16, 32),
            (64, 128),
            (5, 4096),
            (6, 130),
            (22, 90),
        ]:
            if schedule.problem(schedules.Pipeline(key, stages, microbatches, chunks)):
                continue
            timeline = planned(layout, stages, microbatches, key, chunks)
            assert timeline.summary.startswith(schedule.title)
            for text in timeline.root.iterfind(".//{*}text[@y='12.0']"):  # the legend
                assert float(text.get("x")) + text_width(text.text, SMALL_PX) <= WIDTHS[layout]


def test_a_v_turns_at_the_last_stage_and_keeps_chunks_apart_from_weight_gradients():
    paths = planned("wide", 2, 4, "zbv", 2).styled("flight")[0].findall("{*}path")
    rows = {path.get("class"): [y for _, y, _ in sorted(boxes_of(path))] for path in paths}
    top, bottom = rows["pass forward"]
    assert top < bottom
    assert rows["pass forward marked"] == rows["pass backward"] == [bottom, top]
    assert rows["pass backward marked"] == [top, bottom]
    assert len(rows["pass weights"]) == len(rows["pass weights marked"]) == 2
