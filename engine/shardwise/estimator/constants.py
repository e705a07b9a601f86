"""What the kernels' tables cannot tell, and whole runs must. These are the priors; `fitted` has those in use."""

from typing import NamedTuple


class Constants(NamedTuple):
    """Each holds for the newest software. The accuracy page says what each means."""

    # Rates in a run, as multiples of those in the kernels' tables.
    gpu_rate: float = 0.95
    tpu_rate: float = 1.0
    quantized_rate: float = 0.95
    attention_rate: float = 0.9
    tpu_attention_rate: float = 0.6
    tpu_grouped_rate: float = 0.7
    # Trips through memory of what an operator reads and writes.
    elementwise_passes: float = 1.0
    routing_passes: float = 1.5
    cast_passes: float = 1.0
    block_cast_passes: float = 1.5
    score_passes: float = 16.0
    compiler_fusion: float = 0.6
    # The host's time.
    launch_s: float = 2e-5
    routing_launches: float = 30.0
    step_overhead_s: float = 0.015
    # The network.
    nvlink_rate: float = 0.95
    scale_out_rate: float = 0.9
    all_to_all_rate: float = 0.8
    ring_hop_s: float = 8e-6
    activation_overlap: float = 0.7
    weight_overlap: float = 0.85
    straggling: float = 0.006
    # What each year of the software's age adds.
    attention_ageing: float = 0.15
    fusion_ageing: float = 0.2
    expert_ageing: float = 0.5
    overlap_ageing: float = 0.2
