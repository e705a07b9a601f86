"""torchtitan's files, of each release. Defaults and log lines are those in its source."""

from dataclasses import replace

import pytest
from planner.importing.run_files import chosen, imported

from shardwise import InputError, estimate, export
from shardwise.catalog.load import load_model
from shardwise.catalog.model_presets import MODELS

TOML = """\
[model]
name = "llama3"
flavor = "8B"

[training]
local_batch_size = 8
seq_len = 8192

[parallelism]
data_parallel_shard_degree = 8
"""
RECIPE = """\
from torchtitan.models.llama3 import build_model_config


def mine():
    config = Trainer.Config(
        model=build_model_config("8B", seq_len=4096),
        training=TrainingConfig(max_context_length=4096, num_tokens_per_microbatch_per_dp_rank=8192),
        parallelism=ParallelismConfig(data_parallel_shard_degree=8),
    )
    CHANGE
    return config
"""


def recipe(change="pass"):
    return imported(RECIPE.replace("CHANGE", change))


def log(*lines):
    steps = [f"step: {step:2}  loss:  8.1  memory: 60.00GiB(42.9%)  tps: 4,000" for step in range(1, 6)]
    size = "Model llama3 8B size: 8,030,261,248 total parameters"
    return "".join(
        f"[rank0]:2025-01-31 10:12:50,551 - root - INFO - {one}\n" for one in (size, *lines, *steps)
    )


START = "Training starts at step 1, with local batch size 1, global batch size 8, sequence length 8192"


def test_a_toml_file_is_an_older_releases_and_checkpoints_every_second_layer():
    result = imported(TOML)
    assert chosen(result, "software_date", "recompute", "recompute_layers") == ("2026-02", "full", 16)
    assert chosen(result, "chunked_loss", "cuda_graphs") == (False, None)
    assert result.ignored == []


def test_a_recipe_has_cuda_graphs_unless_it_disables_them():
    assert chosen(recipe(), "model", "cuda_graphs", "software_date") == ("llama-3-8b", True, None)
    assert not chosen(recipe("config.training.disable_cuda_graphs = True"), "cuda_graphs")[0]
    assert recipe().ignored == []


def test_a_log_that_applied_fsdp_is_zero_3_in_torchtitan():
    lines = "Float8 training active", "Applied selective activation checkpointing to the model"
    result = imported(log(*lines, "Applied FSDP to the model", START)).filled({"hardware": "h100"})
    assert chosen(result, "zero", "precision", "software_date", "chips") == (3, "fp8", "2025-01", 8)
    assert estimate(result.job).framework == "torchtitan"


@pytest.mark.parametrize(
    ("line", "recompute"),
    [
        ("Applied FullAC activation checkpointing to the model", "full"),
        ("Applied SelectiveAC activation checkpointing to the model", "selective"),
        (
            "Applied ActivationRematConfig to 32 transformer blocks. "
            "Save patterns: none, recompute patterns: none",
            "full",
        ),
        ("Applied MemoryBudgetAC activation checkpointing to the model", None),
        ("Loading tokenizer", "none"),
    ],
)
def test_each_release_logs_its_recomputation(line, recompute):
    assert chosen(imported(log(line, "Applied FSDP to the model", START)), "recompute") == (recompute,)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (TOML, None),
        (TOML + "[compile]\nenable = true\n", "model,loss"),
        (TOML + '[compile]\nenable = true\ncomponents = ["loss"]\n', "loss"),
        (TOML + "enable_async_tensor_parallel = true\n[compile]\nenable = true\n", "model,loss,async_tp"),
        (log("Compiling each TransformerBlock with torch.compile", START), "model"),
    ],
)
def test_what_is_compiled_is_read(text, parts):
    result = imported(text)
    assert (result.job.get("torch_compile"), result.ignored) == (parts, [])


def test_a_log_does_not_undo_a_files_resharding_policy():
    toml = TOML + 'fsdp_reshard_after_forward = "never"\n'
    assert chosen(imported(toml, log("Applied FSDP to the model")), "zero") == (2,)


def test_a_pipeline_is_zero_1_and_counts_its_ends_as_layers():
    settings = 'pipeline_parallel_degree = 4\nfsdp_reshard_after_forward = "always"\n'
    # 34 in all, so the first two of four stages hold nine.
    assert chosen(imported(TOML + settings), "zero", "stage_layers") == (1, [8, 9, 8, 7])


