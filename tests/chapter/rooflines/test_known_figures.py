"""Figures worked out on paper, the slips that circulate in place of some, and the results that surprise."""

from decimal import Decimal

import pytest

from shardwise import InputError, bounds

DEEPSEEK_BATCH = 62_914_560
WIDE = {"F": 32_768}
SMALL_RUN = {"B": 3e6, "DP": 1024, "TP": 4}

# Each value is right to its last digit.
FIGURES = [
    ("llama-3-70b", "tpu-v5p", {"axes": 1}, "fsdp.floor", "2550.00"),
    ("llama-3-70b", "tpu-v5p", {"axes": 3}, "fsdp.floor", "850.00"),
    ("llama-3-70b", "h100", {"DP": 8}, "fsdp.floor", "2200.00"),
    ("llama-3-70b", "h100", {"DP": 512}, "fsdp.floor", "2475.00"),
    ("llama-3-70b", "b200", {"DP": 512}, "fsdp.floor", "5625.00"),
    ("llama-3-70b", "gb200", {"DP": 512}, "fsdp.floor", "2778"),
    ("llama-3-70b", "h800", {"DP": 512}, "fsdp.floor", "4950.00"),
    ("gpt-oss-120b", "h100", {"DP": 512}, "fsdp.floor", "79200.00"),
    ("llama-3-70b", "tpu-v5p", {"axes": 1}, "tp.max_degree", "11.24"),
    ("llama-3-70b", "tpu-v5p", {"axes": 3}, "tp.max_degree", "33.7"),
    ("llama-3-70b", "h100", {}, "tp.max_degree", "11.58"),
    ("llama-3-70b", "b200", {}, "tp.max_degree", "8.00"),
    ("llama-3-70b", "gb200", {}, "tp.max_degree", "10.32"),
    ("llama-3-70b", "tpu-v5p", WIDE, "mixed.floor", "99.2"),
    ("llama-3-70b", "tpu-v5p", WIDE, "mixed.gain", "8.6"),
    ("llama-3-70b", "tpu-v5p", {**WIDE, "B": 48_000, "DP": 16, "TP": 4}, "mixed.best_dp", "13.69"),
    ("llama-3-70b", "tpu-v5p", {}, "mixed.floor", "113.4"),
    ("llama-3-70b", "tpu-v5e", {}, "mixed.floor", "167.1"),
    ("llama-3-70b", "tpu-v5p", {}, "pods.floor", "73440.00"),
    ("llama-3-70b", "tpu-v5p", {"PP": 4, "microbatches": 8}, "pipeline.bubble", "0.27272727"),
    ("deepseek-v3", "h100", {"B": DEEPSEEK_BATCH, "EP": 8}, "ep.comms_time", "2.32"),
    ("deepseek-v3", "h800", {"B": DEEPSEEK_BATCH, "EP": 64}, "ep.comms_time", "2.61"),
    ("deepseek-v3", "gb200", {"B": DEEPSEEK_BATCH, "EP": 64}, "ep.comms_time", "0.237"),
    ("llama-2-13b", "tpu-v5p", {}, "model.params", "13.0e9"),
    ("llama-2-13b", "tpu-v5p", {}, "memory.state", "130e9"),
    ("llama-2-13b", "tpu-v5p", {"B": 16e6}, "memory.checkpoints", "42e12"),
    ("llama-2-13b", "tpu-v5p", {"B": 3e6, "DP": 4096, "TP": 1, "axes": 3}, "fsdp.min_batch", "3.48e6"),
    ("llama-2-13b", "tpu-v5p", SMALL_RUN, "mixed.floor", "235"),
    ("llama-2-13b", "tpu-v5p", SMALL_RUN, "mixed.best_dp", "1333"),
    ("llama-2-13b", "tpu-v5p", {**SMALL_RUN, "MFU": 0.4}, "run.step_time", "0.31"),
    ("llama-3-70b", "h100", {"tokens": 15e12, "DP": 512, "TP": 8, "MFU": 0.45}, "run.days", "40"),
    ("llama-3-70b", "tpu-v5p", {}, "model.params", "70.6e9"),
    ("llama-3-70b", "tpu-v5p", {}, "model.layer_params", "37.6e9"),
    # 2F/3α
    ("llama-3-70b", "tpu-v5p", {}, "mixed.gain", "7.5"),
    ("llama-2-13b", "tpu-v5p", {}, "mixed.gain", "3.6"),
    ("llama-3-70b", "h100", {"numbers": "measured"}, "fsdp.floor", "2126"),
    # 2 · 8/64 · 2,550, and 2 · 8,192 · 28,672 / 8,192
    ("llama-3-70b", "tpu-v5p", {"CP": 8}, "cp.floor", "637.50"),
    ("llama-3-70b", "tpu-v5p", {}, "attention.crossover", "57344.0"),
    # (2 + 896/2) / (2 + 16/2): a routed expert is half as wide as a shared one
    ("kimi-k3", "h100", {}, "model.sparsity", "45.000"),
    # Inside a node EP leaves the node's egress as it was; over 8 nodes it divides it by 8.
    ("gpt-oss-120b", "h100", {"EP": 8}, "ep.floor", "79200.00"),
    ("gpt-oss-120b", "h100", {"EP": 64}, "ep.floor", "9900.00"),
    # On a torus, 32 · 2,550 / 8. With all three axes, the weights give one up to EP.
    ("gpt-oss-120b", "tpu-v5p", {"EP": 8, "axes": 1}, "ep.floor", "10200.00"),
    ("gpt-oss-120b", "tpu-v5p", {"EP": 8, "axes": 3}, "ep.floor", "5100.00"),
    # The checklist. On v5p 488 tokens a chip are under 850 and under 1,275/2, but over 1,275/4.
    ("llama-3-70b", "tpu-v5p", {}, "check.tp", "4.00"),
    ("llama-3-70b", "tpu-v5p", {}, "check.floor", "159.375"),
    ("llama-3-70b", "h100", {}, "check.pp", "8.00"),  # 2,475 / 488 is 5.07, and 8 divides N
    ("gpt-oss-120b", "h100", {"B": 4096 * 10_000}, "check.ep", "64.00"),  # 9,900, where 32 gives 19,800
    # 4 · 7,168 · 983,040 bytes a copy, 7 copies, 50 GB/s
    ("deepseek-v3", "h800", {"B": DEEPSEEK_BATCH, "EP": 64}, "ep.book_comms_time", "3.946"),
]


