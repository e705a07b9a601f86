"""Written by tools/fit_constants.py. Run that to change it."""

from shardwise.estimator.constants import Constants

CONSTANTS = Constants(
    matmul_ampere=1.19,
    matmul_hopper=0.9966,
    matmul_blackwell=0.899,
    matmul_tpu=1.23,
    fp8_rate=0.8957,
    attention_rate=0.5188,
    operand_traffic=0.4757,
    elementwise_passes=2.692,
    score_passes=12.64,
    kernel_gap_s=3.135e-05,
    compiler_fusion=0.4884,
    nvlink_rate=0.781,
    scale_out_rate=0.804,
    activation_overlap=0.684,
    weight_overlap=0.8856,
    zero3_ring_nodes=29.36,
    straggling=0.007772,
)

# 90th percentiles of the cross-validated error: by row, and for UNSEEN with each source left out.
TIME_ERROR = 0.198
TIME_ERROR_UNSEEN = 0.258

# 90th percentiles against the frameworks' checks that were set aside, or else measured runs.
MEMORY_ERRORS = {
    "generic on cuda": 0.439,
    "megatron on cuda": 0.03,
    "torchtitan on cuda": 0.237,
}

MEASURED_TRAITS = (
    "8-bit matmuls on GPUs",
    "MaxText on TPUs",
    "Megatron-LM on GPUs",
    "a mixture of experts on GPUs",
    "a pipeline on GPUs",
    "context parallelism across the scale-out network",
    "context parallelism on GPUs",
    "sequences over 16,384 tokens on GPUs",
    "the A100",
    "the B200",
    "the GB200 NVL72",
    "the H100",
    "the TPU v5e",
    "the TPU v5p",
)
