"""torchtitan's memory and traffic, against bytes that are counted by hand from its source."""

import pytest
from planner.sample_jobs import DEEPSEEK_16B

from shardwise import estimate
from shardwise.estimator.execution import AMONG_REPLICAS, AMONG_SHARDS
from shardwise.estimator.memory.activations import layer_activations
from shardwise.estimator.shards import tensor_split
from shardwise.estimator.workload import Workload
from shardwise.frameworks.torchtitan import FRAMEWORK

# LLaMA-3 8B: its width, its MLP's, its keys' (and its values'), and its parameters.
D, F, KV, VOCAB, LAYERS = 4096, 14336, 1024, 128256, 32
LAYER = 2 * D * D + 2 * D * KV + 3 * D * F + 2 * D
TABLE = VOCAB * D
PARAMS = LAYERS * LAYER + 2 * TABLE + D
LOG_SUM_EXP = 32 * 4


def run(model="llama-3-8b", hardware="h100", chips=64, seq_len=8192, batch=128, job=(), **layout):
    sizes = {"chips": chips, "seq_len": seq_len, "global_batch": batch, **dict(job)}
    layout = {"microbatch": 1, "recompute": "none", "framework": "torchtitan", **layout}
    result = estimate({"model": model, "hardware": hardware, **sizes, "layout": layout})
    assert result.framework == "torchtitan"
    return result


def kept(result):
    """Bytes for each token, in the model's last kind of layer."""
    checkpoints = FRAMEWORK.layers(result.job, result.layout).checkpoints
    return layer_activations(Workload(result.job), checkpoints, tensor_split(result.layout))[-1].kept


def recomputed(result):
    return FRAMEWORK.layers(result.job, result.layout).checkpoints[-1].recomputed


def moved(result, route):
    transfers = FRAMEWORK.transfers(result.job, result.layout)
    return [(one.bytes_each, one.each_microbatch) for one in transfers if one.route == route]


def selective(modules, **layout):
    return run(recompute="selective", recompute_modules=modules, **layout)


def test_without_remat_a_layer_keeps_what_eager_autograd_saves():
    norms = 2 * (4 + 4 + 2) * D  # two fp32 copies, and the output that the next matmul saves
    attention = 2 * (D + 2 * KV + D) + LOG_SUM_EXP + 64 * 8  # the last is RoPE's complex factors
    assert kept(run()) == norms + attention + 2 * 4 * F  # gate, up, SiLU and product


@pytest.mark.parametrize(
    ("modules", "elements"),
    [
        ("mlp_act", D + (D + 2 * KV) + D + D + 2 * F),  # input, QKV, attention, its projection, gate and up
        ("mlp", D + (D + 2 * KV) + D + D),
        ("qkv_proj mlp", 3 * D),
        ("qkv_proj out_proj mlp", 2 * D),
    ],
)
def test_a_policy_keeps_the_outputs_of_its_saved_regions(modules, elements):
    assert kept(selective(modules)) == 2 * elements + LOG_SUM_EXP


def test_full_remat_keeps_the_input_and_replays_even_the_last_matmul():
    assert kept(run(recompute="full", tp=4)) == 2 * D / 4
    assert {"core_attn", "mlp_down"} <= recomputed(run(recompute="full"))
    assert recomputed(selective("mlp")) == {"attn_norm", "attn_residual", "mlp_norm", "mlp_up", "mlp_act"}


def test_the_default_policy_keeps_both_gathered_inputs_unless_they_are_gathered_again():
    usual, again = selective("mlp_act", tp=4), selective("layernorm mlp_act", tp=4)
    assert kept(usual) - kept(again) == 2 * 2 * D
    assert again.time.tp > usual.time.tp


def test_layers_that_full_remat_does_not_cover_follow_the_default_policy():
    some = run(recompute="full", recompute_layers=12)
    assert some.memory.activations == 8192 * (12 * 2 * D + 20 * kept(selective("mlp_act")))


def test_context_parallelism_keeps_what_it_exchanged():
    plain = kept(selective("mlp_act"))
    assert kept(selective("mlp_act", cp=8)) - plain == 2 * (D + 2 * KV + D)  # Ulysses
    assert kept(selective("mlp_act", cp=16)) - plain == 2 * 16 * 2 * KV  # 8 KV heads are too few for it


