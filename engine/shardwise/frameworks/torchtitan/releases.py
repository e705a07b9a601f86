"""What a job's `software_date` says about its torchtitan. Without one it is the release that is exported."""

from shardwise.job.job import Job

# These dates lie between the releases that differ, and are approximate.
# Release 0.4 brought torch_remat and compiled regions, and dropped Float8.
REMAT_SINCE = "2026-10"
# Release 0.2.2 has neither the chunked loss nor CUDA graphs, and 0.3 has both.
CHUNKED_LOSS_SINCE = "2026-05"


def is_older(job: Job) -> bool:
    return (job.software_date or REMAT_SINCE) < REMAT_SINCE


def has_chunked_loss(job: Job) -> bool:
    return (job.software_date or REMAT_SINCE) >= CHUNKED_LOSS_SINCE


def has_mxfp8(job: Job) -> bool:
    """Otherwise its fp8 is the older Float8, which scales whole tensors or rows."""
    return job.hardware.family == "blackwell"


def compiles(job: Job, part: str) -> bool:
    """Release 0.4 has no such choice."""
    return is_older(job) and part in job.torch_compile.split(",")
