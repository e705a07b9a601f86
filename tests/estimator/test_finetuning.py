"""LoRA and QLoRA in a generic framework, against figures worked out by hand for Llama 2 7B."""

import pytest

from shardwise import estimate
from shardwise.job.adapters import adapter_params
from shardwise.job.load import load_job

LAYERS, D, F, V, TOKENS = 32, 4096, 11008, 32000, 2048
LLAMA = {"layers": LAYERS, "hidden": D, "ffn": F, "heads": 32, "vocab": V}
MATRICES = LAYERS * (4 * D * D + 3 * D * F)
REST = 2 * V * D + (2 * LAYERS + 1) * D  # the two tables and the norms
ADAPTERS = LAYERS * 16 * (4 * 2 * D + 3 * (D + F))
NF4_BYTES = 4.127 / 8  # as the QLoRA paper rounds it


def run(finetune, chips=1, hardware="a100", **layout):
    sizes = {"chips": chips, "seq_len": TOKENS, "global_batch": chips}
    layout = {"framework": "generic", "microbatch": 1, "recompute": "none", **layout}
    return estimate({"model": LLAMA, "hardware": hardware, **sizes, "finetune": finetune, "layout": layout})


def trained(model, rank, targets):
    finetune = {"method": "lora", "rank": rank, "targets": targets}
    sizes = {"chips": 1, "seq_len": 1, "global_batch": 1}
    return adapter_params(
        load_job({"model": model, "hardware": "h100", **sizes, "finetune": finetune}).layers
    )


@pytest.mark.parametrize(
    ("model", "rank", "targets", "expected"),
    [
        (LLAMA, 8, ["q_proj", "v_proj"], LAYERS * 8 * 2 * 2 * D),
        (LLAMA, 16, "all-linear", ADAPTERS),
        ({**LLAMA, "gated": False}, 4, ["gate_proj", "up_proj"], LAYERS * 4 * (D + F)),
        ("llama-3-8b", 8, ["k_proj"], 32 * 8 * (4096 + 1024)),
        ("mixtral-8x7b", 8, ["down_proj"], 32 * 8 * 8 * (14336 + 4096)),
        ("mixtral-8x7b", 1, "all-linear", 32 * (2 * 8192 + 2 * 5120 + 8 * 3 * (14336 + 4096))),
        ("deepseek-v3", 2, ["q_b_proj", "kv_b_proj"], 61 * 2 * (1536 + 128 * 192 + 512 + 128 * 256)),
    ],
)
def test_an_adapter_has_rank_times_inputs_and_outputs(model, rank, targets, expected):
    assert trained(model, rank, targets) == expected


def test_only_adapters_have_gradients_and_optimizer_state():
    memory = run("lora").memory
    assert memory.weights == 2 * (MATRICES + REST + ADAPTERS)
    assert (memory.gradients, memory.optimizer) == (4 * ADAPTERS, 12 * ADAPTERS)


def test_qlora_packs_the_layers_matrices_and_unpacks_one_at_a_time():
    memory = run("qlora").memory
    assert memory.weights == pytest.approx(NF4_BYTES * MATRICES + 2 * (REST + ADAPTERS), rel=1e-4)
    assert memory.buffers - run("lora").memory.buffers == 2 * D * 2 * F


def test_zero_3_shards_the_frozen_weights_and_zero_1_does_not():
    whole = run("qlora").memory.weights
    assert run("qlora", chips=4, zero=1).memory.weights == whole
    assert run("qlora", chips=4, zero=3).memory.weights == pytest.approx(whole / 4)


def test_offloaded_weights_are_on_the_host_as_they_are_stored():
    result = run("qlora", offload=["weights"])
    assert (result.memory.weights, result.host_memory_bytes) == (0, run("qlora").memory.weights)


