"""Memory under Transformers, against figures worked out by hand from the stack's source."""

import pytest
from pytest import approx

from shardwise import estimate
from shardwise.frameworks.transformers.execution.tape import Node, Tape, Tensor

LAYERS, D, F, KV, V, HEADS = 32, 4096, 14336, 1024, 32000, 32
MISTRAL = {"layers": LAYERS, "hidden": D, "ffn": F, "heads": HEADS, "kv_heads": 8, "vocab": V}
MIXTRAL = {**MISTRAL, "experts": 8, "top_k": 2, "expert_ffn": F}
ATTENTION = LAYERS * 2 * D * (D + KV)
MATRICES, TABLE, NORMS = ATTENTION + LAYERS * 3 * D * F, V * D, (2 * LAYERS + 1) * D
PARAMS = MATRICES + 2 * TABLE + NORMS
ADAPTERS = LAYERS * 16 * (2 * 2 * D + 2 * (D + KV) + 3 * (D + F))
NF4_BYTES = 4.127 / 8  # as the QLoRA paper rounds it
PLAIN = {"chunked_loss": False}


def run(chips=1, tokens=4096, accumulation=1, model=MISTRAL, hardware="h200", keys=None, **layout):
    layout = {"microbatch": 1, "weight_dtype": "bf16", "zero": 0, "recompute": "full", **layout}
    batch = chips // layout.get("tp", 1) * accumulation * layout["microbatch"]
    sizes = {"chips": chips, "seq_len": tokens, "global_batch": batch}
    result = estimate({"model": model, "hardware": hardware, **sizes, "layout": layout, **(keys or {})})
    assert result.framework == "transformers", result.warnings
    return result


def lora(method="lora", **finetune):
    return {"finetune": {"method": method, **finetune}}


def saved_by_a_layer(**keys):
    """For each token, from what one more layer adds at the loss."""
    model = keys.pop("model", MISTRAL)
    few, more = (
        run(model={**model, "layers": layers, "vocab": 2**20}, recompute="none", **PLAIN, **keys).memory
        for layers in (2, 3)
    )
    return (more.activations - few.activations) / 4096


def test_the_tape_keeps_a_saved_tensor_until_its_operator_has_run_backward():
    tape, source = Tape(), Tensor(1, 2)
    wide = tape.record(Node(Tensor(10, 2), (source,), (source,), trained=7))
    activated = tape.record(Node(Tensor(10, 2), (wide,), (wide,)))
    tape.record(Node(Tensor(1, 2), (activated,)))
    profile = tape.profile(source, reentrant=False)
    # The activation's backward pass has the source, its own input, and two gradients as wide as that.
    assert (profile.saved, profile.instants[0].per_token) == (2 + 20, 2 + 3 * 20)
    assert max(one.gradients for one in profile.instants) == 7


@pytest.mark.parametrize(
    ("keys", "layout", "each"),
    [
        ({}, {}, 2 + 2 + 4),
        ({}, {"weight_dtype": "fp32"}, 4 + 4 + 8),
        ({"optimizer": "adamw-foreach"}, {}, 2 + 2 + 4 + 2),
        ({"software_date": "2025-02"}, {}, 2 + 2 + 4 + 2),
        ({"optimizer": "adamw-4bit"}, {}, 2 + 2 + 1 + 8 / 128),
        ({}, {"chips": 4}, 2 + 2 + 2 + 4),
        ({}, {"chips": 4, "zero": 2, "sharding": "deepspeed"}, 2 + (2 + 12 + 2 + 4) / 4),
    ],
)
def test_the_states_of_a_short_step(keys, layout, each):
    assert run(tokens=16, keys=keys, **layout).peak_memory_bytes == approx(each * PARAMS, rel=0.02)


def test_an_a100_measured_this_for_full_training():
    """fms-acceleration's benchmark of Mistral 7B, at 876e2ed."""
    result = run(microbatch=4, hardware="a100", autocast=False, keys={"software_date": "2025-02"})
    assert result.peak_memory_bytes == approx(72.43e9, rel=0.002)


@pytest.mark.parametrize(("autocast", "width"), [(True, 4), (False, 2)])
@pytest.mark.parametrize("sharding", ["fsdp1", "fsdp2"])
def test_accelerate_upcasts_what_fsdp_shards_under_mixed_precision(sharding, autocast, width):
    memory = run(chips=8, zero=3, sharding=sharding, autocast=autocast).memory
    assert (memory.weights, memory.optimizer) == (approx(width * PARAMS / 8), approx(2 * width * PARAMS / 8))


