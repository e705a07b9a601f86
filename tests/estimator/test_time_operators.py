"""One operator's seconds, worked out by hand on a chip of 1e14 FLOP/s that streams 1e12 bytes/s."""

import pytest
from estimator.round_chip import CHIP, MODEL, MOE, workload
from pytest import approx

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.estimator.shards import TensorSplit, layer_widths
from shardwise.estimator.time.curves import AttentionCurve, MatmulCurve, curve_table, curves_of
from shardwise.estimator.time.operator_time import Kernels, matmul_time, operator_time

WHOLE = TensorSplit(tp=1, sequence_parallel=True, ep=1, expert_tp=1)


def timed(work, name, split=WHOLE, **kernels):
    layer, kernels = work.job.layers[0], Kernels(**{"tokens": 1000, "casts": 0.0, "trips": 0.0, **kernels})
    widths = layer_widths(work, layer, split, 1.0)
    return operator_time(work, layer.operators[name], widths, split, kernels)


def test_a_matmul_pays_for_latency_arithmetic_its_last_wave_and_its_operands():
    work = workload({"matmul": MatmulCurve(latency_s=5e-6, share=0.5, traffic=0.25, idle_outputs=1e5)})
    forward_s, backward_s, _ = matmul_time(work, rows=100, inputs=1000, outputs=2000)
    # 4e8 FLOPs at 5e13 take 8 µs. The idle outputs take 2 ns for each element of the contracted side.
    # A byte takes 0.25/1.25e12 s, and the matrix has 2e6 elements, the input 1e5 and the output 2e5.
    assert forward_s == approx(5e-6 + 8e-6 + 2e-9 * 1000 + 2e-13 * 2 * 2.3e6)
    input_gradient = 5e-6 + 8e-6 + 2e-9 * 2000 + 2e-13 * 2 * 2.3e6
    weight_gradient = 5e-6 + 8e-6 + 2e-9 * 100 + 2e-13 * (2 * 3e5 + (4 + 4) * 2e6)
    assert backward_s == approx(input_gradient + weight_gradient)


def test_fp8_doubles_the_rate_and_pays_for_its_casts():
    time = matmul_time(workload(constants={"quantized_rate": 0.8}), 100, 1000, 2000, casts=1.5)
    arithmetic_s = 4e8 / 1.6e14
    assert time == approx((arithmetic_s + 1.5 * 4e5 / 1e12, 2 * arithmetic_s + 1.5 * 8e5 / 1e12, 2))


def test_fp4_runs_at_its_own_peak():
    work = workload({"fp4_share": 0.5}, hardware={**CHIP, "C_fp4": 8e14}, layout={"precision": "fp4"})
    assert matmul_time(work, 100, 1000, 2000, casts=1e-12).forward_s == approx(4e8 / 4e14)


@pytest.mark.parametrize(("name", "contracted"), [("mlp_up", 1000), ("mlp_down", 1000), ("out_proj", 250)])
def test_tensor_parallelism_cuts_the_columns_of_one_matrix_and_the_rows_of_the_next(name, contracted):
    work = workload({"matmul": MatmulCurve(0.0, 1.0, 0.0, idle_outputs=1e6)})
    flops = 2 * 1000 * (1e6 if name == "out_proj" else 4e6) / 4
    assert timed(work, name, WHOLE._replace(tp=4)).forward_s == approx((flops + 2e6 * contracted) / 1e14)


@pytest.mark.parametrize(("ep", "imbalance"), [(1, 1.0), (4, 1.0), (4, 1.5)])
def test_a_grouped_matmul_pays_for_each_expert_that_the_chip_holds(ep, imbalance):
    work = workload({"grouped": MatmulCurve(latency_s=1e-5, share=0.8, traffic=0.5)}, model=MOE)
    routed, experts = 2000 * imbalance, 8 / ep
    moved = 2 * (experts * 1000 * 500 + routed * (1000 + 500))
    expected = experts * 1e-5 + 2 * routed * 1000 * 500 / 8e13 + 0.5 * moved / 1.25e12
    assert timed(work, "expert_up", WHOLE._replace(ep=ep), imbalance=imbalance).forward_s == approx(expected)


