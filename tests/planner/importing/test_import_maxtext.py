"""MaxText's files, read in the order and with the defaults of its configs/pyconfig.py and base.yml."""

import pytest
from planner.importing.run_files import chosen, imported

from shardwise.errors import InputError

TRAIN = "python3 -m maxtext.trainers.pre_train.train"
RUN = f"{TRAIN} src/maxtext/configs/base.yml per_device_batch_size=2 max_target_length=4096"
DENSE, EXPERTS = f"{RUN} model_name=llama3.1-8b", f"{RUN} model_name=mixtral-8x7b"
V5P = {"hardware": "tpu-v5p", "chips": 64}
SECRET = "hf_0123456789abcdef"


def on_tpus(*texts):
    return imported(*texts).filled(V5P)


def test_absent_settings_take_base_ymls_defaults():
    result = on_tpus(f"{TRAIN} model_name=llama3.1-8b\n")
    assert chosen(result, "seq_len", "global_batch", "zero", "recompute") == (2048, 12 * 64, 3, "full")
    assert (result.missing, result.ignored) == ([], [])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("llama3.1-70b-Instruct", "llama-3-70b"),
        ("deepseek3-671b", "deepseek-v3"),
        ("glm5.2-744b", "glm-5.2"),
        ("kimi-k3", "kimi-k3"),
        ("deepseek4-1600b", "deepseek-v4-pro"),
        ("qwen3.8-2.4t-a95b", "qwen3.8-2.4t"),
    ],
)
def test_a_model_name_gives_its_model(name, model):
    assert chosen(on_tpus(f"{RUN} model_name={name}"), "model") == (model,)


def test_the_models_file_overrides_a_yml_and_the_command_overrides_both():
    """glm5.2-744b.yml sets plain attention and weights in 16 bits."""
    yml = "base_config: base.yml\nmodel_name: glm5.2-744b\nattention: flash\nweight_dtype: float32\n"
    assert chosen(on_tpus(yml), "flash_attention", "optimizer") == (False, "adamw-bf16")
    command = f"{TRAIN} run.yml override_model_config=true attention=flash base_num_decoder_layers=10"
    (flash, model) = chosen(on_tpus(yml, command), "flash_attention", "model")
    assert (flash, model["layers"]) == (True, 10)


def test_a_yml_overrides_its_parent_in_either_order():
    parent = "base_config: base.yml\nmodel_name: llama3.1-8b\nmax_target_length: 1024\n"
    child = "base_config: parent.yml\nmax_target_length: 8192\n"
    for files in ((parent, child), (child, parent)):
        result = on_tpus(*files)
        assert (chosen(result, "seq_len"), result.ignored) == ((8192,), [])


@pytest.mark.parametrize(
    "text", [f"base_config: {SECRET}.yml\nper_device_batch_size: 2\n", f"{TRAIN} {SECRET}.yml steps=2\n"]
)
def test_a_file_that_was_not_given_withholds_the_verdict(text):
    result = on_tpus(text)
    assert result.ignored == ["base_config"]
    assert SECRET not in repr(result.notes)


def test_the_parameter_scale_doubles_heads_and_mlp_then_the_width_then_the_layers():
    (model,) = chosen(on_tpus(f"{RUN} global_parameter_scale=16"), "model")
    assert [model[key] for key in ("layers", "hidden", "heads", "ffn")] == [32, 4096, 64, 4 * 7168]


def test_a_variable_sets_the_key_of_its_name():
    assert chosen(on_tpus(f"export M_REMAT_POLICY=none\n{DENSE}\n"), "recompute") == ("none",)


def test_random_routing_is_even():
    assert chosen(on_tpus(f"{EXPERTS} use_random_routing=true"), "routing_imbalance") == (1,)


