"""Each kind of file, alone and with others."""

import json

import pytest
from planner.importing.run_files import (
    CONFIG,
    DEEPSPEED,
    JOB,
    MEGATRON_LOG,
    NCCL,
    RECIPE,
    SCRIPT,
    TITAN_LOG,
    TOML,
    XPK,
    YML,
    chosen,
    imported,
)  # fmt: skip

from shardwise import InputError, estimate
from shardwise.estimator.stages import chunk_layers
from shardwise_site.cli import main


def test_a_slurm_script_gives_a_whole_job_with_its_lines():
    result = imported(SCRIPT)
    assert result.missing == []
    assert chosen(result, "hardware", "chips", "tp", "pp", "dp") == ("h100", 32, 2, 4, 4)
    assert chosen(result, "virtual_stages", "schedule", "zero") == (24 // (4 * 2), "interleaved", 1)
    assert chosen(result, "recompute", "recompute_modules") == ("selective", ["core_attn"])
    sizes = {"layers": 24, "hidden": 2048, "ffn": 5504, "heads": 16, "vocab": 32000}
    assert sizes.items() <= result.job["model"].items()
    assert result.job["tokens"] == 1000 * 256 * 4096
    assert result.ignored == ["--fp32-residual-connection"]
    assert result.sources["layout.tp"] == ("file0", 4, "--tensor-model-parallel-size 2")
    assert result.sources["layout.pp"].line == 10
    assert result.sources["layout.cp"] == (None, None, "the default in Megatron-LM")
    assert estimate(result.ignoring("fp32-residual-connection").job).layout.chips == 32


def test_megatrons_defaults_are_those_of_gpt_2():
    flags = "--num-layers 2 --hidden-size 768 --num-attention-heads 12 --max-position-embeddings 1024"
    result = imported(f"python pretrain_gpt.py {flags} --batch-size 4 --checkpoint-activations --fp16")
    assert result.missing == ["hardware", "chips", "seq_len", "global_batch", "model.vocab"]
    result = result.filled({"model.vocab": "50257", "chips": 8})
    model = result.job["model"]
    assert (model["ffn"], model["gated"], model["tied_embeddings"], model["positions"]) == (
        3072,
        False,
        True,
        1024,
    )
    assert chosen(result, "global_batch", "zero", "recompute", "flash_attention") == (32, 0, "full", False)


@pytest.mark.parametrize(
    ("flags", "layers"),
    [
        ("--decoder-first-pipeline-num-layers 3 --decoder-last-pipeline-num-layers 5", [3, 8, 8, 5]),
        ("--pipeline-model-parallel-layout 'Et*4|(t*7|)*2,t*6L'", [4, 7, 7, 6]),
        (
            "--num-layers 22 --account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split",
            [5, 6, 6, 5],
        ),
    ],
)
def test_uneven_pipelines(flags, layers):
    result = imported(SCRIPT.replace("--num-layers-per-virtual-pipeline-stage 2", flags))
    priced = estimate(result.ignoring("fp32-residual-connection").job)
    assert list(chunk_layers(priced.job, priced.layout)) == layers


def test_too_few_gpus_for_the_degrees_are_asked_for():
    result = imported(SCRIPT.replace("--nodes=4", "--nodes=1").replace("TP:-2", "TP:-4"))
    assert result.missing == ["chips"]
    assert "multiple of 16" in result.notes[0]
    assert chosen(result.filled({"chips": 64}), "dp") == (4,)


def test_a_log_gives_the_steady_step_and_the_highest_peak():
    result = imported(SCRIPT, MEGATRON_LOG)
    assert result.measured == {"step_time_s": 2.5, "peak_memory_bytes": 30 * 2**30}
    assert result.sources["measured.step_time_s"][:2] == ("file1", 4)
    assert result.calibration() == [{"job": result.job, "measured": result.measured}]


def test_a_piece_of_a_log_promises_no_defaults():
    result = imported(MEGATRON_LOG)
    assert result.job == {"global_batch": 256, "framework": "megatron"}
    assert "layout.tp" in result.missing


def test_the_warm_up_is_no_step_time_and_an_oom_is_seen():
    result = imported(MEGATRON_LOG.split("\n")[0] + "\ntorch.OutOfMemoryError: CUDA out of memory. Tried to")
    assert result.measured == {"out_of_memory": True}


def test_a_config_supplies_the_vocabulary_but_not_another_model():
    script = SCRIPT.replace("--vocab-size 32000", "")
    assert imported(script).missing == ["model.vocab"]
    assert imported(script, CONFIG).job["model"]["vocab"] == 50000
    other = imported(script, CONFIG.replace("24", "12"))
    assert other.missing == ["model.vocab"]
    assert any("another model" in note for note in other.notes)


def test_torchtitans_rate_becomes_a_step_time():
    result = imported(TOML, TITAN_LOG)
    assert chosen(result, "model", "hardware", "chips", "dp", "replicas") == (
        "llama-3-70b",
        "h200",
        128,
        32,
        2,
    )
    assert chosen(result, "global_batch", "microbatch", "zero", "recompute") == (128, 4, 3, "full")
    assert result.measured == {"step_time_s": 128 * 8192 / (1024 * 128), "peak_memory_bytes": 60 * 2**30}
    assert result.sources["layout.tp"].line == 12


def test_a_command_overrides_the_toml():
    result = imported(
        "./run_train.sh --training.local-batch-size 1 --parallelism.pipeline_parallel_degree=2", TOML
    )
    assert chosen(result, "microbatch", "pp", "chips", "tp") == (1, 2, 256, 4)


def test_a_recipe_is_followed_and_not_run():
    result = imported(RECIPE)
    assert result.job["model"]["hidden"] == 5120
    assert chosen(result, "seq_len", "microbatch", "tp", "recompute", "cp") == (4096, 2, 2, "none", None)
    assert "layout.cp" in result.missing
    assert result.sources["layout.tp"].line == 15
    assert chosen(result.filled({"recipe": "qwen3_debugmodel"}), "seq_len") == (128,)


def test_maxtexts_batch_follows_from_the_chips():
    result = imported(YML)
    assert result.missing == ["hardware", "chips", "global_batch"]
    assert result.ignored == ["scan_layers"]
    result = result.filled({"hardware": "tpu-v5p", "chips": 64})
    assert chosen(result, "model", "global_batch", "dp", "ep", "microbatch") == ("mixtral-8x7b", 96, 16, 2, 2)
    assert chosen(result, "recompute_modules") == (["layernorm", "core_attn", "out_proj", "mlp", "moe"],)


def test_a_v5p_slice_counts_cores_and_slices_are_replicas():
    result = imported(YML, XPK)
    assert chosen(result, "hardware", "chips", "replicas", "seq_len") == ("tpu-v5p", 128, 2, 4096)


def test_deepspeeds_batches_give_the_chips():
    result = imported(DEEPSPEED)
    assert chosen(result, "framework", "chips", "zero", "offload") == ("generic", 16, 2, ["optimizer"])
    assert result.ignored == ["zero_optimization.zero_hpz_partition_size"]


def test_nccl_tests_give_the_largest_messages_rate():
    rate = {
        "collective": "all_reduce",
        "chips": 4,
        "nodes": 2,
        "message_bytes": 10**9,
        "bus_bytes_per_s": 150e9,
    }
    result = imported(NCCL)
    assert (result.job, result.calibration()) == (
        {"hardware": "h100"},
        [{"nccl": rate | {"hardware": "h100"}}],
    )


def test_a_job_file_may_be_partial_and_wins():
    assert imported(JOB).missing == ["global_batch"]
    result = imported(SCRIPT, JOB)
    assert chosen(result, "model", "chips", "global_batch", "dp") == ("llama-3-8b", 8, 256, 1)
    assert any(note.startswith("chips is 8") for note in result.notes)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["Dear all,"], "is not a launch script"),
        ([" \n"], "is empty"),
        ([RECIPE + ")"], "not valid Python"),
        (["// mine\n" + DEEPSPEED], "not valid JSON: a comment"),
        ([SCRIPT, YML], "one run at a time"),
    ],
)
def test_refusals_name_their_cause(texts, cause):
    with pytest.raises(InputError, match=cause):
        imported(*texts)