def test_fsdp_keeps_whole_gradients_while_it_accumulates_unless_it_reduces_each_microbatch():
    synced, unsynced = (
        run(chips=8, tokens=32_768, accumulation=2, zero=3, sync_each_batch=on).memory for on in (True, False)
    )
    assert synced.gradients == approx(4 * PARAMS / 8)
    assert unsynced.gradients == approx(2 * PARAMS, rel=0.01)


@pytest.mark.parametrize(
    ("sharding", "date", "is_whole"),
    [("fsdp2", "2025-09", False), ("fsdp2", "2025-10", True), ("fsdp1", "2025-09", True)],
)
def test_fsdp2_ignored_no_sync_before_accelerate_1_11(sharding, date, is_whole):
    """Accelerate 1.10.1 looks for the model's own no_sync, which only FSDP1 has."""
    keys = {"software_date": date}
    result = run(chips=8, tokens=65_536, accumulation=2, zero=3, sharding=sharding, keys=keys)
    assert result.memory.gradients == approx(2 * PARAMS if is_whole else 4 * PARAMS / 8, rel=0.05)


def test_8_bit_adam_keeps_the_embeddings_moments_in_fp32():
    expected = 2 * (1 + 4 / 256) * (PARAMS - TABLE) + 8 * TABLE
    assert run(keys={"optimizer": "adamw-8bit"}).memory.optimizer == approx(expected)


def test_paged_state_takes_only_the_room_that_is_left():
    roomy, tight = (run(hardware=name, keys={"optimizer": "paged-adamw"}) for name in ("h200", "l40s"))
    assert roomy.memory.optimizer == approx(8 * PARAMS)
    assert tight.fits and 0 < tight.memory.optimizer < 8 * PARAMS == approx(tight.host_memory_bytes)


def test_offloading_moves_deepspeeds_fp32_state_to_the_host():
    result = run(chips=4, zero=2, sharding="deepspeed", offload=["optimizer"])
    assert (result.memory.weights, result.memory.optimizer) == (approx(2 * PARAMS), 0)
    assert result.host_memory_bytes == approx((4 + 8 + 4 + 2) * PARAMS / 4)


def test_overlap_doubles_deepspeeds_bucket():
    keys = {"chips": 8, "tokens": 65_536, "zero": 2, "sharding": "deepspeed", "bucket_size": 500_000_000}
    assert run(**keys).peak_memory_bytes - run(**keys, overlap=False).peak_memory_bytes == approx(1e9)


def test_a_layer_saves_fp32_norm_inputs_and_three_tensors_around_the_gate():
    norms, attention = 2 * (4 + 2 + 2) * D, 2 * (2 * D + 2 * KV) + 4 * HEADS
    assert saved_by_a_layer() == approx(norms + attention + 2 * 4 * F)
    assert saved_by_a_layer(liger_kernels=True) == approx(2 * (2 + 2) * D + attention + 2 * 3 * F)


def test_eager_attention_saves_the_softmax_in_fp32_and_in_16_bits_and_repeats_the_keys():
    more = saved_by_a_layer(flash_attention=False) - saved_by_a_layer()
    assert more == approx(6 * HEADS * 4096 + 2 * 2 * (D - KV) - 4 * HEADS)


@pytest.mark.parametrize(
    ("finetune", "layout", "each"),
    [({}, {}, 2), ({"dropout": 0.05}, {}, 2 + 1), ({}, {"autocast": False}, 4)],
)
def test_each_fp32_adapter_saves_its_own_copy_of_its_input(finetune, layout, each):
    one, two = (
        saved_by_a_layer(keys=lora(rank=1, targets=targets, **finetune), **layout)
        for targets in (["q_proj"], ["q_proj", "k_proj"])
    )
    assert two - one == approx(each * D, abs=4)


def test_adapters_are_fp32_but_trl_makes_those_of_qlora_bf16():
    plain, packed = run(keys=lora()).memory, run(keys=lora("qlora")).memory
    assert (plain.weights, plain.optimizer) == (approx(2 * PARAMS + 4 * ADAPTERS), approx(8 * ADAPTERS))
    assert packed.weights == approx(NF4_BYTES * MATRICES + 2 * (PARAMS - MATRICES + ADAPTERS), rel=1e-4)
    assert run(keys=lora("qlora", adapter_dtype="fp32")).memory.optimizer == approx(8 * ADAPTERS)