def test_transforms_leave_the_recipe_whole():
    result = recipe(
        "config = apply_transforms(config, [TokenDispatcherTransform(dispatcher=DeepEPTokenDispatcher)])\n"
        "    mesh = config.parallelism\n"
        "    mesh.tensor_parallel_degree = 2"
    )
    assert chosen(result, "chips", "tp", "microbatch", "dispatcher") == (16, 2, 2, "deepep")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("config.optim = Optim.Config(ema=EMA.Config())", "optim.ema"),
        ('config.optim.optimizer = [AdamW.Config(moment_dtype="bfloat16")]', "moment_dtype"),
        ("config.debug.deterministic = True", "debug.deterministic"),
        ("config.model.layers = config.model.layers[:4]", "model.layers"),
        ("config.optim = Optim.Config(optimizer=AdamW.Config(**options))", "optim.unseen-arguments"),
        ("config.training = my_training()", "training"),
        ("config.loss = ChunkedLossWrapper.Config(num_chunks=2)", "loss.num_chunks"),
        ("config = apply_transforms(config, [LoRATransform(rank=8)])", "LoRATransform"),
        (
            "config.parallelism.pp_max_unsharded_active_stages = 1",
            "parallelism.pp_max_unsharded_active_stages",
        ),
        ("config = llama3_8b()\n    config.training.steps = 5", "base_config"),
    ],
)
def test_a_recipes_weighty_setting_is_not_understood(change, name):
    assert recipe(change).ignored == [name]


@pytest.mark.parametrize(
    ("microbatches", "names"), [(4, []), (64, ["parallelism.pipeline_parallel_max_outstanding_sends"])]
)
def test_sends_without_a_limit_matter_once_they_pile_up(microbatches, names):
    settings = {"degree": 2, "schedule": '"Interleaved1F1B"'}
    lines = [f"config.parallelism.pipeline_parallel_{name} = {value}" for name, value in settings.items()]
    lines.append(f"config.parallelism.num_pp_microbatches = {microbatches}")
    assert recipe("\n    ".join(lines)).ignored == names


@pytest.mark.parametrize(
    ("section", "name", "harmless", "weighty"),
    [
        ("optimizer", "early_step_in_backward", "false", "true"),
        ("optimizer", "implementation", '"foreach"', '"fused_opt_states_bf16"'),
        ("fault_tolerance", "enable", "false", "true"),
        ("experimental", "custom_import", '""', '"secret.module"'),
        ("comm", "mode", '"default"', '"fake_backend"'),
    ],
)
def test_a_default_raises_no_doubt_and_another_value_does(section, name, harmless, weighty):
    usual, other = (imported(f"{TOML}\n[{section}]\n{name} = {value}\n") for value in (harmless, weighty))
    assert (usual.ignored, other.ignored) == ([], [f"{section}.{name}"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[training]\ncontext_len = 2048\ntensor_parallel_degree = 1\n", "flame"),
        ("parallelism:\n  tensor_parallel_degree: 2\ntraining:\n  seq_len: 2048\n", "wrapper"),
        ("torchrun -m torchtitan.experiments.torchft.train --training.steps 5", "another of torchtitan"),
        ("[training]\nbatch_size = 8\nseq_len = 2048\nsteps = 100\n", "is not"),
    ],
)
def test_other_softwares_files_are_not_claimed(text, words):
    with pytest.raises(InputError, match=words):
        imported(text)


def test_a_module_and_a_config_are_no_evidence():
    assert (
        "framework" not in imported("torchrun --nproc-per-node 8 fit.py --module encoder --config base").job
    )


def test_a_flavor_belongs_to_the_package_that_builds_it():
    text = RECIPE.replace("CHANGE", "pass").replace('"8B"', '"4B"').replace("mine", "qwen3_4b")
    assert imported(text.replace("llama3", "qwen3")).job["model"]["hidden"] == 2560
    assert "model" in imported(text.replace("llama3", "qwen3_5")).missing


@pytest.mark.parametrize(
    "model", ["gemma-7b", "gpt-oss-120b", "deepseek-v3", "deepseek-v4-pro", "kimi-k3", "qwen3.8-2.4t"]
)
def test_an_export_gives_its_model_back_without_its_comments(model):
    job = {"model": model, "hardware": "h100", "chips": 64, "seq_len": 4096, "global_batch": 64}
    text = export("torchtitan", [estimate(job | {"framework": "torchtitan"})])
    bare = "\n".join(line for line in text.split("\n") if not line.startswith("#"))
    assert imported(bare).job["model"] == model


def test_an_edited_hyperparameter_is_read():
    job = {"model": "mixtral-8x7b", "hardware": "h100", "chips": 64, "seq_len": 4096, "global_batch": 64}
    text = export("torchtitan", [estimate(job | {"framework": "torchtitan"})])
    edited = text.replace("theta=1000000.0", "theta=5e6").replace("route_scale=1.0", "route_scale=2")
    model, preset = load_model(imported(edited).job["model"]), MODELS["mixtral-8x7b"]
    assert (model.rope.base, model.router) == (5e6, replace(preset.router, scale=2))


def test_text_in_a_sizes_place_is_asked_for_and_not_kept():
    job = {"model": "deepseek-v3", "hardware": "h100", "chips": 64, "seq_len": 4096, "global_batch": 64}
    text = export("torchtitan", [estimate(job | {"framework": "torchtitan"})])
    result = imported(text.replace("n_heads=128", 'n_heads="secret"').replace("theta=10000.0", "theta=BASE"))
    assert {"model.heads", "model.rope"} <= set(result.missing)
    assert "secret" not in repr(result.job)
