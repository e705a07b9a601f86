"""Runs that the search never offers: priced if the stack runs them, and refused if they fail."""

import re

import pytest

from shardwise import InputError, estimate, fit, plan, review

LLAMA = {
    "model": "meta-llama/Llama-3.1-8B",
    "hardware": "a100",
    "chips": 8,
    "seq_len": 2048,
    "global_batch": 32,
}
PARAMS = 8_030_261_248
DATED = {"software_date": "2025-10"}


def run(layout, **keys):
    return estimate(LLAMA | keys | {"layout": {"microbatch": 1, **layout}})


@pytest.mark.parametrize(
    ("layout", "keys"),
    [
        ({"tp": 2, "zero": 3, "replicas": 2, "sharding": "fsdp2"}, {}),
        ({"tp": 2, "zero": 2, "sharding": "fsdp2"}, DATED),
        ({"tp": 8, "zero": 3, "sharding": "fsdp2"}, DATED),
        ({"attention_kernel": "sdpa", "flash_attention": True}, DATED | {"model": "google/gemma-2-9b"}),
    ],
)
def test_what_the_stack_runs_is_priced_as_it(layout, keys):
    assert run(layout, **keys).framework == "transformers"


def test_fsdp_offloads_the_optimizer_with_the_weights():
    fsdp = {"zero": 3, "sharding": "fsdp1"}
    said, meant = (run(fsdp | {"offload": parts}) for parts in (["weights"], ["optimizer", "weights"]))
    assert (said.layout, said.memory) == (meant.layout, meant.memory)


@pytest.mark.parametrize("optimizer", ["adamw-8bit", "paged-adamw-8bit", "adafactor"])
def test_deepspeed_updates_on_the_host_with_its_own_adam(optimizer):
    layout = {"zero": 3, "sharding": "deepspeed", "offload": ["optimizer"]}
    asked, plain = run(layout, optimizer=optimizer), run(layout)
    assert (asked.memory, asked.host_memory_bytes) == (plain.memory, plain.host_memory_bytes)
    assert any("own 32-bit Adam" in warning for warning in asked.warnings)
    found = plan(LLAMA | {"optimizer": optimizer, "chips": 1, "hardware": "a100-40gb"})
    assert not any("optimizer" in one.layout.offload for one in found.plans)


def test_adafactor_cannot_factor_a_flat_shard():
    result = run({"zero": 2, "sharding": "deepspeed"}, optimizer="adafactor")
    assert result.memory.optimizer == pytest.approx((4 + 4) * PARAMS / 8, rel=0.001)


@pytest.mark.parametrize(
    ("layout", "keys", "said"),
    [
        ({"attention_kernel": "flash"}, {"hardware": "t4", "finetune": "qlora"}, "no FlashAttention.*sdpa"),
        ({"weight_dtype": "bf16"}, {"hardware": "t4", "finetune": "qlora"}, "emulate bf16.*fp16"),
        ({"weight_dtype": "fp16", "autocast": True}, {}, "cannot unscale.*fp32"),
    ],
)
def test_a_kernel_or_a_format_that_fails_is_refused(layout, keys, said):
    with pytest.raises(InputError, match=said):
        run(layout, chips=1, **keys)


def test_an_estimate_takes_the_framework_that_a_plan_takes():
    assert estimate(LLAMA).framework == plan(LLAMA).best.framework == "transformers"
    assert estimate(LLAMA | {"tokens": 1e12}).framework == "generic"


def test_llama_factory_trains_saved_modules_in_fp32():
    finetune = {"method": "lora", "modules_to_save": ["embed_tokens", "lm_head"]}
    wide, narrow = (run({}, chips=1, finetune=finetune, tool=tool) for tool in ("llama-factory", "trl"))
    more = 2 * 2 * 128_256 * 4096  # two bytes more for each weight of two tables
    assert wide.memory.weights - narrow.memory.weights == pytest.approx(more)
    assert wide.memory.optimizer - narrow.memory.optimizer == pytest.approx(2 * more)


@pytest.mark.parametrize("finetune", [{}, {"finetune": "lora"}])
def test_a_precomputed_reference_scores_each_pair_once(finetune):
    def days(epochs, **keys):
        return run({"zero": 3}, objective="dpo", samples=32_000, epochs=epochs, **finetune, **keys).days

    stored = {"reference": "precomputed"}
    step_s = run({"zero": 3}, objective="dpo", **finetune, **stored).step_time_s
    assert days(1, **stored) == pytest.approx(days(1))
    assert days(3, **stored) == pytest.approx(days(1) + 2 * 1000 * step_s / 86_400)


def test_a_deadline_allows_for_the_precomputed_reference():
    job = {key: value for key, value in LLAMA.items() if key != "chips"}
    job |= {"objective": "dpo", "reference": "precomputed", "finetune": "lora", "samples": 32_000}
    days = 0.9 * plan(job | {"chips": 4}).best.days
    found = plan(job | {"days": days}).best
    assert found.job.chips > 4 and found.days <= days


def test_a_plan_that_offloads_its_base_names_the_ram_and_qlora():
    found = plan(LLAMA | {"model": "meta-llama/Llama-3.1-70B", "chips": 1, "finetune": "lora"})
    ram = re.search(r"if the host has (\d+)\sGB of RAM free\.", found.answer)
    assert int(ram[1]) >= 141  # 70.6 billion weights in bf16
    assert any(note.startswith("With QLoRA of rank 16, it fits with no offloading") for note in found.notes)
    assert "RAM" not in plan(LLAMA | {"chips": 1, "finetune": "lora"}).answer


@pytest.mark.parametrize(("card", "method"), [("rtx-4090", "LoRA"), ("t4", "QLoRA")])
def test_a_full_fine_tune_that_cannot_fit_is_told_of_the_first_adapters_that_do(card, method):
    job = LLAMA | {"hardware": card, "chips": 1}  # its 16-bit weights alone overfill a T4
    for found in (plan(job), review(job)):
        assert any(note.startswith(f"With {method} of rank 16") for note in found.notes)


def test_one_gpu_that_may_not_offload_is_not_given_deepspeed():
    found = plan(LLAMA | {"hardware": "rtx-4090", "chips": 1, "finetune": "lora", "layout": {"offload": []}})
    assert {one.layout.zero for one in found.plans} == {0}


def test_fit_says_why_qlora_saves_little_on_experts():
    job = {"model": "Qwen/Qwen3-30B-A3B", "finetune": "qlora", "hardware": "h100", "seq_len": 1024}
    assert "experts stay in 16 bits" in fit(job)._repr_html_()


def test_a_step_that_is_too_fast_for_full_samples_asks_for_their_mean_length():
    job = LLAMA | {"layout": {"zero": 3, "microbatch": 4}}
    measured = {"step_time_s": estimate(job | {"mean_seq_len": 300}).step_time_s}
    assert "mean_seq_len" in " ".join(review(job, measured).beside)
    assert review(job | {"mean_seq_len": 300}, measured).explained
    assert "mean_seq_len" not in " ".join(review(job | {"packing": True}, measured).beside)
