"""The memory that a plan leaves free, so that it fits even where the estimate is too low."""

from shardwise.estimator.memory.peak import peak_bytes
from shardwise.estimator.workload import Workload
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.planner.memory_uncertainty import memory_error


def headroom(job: Job, layout: Layout) -> float:
    """A share of the usable memory. With the default, the top of the estimate's range still fits."""
    return memory_error(job, layout) if job.headroom is None else job.headroom


def estimated_peak(work: Workload, framework: Framework, layout: Layout) -> tuple[float, float]:
    """The bytes on the fullest chip and on the fullest host, as the layout's estimate gives them."""
    return peak_bytes(work, framework, layout, memory_error(work.job, layout))
