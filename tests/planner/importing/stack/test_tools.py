"""Each tool's settings, with the defaults that its source gives."""

import json

import pytest
from planner.importing.stack.samples import (
    AXOLOTL,
    LLAMA_FACTORY,
    LLAMA_FACTORY_V1,
    MODEL,
    SWIFT,
    TRAINER,
    TRL,
    holds,
    read,
    values,
    with_keys,
)

from shardwise import InputError, review

CCE = "axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin"
LIGER = "axolotl.integrations.liger.LigerPlugin"
LORA = {"adapter": "lora", "lora_r": 8, "lora_target_linear": True}
QLORA = LORA | {"adapter": "qlora", "load_in_4bit": True}
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]


def alone(text, **keys):
    result = read(with_keys(text, **keys), chips=1, hardware="h100")
    assert (result.missing, result.not_understood) == ([], [])
    return result


def test_trl_loads_fp32_checkpoints_its_layers_and_has_its_own_loss():
    holds(
        alone(TRL),
        model=MODEL,
        seq_len=1024,
        microbatch=8,
        global_batch=8,
        epochs=3,
        finetune=None,
        tool=None,
    )
    holds(
        alone(TRL), weight_dtype="fp32", autocast=True, recompute="full", chunked_loss=True, loss_kernel="trl"
    )
    holds(alone(TRL, use_peft=True), method="lora", rank=16, dropout=0.05, targets=["q_proj", "v_proj"])
    holds(
        alone(TRL, use_peft=True, load_in_4bit=True), method="qlora", double_quant=False, adapter_dtype=None
    )
    holds(alone(TRL, use_liger_kernel=True), liger_kernels=True, loss_kernel="trl")
    holds(alone(TRL, lora_r=8), finetune=None)
    holds(alone(TRL, gradient_checkpointing=True, activation_checkpointing=False), recompute="none")


def test_keys_that_trl_has_dropped_date_the_run():
    holds(alone(TRL, max_seq_length=512), software_date="2025-07", recompute="none", chunked_loss=False)
    older = {"torch_dtype": "bfloat16", "gradient_checkpointing": True}
    holds(alone(TRL, **older, use_liger_kernel=True), weight_dtype="bf16", loss_kernel="liger")
    assert "layout.recompute" in read(with_keys(TRL, torch_dtype="bfloat16")).missing
    assert "layout.chunked_loss" in read(with_keys(TRL, warmup_ratio=0.1)).missing


@pytest.mark.parametrize(
    ("keys", "objective"),
    [
        ({"beta": 0.1}, "dpo"),
        ({"loss_type": ["sigmoid"]}, "dpo"),
        ({"output_dir": "qwen-dpo"}, "dpo"),
        ({"packing": True, "output_dir": "before-dpo"}, None),
        ({"beta": 0.1, "output_dir": "qwen-orpo"}, "asked"),
        ({}, "asked"),
    ],
)
def test_trls_method_is_taken_only_on_evidence(keys, objective):
    result = read(with_keys(f"model_name_or_path: {MODEL}", **keys))
    assert ("asked" if "objective" in result.missing else result.job.get("objective")) == objective


def test_what_only_the_data_or_the_checkpoint_tells_is_asked_for():
    assert "seq_len" in read(f"{TRL}max_length: null\n").missing
    assert "layout.weight_dtype" in read(with_keys(TRL, dtype="auto")).missing
    assert {"seq_len", "layout.weight_dtype"} <= set(read(f"swift sft --model {MODEL}").missing)


def test_axolotl():
    holds(
        alone(AXOLOTL), seq_len=512, microbatch=1, recompute="none", weight_dtype="bf16", chunked_loss=False
    )
    holds(alone(AXOLOTL, **LORA), method="lora", dropout=None, targets=["all-linear"], lora_kernels=True)
    holds(alone(AXOLOTL, **LORA, trust_remote_code=True), lora_kernels=False)
    holds(alone(AXOLOTL, **LORA, load_in_8bit=True), method="qlora", bits=8, lora_kernels=False)
    holds(alone(AXOLOTL, **QLORA), adapter_dtype="fp32", upcast=False, double_quant=None)
    holds(
        alone(AXOLOTL, **LORA, rl="dpo", plugins=[CCE]),
        objective="dpo",
        chunked_loss=False,
        lora_kernels=False,
    )
    holds(alone(AXOLOTL, plugins=[CCE]), loss_kernel="cce", liger_kernels=False)
    holds(alone(AXOLOTL, gradient_checkpointing="offload"), recompute="full", offload=["activations"])
    holds(
        alone(AXOLOTL, optimizer="paged_adamw_8bit", sample_packing=True),
        optimizer="paged-adamw-8bit",
        packing=True,
    )


