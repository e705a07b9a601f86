"""The file for `trl sft` and `trl dpo`. tests/conformance/ replays what TRL itself made of such files."""

import pytest
import yaml

from shardwise import estimate, export
from shardwise.frameworks.transformers import settings
from shardwise.job.job import OPTIMIZERS

QWEN = {"model": "Qwen/Qwen3-8B", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 64}
SHAPE = {"layers": 2, "hidden": 256, "ffn": 1024, "heads": 4, "vocab": 1000}


def text_of(layout=None, **keys):
    job = {**QWEN, "framework": "transformers", **keys, "layout": {"microbatch": 2, **(layout or {})}}
    return export("transformers", [estimate(job)])


def table_of(layout=None, **keys):
    return yaml.safe_load(text_of(layout, **keys))


@pytest.mark.parametrize("layout", [{}, {"tp": 2}, {"cp": 2}, {"cp": 4, "sharding": "deepspeed"}], ids=str)
def test_the_batch_is_the_jobs(layout):
    table, ranks = table_of(layout), 8 // layout.get("tp", 1) // layout.get("cp", 1)
    assert table["per_device_train_batch_size"] * table["gradient_accumulation_steps"] * ranks == 64
    assert (table["model_name_or_path"], table["max_length"]) == ("Qwen/Qwen3-8B", 4096)


def test_it_states_what_trl_would_otherwise_change():
    """TRL's defaults are three epochs, fp32 weights, checkpointing, dropout and no double quantization."""
    table = table_of({"recompute": "none"}, finetune="qlora")
    stated = ("num_train_epochs", "dtype", "activation_checkpointing", "lora_dropout", "use_bnb_nested_quant")
    assert [table[name] for name in stated] == [1, "bfloat16", False, 0, True]


def test_the_length_of_the_run():
    table = table_of(samples=1000, epochs=2.5, packing=True)
    assert (table["num_train_epochs"], table["packing"]) == (2.5, True)
    assert table_of(tokens=64 * 4096 * 10 + 1)["max_steps"] == 11


def test_one_gpu_is_not_launched_by_torchrun_and_nodes_are():
    assert "nproc_per_node" not in table_of(chips=1, finetune="lora")
    assert table_of({"sharding": "deepspeed", "zero": 2}, chips=1)["nproc_per_node"] == 1
    text = text_of(chips=12, global_batch=24)
    assert [yaml.safe_load(text)[name] for name in ("nproc_per_node", "nnodes")] == [8, 2]
    assert "--nproc_per_node 4" in text.replace("\n# ", " ")