def test_a_saved_module_is_a_second_copy_that_trains():
    plain, saved = run(keys=lora()).memory, run(keys=lora(modules_to_save=["lm_head"])).memory
    assert saved.weights - plain.weights == approx(2 * TABLE)
    assert saved.optimizer - plain.optimizer == approx(4 * TABLE)


def test_an_8_bit_base_pins_its_matmuls_inputs_under_checkpointing():
    four, eight = (run(keys=lora("qlora", bits=bits)).memory for bits in (4, 8))
    assert eight.weights - four.weights == approx((1 - NF4_BYTES) * MATRICES, rel=1e-3)
    assert eight.activations - four.activations == approx(LAYERS * 4096 * 2 * (3 * D + F), rel=0.02)


def test_zero_3_cannot_free_what_bitsandbytes_keeps():
    keys = {"chips": 8, "tokens": 512, "zero": 3, "keys": lora("qlora")}
    assert run(**keys, sharding="deepspeed").peak_memory_bytes > MATRICES / 2 > run(**keys).peak_memory_bytes


def test_routed_experts_are_quantized_only_before_transformers_5_or_by_axolotl():
    experts = LAYERS * 8 * 3 * D * F

    def weights(date=None, **more):
        keys = lora("qlora", targets=["q_proj"], upcast=False, **more) | {"software_date": date}
        return run(model=MIXTRAL, keys=keys).memory.weights

    assert weights() - weights("2025-02") == approx((2 - NF4_BYTES) * experts, rel=1e-3)
    assert weights(quantize_experts=True) == weights("2025-02")


@pytest.mark.parametrize(("date", "each"), [(None, 12), ("2024-12", 14)])
def test_transformers_own_loss_holds_three_fp32_copies_of_the_logits(date, each):
    result = run(model={**MISTRAL, "vocab": 256_000}, keys=lora() | {"software_date": date}, **PLAIN)
    assert result.memory.logits == each * 4096 * 256_000


@pytest.mark.parametrize(
    ("kernel", "logits"), [("trl", 2 * 4096 * 32_768), ("liger", 2 * 256 * 2**18), ("cce", 0)]
)
def test_a_chunked_loss_holds_one_piece_of_them(kernel, logits):
    small = {**MISTRAL, "layers": 1, "ffn": 128, "vocab": 2**18}
    keys = {"optimizer": "adamw-4bit", "software_date": "2025-06"}
    result = run(tokens=16_384, accumulation=2, model=small, keys=keys, loss_kernel=kernel)
    assert result.layout.chunked_loss and result.memory.logits == logits
    assert (
        result.peak_memory_bytes
        < run(tokens=16_384, accumulation=2, model=small, **PLAIN).peak_memory_bytes / 2
    )


def test_a_padded_microbatch_gives_sdpa_a_mask_and_repeated_keys():
    def activations(**keys):
        return run(microbatch=2, recompute="none", keys=lora() | keys).memory.activations

    each = LAYERS * (2 * 4096 + 2 * 2 * (D - KV)) + 4096
    assert activations(mean_seq_len=1000) - activations() == approx(2 * 4096 * each)


def test_a_vision_tower_adds_its_weights_and_no_state():
    plain, seeing = run().memory, run(model={**MISTRAL, "tower_params": 10**9}).memory
    assert (seeing.weights - plain.weights, seeing.optimizer) == (approx(2e9), plain.optimizer)


@pytest.mark.parametrize(
    ("keys", "layout", "more"),
    [
        ({}, {}, 2 * PARAMS),
        ({}, {"chips": 8, "zero": 3}, 2 * PARAMS / 8),
        ({}, {"chips": 8, "zero": 2, "sharding": "deepspeed"}, 2 * PARAMS),
        ({"reference": "precomputed"}, {}, 0),
        (lora(), {}, 0),
        (lora() | {"reference": "resident"}, {}, 2 * PARAMS),
    ],
)
def test_only_a_resident_reference_adds_weights(keys, layout, more):
    pairs = run(keys=keys | {"objective": "dpo"}, **layout)
    assert pairs.memory.weights - run(keys=keys, **layout).memory.weights == approx(more)


def test_a_precomputed_pair_is_two_sequences_and_a_reference_takes_time():
    def pairs(reference):
        return run(keys=lora() | {"objective": "dpo", "reference": reference})

    assert pairs("precomputed").memory == run(microbatch=2, keys=lora()).memory
    assert pairs("adapters").step_time_s > 1.2 * pairs("precomputed").step_time_s