@pytest.mark.parametrize(
    "text",
    [
        f"{DENSE} sa_block_q=2048 use_tokamax_splash=True profiler=xplane hf_access_token={SECRET}",
        f"{DENSE} scan_layers=True mu_dtype=float32 dtype=bfloat16 logits_dot_in_fp32=false",
        f"{DENSE} mu_dtype=bfloat16",  # it saves 0.25 GB a chip
        f"{DENSE} sparse_matmul=false use_ring_of_experts=true pipeline_fsdp_ag_once=true",
        f"{DENSE} remat_policy=full query_proj=offload mla_q=device",
        f"{DENSE} remat_policy=custom decoder_layer_input=offload query_proj=offload key_proj=offload "
        "value_proj=offload",
        f"{EXPERTS} capacity_factor=1.25 use_ring_of_experts=true",
    ],
)
def test_a_setting_without_effect_raises_no_doubt(text):
    assert on_tpus(text).ignored == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"{DENSE} dtype=float32", ["dtype"]),
        (f"{RUN} model_name=llama3.1-405b mu_dtype=bfloat16", ["mu_dtype"]),  # it saves 12.7 GB a chip
        (f"{DENSE} scan_layers=false", ["scan_layers"]),
        (f"{DENSE} trainable_parameters_mask=[{SECRET}]", ["trainable_parameters_mask"]),
        (f"{DENSE} a_later_key={SECRET}", ["a_later_key"]),
        (f"{DENSE} remat_policy=custom decoder_layer_input=offload context=device", ["context"]),
        (f"{DENSE} remat_policy=custom key_proj=device", ["key_proj"]),
        (
            f"{DENSE} ici_context_parallelism=2 context_parallel_strategy=ulysses",
            ["context_parallel_strategy"],
        ),
        (f"{EXPERTS} sparse_matmul=false capacity_factor=1.25", ["sparse_matmul", "capacity_factor"]),
        (f"{EXPERTS} ici_expert_parallelism=4 ragged_buffer_factor=1.5", ["ragged_buffer_factor"]),
        (f"{EXPERTS} quantization=int8 use_qwix_quantization=true", ["quantization"]),
        (f"{RUN} model_name=deepseek3-671b-batchsplit", ["use_batch_split_schedule"]),
        (f"{RUN} model_name=deepseek4-1600b", ["logical_axis_rules"]),
    ],
)
def test_a_setting_that_the_job_cannot_hold_is_named(text, names):
    result = on_tpus(text)
    assert sorted(result.ignored) == sorted(names)
    assert SECRET not in repr((result.notes, result.job))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("python3 -m maxtext.trainers.post_train.rl.train_rl model_name=qwen3-8b\n", "rollouts"),
        ("base_config: rl.yml\nper_device_batch_size: 2\n", "rollouts"),
        ("python3 -m maxtext.trainers.post_train.dpo.train_dpo model_name=qwen3-8b\n", "DPO"),
        (f"{DENSE} use_dpo=true", "DPO"),
        (f"{DENSE} lora.enable_lora=true", "LoRA"),
        ("Config param lora: {'enable_lora': True, 'lora_rank': 8}\n", "LoRA"),
        ("python3 -m maxtext.trainers.post_train.distillation.train_distill steps=2\n", "distillation"),
        (
            "python3 -m maxtext.inference.decode base.yml per_device_batch_size=1 max_target_length=9\n",
            "inference",
        ),
    ],
)
def test_another_kind_of_run_is_refused_by_name(text, words):
    with pytest.raises(InputError, match=words):
        imported(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("per_device_batch_size: 4\nepochs: 3\nmodel: resnet\n", "is not a"),
        ("pretrained_model_name_or_path: sd\nici_fsdp_parallelism: 4\n", "MaxDiffusion"),
        ("python src/maxdiffusion/train.py base.yml ici_fsdp_parallelism=4\n", "MaxDiffusion"),
    ],
)
def test_a_borrowed_key_is_no_evidence(text, words):
    with pytest.raises(InputError, match=words):
        imported(text)


def log_of(*lines):
    return "".join(f"I0101 00:00:00.0 1 pyconfig.py:716] {line}\n" for line in lines)


@pytest.mark.parametrize(
    "lines",
    [
        ["Total memory size: 30.5 GB, Output size: 5.6 GB"],
        ["Total estimated memory size: 30.5 GB, estimated output size: 5.6 GB"],
        ["[train] Total estimated memory size: 30.5 GB,", "[eval] Total estimated memory size: 9.0 GB,"],
        ["Peak memory: 30.50 GiB"],
    ],
)
def test_the_peak_is_the_training_steps_in_gibibytes(lines):
    result = imported(log_of("Config param model_name: llama3.1-8b", *lines))
    assert result.measured["peak_memory_bytes"] == 30.5 * 2**30


def test_the_steps_of_a_batchs_ramp_up_are_not_timed():
    ramp = [f"[Rampup Batch Size Phase], completed step: {step}, seconds: 1.000" for step in range(20)]
    whole = [f"completed step: {step}, seconds: 4.000, TFLOP/s/device: 1" for step in range(20, 25)]
    assert imported(log_of(*ramp, *whole)).measured["step_time_s"] == 4


def test_a_log_prints_enums_by_their_names_and_keys_that_nobody_chose():
    printed = {
        "model_name": "llama3.1-8b",
        "remat_policy": "custom",
        "context": "RematLocation.DEVICE",
        "mla_q": "RematLocation.REMAT",
        "quantization": "QuantizationType.NONE",
        "opt_type": "OptimizerType.ADAMW",
        "custom_mesh_and_rule": "CustomRule.DEFAULT",
        "mu_dtype": "float32",
        "logical_axis_rules": "(('vocab', ('tensor',)),)",
        "a_key_of_another_release": "7",
    }
    result = on_tpus(log_of(*(f"Config param {key}: {value}" for key, value in printed.items())))
    assert chosen(result, "precision", "recompute_modules") == (
        "bf16",
        ["layernorm", "qkv_proj", "out_proj", "mlp"],
    )
    assert result.ignored == []
