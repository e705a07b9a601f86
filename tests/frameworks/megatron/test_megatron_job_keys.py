"""The keys of a job that stand for Megatron-LM's flags: their price, their export and their import."""

import pytest
from planner.importing.run_files import imported
from pytest import approx

from shardwise import InputError, estimate, export, review
from shardwise.estimator.execution import AMONG_SHARDS
from shardwise.estimator.time.rates import MEMORY_RATE
from shardwise.frameworks.megatron import FRAMEWORK
from shardwise.frameworks.megatron.settings import MEGATRON_KEYS
from shardwise.job.load import load_job

D, F, KV, V, HEADS, LAYERS, TOKENS = 4096, 14336, 1024, 128256, 32, 32, 8192  # LLaMA-3 8B
MATRICES = LAYERS * (2 * D * D + 2 * D * KV + 3 * D * F)
PARAMETERS = MATRICES + 2 * V * D + (2 * LAYERS + 1) * D
JOB = {"model": "llama-3-8b", "hardware": "h200", "chips": 8, "seq_len": TOKENS, "global_batch": 8}
SCRIPT = """torchrun --nnodes 1 --nproc-per-node 8 pretrain_gpt.py --num-layers 32 --hidden-size 4096 \\
  --num-attention-heads 32 --vocab-size 32000 --seq-length 8192 --micro-batch-size 1 --global-batch-size 64 \\
  --position-embedding-type rope --max-position-embeddings 8192 \\
  --bf16 --tensor-model-parallel-size 2 --sequence-parallel --use-distributed-optimizer"""
NO_DROPOUT = "--attention-dropout 0 --hidden-dropout 0"
TE_LOSS = "--cross-entropy-loss-fusion --cross-entropy-fusion-impl te"


def spec(layout=None, **keys):
    return JOB | {"framework": "megatron", "layout": {"microbatch": 1, **(layout or {})}} | keys


def priced(layout=None, **keys):
    result = estimate(spec(layout, **keys))
    assert result.framework == "megatron", result.warnings
    return result


def streamed_bytes(slower, faster):
    return (slower.step_time_s - faster.step_time_s) * MEMORY_RATE * faster.job.hardware.W_hbm


def gather(result):
    return [one for one in FRAMEWORK.transfers(result.job, result.layout) if one.route == AMONG_SHARDS][-1]


@pytest.mark.parametrize(("fusion", "moved"), [("native", 40 - 10), ("none", 52 - 10)])
def test_megatrons_own_loss_keeps_fp32_logits_and_passes_over_them(fusion, moved):
    plain, fused = priced({"overlap": False}, cross_entropy_fusion=fusion), priced({"overlap": False})
    assert (plain.memory.logits, fused.memory.logits) == (6 * TOKENS * V, 2 * TOKENS * V)
    assert streamed_bytes(plain, fused) == approx(moved * TOKENS * V, rel=0.05)


def test_hidden_dropout_keeps_two_masks_in_a_layer():
    dropped, plain = priced({"overlap": False}, hidden_dropout=0.1), priced({"overlap": False})
    assert dropped.memory.activations - plain.memory.activations == 2 * LAYERS * TOKENS * D
    assert streamed_bytes(dropped, plain) == approx(6 * 2 * LAYERS * TOKENS * D, rel=0.1)


def test_a_recomputed_layer_keeps_no_mask():
    dropped, plain = (priced({"recompute": "full", "tp": 2}, hidden_dropout=rate) for rate in (0.1, 0))
    assert dropped.peak_memory_bytes - plain.peak_memory_bytes <= 2 * TOKENS * D / 2  # one layer's, rebuilt


@pytest.mark.parametrize(("flash_attention", "more"), [(True, 0), (False, 1 + 2)])
def test_only_unfused_attention_keeps_a_mask_and_a_copy_of_its_scores(flash_attention, more):
    dropped, plain = (
        priced({"flash_attention": flash_attention}, attention_dropout=rate) for rate in (0.1, 0)
    )
    assert dropped.memory.activations - plain.memory.activations == more * LAYERS * HEADS * TOKENS**2


def test_attention_dropout_slows_fused_attention():
    assert priced(attention_dropout=0.1).step_time_s > priced().step_time_s


@pytest.mark.parametrize("overlap", [True, False])
def test_tp_overlap_buys_time_with_twelve_buffers(overlap):
    on, off = (priced({"tp": 4, "overlap": overlap}, tp_comm_overlap=stated) for stated in (True, False))
    assert on.peak_memory_bytes - off.peak_memory_bytes == approx(12 * 2 * TOKENS * D)
    assert on.step_time_s < off.step_time_s


def test_a_step_waits_for_a_gather_that_is_not_overlapped():
    waiting, hidden = priced(overlap_param_gather=False), priced()
    assert (gather(waiting).overlapped, gather(hidden).overlapped) == (False, True)
    assert waiting.step_time_s > hidden.step_time_s