def test_axolotls_plugin_keys_count_only_with_their_plugin():
    keys = {"liger_fused_linear_cross_entropy": True, "liger_rms_norm": True, "liger_glu_activation": True}
    holds(alone(AXOLOTL, **keys), chunked_loss=False, liger_kernels=False)
    holds(alone(AXOLOTL, **keys, plugins=[LIGER]), loss_kernel="liger", liger_kernels=True)


def test_an_axolotl_kernel_that_has_no_matrices_to_fuse_is_beside_the_point():
    on_attention = LORA | {"lora_target_linear": False, "lora_target_modules": ATTENTION}
    kernels = {"lora_qkv_kernel": True, "lora_o_kernel": True}
    holds(alone(AXOLOTL, **on_attention, **kernels), lora_kernels=True)
    holds(alone(AXOLOTL, **on_attention, lora_mlp_kernel=True), lora_kernels=False)
    assert read(with_keys(AXOLOTL, **LORA, **kernels)).not_understood == list(kernels)


def test_axolotl_may_freeze_the_towers_alone():
    keys = {"base_model": "Qwen/Qwen3-VL-8B-Instruct", "unfrozen_parameters": ["^model.language_model.*"]}
    assert read(with_keys(AXOLOTL, **keys)).not_understood == ["unfrozen_parameters"]  # The head is frozen.
    keys["unfrozen_parameters"].append("lm_head.*")
    holds(alone(AXOLOTL, **keys), finetune=None)
    assert read(with_keys(AXOLOTL, **keys, **LORA)).not_understood == ["unfrozen_parameters"]


def test_loftq_only_initializes_and_dft_takes_the_whole_logits():
    alone(AXOLOTL, **LORA, peft={"loftq_config": {"loftq_bits": 4}})
    holds(
        alone(LLAMA_FACTORY, use_dft_loss=True, enable_liger_kernel=True),
        chunked_loss=False,
        liger_kernels=True,
    )


@pytest.mark.parametrize(
    "line",
    [
        "==((====))==  Unsloth 2025.7.1: Fast Qwen2 patching. Transformers: 4.53.1.",
        '  File "/env/lib/python3.11/site-packages/unsloth/models/llama.py", line 1193, in forward',
        '  File "/content/unsloth_compiled_cache/UnslothSFTTrainer.py", line 9, in compute_loss',
    ],
)
@pytest.mark.parametrize(
    "end", ["{'loss': 1.2, 'epoch': 0.01}", "CUDA out of memory. Tried to allocate 2 GiB"]
)
def test_a_log_of_unsloth_gets_no_verdict(line, end):
    assert read(TRL, f"{line}\n{end}\n").not_understood == ["unsloth"]
    assert read(TRL, f"Loading unsloth/Qwen3-8B\n{end}\n").not_understood == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("from unsloth import FastLanguageModel\nfrom trl import SFTTrainer\nSFTTrainer(a=1)", "Unsloth"),
        ("python unsloth-cli.py --model_name a/b --per_device_train_batch_size 2", "Unsloth"),
        (json.dumps({"cells": [{"source": ["import os\n", "import unsloth"]}, 1, {}]}), "Unsloth"),
        (json.dumps({"cells": [{"source": "from trl import SFTTrainer"}]}), "Python code on Hugging Face"),
        ("wandb_version: 1\nper_device_train_batch_size:\n  value: 2\n", "Weights & Biases"),
        ("_wandb:\n  value:\n    cli_version: 0.19.1\nnum_train_epochs:\n  value: 2\n", "Weights & Biases"),
    ],
)
def test_what_only_looks_like_trainers_is_refused_by_name(text, named):
    with pytest.raises(InputError, match=named):
        read(text)


