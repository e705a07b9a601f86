"""Groups on the cluster, routing, and what crosses between pods."""

from itertools import product
from math import comb

import pytest
from chapter.figures.diagram_tools import Drawing, boxes_of, drawn, words_of

from shardwise.chapter.figures.parts.cluster import draw_cluster
from shardwise.chapter.rooflines import routes
from shardwise.explorable.figure import to_svg
from shardwise.parallel.fabric import Fabric
from shardwise.parallel.mesh import Mesh

DEEPSEEK = "model=deepseek-v3&hardware=h100"


def cluster(domain, **degrees):
    fabric = Fabric(450e9, 50e9, domain, 0)
    return Drawing(to_svg(lambda canvas: draw_cluster(canvas, fabric, **degrees), "wide"))


def links(drawing):
    return {mark.get("data-route"): words_of(mark) for mark in drawing.having("route")}


def test_groups_are_the_axes_of_a_grid_with_tp_innermost():
    chips = [lights.split() for lights in cluster(8, tp=2, cp=2, dp=3, pp=2, ep=4).values("lights")]
    grid = [(tp, cp, dp, pp) for pp, dp, cp, tp in product(range(2), range(3), range(2), range(2))]
    assert len(chips) == len(grid)
    for one, other in product(range(24), repeat=2):
        differing = {axis for axis in range(4) if grid[one][axis] != grid[other][axis]}
        together = [differing <= {axis} for axis in range(4)] + [one // 4 == other // 4]
        assert [a == b for a, b in zip(chips[one], chips[other], strict=True)] == together


@pytest.mark.parametrize("domain", [4, 8, 72])
def test_a_group_stays_on_nvlink_exactly_when_no_two_members_are_in_different_domains(domain):
    fabric = Fabric(450e9, 50e9, domain, 0)
    for tp, dp, pp in product((2, 3, 8, 16), (2, 4, 9), (2, 5)):
        said, chips = links(cluster(domain, tp=tp, dp=dp, pp=pp)), tp * dp * pp
        per_domain = Mesh(fabric, chips).domain_chips
        for name, size, stride in (("TP", tp, 1), ("DP", dp, tp), ("PP", pp, tp * dp)):
            stays = all(
                rank // per_domain == (rank + stride) // per_domain
                for rank in range(chips)
                if rank // stride % size < size - 1
            )
            assert (said[name] == "stays on NVLink") == stays, (tp, dp, pp, name)


def test_the_next_pipeline_stage_is_drawn_however_far_away_it_is():
    drawing = cluster(8, tp=8, dp=64, pp=4)
    assert drawing.texts[:6] == [f"node {n}" for n in (1, 2, 3, 4, 5, 65)]
    assert [len(boxes_of(group)) for group in drawing.styled("mates", "on")] == [8, 5, 2]


@pytest.mark.parametrize(
    ("link", "said"),
    [
        (
            f"{DEEPSEEK}&TP=4&EP=64",
            "2,048 GPUs in 256 nodes. TP 4: stays on NVLink, inside one node. DP 512: crosses InfiniBand, "
            "2 in each of 256 nodes. EP 64: crosses InfiniBand, 8 in each of 8 nodes.",
        ),
        ("hardware=h100&TP=16", "TP 16: crosses InfiniBand, 8 in each of 2 nodes."),
        ("model=deepseek-v3&hardware=gb200&EP=64", "4,096 GPUs in 64 racks, 64 of 72 in each."),
        ("model=deepseek-v3&hardware=gb200&EP=64", "EP 64: stays on NVLink, inside one rack."),
        ("", "4,096 chips in 1 pod. TP 8: stays on ICI, inside one pod. DP 512: stays on ICI"),
        ("hardware=tpu-v5e", "DP 512: crosses scale-out, 32 in each of 16 pods."),
        ("TP=1", "TP 1: no traffic"),
        (f"{DEEPSEEK}&DP=2&TP=2", "EP 8 is more than the chips."),
    ],
)
def test_the_chapters_groups(link, said):
    assert said in drawn("nodes", link).summary


def test_the_chapter_places_576_gb200_as_the_planner_does_and_says_what_its_formulas_assume():
    said = drawn("nodes", "model=deepseek-v3&hardware=gb200&DP=576&TP=1&EP=64").summary
    assert said.startswith("576 GPUs in 8 racks.")
    assert "EP 64: some cross InfiniBand" in said
    assert said.endswith("inside one rack, which would take 9 racks and leave chips idle.")


def test_an_even_spread_says_how_many_full_racks_the_formulas_count():
    assert drawn("nodes", "hardware=gb200").summary.endswith("they would need 57 racks.")  # 4,096 / 72
    assert "formulas" not in drawn("nodes", "hardware=h100").summary


def reach(places, experts=256, used=8):
    return 1 - comb(experts - experts // places, used) / comb(experts, used)


def means(link):
    values = list(map(float, drawn("routing", link).values("mean")))
    return values[:3], values[3:]


@pytest.mark.parametrize(("EP", "nodes"), [(1, 1), (2, 1), (8, 1), (16, 2), (64, 8), (256, 32)])
def test_sampled_copies_agree_with_the_formula(EP, nodes):
    near, far = means(f"{DEEPSEEK}&EP={EP}")
    for (sampled, formula, book), places, others in ((near, EP, EP - nodes), (far, nodes, nodes - 1)):
        assert formula == pytest.approx(others * reach(places), rel=1e-5)
        assert book == pytest.approx(others * min(8 / places, 1), rel=1e-5)
        assert sampled == pytest.approx(formula, abs=0.15)  # three standard errors over 400 tokens


@pytest.mark.parametrize(("EP", "axes", "side"), [(8, 1, 8), (64, 2, 8), (64, 3, 4), (128, 3, 8)])
def test_on_a_torus_a_copy_goes_a_quarter_of_the_way_round(EP, axes, side):
    (sampled, formula, _), far = means(f"model=deepseek-v3&EP={EP}&axes={axes}")
    assert formula == 8 * side / 4
    assert sampled == pytest.approx(formula, rel=0.04)
    assert far == [0, 0, 0]


def test_a_token_crosses_once_to_each_node_and_fans_out_from_there():
    # Two experts a chip and four chips a node: chips 0, 2, 4, 5, 5 and 11.
    assert routes.copies(routes.ExpertPlacement(24, 12, 3), (1, 4, 8, 10, 11, 23)) == ([2, 5, 11], [4, 8])


@pytest.mark.parametrize("spread", [routes.ExpertPlacement(256, 64, 8), routes.ExpertPlacement(896, 100, 13)])
def test_the_mean_counts_the_copies_that_are_drawn(spread):
    tokens = routes.picks(spread.experts, 8)
    assert all(len(set(token)) == 8 for token in tokens)
    near, far = zip(*(map(len, routes.copies(spread, token)) for token in tokens), strict=True)
    assert routes.sample(spread, 8) == (len(tokens), sum(near) / len(tokens), sum(far) / len(tokens))


def test_each_token_has_a_curve_for_each_copy_that_it_reports():
    routing = drawn("routing", f"{DEEPSEEK}&EP=64")
    for says, route in zip(routing.values("says"), routing.styled("route"), strict=True):
        near, far = (path.get("d").count("Q") for path in route.findall("{*}path")[:2])
        assert says.endswith(f": {near} near copies, {far} far.")


def test_a_dense_model_routes_nothing():
    assert drawn("routing").summary == "A dense model has no experts to spread."


@pytest.mark.parametrize(
    ("link", "C", "chips", "rest"),
    [
        # TP moves 4·B·D/DP, FSDP 8·D·F/TP, and each chip its share of a domain's 8·D·F.
        ("DP=100&TP=4", 4.59e14, 400, [1.6e8 / 180e9, 4e7 / 360e9]),
        ("DP=4480&TP=4", 4.59e14, 17_920, [1.6e10 / 4480 / 180e9, 4e7 / 360e9, 1.6e8 / 8960 / 6.25e9]),
        ("hardware=h100&DP=100&TP=4", 9.9e14, 400, [1.6e8 / 450e9, 4e7 / 450e9, 1.6e8 / 8 / 50e9]),
        ("hardware=h100&DP=100&TP=8", 9.9e14, 800, [1.6e8 / 450e9, 1.6e8 / 8 / 50e9]),
    ],
)
def test_each_link_gets_its_own_time(link, C, chips, rest):
    bars = drawn("pods", f"B=2M&D=2000&F=10000&{link}").having("seconds")
    seconds = [float(bar.get("data-seconds")) for bar in bars]
    assert seconds == pytest.approx([8 * 2e6 * 2e7 / (chips * C), *rest], rel=1e-3)
    longest = max(float(bar.get("width")) for bar in bars)
    for bar, time in zip(bars, seconds, strict=True):
        assert float(bar.get("width")) == pytest.approx(max(longest * time / max(seconds), 1.5), abs=0.1)


def test_the_pods_verdict_turns_at_73_440_tokens_a_pod():
    assert drawn("pods", "DP=2240&B=147000").summary.endswith("pods hide behind the matmuls.")
    assert drawn("pods", "DP=2240&B=146000").summary.endswith("pods outlast the matmuls.")
    assert drawn("pods").summary.endswith("No gradients leave a pod.")