def test_experts_keep_the_tokens_on_both_sides_of_the_exchange():
    attention = 2 * (D + (D + 2 * KV) + D + D) + LOG_SUM_EXP + 4 * 8  # and the router's scores
    policy = {"model": "mixtral-8x7b", "recompute": "selective"}
    assert kept(run(**policy, ep=8)) == attention + 2 * 2 * 2 * D
    assert kept(run(**policy)) == attention + 2 * 2 * D
    assert kept(run(**policy, ep=8, job={"routing_imbalance": 1.5})) == attention + 2 * 2 * 2.5 * D
    assert kept(run(**policy, ep=8, recompute_modules="moe_act")) == attention + 2 * 2 * (2 * D + 2 * F)


def test_the_peak_of_full_remat_is_the_reduction_of_the_heads_gradient():
    states = 16 * PARAMS / 64
    head = (2 + 4 + 4) * TABLE  # gathered, its fp32 gradient, and the flat copy of that
    stream = 8192 * D * (LAYERS * 2 + 8 + 2 + 2)  # the layers' inputs, the last norm, its output and gradient
    rope = LAYERS * 8192 * 64 * 8
    assert run(recompute="full").peak_memory_bytes == pytest.approx(states + head + stream + rope)


def test_one_microbatch_has_no_gradient_shards_beside_its_activations():
    assert selective("mlp_act").memory.gradients == 4 * PARAMS / 64
    assert selective("mlp_act", batch=64).memory.gradients == 0


def test_the_loss_holds_three_fp32_copies_of_the_logits_that_it_has():
    assert run(chunked_loss=False).memory.logits == 12 * 8192 * VOCAB
    assert run(seq_len=32768).memory.logits == 12 * 32768 / 8 * VOCAB


def test_a_pipeline_stage_holds_its_weights_and_gradients_whole():
    first = 8 * LAYER + TABLE
    memory = run(pp=4, schedule="1f1b").memory
    assert memory.weights == first * (4 / 16 + 2)
    assert memory.gradients == first * 4
    assert memory.optimizer == first * 8 / 16


def test_mxfp8_gathers_a_byte_and_two_scales_in_place_of_bf16():
    plain, quantized = (run(hardware="b200", zero=2, precision=one) for one in ("bf16", "fp8"))
    assert plain.memory.weights - quantized.memory.weights == LAYERS * (LAYER - 2 * D) * (1 - 2 / 32)


def test_bf16_adamw_halves_every_shard():
    plain, halved = run().memory, run(job={"optimizer": "adamw-bf16"}).memory
    assert (plain.weights, plain.optimizer) == (4 * PARAMS / 64, 8 * PARAMS / 64)
    assert (halved.weights, halved.optimizer) == (2 * PARAMS / 64, 4 * PARAMS / 64)


def test_offloading_takes_every_shard_off_the_chip():
    memory = run(offload="weights optimizer").memory
    assert memory.weights == memory.gradients == memory.optimizer == 0


def test_shards_are_rounded_up_to_whole_experts():
    expert, others = 3 * D * F, 2 * D * D + 2 * D * KV + 2 * D + 8 * D
    weights = run("mixtral-8x7b", chips=6, batch=6).memory.weights
    assert weights == pytest.approx(4 * (32 * 2 * expert + (32 * others + 2 * 32000 * D + D) / 6))


def test_more_shards_than_experts_are_rounded_up_to_whole_rows():
    others = 2 * D * D + 2 * D * KV + 2 * D + 8 * D
    weights = run("mixtral-8x7b", chips=3072, batch=3072).memory.weights
    rows = 2 * 5 * D + 2 * F  # 5 of 14,336 rows in two matrices, and 2 of 4,096 in the third
    assert weights == pytest.approx(4 * (32 * 8 * rows + (32 * others + 2 * 32000 * D + D) / 3072))


def test_gradients_are_priced_as_wide_as_they_are_sent():
    job = {"model": "llama-3-70b", "chips": 256, "seq_len": 4096, "batch": 256, "recompute": "full"}
    wide, narrow = (run(**job, zero=3, grad_dtype=dtype) for dtype in ("fp32", "bf16"))
    assert moved(wide, AMONG_SHARDS) == [(2, True), (2, True), (4, True)]
    assert moved(narrow, AMONG_SHARDS) == [(2, True)] * 3
    assert wide.time.dp > narrow.time.dp


def test_what_stays_gathered_moves_less_often():
    assert moved(run(zero=2), AMONG_SHARDS) == [(2, True), (4, True)]
    assert moved(run(pp=4), AMONG_SHARDS)[:2] == [(2, False), (4, False)]
    assert moved(run(replicas=8), AMONG_REPLICAS) == [(4, False)]


