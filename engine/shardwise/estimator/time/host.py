"""What a chip waits for its host to do: to launch kernels, and to hold what does not fit."""

from shardwise.estimator.execution import LayerExecution
from shardwise.estimator.workload import Workload
from shardwise.job.job import Job

_GRAPH_LAUNCHES = 0.2  # assumed: routing and the collectives' set-up stay outside a CUDA graph
_LINK_RATE = 0.8  # Azure measures 51 of 64 GB/s on an H100, and 26 of 32 on an A100
_FASTEST_PCIE = 1.3e11
# Before PCIe 5, two GPUs are taken to share a switch's link to the host. With it they do not: a recipe of
# Megatron-Bridge sends 211 GB from each of 16 H100s in about 6 s of forward passes, which half a link cannot.
_PCIE_5, _SHARED_PCIE = 6e10, 0.5


def module_launching_s(work: Workload, launches: float) -> float:
    return launches * work.constants.launch_s * work.constants.module_launches


def launching_s(work: Workload, launches: float, how: LayerExecution, graphs: bool) -> float:
    """A compiled step is launched once."""
    if how.modules:
        return module_launching_s(work, launches)
    return 0.0 if how.compiled else launches * work.software.launch_s * (_GRAPH_LAUNCHES if graphs else 1.0)


def with_host_s(chip_s: float, host_s: float) -> float:
    """The host runs ahead of the chip, so the slower of them counts. Near a tie, each waits at times."""
    slower: float = (chip_s**4 + host_s**4) ** (1 / 4)
    return max(chip_s, slower)


def shares_host_link(job: Job) -> bool:
    return job.hardware.platform != "tpu" and job.hardware.W_host < _FASTEST_PCIE


def host_link_s(work: Workload, moved_bytes: float) -> float:
    job = work.job
    shared = shares_host_link(job) and job.chips > 1 and job.hardware.W_host < _PCIE_5
    return moved_bytes / (_LINK_RATE * (_SHARED_PCIE if shared else 1.0) * job.hardware.W_host)