def test_sorting_tokens_moves_each_and_its_copies():
    work = workload(constants={"routing_passes": 3.0, "routing_launches": 20.0}, model=MOE)
    moved_s = 3 * 2 * 1000 * (1000 + 2 * 1000) / 1e12
    assert timed(work, "dispatch") == approx((moved_s, moved_s, 20))


def test_an_activation_reads_more_going_back_and_a_sum_does_not():
    assert timed(workload(), "mlp_act", trips=2.0) == approx((32e-6, 48e-6, 1))  # 4e6 in, 4e6 out
    assert timed(workload(), "mlp_residual", trips=2.0) == approx((12e-6, 12e-6, 1))  # 2e6 in, 1e6 out


ATTENTION = {
    "attention": AttentionCurve(
        1e-5, share=0.5, softmax_flops=200, idle_keys=100, idle_queries=4000, in_training=2
    ),
    "attention_backward": 3.0,
}


@pytest.mark.parametrize(("window", "keys", "edges"), [(0, 500, 1), (200, 180, 2)])
def test_fused_attention_pays_for_the_keys_that_its_mask_leaves(window, keys, edges):
    model = {**MODEL, "sliding_window": window, "sliding_layers": 4} if window else MODEL
    # 8,000 queries, and 500 FLOPs a score. The blocks on an edge are priced for heads of 128, at 512.
    flops = 8000 * (keys * (500 / 0.5 + 200) + edges * 100 * 512) + 4000 * keys * 500
    forward_s = 1e-5 + flops / 2e14
    assert timed(workload(ATTENTION, model=model), "core_attn")[:2] == approx((forward_s, 3 * forward_s))


def test_sparse_attention_that_only_masks_costs_as_much_as_full_attention():
    sparse = {"selected": 100, "index_heads": 2, "index_head_dim": 16}
    work = workload(model={**MODEL, "sparse": sparse, "attention_pattern": "I"})
    # Under a causal mask the mean token sees 500 of 1,000 keys, or 95 if it may see no more than 100.
    assert timed(work, "core_attn").forward_s == approx(8000 * 95 * 500 / 1e14)
    assert timed(work, "core_attn", masks_unselected=True).forward_s == approx(8000 * 500 * 500 / 1e14)


def test_unfused_attention_computes_and_moves_the_masked_scores_too():
    time = timed(workload(constants={"score_passes": 15.0}), "core_attn", flash_attention=False)
    assert time.forward_s + time.backward_s == approx(8e6 * (3 * 500 / 1e14 + 15 * 2 / 1e12))


def test_each_step_of_a_ring_merges_its_output():
    alone, in_ring = (timed(workload(), "core_attn", cp=cp) for cp in (1, 4))
    assert in_ring.forward_s - alone.forward_s == approx(3 * (4 + 4) * 1e6 / 1e12)


@pytest.mark.parametrize(
    ("date", "slower"), [("2031-01", 1), ("2026-08", 1), ("2024-08", 1.2), ("2023-08", 2 * 1.3)]
)
def test_attention_is_slower_with_age_and_before_its_chip_had_a_kernel(date, slower):
    work = workload(constants={"attention_ageing": 0.1, "untuned_attention": 2.0}, software_date=date)
    assert timed(work, "core_attn").forward_s == approx(slower * 8000 * 500 * 500 / 1e14)


def test_a_chip_without_tables_borrows_its_familys_and_keeps_its_own_efficiency():
    usual = curve_table()["h100"]["matmul"]["share"]
    assert curves_of(HARDWARE["h800"]).matmul.share == approx(usual)
    mi300x = HARDWARE["mi300x"]
    assert curves_of(mi300x).matmul.share == approx(usual * mi300x.eta_C / 0.73)
    assert curves_of(mi300x).gather.share == mi300x.eta_ici
    assert curves_of(load_hardware({"base": "h100", "eta_C": 0.365})).matmul.share == approx(usual / 2)


@pytest.mark.parametrize("change", [{"name": "mine"}, {"HBM": 1e12}], ids=["name", "memory"])
def test_a_new_name_or_more_memory_leaves_a_chips_curves_alone(change):
    for key, preset in HARDWARE.items():
        assert curves_of(load_hardware({"base": key, **change})) == curves_of(preset), key
