"""What DeepEP 2 asserts as it compiles its kernels, and the buffer that it sets aside."""

from shardwise.frameworks.common.deep_ep import MOST_CHOICES, WARP_WIDTH
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.common.number_formats import BF16
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_MOST_DOMAINS = 32
_MOST_EXPERTS, _MOST_EXPERTS_A_RANK = 2048, 512
_COUNTERS = 128  # across domains, one thread counts the tokens of each peer and each local expert


def _domains(job: Job, layout: Layout) -> int:
    return -(-layout.ep // job.hardware.domain)


def _obstacle(job: Job, layout: Layout) -> str | None:
    """deep_ep/include/deep_ep/impls/ep has the assertions."""
    model, hardware, domains = job.model, job.hardware, _domains(job, layout)
    if layout.ep == 1 or hardware.family not in ("hopper", "blackwell") or hardware.link != "NVLink":
        return "needs expert parallelism, and Hopper or Blackwell GPUs with NVLink"
    if layout.is_quantized:
        return "cannot pad the tokens for MXFP8"
    if model.routed_width % WARP_WIDTH:
        return f"needs tokens whose width is a multiple of {WARP_WIDTH}"
    local = model.experts // layout.ep
    if model.top_k > MOST_CHOICES or model.experts > _MOST_EXPERTS or local > _MOST_EXPERTS_A_RANK:
        return "does not take so many experts"
    if domains > 1 and (layout.ep % hardware.domain or domains > _MOST_DOMAINS):
        return f"spans only whole NVLink domains, and at most {_MOST_DOMAINS}"
    if domains > 1 and hardware.domain + local > _COUNTERS:
        return f"does not take {local:,} experts on a rank across NVLink domains"
    return None


@rule("ep", "precision", "dispatcher")
def deep_ep_limits(job: Job, layout: Layout) -> Objection | None:
    if layout.dispatcher == "deepep" and (obstacle := _obstacle(job, layout)):
        return Objection(f"Its DeepEP {obstacle}.", {"dispatcher": "alltoall"})
    return None


def buffer_bytes(job: Job, layout: Layout) -> float:
    """It has room for all the tokens of every rank, and across domains for those that it passes on."""
    if layout.dispatcher != "deepep":
        return 0.0
    domains = _domains(job, layout)
    copies = layout.ep + (1 + domains if domains > 1 else 0)
    return copies * job.microbatch_tokens(layout) / layout.tp * BF16 * job.model.routed_width