@pytest.mark.parametrize(
    "message",
    [
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: Triton Error [CUDA]: out of memory",
        "RuntimeError: CUDA driver error: out of memory",
        "Error out of memory at line 380 in file /src/csrc/pythonInterface.cpp",
    ],
)
def test_a_library_that_allocates_for_itself_runs_out_of_memory_too(message):
    assert read(TRL, f"{message}\n").measured == {"out_of_memory": True}


def test_axolotls_auto_follows_the_chip():
    holds(
        read(with_keys(AXOLOTL, **LORA), hardware="t4"), precision="fp16", weight_dtype="fp16", autocast=True
    )


def test_axolotl_lists_no_routed_expert_among_the_linear_layers():
    moe = with_keys(AXOLOTL, **LORA, base_model="Qwen/Qwen3-30B-A3B")
    holds(alone(moe), targets=ATTENTION)
    experts = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
    holds(alone(moe, lora_target_parameters=experts), targets=[*ATTENTION, "experts"])


def test_llama_factory():
    holds(alone(LLAMA_FACTORY), method="lora", rank=8, targets=["all-linear"], microbatch=8, recompute="full")
    holds(alone(LLAMA_FACTORY, finetuning_type="full"), finetune=None, weight_dtype="fp32", autocast=True)
    holds(alone(LLAMA_FACTORY, finetuning_type="full", pure_bf16=True), weight_dtype="bf16")
    holds(alone(LLAMA_FACTORY, gradient_checkpointing=False), recompute="full")
    holds(alone(LLAMA_FACTORY, disable_gradient_checkpointing=True), recompute="none")
    holds(alone(LLAMA_FACTORY, stage="pt", enable_liger_kernel=True), packing=True, loss_kernel="liger")
    holds(alone(LLAMA_FACTORY, stage="dpo", enable_liger_kernel=True), chunked_loss=False, liger_kernels=True)
    holds(
        alone(LLAMA_FACTORY, lora_target="q_proj, v_proj", quantization_bit=4),
        targets=["q_proj", "v_proj"],
        method="qlora",
    )


def test_llama_factorys_second_trainer_has_bf16_only_under_fsdp():
    holds(
        alone(LLAMA_FACTORY_V1),
        tool="llama-factory-v1",
        weight_dtype="fp32",
        autocast=False,
        recompute="full",
    )
    sharded = read(with_keys(LLAMA_FACTORY_V1, dist_config={"name": "fsdp2", "cp_size": 2}), chips=8)
    holds(sharded, autocast=True, zero=3, cp=2, dp=4, global_batch=4, optimizer="adamw-foreach")


def test_swift():
    holds(
        read(SWIFT),
        chips=2,
        microbatch=1,
        global_batch=16,
        method="lora",
        rank=8,
        dropout=0.05,
        recompute="full",
    )
    # It accumulates ceil(16 / 3 / 2) = 3 times.
    holds(read(f"{SWIFT} --per_device_train_batch_size 3"), global_batch=18)
    holds(read(f"{SWIFT} --train_type full --gradient_checkpointing false"), finetune=None, recompute="none")
    holds(read(f"{SWIFT} --quant_method bnb --quant_bits 4"), method="qlora", upcast=False)
    holds(
        read(f"{SWIFT} --packing true --packing_length 8192 --attn_impl flash_attn"),
        seq_len=8192,
        attention_kernel="flash",
    )
    holds(read(SWIFT.replace("sft", "rlhf")), objective="dpo")
    holds(read(f"{SWIFT} --deepspeed zero3 --sequence_parallel_size 2"), zero=3, cp=2, dp=1, global_batch=8)


def test_swifts_yaml_and_saved_arguments():
    text = f"ENV:\n  NPROC_PER_NODE: 4\nmodel: {MODEL}\ntuner_type: lora\ntorch_dtype: float16\n"
    holds(read(text), chips=4, precision="fp16", tool="ms-swift")
    keys = {"model_type": "qwen2", "rlhf_type": "dpo", "num_generations": 8, "per_device_train_batch_size": 2}
    saved = json.dumps({"model": MODEL, **keys})
    holds(read(saved), objective="dpo", microbatch=2)


