"""Written by tools/fit_constants.py. Run that to change it."""

from shardwise.planner.constants import Constants

CONSTANTS = Constants(
    matmul_ampere=1.177,
    matmul_hopper=1.014,
    matmul_blackwell=0.9105,
    matmul_tpu=1.253,
    fp8_rate=0.8952,
    attention_rate=0.5576,
    operand_traffic=0.458,
    elementwise_passes=10.72,
    score_passes=12.63,
    kernel_gap_s=3.667e-05,
    tpu_fusion=0.4688,
    nvlink_rate=0.7616,
    scale_out_rate=0.7803,
    activation_overlap=0.7536,
    weight_overlap=0.8921,
    zero3_ring_nodes=29.79,
    straggling=0.007319,
    logit_bytes=7.484,
    buffer_copies=5.422,
    selective_keeps=0.8076,
)

# 90th percentiles of the cross-validated error: by row, and for UNSEEN with each source left out.
TIME_ERROR = 0.169
TIME_ERROR_UNSEEN = 0.211
MEMORY_ERROR = 0.272

MEASURED_TRAITS = (
    "8-bit matmuls on GPUs",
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