def test_the_command_exits_0_though_keys_are_missing(tmp_path, capsys):
    (path := tmp_path / "run.yml").write_text(YML)
    assert main(["import", str(path), "--json", "--chips", "64"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["missing"], answer["measured"], answer["job"]["global_batch"]) == (["hardware"], {}, 96)
    assert answer["sources"]["seq_len"] == {"file": str(path), "line": 4, "text": "max_target_length: 8192"}
    assert main(["import", str(path)]) == 0
    assert "line 4: max_target_length: 8192" in capsys.readouterr().out
    assert main(["import", str(path), "--set", "layout.tpp=2"]) == 2


@pytest.mark.parametrize(
    "text",
    [
        "model_name=llama3.1-8b per_device_batch_size=2 \\\n  max_target_length=512",
        "kind: JobSet\nspec:\n  image: x\n  args:\n  - >\n    python3 -m MaxText.train base.yml\n"
        "    model_name=llama3.1-8b per_device_batch_size=2\n    max_target_length=512\n  name: y\n",
        "name: x\nnodes: 1\nrun: |\n  S=512\n  python3 train.py model_name=llama3.1-8b \\\n"
        "    per_device_batch_size=2 max_target_length=$S\n",
    ],
    ids=["pasted", "folded", "literal"],
)
def test_where_maxtexts_words_may_stand(text):
    assert chosen(imported(text), "model", "microbatch", "seq_len") == ("llama-3-8b", 2, 512)


def test_a_torchtitan_log_may_describe_its_model_or_belie_its_name():
    sizes = "dim=4096, n_layers=32, n_heads=32, n_kv_heads=8, vocab_size=128256, multiple_of=1024"
    built = f"Building x 8B with TransformerModelArgs({sizes}, ffn_dim_multiplier=1.3)\n"
    assert chosen(imported(built + TITAN_LOG), "model") == ("llama-3-8b",)
    assert "model" in imported("Model llama3 8B size: 2,000,000,000 total parameters\n" + TITAN_LOG).missing


def test_nccl_tests_bandwidths_give_the_ranks_that_are_not_listed():
    (rate,) = imported(NCCL[NCCL.index("#     size") :]).measured["nccl"]
    assert (rate["chips"], "nodes" in rate) == (4, False)


def test_a_logs_arguments_win_over_the_script_and_hide_none_of_its_flags():
    printed = {
        "num_layers": 24,
        "tensor_model_parallel_size": 4,
        "fp8": None,
        "odd_kernel": True,
        "other": True,
    }
    listing = "".join(f"0:   {name} {'.' * (48 - len(name))} {value}\n" for name, value in printed.items())
    result = imported(SCRIPT.replace("--lr 3e-4", "--odd-kernel"), listing + MEGATRON_LOG)
    assert chosen(result, "tp", "precision") == (4, "bf16")
    assert result.ignored == ["--odd-kernel", "--fp32-residual-connection"]
    assert "was taken over" in result.notes[0]
