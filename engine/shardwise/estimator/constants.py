"""The estimator's efficiency constants. The values here are the priors; fitted.py has those in use."""

from typing import NamedTuple


class Constants(NamedTuple):
    # A large matmul's rate as a multiple of the hardware's eta_C, before its operands' traffic.
    matmul_ampere: float = 1.2
    matmul_hopper: float = 1.05
    matmul_blackwell: float = 1.05
    matmul_tpu: float = 1.2
    fp8_rate: float = 0.85  # how much of the fp8 peak's gain a matmul keeps, with its casts and scales
    attention_rate: float = 0.65  # fused attention's rate as a share of a matmul's
    operand_traffic: float = 0.5  # the share of a matmul's memory traffic that its arithmetic does not hide
    elementwise_passes: float = 2.5  # trips through memory of what a norm, a gate or a sum reads and writes
    score_passes: float = 16.0  # the same for each attention score, without flash attention
    kernel_gap_s: float = 1.5e-5  # time lost around each kernel
    compiler_fusion: float = 0.5  # the share of elementwise traffic and of those gaps that a compiler leaves
    nvlink_rate: float = 0.85  # collectives in a run, as a multiple of eta_ici
    scale_out_rate: float = 0.9  # the same for eta_dcn
    activation_overlap: float = 0.5  # the share of TP, CP and pipeline traffic that compute can hide
    weight_overlap: float = 0.85  # the same for weights and gradients
    zero3_ring_nodes: float = 48.0  # the ring at which ZeRO-3 loses half the gain of a node's extra NICs
    straggling: float = (
        0.01  # waiting for the slowest chip, as a share of the step for each doubling of domains
    )