def test_fp8_param_gather_drops_the_bf16_matrices_and_gathers_one_byte():
    stored, plain = priced({"precision": "fp8"}, fp8_param_gather=True), priced({"precision": "fp8"})
    assert plain.memory.weights - stored.memory.weights == approx(2 * MATRICES)
    assert (gather(stored).bytes_each, gather(plain).bytes_each) == (1, 2)


def test_each_moment_has_its_own_width():
    result = priced(exp_avg_dtype="fp8", exp_avg_sq_dtype="bf16")
    assert result.memory.optimizer == approx((2 + 1 + 2) * PARAMETERS / 8)  # with the master's remainder


@pytest.mark.parametrize(
    ("keys", "module"), [({"attention_dropout": 0.1}, "core_attn"), ({"hidden_dropout": 0.1}, "mlp")]
)
def test_a_graph_does_not_replay_dropout(keys, module):
    result = priced({"cuda_graphs": True, "recompute_modules": [module]})
    assert "dropout" in FRAMEWORK.objection(load_job(spec(**keys)), result.layout).reason


@pytest.mark.parametrize(
    ("layout", "keys"),
    [
        ({}, {"cross_entropy_fusion": "none", "attention_dropout": 0.1, "hidden_dropout": 0.05}),
        (
            {"tp": 2},
            {"cross_entropy_fusion": "native", "tp_comm_overlap": False, "overlap_param_gather": False},
        ),
        ({"tp": 2, "overlap": False}, {"tp_comm_overlap": True}),
        (
            {"precision": "fp8"},
            {"fp8_param_gather": True, "exp_avg_dtype": "fp8", "exp_avg_sq_dtype": "bf16"},
        ),
        ({"precision": "fp8", "zero": 3}, {"fp8_param_gather": False}),
        ({}, {"tp_comm_overlap": False, "fp8_param_gather": True}),  # these change no flag in this layout
    ],
)
def test_an_export_imports_as_its_job(layout, keys):
    back = imported(export("megatron", [priced(layout, **keys)]))
    assert {key: back.job[key] for key in MEGATRON_KEYS if key in back.job} == keys
    assert back.ignored == []


def test_an_edited_flag_wins_over_the_comment():
    text = export("megatron", [priced(tp_comm_overlap=False)])
    edited = text.replace(
        "--tensor-model-parallel-size 1", "--tensor-model-parallel-size 2 --sequence-parallel"
    )
    back = imported(edited.replace("--overlap-grad-reduce", "--overlap-grad-reduce --tp-comm-overlap"))
    assert "tp_comm_overlap" not in back.job


def run(flags):
    return imported(f"{SCRIPT} {flags}").filled({"hardware": "h200"})


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("", {"cross_entropy_fusion": "none", "attention_dropout": 0.1, "hidden_dropout": 0.1}),
        (f"{NO_DROPOUT} --cross-entropy-loss-fusion", {"cross_entropy_fusion": "native"}),
        (f"{NO_DROPOUT} --cross-entropy-fusion-impl te", {"cross_entropy_fusion": "none"}),
        (
            f"{NO_DROPOUT} {TE_LOSS} --overlap-grad-reduce",
            {"tp_comm_overlap": False, "overlap_param_gather": False},
        ),
        (f"{NO_DROPOUT} {TE_LOSS} --fp8-format hybrid --fp8-param-gather", {"fp8_param_gather": True}),
        (f"{NO_DROPOUT} {TE_LOSS} --fp8-format e4m3 --fp8-recipe blockwise", {"fp8_param_gather": False}),
        (f"{NO_DROPOUT} {TE_LOSS} --exp-avg-sq-dtype fp16", {"exp_avg_sq_dtype": "fp16"}),
    ],
)
def test_a_run_gets_megatrons_defaults_for_the_flags_that_it_lacks(flags, keys):
    result = run(flags)
    assert {key: result.job[key] for key in MEGATRON_KEYS if key in result.job} == keys
    assert (result.not_understood, result.notes) == ([], [])


def test_a_review_turns_on_what_leaves_the_numerics_alone():
    first = review(run("--overlap-grad-reduce").job).changes[0]
    assert first.keys == {"cross_entropy_fusion": "te", "tp_comm_overlap": True, "overlap_param_gather": True}
    assert (first.remove, first.plan.job.hidden_dropout) == ((), 0.1)
    assert " ".join(first.add) == f"{TE_LOSS} --overlap-param-gather --tp-comm-overlap"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("cross_entropy_fusion", "yes"),
        ("hidden_dropout", 2),
        ("tp_comm_overlap", "x"),
        ("exp_avg_dtype", "int8"),
    ],
)
def test_a_bad_value_is_named(key, value):
    with pytest.raises(InputError, match=key):
        load_job(spec(**{key: value}))