def test_fsdp_reduces_each_microbatch_unless_told_not_to():
    synced, unsynced = (table_of({"zero": 3, "sync_each_batch": each}) for each in (True, False))
    assert synced["accelerator_config"] == {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
    assert "accelerator_config" not in unsynced


@pytest.mark.parametrize(
    ("sharding", "date", "is_synced"),
    [("fsdp2", "2025-09", True), ("fsdp2", "2025-10", False), ("fsdp1", "2025-09", False)],
)
def test_a_dated_job_keeps_its_gradients_as_its_own_release_did(sharding, date, is_synced):
    """The file is for today's Accelerate, which must be told to do what FSDP2 did unasked before 1.11."""
    table = table_of({"zero": 3, "sharding": sharding}, software_date=date)
    assert table["gradient_accumulation_steps"] == 4
    assert ("accelerator_config" in table) == is_synced


def test_sharded_4_bit_weights_are_stored_as_the_others_are():
    assert table_of({"zero": 3}, finetune="qlora")["bnb_4bit_quant_storage"] == "bfloat16"
    assert "bnb_4bit_quant_storage" not in table_of({"zero": 0}, finetune="qlora")


def test_a_card_without_bf16_gets_fp16_and_sdpa():
    table = table_of(hardware="t4", chips=1, finetune="qlora", packing=True)
    stated = [table[name] for name in ("dtype", "fp16", "bf16", "attn_implementation")]
    assert stated == ["float16", True, False, "sdpa"]


def test_dpo_has_its_own_command():
    text = text_of(objective="dpo", reference="precomputed")
    assert "trl dpo --config" in text and yaml.safe_load(text)["precompute_ref_log_probs"]


def test_adapters_on_routed_experts_have_no_dropout_since_peft_refuses_it():
    table = table_of(model="Qwen/Qwen3-30B-A3B", finetune={"method": "lora", "dropout": 0.1})
    assert table["lora_dropout"] == 0 and table["lora_target_parameters"]


def test_phis_fused_matrices_are_named():
    table = table_of(model="microsoft/phi-4", finetune={"method": "lora", "targets": ["q_proj", "v_proj"]})
    assert "qkv_proj" in table["lora_target_modules"] and "gate_up_proj" not in table["lora_target_modules"]


@pytest.mark.parametrize(
    ("layout", "finetune"),
    [
        ({"chunked_loss": False}, {}),
        ({"loss_kernel": "cce"}, {}),
        ({"lora_kernels": True}, {}),
        ({}, {"upcast": True}),
        ({}, {"adapter_dtype": "fp32"}),
    ],
    ids=str,
)
def test_what_trl_cannot_run_is_replaced_and_priced_as_replaced(layout, finetune):
    def estimated(text):
        return text.partition("# Before you launch")[0]

    usual = text_of({"zero": 0}, finetune="qlora")
    other = text_of({"zero": 0, **layout}, finetune={"method": "qlora", **finetune})
    assert "ONLY NEARLY" in other and "ONLY NEARLY" not in usual
    assert (estimated(other), yaml.safe_load(other)) == (estimated(usual), yaml.safe_load(usual))


def test_what_only_another_tool_runs_gets_no_settings():
    text = text_of({"cp": 2, "sharding": "deepspeed"}, objective="dpo", tool="llama-factory")
    assert "CANNOT EXPRESS" in text and yaml.safe_load(text) is None


def test_fsdp1_cannot_have_two_replicas_in_a_node():
    table = table_of({"sharding": "fsdp1", "zero": 3, "replicas": 2})
    assert (table["fsdp_config"]["version"], table["env"]["PARALLELISM_CONFIG_DP_REPLICATE_SIZE"]) == (2, 2)


@pytest.mark.parametrize("tool", ["trl", "axolotl"])
def test_8_bit_adam_is_never_given_the_tensors_of_fsdp2(tool):
    """bitsandbytes' update has no rule for a DTensor, and the first step raises."""
    table = table_of({"zero": 3}, optimizer="adamw-8bit", tool=tool)
    assert (table["optim"], table["fsdp_config"]["version"]) == ("adamw_8bit", 1)


def test_packed_sequences_are_never_split():
    """Ulysses' loader raises on the borders that TRL's collator adds to a packed batch."""
    table = table_of({"cp": 2, "sharding": "deepspeed"}, packing=True, tool="axolotl")
    assert "packing" not in table and table["env"]["PARALLELISM_CONFIG_SP_SIZE"] == 2
    assert "CANNOT EXPRESS" in text_of({"cp": 2, "sharding": "deepspeed"}, packing=True)


def test_a_model_without_an_id_is_asked_for_and_its_name_stays_a_comment():
    text = text_of(model={**SHAPE, "name": "x\nenv: {LD_PRELOAD: y}\u2028push_to_hub: true"})
    assert "--model_name_or_path YOUR_MODEL" in text
    assert yaml.safe_load(text) == table_of(model=SHAPE)
    assert "model_name_or_path" not in yaml.safe_load(text)


def test_every_optimizer_of_the_stack_has_a_name():
    assert set(settings.OPTIMIZERS.values()) == set(OPTIMIZERS) - {"adamw", "adamw-bf16", "muon"}
