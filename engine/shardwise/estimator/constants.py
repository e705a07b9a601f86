"""What the kernels' tables cannot tell, and whole runs must. These are the priors; see `fitted`."""

from typing import NamedTuple

from shardwise.job.corrections import Corrections


class Constants(NamedTuple):
    """Each holds for the newest software. The accuracy page says what each means."""

    # Rates in a run, as multiples of those in the kernels' tables.
    # A kernel is timed in a burst. In a long run, newer chips reach their power limit.
    ampere_rate: float = 1.0
    hopper_rate: float = 0.9
    blackwell_rate: float = 0.8
    small_tpu_rate: float = 1.05
    large_tpu_rate: float = 0.9
    quantized_rate: float = 0.95
    attention_rate: float = 1.0
    tpu_attention_rate: float = 0.6
    tpu_grouped_rate: float = 0.7
    # Trips through memory of what an operator reads and writes.
    compiled_passes: float = 0.8
    fused_passes: float = 1.2
    mixed_passes: float = 2.0
    eager_passes: float = 5.0
    routing_passes: float = 2.5
    loss_passes: float = 8.0
    cast_passes: float = 1.0
    block_cast_passes: float = 1.5
    score_passes: float = 16.0
    # The host's time.
    launch_s: float = 2e-5
    routing_launches: float = 30.0
    rack_launches: float = 0.4
    step_overhead_s: float = 0.015
    # The network.
    nvlink_rate: float = 0.95
    scale_out_rate: float = 1.05
    all_to_all_rate: float = 0.8
    rendezvous_s: float = 1e-5
    ring_hop_s: float = 8e-6
    activation_overlap: float = 0.7
    expert_overlap: float = 0.7
    weight_overlap: float = 0.85
    straggling: float = 0.006
    # What each year of the software's age adds.
    attention_ageing: float = 0.05
    fusion_ageing: float = 0.2
    expert_ageing: float = 0.5
    overlap_ageing: float = 0.15
    network_ageing: float = 0.1
    # What two kernels changed when they came.
    untuned_attention: float = 1.7
    fused_experts: float = 0.5
    # The Hugging Face stack. The priors of its trips through memory are counts of its kernels' bytes.
    module_passes: float = 3.2
    module_matmuls: float = 0.05
    module_launches: float = 1.0
    adapter_passes: float = 1.0
    untuned_attention_tflops: float = 330.0
    hook_s: float = 3e-4


# These are fitted to that stack's runs alone, once the others are fixed.
STACK_CONSTANTS = Constants._fields[Constants._fields.index("module_passes") :]

# The constants that each correction multiplies. Those of the links and of memory apply where they are used.
_SCALED = {
    "kernel_rate": ("ampere_rate", "hopper_rate", "blackwell_rate", "small_tpu_rate", "large_tpu_rate"),
    "attention_rate": ("attention_rate", "tpu_attention_rate"),
    "memory_traffic": (
        *("compiled_passes", "fused_passes", "mixed_passes", "eager_passes"),
        *("score_passes", "module_passes", "adapter_passes"),
    ),
    "launch_time": ("launch_s",),
    "step_overhead": ("step_overhead_s",),
    "latency": ("rendezvous_s", "ring_hop_s"),
    "overlap": ("activation_overlap", "weight_overlap"),
}


def corrected(constants: Constants, corrections: Corrections) -> Constants:
    scaled = {
        name: getattr(constants, name) * getattr(corrections, term)
        for term, names in _SCALED.items()
        for name in names
    }
    return constants._replace(**scaled | {name: min(1.0, scaled[name]) for name in _SCALED["overlap"]})
