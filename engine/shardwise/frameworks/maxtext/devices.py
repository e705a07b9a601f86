"""JAX shows an Ironwood chip as two devices, each with half its memory. A layout counts chips."""

from shardwise.catalog.hardware import Hardware
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def devices_per_chip(hardware: Hardware) -> int:
    return 2 if hardware.family == "tpu-7x" else 1


def tensor_devices(job: Job, tp: int) -> int:
    return tp * devices_per_chip(job.hardware) if tp > 1 else 1


def on_devices(job: Job, layout: Layout) -> Layout:
    """A chip's devices join its innermost axis. Without one they share its sequences, or else halve each."""
    pair = devices_per_chip(job.hardware)
    if pair == 1:
        return layout
    if layout.tp > 1:
        return layout._replace(tp=pair * layout.tp, expert_tp=pair * layout.expert_tp)
    if layout.cp > 1 or layout.microbatch % pair:
        return layout._replace(cp=pair * layout.cp)
    return layout._replace(dp=pair * layout.dp, microbatch=layout.microbatch // pair)