def test_a_users_own_script_is_asked_for_what_only_it_knows():
    result = read(TRAINER)
    holds(
        result,
        tool="trainer",
        chips=4,
        zero=0,
        seq_len=512,
        recompute="none",
        chunked_loss=False,
        global_batch=32,
    )
    assert result.missing == ["hardware", "layout.weight_dtype"]
    assert {"finetune.targets", "finetune.dropout"} <= set(
        read(f"{TRAINER} --use_lora True --lora_r 8").missing
    )
    unsure = read(TRAINER.replace("train.py", "train_lora.py"))
    assert "finetune" in unsure.missing
    assert "finetune" not in unsure.filled({"finetune": "none"}).missing
    holds(unsure.filled({"finetune": "lora", "finetune.rank": "4"}), method="lora", rank=4)


@pytest.mark.parametrize(
    "off", ["--gradient_checkpointing False", "--gradient-checkpointing=no", "--no_gradient_checkpointing"]
)
def test_a_flag_can_be_switched_off(off):
    holds(read(f"trl sft --model_name_or_path {MODEL} {off}"), recompute="none")


def test_steps_give_the_tokens_and_win_over_epochs():
    holds(alone(TRL, max_steps=1000, num_train_epochs=2), tokens=1000 * 8 * 1024, epochs=None)
    holds(alone(TRL, max_steps=10), tokens=None, epochs=None)
    holds(read(with_keys(TRL, max_steps=1000), chips=1, mean_seq_len="100"), tokens=1000 * 8 * 100)


@pytest.mark.parametrize(
    ("names", "targets"),
    [
        (["self_attn.q_proj", "gate_up_proj"], ["q_proj", "gate_proj", "up_proj"]),
        (r"model.layers.[\d]+.(mlp|self_attn).(q|down)_proj", ["q_proj", "down_proj"]),
        (r"model\.layers\.[0-3]\.self_attn\.q_proj", None),
        ("(.*)*x", None),
        (["q_proj", "lm_head"], None),
    ],
)
def test_targets_are_read_whole_or_doubted(names, targets):
    result = read(with_keys(TRL, use_peft=True, lora_target_modules=names))
    assert (
        None if result.not_understood == ["lora_target_modules"] else values(result)["targets"]
    ) == targets


@pytest.mark.parametrize(
    ("text", "keys", "name"),
    [
        (TRL, {"torch_compile": True}, "torch_compile"),
        (TRL, {"use_peft": True, "use_dora": True}, "use_dora"),
        (TRL, {"optim": "galore_adamw"}, "optim"),
        (
            TRL,
            {"gradient_checkpointing_kwargs": {"every_n_layers": 2}},
            "gradient_checkpointing_kwargs.every_n_layers",
        ),
        (TRL, {"spectrum": True}, "spectrum"),
        (TRL, {"use_peft": True, "model_name_or_path": "me/tuned-GPTQ"}, "model_name_or_path"),
        (AXOLOTL, {"unfrozen_parameters": ["lm_head"]}, "unfrozen_parameters"),
        (AXOLOTL, {"plugins": ["mine.Plugin"]}, "plugins"),
        (AXOLOTL, {"rl": "orpo"}, "rl"),
        (AXOLOTL, {"attn_implementation": "sdpa"}, "fp32-embeddings"),
        (AXOLOTL, LORA | {"load_in_4bit": True}, "load_in_4bit"),
        (LLAMA_FACTORY, {"use_unsloth": True}, "use_unsloth"),
        (LLAMA_FACTORY, {"finetuning_type": "freeze"}, "finetuning_type"),
    ],
)
def test_what_is_not_modelled_withholds_the_verdict(text, keys, name):
    assert read(with_keys(text, **keys)).not_understood == [name]


def test_harmless_keys_and_features_that_are_off_raise_no_doubt():
    alone(
        TRL,
        learning_rate=1,
        report_to=["wandb"],
        use_dora=False,
        torch_compile=False,
        train_file="a",
        mine=False,
    )
    alone(LLAMA_FACTORY, galore_rank=16, use_galore=False, plot_loss=True, loraplus_lr_ratio=16)