@pytest.mark.parametrize(("model", "hardware", "variables", "name", "digits"), FIGURES)
def test_figure(model, hardware, variables, name, digits):
    half_a_digit = 10.0 ** Decimal(digits).as_tuple().exponent / 2
    assert bounds(model, hardware, **variables)[name] == pytest.approx(float(digits), abs=half_a_digit)


def test_the_13b_run_needs_the_mix():
    values = bounds("llama-2-13b", "tpu-v5p", **SMALL_RUN)
    assert (values["check.fsdp"], values["mixed.compute_bound"]) == (False, True)


def test_gemma_has_the_width_of_one_matrix_not_of_two():
    assert bounds("gemma-7b", "tpu-v5p")["tp.max_degree"] == pytest.approx(24_576 / 2550)


def test_the_h800_link_is_200_gigabytes_a_second():
    assert bounds(hardware="h800")["chip.ici"] == 200e9
    assert bounds(hardware="h800", numbers="measured")["chip.ici"] == pytest.approx(160e9)


@pytest.mark.parametrize("variables", [{"axes": 3}, {"M_TP": 2}])
def test_a_scheme_gets_no_more_axes_than_the_torus_has(variables):
    with pytest.raises(InputError, match="only 2 axes"):
        bounds(hardware="tpu-v5e", **variables)


