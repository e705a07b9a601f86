"""The estimator's efficiency constants. The values here are the priors; fitted.py has those in use."""

from typing import NamedTuple


class Constants(NamedTuple):
    # A large matmul's rate as a multiple of the hardware's eta_C, before its operands' traffic.
    matmul_ampere: float = 1.2
    matmul_hopper: float = 1.05
    matmul_blackwell: float = 1.05
    matmul_tpu_p: float = 1.2
    matmul_tpu_e: float = 1.3
    fp8_rate: float = 0.85  # how much of the fp8 peak's gain a matmul keeps, with its casts and scales
    attention_rate: float = 0.65  # fused attention's rate as a share of a matmul's
    operand_traffic: float = 0.5  # the share of a matmul's memory traffic that its arithmetic does not hide
    elementwise_passes: float = 4.0  # trips through memory of each activation, for norms, residuals and gates
    score_passes: float = 16.0  # the same for each attention score, without flash attention
    routing_passes: float = 12.0  # the same for each copy of a token that is sorted to an expert and back
    kernel_gap_s: float = 8e-6  # time lost around each kernel
    nvlink_rate: float = 0.85  # collectives in a run, as a multiple of eta_ici
    scale_out_rate: float = 0.9  # the same for eta_dcn
    dispatch_rate: float = 0.6  # an expert AllToAll's rate as a share of a ring's
    activation_overlap: float = 0.5  # the share of TP, CP and pipeline traffic that compute can hide
    weight_overlap: float = 0.85  # the same for weights and gradients
    zero3_ring_nodes: float = 48.0  # the ring at which ZeRO-3 loses half the gain of a node's extra NICs
    straggling: float = (
        0.01  # waiting for the slowest chip, as a share of the step for each doubling of domains
    )
    logit_bytes: float = 6.0  # held for each logit while the loss is taken
    zero3_allocator: float = (
        1.15  # memory reserved over memory used, where weights come and go layer by layer
    )
