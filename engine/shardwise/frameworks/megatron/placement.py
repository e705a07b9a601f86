"""Where a job's ranks must sit, for the kernels that reach other GPUs' memory over NVLink."""

from functools import lru_cache

from shardwise.job.job import Job
from shardwise.parallel.fabric import Fabric, fabric_of
from shardwise.parallel.mesh import Mesh

NODE = 8  # GPUs; a larger NVLink domain is a rack


def in_racks(job: Job) -> bool:
    return job.hardware.domain > NODE


@lru_cache(maxsize=64)
def _domain_chips(fabric: Fabric, chips: int) -> int:
    return Mesh(fabric, chips).domain_chips


def domain_chips(job: Job) -> int:
    """How many consecutive ranks the estimate places in each node or rack."""
    return _domain_chips(fabric_of(job.hardware), job.chips)


def on_nvlink(job: Job, ranks: int) -> bool:
    """Whether every group of so many consecutive ranks lies in one NVLink domain."""
    return job.hardware.link == "NVLink" and (
        job.chips <= job.hardware.domain or domain_chips(job) % ranks == 0
    )
