"""What each of the stack's choices adds to a step, against a count of its work."""

import pytest
from pytest import approx

from shardwise import estimate

PARAMETERS, HEAD, A100_BYTES_PER_S = 8_030_261_248, 128_256 * 4096, 0.8 * 2.039e12
LLAMA = {"model": "llama-3-8b", "hardware": "a100", "chips": 1, "seq_len": 4096, "global_batch": 8}


def time_of(layout=None, **keys):
    layout = {"microbatch": 1, "recompute": "none", "weight_dtype": "bf16", **(layout or {})}
    result = estimate({**LLAMA, "framework": "transformers", **keys, "layout": layout})
    assert result.framework == "transformers"
    return result.time


def test_a_small_step_waits_for_the_host():
    """Optimum measured 0.109 s for 256 tokens of Llama 2 7B, and 0.154 s in 4 bits."""
    tiny, small = (time_of(seq_len=length, global_batch=1, finetune="lora").total for length in (16, 128))
    assert 0.06 < tiny < small < 1.1 * tiny
    assert time_of(seq_len=16, global_batch=1, finetune="qlora").total > 1.2 * tiny


def test_adam_without_a_fused_kernel_makes_thirteen_more_passes():
    fused, foreach = (time_of(optimizer=name).optimizer for name in ("adamw-fused", "adamw-foreach"))
    assert foreach - fused == approx(13 * 2 * PARAMETERS / A100_BYTES_PER_S, rel=0.03)


def test_trls_loss_makes_the_logits_twice():
    added = time_of({"loss_kernel": "trl"}).compute
    added -= time_of({"loss_kernel": "liger", "liger_kernels": False}).compute
    assert 0.6 < 2 * HEAD * 8 * 4096 / added / 3.12e14 < 0.9


def test_true_fp32_runs_without_the_tensor_cores():
    flops = 6 * (PARAMETERS - HEAD) * 8 * 4096
    assert time_of({"weight_dtype": "fp32", "autocast": False}).compute > flops / 1.95e13


@pytest.mark.parametrize(
    ("quicker", "slower"),
    [
        ({"method": "lora", "adapter_dtype": "bf16"}, {"method": "lora"}),
        ({"method": "lora"}, {"method": "lora", "dropout": 0.05}),
        ({"method": "lora"}, {"method": "lora", "modules_to_save": ["lm_head"]}),
        ({"method": "lora", "adapter_dtype": "bf16"}, {"method": "qlora"}),
        ({"method": "qlora"}, {"method": "qlora", "bits": 8}),
        ({"method": "qlora"}, {"method": "qlora", "upcast": True}),
    ],
    ids=str,
)
def test_casts_dropout_and_unpacking_cost_time(quicker, slower):
    assert time_of(finetune=slower).total > 1.01 * time_of(finetune=quicker).total


def test_sdpa_computes_the_scores_between_packed_samples_and_flash_attention_does_not():
    def seconds(kernel, mean):
        return time_of({"attention_kernel": kernel}, seq_len=16384, packing=True, mean_seq_len=mean).compute

    assert seconds("sdpa", 512) == approx(seconds("sdpa", 8192), rel=0.01)
    assert seconds("flash", 512) < 0.9 * seconds("flash", 8192) < 0.9 * seconds("sdpa", 8192)


def test_zero_2_reduces_each_microbatch_and_zero_1_only_the_last():
    def traffic(zero, steps):
        layout = {"sharding": "deepspeed", "zero": zero, "overlap": False}
        return time_of(layout, chips=8, global_batch=8 * steps).dp

    assert traffic(1, 4) == approx(traffic(1, 1))
    # Four AllReduces and a gather are nine halves, where one of each is three.
    assert traffic(2, 4) == approx(3 * traffic(2, 1), rel=0.1)


def test_offloading_the_optimizer_sends_gradients_out_and_weights_back():
    time = time_of({"sharding": "deepspeed", "zero": 1, "offload": ["optimizer"]})
    assert time.offload == approx((4 + 2) * PARAMETERS / (0.8 * 3.15e10), rel=0.05)


def test_paged_state_that_has_no_room_crosses_the_host_link_twice():
    over = (2 + 2 + 8) * PARAMETERS - 85e9
    assert time_of(optimizer="paged-adamw").offload == approx(2 * over / (0.8 * 3.15e10), rel=0.1)
    assert time_of(optimizer="paged-adamw-8bit").offload == 0


def test_traffic_is_slower_without_peer_to_peer():
    def traffic(direct):
        card = {"base": "rtx-4090", "peer_to_peer": direct}
        return time_of({"zero": 3, "overlap": False}, chips=2, hardware=card, finetune="lora").dp

    assert traffic(False) > 1.3 * traffic(True)


def test_fsdp2_reduced_every_microbatch_before_accelerate_1_11():
    def traffic_s(date, sync):
        layout = {"zero": 3, "sharding": "fsdp2", "sync_each_batch": sync}
        return time_of(layout, chips=16, seq_len=256, global_batch=64, software_date=date).dp

    assert traffic_s("2025-09", sync=False) == traffic_s("2025-09", sync=True)
    assert traffic_s("2025-10", sync=False) < traffic_s("2025-10", sync=True)
