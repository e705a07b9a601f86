"""What the charts draw, read off against their ticks, equals what the formulas give by hand."""

from functools import partial
from math import comb, sqrt

import pytest
from chapter.figures.chart_reading import Drawing, span
from chapter.figures.diagram_tools import setup_at

from shardwise.chapter.figures.registry import FIGURES

near = partial(pytest.approx, rel=0.015)

# LLaMA-3 70B on v5p, with the default batch.
B, D, F, C, W = 2e6, 8192, 28672, 4.59e14, 1.8e11
ALPHA = C / W
both_layouts = pytest.mark.parametrize("layout", ["wide", "narrow"])


@both_layouts
def test_scaling_is_ideal_until_the_floor_then_flat(layout):
    chart = Drawing.of("scaling", layout, DP=4096)
    assert chart.height_at(100, series="FSDP") == near(100)
    assert chart.height_at(50_000, series="FSDP") == near(B / ALPHA)
    assert chart.height_at(50_000, series="ideal") == near(50_000)
    assert chart.rule("limit") == near(B / ALPHA)
    assert chart.marker() == near((4096, B / ALPHA))
    assert chart.reading("2,048 chips") == {
        "throughput": "784×",
        "share of ideal": "38.3%",
        "tokens a chip": "977",
    }


def test_scaling_falls_where_gpus_leave_their_node():
    # Inside a node of B200s the floor is 2,500 tokens; across nodes it is 5,625.
    chart = Drawing.of("scaling", hardware="b200", B=15_000)
    assert chart.height_at(7, series="FSDP") == near(15_000 / 2500)
    assert chart.height_at(100, series="FSDP") == near(15_000 / 5625)


@both_layouts
@pytest.mark.parametrize(
    ("settings", "floor"),
    [({}, 2550), ({"axes": 3}, 850), ({"model": "gpt-oss-120b", "hardware": "h100"}, 79_200)],
)
def test_the_rooflines_ridge_is_the_floor(layout, settings, floor):
    chart = Drawing.of("roofline", layout, B=256_000, **settings)
    assert chart.rule("floor") == near(floor)
    assert chart.height_at(floor / 10, series="slope") == near(0.1)
    assert chart.height_at(floor * 2, series="roof") == near(1)
    assert chart.marker() == near((500, 500 / floor))


def test_one_chip_has_no_ridge():
    chart = Drawing.of("roofline", DP=1, B=100)
    assert not chart.marks(series="slope")
    assert chart.marker() == near((100, 1))


@pytest.mark.parametrize("batch", [1e4, B, 1e9])
def test_tps_lines_cross_at_one_degree_whatever_the_batch(batch):
    chart = Drawing.of("tp-limit", B=batch)
    limit, traffic = F / ALPHA, 4 * batch * D / W
    assert chart.rule("limit") == near(limit)
    for colour in ("compute", "network"):
        assert chart.height_at(limit, series=colour) == near(traffic)
        assert chart.height_at(limit, series=f"{colour}, smaller batch") == near(traffic / 10)
    assert chart.marker() == near((8, 4 * batch * D * F / (8 * C)))
    assert chart.reading("TP 1")["traffic"] == "0 s"


def test_tps_traffic_steps_up_at_the_edge_of_a_node():
    chart = Drawing.of("tp-limit", hardware="b200")
    assert chart.rule("domain") == chart.rule("limit") == near(8)
    assert chart.height_at(4, series="network") == near(4 * B * D / 900e9)
    assert chart.height_at(16, series="network") == near(4 * B * D / 400e9)


@both_layouts
def test_the_splits_window_and_best_point(layout):
    chart = Drawing.of("split", layout)
    (window,) = chart.marks(mark="window")
    assert [chart.x(edge) for edge in span(window)] == near([ALPHA * 4096 / (2 * B), F / ALPHA])
    best_dp = sqrt(B * 4096 * 2 / F)
    assert chart.dot(mark="best") == near((4096 / best_dp, 4 * B * D / (best_dp * W)))
    assert chart.height_at(2, series="FSDP traffic") == near(4 * D * F / (2 * 2 * W))
    assert chart.marker() == near((8, 4 * B * D / (512 * W)))
    assert "TP 4 to 8 hide" in chart.summary


