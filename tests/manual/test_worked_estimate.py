"""The arithmetic of docs/estimator.md. Only fitted rates and operators' times come from the engine."""

import pytest
from manual.pages import ROOT, text_of
from pytest import approx

import shardwise
from shardwise.estimator.fitted import CONSTANTS, TIME_ERRORS
from shardwise.estimator.time.layer_time import head_cost, layer_times, microbatch_of
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise_site.training.measured.conformance_table import conformance_rows

LAYERS, WIDTH, KV_WIDTH, MLP_WIDTH, VOCAB = 32, 4096, 1024, 14_336, 128_256
CHIPS, NODES, TP, DP, SEQUENCES, LENGTH = 64, 8, 2, 32, 256, 8192
PEAK_FLOPS_PER_S, HBM, HBM_BYTES_PER_S = 990e12, 79.18 * 2**30, 3.35e12

MICROBATCHES, TOKENS = SEQUENCES // DP, SEQUENCES * LENGTH
LAYER = 2 * WIDTH * WIDTH + 2 * WIDTH * KV_WIDTH + 3 * WIDTH * MLP_WIDTH
TABLE = VOCAB * WIDTH
NORMS = (2 * LAYERS + 1) * WIDTH
HELD = (LAYERS * LAYER + 2 * TABLE) / TP + NORMS
LAYER_INPUT_BYTES = 2 * LENGTH * WIDTH
WEIGHT_FLOPS = 6 * (LAYERS * LAYER + TABLE)
# Scores and weighted values are two matmuls over the keys that a token sees.
ATTENTION_FLOPS = 6 * LAYERS * 2 * WIDTH * LENGTH / 2
CHIP_FLOPS = (WEIGHT_FLOPS + ATTENTION_FLOPS) * TOKENS / CHIPS

PROSE = " ".join(text_of(ROOT / "docs" / "estimator.md").rpartition("```")[2].partition("\n## ")[0].split())


@pytest.fixture(scope="module")
def result():
    job = {"model": "llama-3-8b", "hardware": "h100", "chips": CHIPS, "seq_len": LENGTH}
    layout = {"tp": TP, "microbatch": 1, "framework": "megatron"}
    return shardwise.estimate(job | {"global_batch": SEQUENCES, "layout": layout})


@pytest.fixture(scope="module")
def work(result):
    return Workload(result.job)


def assert_says(*phrases):
    assert [phrase for phrase in phrases if phrase not in PROSE] == []


def gb(size):
    return f"{size / 1e9:#.3g} GB"


def mb(size):
    return f"{size / 1e6:.3g} MB"


def ms(seconds):
    return f"{seconds * 1e3:.3g} ms"


def test_the_model():
    total = LAYERS * LAYER + 2 * TABLE + NORMS
    assert shardwise.count_model("llama-3-8b")["total_params"] == total
    assert_says(
        f"has {total / 1e9:.2f}B parameters",
        f"holds {HELD / 1e9:.2f}B",
    )


def test_memory(result):
    token_bytes = 2 * (4 * WIDTH + 2 * WIDTH + 2 * KV_WIDTH + 3 * MLP_WIDTH)
    buffers = 12 * LAYER_INPUT_BYTES, 2 * (LAYER + TABLE) / TP, 2 * LAYER_INPUT_BYTES
    parts = {
        "weights": 2 * HELD,
        "gradients": 4 * HELD,
        "optimizer": 12 * HELD / DP,
        "activations": token_bytes * LENGTH * LAYERS / TP,
        "logits": 2 * LENGTH * VOCAB / TP,
        "buffers": sum(buffers),
    }
    peak, limit = sum(parts.values()), (HBM - 3e9) / 1.05
    assert result.memory._asdict() == approx(parts)
    assert result.memory_limit_bytes == approx(limit)
    assert_says(*map(gb, (*parts.values(), peak, limit, limit - peak)))
    assert_says(f"{token_bytes / 1e3:.0f} kB", f"software {HBM / 1e9:.0f} GB")


def test_arithmetic(result):
    assert result.flops_per_step == approx(CHIPS * CHIP_FLOPS)
    assert_says(
        f"{WEIGHT_FLOPS / 1e9:.1f} GFLOP",
        f"{ATTENTION_FLOPS / 1e9:.2f} GFLOP",
        f"{TOKENS / 1e6:.2f}M tokens",
        f"{CHIP_FLOPS / 1e15:.2f} PFLOP",
        f"would take {CHIP_FLOPS / PEAK_FLOPS_PER_S:.2f} s",
    )


