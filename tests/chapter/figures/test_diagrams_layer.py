"""The layer, the shard grids, the scheme explorer and the ring, against sums done by hand."""

from itertools import pairwise

import pytest
from chapter.figures.diagram_tools import drawn, setup_at, words_of

from shardwise.chapter.figures.diagrams.ring import frames
from shardwise.chapter.rooflines.parallelism import dp, fsdp, mixed, tp
from shardwise.chapter.rooflines.transfers import transfers

# An activation is 2·B·D = 8 GB, and a matrix 2·D·F = 40 MB.
ROUND = "B=2M&D=2000&F=10000&DP=10&TP=4"


def test_the_layer_shows_each_arrays_shape_and_bytes_and_each_matmuls_flops():
    texts = drawn("layer", ROUND).texts
    assert texts[:15] == [
        *("In[B, D]", "2M × 2,000", "8 GB"),
        *("Win[D, F]", "2,000 × 10,000", "40 MB"),
        *("Tmp[B, F]", "2M × 10,000", "40 GB"),
        *("Wout[F, D]", "10,000 × 2,000", "40 MB"),
        *("Out[B, D]", "2M × 2,000", "8 GB"),
    ]
    assert texts[15:] == ["2·B·D·F = 8×10¹³ FLOPs"] * 2


def test_bytes_go_with_experts_held_and_flops_with_experts_used():
    layer = drawn("layer", f"model=mixtral-8x7b&{ROUND}")
    assert {"all 8: 320 MB", "all 2: 80 GB", "2·B·D·k·F = 1.6×10¹⁴ FLOPs"} <= set(layer.texts)
    assert layer.summary.endswith("A token uses k = 2 of E = 8 experts.")


def test_a_dimension_has_one_length_wherever_it_stands():
    sides = {
        array.get("data-array"): (float(array.get("height")), float(array.get("width")))
        for array in drawn("layer", ROUND).having("array")
    }
    (B, D), (_, F) = sides["In"], sides["Tmp"]
    assert sides == {"In": (B, D), "W_in": (D, F), "Tmp": (B, F), "W_out": (F, D), "Out": (B, D)}
    assert B > F > D


@pytest.mark.parametrize("layout", ["wide", "narrow"])
def test_each_chip_holds_one_shard_of_each_array_and_copies_make_up_the_rest(layout):
    shards = drawn("shards", ROUND, layout)
    chips = [set(lights.split()) for lights in shards.values("lights")]
    keys = shards.values("key")
    assert [sum(key in chip for key in keys) for chip in chips] == [4] * 8
    assert [sum(key in chip for chip in chips) for key in keys] == [8] + [2] * 4 + [4] * 2 + [1] * 8
    assert shards.summary.endswith(
        "In[B, D]: 8 GB a chip, 8 copies; In[B_DP, D]: 2 GB a chip, 2 copies; "
        "In[B, D_TP]: 4 GB a chip, 4 copies; In[B_DP, D_TP]: 1 GB a chip, 1 copy."
    )


@pytest.mark.parametrize(
    ("scheme", "cuts", "forward", "backward"),
    [
        ("dp", "In[B_DP, D], 800 MB a chip; W_in[D, F], 40 MB a chip; W_out[F, D],", [], [160]),
        ("fsdp", "In[B_DP, D], 800 MB a chip; W_in[D_DP, F], 4 MB a chip; W_out[F, D_DP],", [80], [80, 80]),
        (
            "tp",
            "In[B, D_TP], 2 GB a chip; W_in[D, F_TP], 10 MB a chip; W_out[F_TP, D],",
            [8e3] * 2,
            [8e3] * 2,
        ),
        (
            "mixed",
            "In[B_DP, D_TP], 200 MB a chip; W_in[D_DP, F_TP], 1 MB a chip; W_out[F_TP, D_DP],",
            [800, 20, 800],
            [800, 20, 20, 800],
        ),
    ],
)
def test_the_explorer_cuts_and_moves_what_each_scheme_does(scheme, cuts, forward, backward):
    explorer = drawn("explorer", f"{ROUND}&scheme={scheme}")
    assert cuts in explorer.summary
    sent = {"forward": [], "backward": []}
    for cell in explorer.having("sent"):
        amount, unit = words_of(cell).split()
        sent[cell.get("data-sent")].append(float(amount) * {"MB": 1, "GB": 1e3}[unit])
    assert sent == {"forward": forward, "backward": backward}


@pytest.mark.parametrize("link", ["", "model=kimi-k3", "DP=1", "TP=1"])
def test_the_listed_bytes_are_those_that_the_clocks_time(link):
    s = setup_at(link)

    def seconds(moves, axis, axes=1):
        return pytest.approx(sum(move.bytes for move in moves if move.axis == axis) / (axes * s.W_ici))

    assert dp.comms_seconds(s) == seconds(transfers(s, "dp")[1], "DP")
    assert fsdp.comms_seconds(s) == seconds(transfers(s, "fsdp")[0], "DP")
    assert tp.comms_seconds(s) == seconds(transfers(s, "tp")[0], "TP")
    assert mixed.fsdp_seconds(s) == seconds(transfers(s, "mixed")[0], "DP", axes=2)
    assert mixed.tp_seconds(s) == seconds(transfers(s, "mixed")[0], "TP")


def test_the_explorers_verdict_turns_at_the_floor():
    assert "It is compute-bound" in drawn("explorer", "DP=1000&B=2551000").summary
    assert "It is communication-bound" in drawn("explorer", "DP=1000&B=2549000").summary


def test_a_column_cut_by_dp_lights_by_dp_rank():
    keys = drawn("explorer", "scheme=mixed").values("key")
    w_in, w_out = keys[8:16], keys[16:24]
    assert w_in == [f"DP{row}TP{column}" for row in range(4) for column in range(2)]
    assert w_out == [f"DP{column}TP{row}" for row in range(2) for column in range(4)]


@pytest.mark.parametrize(("collective", "hops"), [("allgather", 3), ("reducescatter", 3), ("allreduce", 6)])
def test_the_rings_hops_carry_out_the_collective(collective, hops):
    """Follows the sends with sets of terms, so that a term counted twice or lost would show."""
    everyone = {0, 1, 2, 3}
    held = [{shard: {chip} for shard in range(4)} for chip in range(4)]
    if collective == "allgather":
        held = [{chip: everyone} for chip in range(4)]
    film = list(frames(collective))
    for frame in film[1:]:
        packets = [(chip, shard, held[chip][shard]) for chip, shard in enumerate(frame.sent)]
        for chip, shard, terms in packets:
            mine = held[(chip + 1) % 4].get(shard, set())
            assert not mine & terms
            held[(chip + 1) % 4][shard] = mine | terms
            if frame.phase == "ReduceScatter":
                del held[chip][shard]
        assert frame.terms == tuple(tuple(len(chip.get(shard, ())) for shard in range(4)) for chip in held)
    wanted = [[chip] if collective == "reducescatter" else range(4) for chip in range(4)]
    assert held == [dict.fromkeys(shards, everyone) for shards in wanted]
    ring = drawn("ring", f"collective={collective}")
    assert ring.values("steps") == [str(hops)]
    assert len(ring.having("travel")) == 4 * hops


def test_without_a_script_the_ring_shows_its_first_step_only():
    ring = drawn("ring", "collective=allreduce")
    for mark in ring.having("during"):
        assert ("off" in mark.get("class", "")) == (mark.get("data-during").split()[0] != "0")
    captions = [mark.get("data-during") for mark in ring.having("says")]
    assert all(int(after[0]) == int(before[0]) + 1 for before, after in pairwise(captions))