@both_layouts
def test_every_row_of_the_board_gives_its_degrees(layout):
    svg = FIGURES["board"].svg(setup_at("hardware=h100"), layout)
    assert "512 × 8 in 512 nodes" in svg and svg.count('data-sym="DP"') == 2


def test_the_roof_at_measured_rates_is_not_called_the_peak():
    summary = Drawing.of("roofline", hardware="mi300x", numbers="measured").summary
    assert "100% of measured" in summary and "peak" not in summary


def test_a_small_batch_closes_the_window():
    chart = Drawing.of("split", B=400_000)  # the mix needs 113.4 × 4,096 = 464,000
    assert not chart.marks(mark="window")
    assert "no whole split" in chart.summary


def test_every_split_on_offer_keeps_the_chips_and_divides_the_heads():
    settings = Drawing.of("split", model="llama-2-13b", DP=20, TP=3).spec("drag")["tracks"][0]["settings"]
    assert settings["TP"] == [1, 2, 4, 5, 10, 20]  # those that divide both 60 chips and 40 heads
    assert {dp * tp for dp, tp in zip(settings["DP"], settings["TP"], strict=True)} == {60}


@both_layouts
def test_the_batch_sweeps_floors_and_slopes(layout):
    chart = Drawing.of("batch-sweep", layout)
    # TP hides up to 11.2 chips, so the widest whole TP is 8. It divides FSDP's traffic on the other two axes.
    floors = {"FSDP alone": 4096 * ALPHA / 3, "the best mix": 4096 * ALPHA / (2 * 8)}
    for name, floor in floors.items():
        assert chart.dot(floor=name) == near((floor, 1))
    assert chart.height_at(floors["FSDP alone"] / 4, ratio="FSDP alone") == near(4)
    assert chart.height_at(floors["the best mix"] / 4, ratio="the best mix") == near(2)  # with TP 16
    assert chart.height_at(B, ratio="TP alone") == near(4096 * ALPHA / (3 * F))
    assert chart.height_at(B, series="compute") == near(4 * B * D * F / (4096 * C))
    assert chart.marker()[0] == near(B)
    assert "only the best mix hides" in chart.summary


def test_the_batch_sweep_judges_whole_splits_and_names_a_lone_schemes_axes():
    """A TP of 10.8 would hide at this batch, but 512 × 8 needs 652,800 tokens."""
    assert "none of the three hides" in Drawing.of("batch-sweep", B=500_000).summary
    assert "with TP alone, 3 axes, traffic takes 0.474×" in Drawing.of("batch-sweep", DP=1, TP=16).summary


@pytest.mark.parametrize("batch", [3e4, 1.7e5, 9e5, 4e6, 3e7])
def test_the_best_mix_on_gpus_is_the_best_whole_split(batch):
    def slower(tp):
        weights = 4 * D * F / max(400e9, tp * 50e9) if tp < 4096 else 0
        return max(weights, 4 * batch * D * tp / 4096 / (450e9 if tp <= 8 else 400e9) * (tp > 1))

    chart, widths = Drawing.of("batch-sweep", hardware="h100"), (1, 2, 4, 8, 16, 32, 64)  # of 64 heads
    assert chart.height_at(batch, series="the best mix") == near(min(map(slower, widths)))


def test_a_few_chips_need_no_batch_since_tp_alone_hides():
    chart = Drawing.of("batch-sweep", DP=2, TP=4)
    assert not chart.marks(floor="the best mix")
    assert chart.marks(floor="FSDP alone")


