"""What a chip waits for its host to do: to launch kernels, and to hold what does not fit."""

from shardwise.estimator.job import Job
from shardwise.estimator.workload import Workload

_GRAPH_LAUNCHES = 0.2  # assumed: routing and the collectives' set-up stay outside a CUDA graph
_LINK_RATE = 0.8  # Azure measures 51 of 64 GB/s on an H100, and 26 of 32 on an A100
_FASTEST_PCIE = 1.3e11
# No measured run offloads over a GPU's PCIe link. Its switch is taken to serve two GPUs, and their NICs too.
_SHARED_PCIE = 0.5


def launching_s(work: Workload, launches: float, compiled: bool, graphs: bool) -> float:
    """A compiled step is launched once."""
    return 0.0 if compiled else launches * work.software.launch_s * (_GRAPH_LAUNCHES if graphs else 1.0)


def with_host_s(chip_s: float, host_s: float) -> float:
    """The host runs ahead of the chip, so the slower of them counts. Near a tie, each waits at times."""
    slower: float = (chip_s**4 + host_s**4) ** (1 / 4)
    return max(chip_s, slower)


def shares_host_link(job: Job) -> bool:
    return job.hardware.platform != "tpu" and job.hardware.W_host < _FASTEST_PCIE


def _unshared(work: Workload) -> float:
    return _SHARED_PCIE if shares_host_link(work.job) else 1.0


def host_link_s(work: Workload, moved_bytes: float) -> float:
    return moved_bytes / (_LINK_RATE * _unshared(work) * work.job.hardware.W_host)


def offload_overlap(work: Workload) -> float:
    return _unshared(work) * work.constants.weight_overlap