def test_deepseek_16b_fits_on_8_h100_as_it_does_in_a_published_run():
    """pytorch/torchtitan issue 1789 reports 73.3 GiB reserved, which is more than its tensors."""
    result = run(DEEPSEEK_16B, chips=8, seq_len=4096, batch=32, ep=8, microbatch=4, recompute="selective")
    assert result.fits
    assert 0.8 < result.peak_memory_bytes / (73.3 * 2**30) < 1


def test_older_selective_checkpointing_keeps_every_other_matmuls_output():
    older = run(recompute="selective", job={"software_date": "2026-07"})
    # The input, the queries, the values, attention's output, the gate and the last matmul's output.
    assert kept(older) == 2 * (D + D + KV + D + F + D) + LOG_SUM_EXP


def test_older_releases_leave_the_uncovered_layers_alone():
    some = run(recompute="full", recompute_layers=16, job={"software_date": "2025-06"})
    assert some.memory.activations == 8192 * 16 * (2 * D + kept(run()))


@pytest.mark.parametrize(("date", "chunked"), [("2024-12", False), ("2026-02", False), ("2026-09", True)])
def test_the_loss_is_chunked_only_in_releases_that_can(date, chunked):
    sizes = {"chips": 8, "seq_len": 8192, "global_batch": 8, "software_date": date}
    job = {"model": "llama-3-8b", "hardware": "h100", "framework": "torchtitan", **sizes}
    assert estimate(job).layout.chunked_loss is chunked


def test_an_older_pipeline_in_float8_holds_whole_weights_and_gradients():
    """benchmarks/llama3_h100_202412_torchtitan.md: it reserved 82.8 GB."""
    layout = {
        "tp": 8,
        "pp": 8,
        "cp": 4,
        "virtual_stages": 1,
        "zero": 3,
        "recompute": "full",
        "precision": "fp8",
    }
    result = run("llama-3-405b", "h200", 512, 131072, 16, {"software_date": "2024-12"}, **layout)
    assert result.memory.gradients == pytest.approx(4 * 405.9e9 / 64, rel=0.03)
    assert 0.8 < result.peak_memory_bytes / 82.8e9 < 1


def test_deep_ep_sets_aside_room_for_every_ranks_tokens():
    plain, deep = (
        run("qwen3-235b", ep=32, dispatcher=one, recompute="full") for one in ("alltoall", "deepep")
    )
    copies = 32 + 1 + 4  # it also sends one, and takes one from each of four nodes
    assert deep.peak_memory_bytes - plain.peak_memory_bytes == pytest.approx(copies * 8192 * 2 * 4096)


def test_deepseek_v4_keeps_all_four_streams_under_full_remat():
    """Saved regions also keep the experts' output, and attention's in a layer with an indexer."""
    full = run("deepseek-v4-pro", ep=64, recompute="full")
    assert kept(full) == pytest.approx(2 * ((4 + 1) * 7168 + 128 * 512))


@pytest.mark.parametrize(
    ("model", "job", "unchecked"),
    [("deepseek-v3", {}, False), ("kimi-k3", {}, True), ("deepseek-v3", {"software_date": "2026-02"}, True)],
)
def test_memory_that_no_trace_shows_is_unchecked(model, job, unchecked):
    result = run(model, job=job, ep=64)
    assert FRAMEWORK.memory_is_unchecked(result.job, result.layout) is unchecked


def test_a_compiled_loss_holds_the_logits_and_their_gradient_in_bf16():
    older = {"software_date": "2025-10", "torch_compile": "loss"}
    assert run(job=older).memory.logits == 4 * 8192 * VOCAB


def test_compiled_layers_and_async_tp_are_faster():
    eager, compiled, overlapped = (
        run("llama-3-70b", tp=8, recompute="full", job={"software_date": "2025-10", "torch_compile": parts})
        for parts in ("none", "model", ["model", "async_tp"])
    )
    assert compiled.step_time_s < eager.step_time_s
    assert overlapped.time.tp < compiled.time.tp


def test_a_compiled_run_of_release_0_3_fits_as_it_did():
    """pytorch/torchtitan pull request 3914 reports 187.4 GB reserved, and a step of 2.99 s."""
    older = {"software_date": "2026-07", "torch_compile": "model,loss"}
    result = run("llama-3-8b", "gb200", 4, 2048, 128, older, microbatch=32, recompute="selective")
    assert result.fits
    assert 0.85 < result.peak_memory_bytes / 187.4e9 < 1
    assert result.step_time_s == pytest.approx(2.99, rel=0.15)