def test_the_experts_round_trip_and_floor():
    chart = Drawing.of("expert-cost", model="deepseek-v3", hardware="h100", EP=64)
    per_copy = 990e12 / (9 * 2048 * 50e9)
    exact = 7 * (1 - comb(224, 8) / comb(256, 8)) * per_copy
    assert chart.marker() == near((64, exact))
    assert chart.height_at(64, series="the book’s rule") == near(7 * per_copy)
    assert chart.dot(mark="floor") == near((64, (256 / (64 * 50e9) + 1 / 400e9) * 990e12 / 9))
    assert chart.height_at(4, series="tokens") == near(B / 512)
    assert [chart.x(float(edge.get("d")[1:].split()[0])) for edge in chart.marks(mark="domain")] == near(
        [8, 8]
    )


def test_experts_are_compute_bound_only_if_tokens_and_weights_both_hide():
    mixtral = partial(Drawing.of, "expert-cost", model="mixtral-8x7b", hardware="h100")
    assert "tokens and weights hide" in mixtral(B=2e7).summary
    assert "the weights are exposed" in mixtral(B=2e6).summary  # 3,906 tokens against a floor of 9,900


def test_the_tokens_and_the_weights_share_the_axes_of_a_torus():
    """The weights take two of three axes, so the group is a line of 8: c = 8 × 8 / 4 against kF/α."""
    chart = Drawing.of("expert-cost", model="deepseek-v3", axes=3, TP=1, B=4e6)
    assert chart.marker() == near((8, 16 * ALPHA / (9 * 2048)))
    assert "the tokens are exposed" in chart.summary


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("expert-cost", {}, "A dense model has no experts"),
        ("split", {"DP": 1, "TP": 1}, "One chip cannot be split"),
        ("batch-sweep", {"DP": 1, "TP": 1}, "One chip sends nothing"),
    ],
)
def test_a_chart_without_meaning_says_why(name, settings, reason):
    assert Drawing.of(name, **settings).summary.startswith(reason)


def test_memory_bars_are_in_proportion_to_the_hbm_line():
    chart = Drawing.of("memory", param_bytes=16, DP=64, TP=2, HBM="400e9")
    parts = {
        row: {mark.get("data-part"): span(mark) for mark in chart.marks(row=row)[0] if mark.get("data-part")}
        for row in ("DP (ZeRO-0)", "ZeRO-2", "FSDP + TP")
    }
    origin = parts["ZeRO-2"]["weights"][0]
    bytes_per_px = 400e9 / (chart.pixels(mark="HBM")[0][0] - origin)
    params, checkpoints = 70.55e9, 2 * 80 * B * (D + 2 * F)
    for row, state in (("DP (ZeRO-0)", 16 * params), ("ZeRO-2", (2 + 14 / 64) * params)):
        start, end = parts[row]["checkpoints"]
        assert ((start - origin) * bytes_per_px, (end - start) * bytes_per_px) == near(
            (state, checkpoints / 64)
        )
    assert (parts["FSDP + TP"]["checkpoints"][1] - origin) * bytes_per_px == near(
        (16 * params + checkpoints) / 128
    )
    assert [text for text in chart.texts if text[0] in "✓✗"] == ["✗ too big"] * 3 + ["✓ fits"] * 2


def _length(marks):
    return sum(end - start for start, end in map(span, marks))


@pytest.mark.parametrize(("scheme", "waits"), [("fsdp", 3), ("dp", 1)])
def test_exposed_traffic_is_idle_compute(scheme, waits):
    chart = Drawing.of("overlap", scheme=scheme, B=512 * 850)  # a third of the floor
    idle = chart.marks(mark="idle")
    exposed = chart.marks(part="exposed traffic")[:-1]  # the last is the legend's
    assert len(idle) == waits
    assert _length(exposed) == near(_length(idle))
    assert _length(idle) == pytest.approx(2 * _length(chart.marks(part="matmuls")), rel=0.03)


def test_hidden_traffic_leaves_no_gap():
    chart = Drawing.of("overlap", scheme="mixed")
    assert not chart.marks(mark="idle")
    weights, activations = (_length([mark]) for mark in chart.marks(part="hidden traffic")[:2])
    matmul = _length(chart.marks(part="matmuls")[:1])
    assert (weights / matmul, activations / matmul) == near((ALPHA * 512 / (2 * B), 8 * ALPHA / F))