def test_an_axis_given_to_tp_is_taken_from_fsdp():
    one, two = bounds(M_TP=1), bounds(M_TP=2)
    assert two["mixed.tp_time"] == pytest.approx(one["mixed.tp_time"] / 2)
    assert two["mixed.fsdp_time"] == pytest.approx(one["mixed.fsdp_time"] * 2)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_tp_inside_an_h100_node_does_not_shorten_the_weight_traffic(width):
    values = bounds(hardware="h100", DP=4096 // width, TP=width)
    assert values["mixed.fsdp_time"] == pytest.approx(4 * 8192 * 28_672 / 400e9)
    assert values["mixed.gain"] == pytest.approx(1)


def test_a_third_matrix_gives_tp_and_ep_half_as_much_headroom_again():
    """Three matrices of width F have the FLOPs and bytes of two of width 1.5·F."""
    two, three = bounds("deepseek-v3", "tpu-v5p", F=2048), bounds("deepseek-v3", "tpu-v5p", F=3072)
    assert three["tp.max_degree"] == pytest.approx(1.5 * two["tp.max_degree"])
    assert three["ep.ratio"] == pytest.approx(two["ep.ratio"] / 1.5)
    assert three["fsdp.floor"] == pytest.approx(two["fsdp.floor"])


def test_an_assumed_mfu_keeps_the_spec_peak():
    assert bounds(numbers="measured")["run.days"] == bounds(numbers="spec")["run.days"]


def test_the_best_split_is_one_that_the_chips_have():
    assert bounds(B=1e9, DP=16, TP=4)["mixed.best_dp"] == 64
    assert bounds(B=10, DP=16, TP=4)["mixed.best_dp"] == 1


def test_the_mix_falls_back_on_one_scheme_at_either_end():
    assert bounds(F=1024)["mixed.floor"] == pytest.approx(2550 / 2)  # no TP hides
    assert bounds(hardware="h100", DP=2, TP=4)["mixed.floor"] == 0  # TP alone carries all 8 GPUs


def test_tp_over_two_nodes_gives_each_the_tokens_of_both():
    values = bounds(hardware="h100", B=4096 * 1000, DP=256, TP=16)
    assert (values["pods.tokens"], values["pods.floor"]) == (16_000, 19_800)


def test_too_few_microbatches_leave_the_better_schedules_waiting():
    """One microbatch on 4 stages: interleaving gains nothing, and ZB-H1 takes 4 + 4 + 1 slots for 3."""
    values = bounds(PP=4, microbatches=1, chunks=2)
    assert values["pipeline.bubble"] == values["pipeline.interleaved_bubble"] == 3 / 4
    assert values["pipeline.split_bubble"] == pytest.approx(6 / 9)


def test_two_stages_of_one_node_each_need_no_weight_traffic():
    assert bounds(hardware="h100", B=1000, DP=2, TP=8)["check.pp"] == 2


def test_the_checklist_offers_no_pipeline_whose_own_hops_are_exposed():
    """The floor is 180,000, and 36 layers hide the hops of 2 · 36 · 11,520 / 45,000 = 18.4 stages."""
    assert bounds("gpt-oss-120b", "b200", DP=576, B=4608 * 10_000)["check.pp"] == 18
    assert bounds("gpt-oss-120b", "b200", DP=576, B=4608 * 9500)["check.pp"] is None


@pytest.mark.parametrize(
    ("model", "variables", "name"),
    [
        ("llama-3-70b", {}, "ep.comms_time"),
        ("deepseek-v3", {"EP": 257}, "ep.comms_time"),
        ("deepseek-v3", {"EP": 64, "DP": 32}, "ep.floor"),
        ("llama-3-70b", {"PP": 81}, "pipeline.bubble"),
        ("llama-3-70b", {"B": 1000}, "check.pp"),
    ],
)
def test_a_layout_that_cannot_exist_has_no_value(model, variables, name):
    assert bounds(model, "h100", **variables)[name] is None