def test_compute(result, work):
    batch = microbatch_of(work, result.layout, framework_named("megatron").layers(result.job, result.layout))
    (layer,) = layer_times(work, batch)
    matmuls_s = MICROBATCHES * LAYERS * sum(half.matmuls for half in layer.sublayers)
    attention_s = MICROBATCHES * LAYERS * sum(half.attention for half in layer.sublayers)
    others_s = MICROBATCHES * LAYERS * sum(half.total for half in layer.sublayers) - matmuls_s - attention_s
    parts = matmuls_s, attention_s, others_s, MICROBATCHES * head_cost(work, batch).compute
    assert result.time.compute == approx(sum(parts), rel=1e-3)
    assert_says(
        *(f"| {part:.2f} s |" for part in parts),
        f"sustains {work.rates.matmul / 1e12:.0f} TFLOP/s",
        f"only {ATTENTION_FLOPS * TOKENS / CHIPS / attention_s / 1e12:.0f} TFLOP/s",
        f"the {sum(parts):.2f} s of `compute`",
    )


def test_tensor_parallel_traffic(result, work):
    pair, count, sent = work.mesh.group(TP), MICROBATCHES * (10 * LAYERS + 2), LAYER_INPUT_BYTES / TP
    each_s = sent / pair.W_inside + pair.latency_s + CONSTANTS.rendezvous_s
    exposed_s = count * each_s * (1 - CONSTANTS.activation_overlap)
    assert result.time.tp == approx(exposed_s)
    assert_says(f"{count:,} collectives of {mb(sent)}")
    assert_says(ms(count * each_s), f"fitted {CONSTANTS.activation_overlap:.0%}", ms(exposed_s))


def test_data_parallel_traffic(result, work):
    ring, moved = work.mesh.group(DP, TP), (4 + 2) * HELD
    transfer_s = moved * (1 - 1 / NODES) / (DP / NODES * ring.W_across)
    # Gradients and weights each travel in one bucket for each layer.
    latency_s = 2 * LAYERS * (ring.latency_s + (DP - 1) * CONSTANTS.ring_hop_s)
    exposed_s = (transfer_s + latency_s) * (1 - CONSTANTS.weight_overlap)
    assert result.time.dp == approx(exposed_s)
    assert_says(gb(moved), f"fitted {CONSTANTS.weight_overlap:.0%}")
    assert_says(ms(transfer_s + latency_s), ms(exposed_s))


def test_the_optimizer(result):
    gradients, update_bytes = 3 * 4 * HELD, 2 * 12 + 4 * 4 + 4 + 2
    moved = gradients + update_bytes * HELD / DP
    moving_s = moved / (0.8 * HBM_BYTES_PER_S)
    assert result.time.optimizer == approx(moving_s + CONSTANTS.step_overhead_s)
    assert_says(gb(moved), ms(result.time.optimizer))


def test_the_accuracy_page_gives_the_error_of_each_kind_of_job():
    page = text_of(ROOT / "docs" / "accuracy.md")
    assert [kind for kind, error in TIME_ERRORS.items() if f"| {kind} | {error:.0%} |" not in page] == []


def test_the_accuracy_page_gives_the_checks_by_the_frameworks():
    page = text_of(ROOT / "docs" / "accuracy.md")
    rows = [
        f"| {row.title} | {row.accepted} | {row.memory.runs} | {row.memory.mean:.1%} "
        f"| {row.memory.worst:.0%} | {row.memory_set_aside.mean:.1%} ({row.memory_set_aside.runs}) |"
        for row in conformance_rows()
        if row.key != "transformers"
    ]
    assert [row for row in rows if row not in page] == []


def test_stragglers_and_the_whole_step(result):
    time, error = result.time, TIME_ERRORS["dense models on GPUs"]
    stragglers_s = 3 * CONSTANTS.straggling * time.compute
    step_s = time.compute + time.tp + time.dp + time.optimizer + stragglers_s
    mfu = CHIP_FLOPS / PEAK_FLOPS_PER_S / step_s
    assert (result.step_time_s, result.mfu) == approx((step_s, mfu))
    assert_says(
        f"fitted {CONSTANTS.straggling:.2%}", ms(stragglers_s), f"step of {step_s:.2f} s", f"{mfu:.1%}"
    )
    likely = f"likely {step_s / (1 + error):.2f} s to {step_s / (1 - error):.2f} s"
    assert likely in text_of(ROOT / "docs" / "estimator.md")