def test_a_matmuls_input_is_kept_only_for_an_adapter():
    def kept(*targets):
        return run({"method": "lora", "targets": targets}).memory.activations / (LAYERS * TOKENS)

    assert kept("q_proj", "down_proj") - kept("q_proj") == 2 * (F + 16)
    assert kept("q_proj", "k_proj") - kept("q_proj") == 2 * 16
    # Two norms in fp32 and their outputs; q, k, v and attention's output; four tensors in the MLP.
    assert kept("all-linear") == 2 * (4 + 2) * D + 2 * 4 * D + 2 * 4 * F + 2 * 7 * 16


def test_the_loss_holds_fourteen_bytes_for_each_logit():
    assert run("lora").memory.logits == 14 * TOKENS * V


def test_frozen_weights_cost_four_flops_and_adapters_six():
    attention = 6 * LAYERS * TOKENS * D
    assert run("lora").flops_per_step == TOKENS * (4 * (MATRICES + V * D) + 6 * ADAPTERS + attention)
    assert run("qlora").flops_per_step == run("lora").flops_per_step


def test_without_weight_gradients_about_a_third_of_the_compute_goes():
    assert 0.62 < run({"method": "lora", "targets": ["q_proj"]}).time.compute / run(None).time.compute < 0.78


def test_qlora_dequantizes_in_each_pass_and_again_to_recompute():
    lora, qlora = (run(method, recompute="full") for method in ("lora", "qlora"))
    at_full_bandwidth = (NF4_BYTES + 2) * MATRICES / lora.job.hardware.W_hbm
    assert 1 < (qlora.time.recompute - lora.time.recompute) / at_full_bandwidth < 2
    assert 2 < (qlora.time.compute - lora.time.compute) / at_full_bandwidth < 5


def test_only_adapters_are_reduced_and_4_bit_weights_travel_packed():
    def dp_s(finetune, zero):
        return run(finetune, chips=8, hardware="rtx-4090", zero=zero, overlap=False).time.dp

    assert dp_s("lora", 1) / dp_s(None, 1) == pytest.approx(ADAPTERS / (MATRICES + REST), rel=0.2)
    assert dp_s("lora", 3) / dp_s(None, 3) == pytest.approx(2 / 3, rel=0.05)
    packed = (NF4_BYTES * MATRICES + 2 * REST) / (2 * (MATRICES + REST))
    assert dp_s("qlora", 3) / dp_s("lora", 3) == pytest.approx(packed, rel=0.1)


def test_adapters_add_no_tensor_parallel_collective():
    few, many = ({"method": "lora", "targets": targets} for targets in ("q_proj", "all-linear"))
    layout = {"chips": 2, "tp": 2, "recompute": "full", "overlap": False}
    assert run(few, **layout).time.tp == pytest.approx(run(many, **layout).time.tp)


def test_a_zero_bubble_schedule_has_no_weight_gradients_to_put_off():
    plain, split = (run("lora", chips=4, pp=4, schedule=name) for name in ("1f1b", "zero-bubble"))
    assert split.time.bubble == pytest.approx(plain.time.bubble)


def test_muon_orthogonalizes_only_the_adapters():
    def muon_s(zero):
        sizes = {"chips": 4, "seq_len": TOKENS, "global_batch": 4, "layout": {"zero": zero}}
        job = {"model": LLAMA, "hardware": "a100", **sizes, "finetune": "lora", "optimizer": "muon"}
        return estimate(job).time.optimizer

    assert muon_s(3) == pytest.approx(muon_s(1))


def test_a_looped_model_gathers_its_frozen_weights_in_every_loop():
    def dp_s(loops):
        sizes = {"chips": 4, "seq_len": TOKENS, "global_batch": 4, "layout": {"zero": 3, "overlap": False}}
        sizes["framework"] = "generic"
        return estimate(
            {"model": LLAMA | {"loops": loops}, "hardware": "a100", **sizes, "finetune": "lora"}
        ).time.dp

    assert dp_s(3) / dp_s(1) == pytest.approx(3, rel=0.1)