def test_padding_matters_only_beside_a_mean_length():
    text = with_keys(AXOLOTL, pad_to_sequence_len=True)
    assert (read(text).not_understood, read(text, mean_seq_len=100).not_understood) == (
        [],
        ["pad_to_sequence_len"],
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("trl grpo --config run.yaml", "GRPO"),
        (with_keys(TRL, num_generations=8), "GRPO"),
        (with_keys(LLAMA_FACTORY, stage="ppo"), "PPO"),
        (with_keys(AXOLOTL, rl="grpo"), "GRPO"),
        ("swift rlhf --rlhf_type gkd --model m", "GKD"),
        ("{'loss': 0.1, 'reward_std': 0.2, 'epoch': 0.1}", "rollouts"),
        ("trl kto --model_name_or_path m", "KTO"),
        (with_keys(LLAMA_FACTORY, stage="rm"), "reward model"),
        (f"{SWIFT} --task_type embedding", "embedding model"),
        (f"model_name_or_path: {MODEL}\ninfer_backend: vllm\n", "another task"),
    ],
)
def test_other_methods_are_refused_by_name(text, named):
    with pytest.raises(InputError, match=named):
        read(text)


def test_an_unknown_model_asks_for_its_config():
    result = read(with_keys(AXOLOTL, base_model="me/mine"))
    assert "model" in result.missing and any(
        "me/mine" in note and "config.json" in note for note in result.notes
    )
    holds(read(with_keys(AXOLOTL, base_model="/data/Qwen2.5-7B-Instruct/")), model=MODEL)


def test_an_own_script_on_trl_does_not_get_the_defaults_of_trls_scripts():
    result = read(f"python train.py --model_name_or_path {MODEL} --packing True --use_peft_lora True")
    assert {"seq_len", "finetune.rank", "finetune.targets", "layout.weight_dtype"} <= set(result.missing)


def test_a_list_of_every_matrix_of_a_hybrid_model_is_all_linear():
    attention = ["q_proj", "k_proj", "v_proj", "o_proj", "linear_attn.in_proj_qkv", "linear_attn.out_proj"]
    shared = [f"shared_expert.{name}_proj" for name in ("gate", "up", "down")]
    text = with_keys(AXOLOTL, base_model="Qwen/Qwen3.5-35B-A3B", adapter="lora", lora_r=8)
    whole, part = (
        read(with_keys(text, lora_target_modules=names)) for names in (attention + shared, attention)
    )
    holds(whole, targets=["all-linear"], not_understood=None)
    assert part.not_understood == ["lora_target_modules"]


@pytest.mark.parametrize(
    ("keys", "saved"),
    [
        ({}, None),
        ({"resize_vocab": False}, None),
        ({"resize_vocab": True}, ["embed_tokens", "lm_head"]),
        ({"add_special_tokens": "<tool>"}, ["embed_tokens", "lm_head"]),
        ({"add_tokens": "<tool>", "additional_target": "lm_head"}, ["lm_head"]),
    ],
)
def test_llama_factory_trains_the_tables_of_a_vocabulary_that_it_resizes(keys, saved):
    result = read(with_keys(LLAMA_FACTORY, **keys), chips=1)
    holds(result, modules_to_save=saved, not_understood=None)


@pytest.mark.parametrize(
    ("text", "keys", "doubts"),
    [
        (TRL, {"use_peft": True, "chat_template_path": "Qwen/Qwen3-4B"}, ["chat_template_path"]),
        (TRL, {"use_peft": True, "chat_template_path": "chat.jinja"}, []),
        (TRL, {"chat_template_path": "Qwen/Qwen3-4B"}, []),
        (AXOLOTL, LORA | {"lora_target_modules": ["lm_head"]}, ["lora_target_modules"]),
        (AXOLOTL, LORA | {"lora_target_modules": ["q_proj"]}, []),
    ],
)
def test_a_head_that_may_train_beside_the_adapters_is_not_passed_over(text, keys, doubts):
    assert read(with_keys(text, **keys), chips=1).not_understood == doubts


@pytest.mark.parametrize(
    ("flags", "is_fused"),
    [
        ("--loss_scale ignore_empty_think", True),
        ("--loss_scale last_round+hermes", False),
        ("--sequence_parallel_size 2", False),
    ],
)
def test_ms_swift_passes_over_liger_s_loss_where_it_needs_the_logits(flags, is_fused):
    script = f"{SWIFT} --use_liger_kernel true --deepspeed zero2 --attn_impl flash_attn {flags}"
    result = read(script, hardware="l40s", seq_len=32768)
    holds(result, chunked_loss=is_fused, liger_kernels=True)
    for change in review(result.job).changes:
        layout = change.plan.layout
        assert layout.chunked_loss == is_fused and not (is_fused and layout.cp > 1)
