"""What the software's age costs. On the same chips, kernels fuse and traffic hides better each year."""

from math import exp
from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.job.job import Job

# The dates of the measured runs. Software from outside this span is priced as at its nearer end.
OLDEST, NEWEST = "2021-04", "2026-08"
_EXPERTS_OLDEST = "2025-04"  # no older run of a mixture of experts was measured
# Before these dates, which are approximate, a layout that does not state the key does not get it.
ARRIVALS = {"dispatcher": "2025-06", "expert_overlap": "2025-09"}
RACK_DISPATCH = "2025-09"  # a rack's GPUs count and sort the routed tokens without a stop for the host
_NODE = 8  # GPUs; a larger domain is a rack
LEAN_MEMORY = "2025-01"  # before it, software kept more tensors, and its allocator wasted more
FLAT_PARAMETERS = "2022-01"
GROWING_BUCKETS = "2024-01"
# Until then, the measured pre-training software had a loss kernel of its own, and not PyTorch's.
PLAIN_LOSS = "2024-01"
# From these dates on, a family has an attention kernel that was written for it, and kernels that fuse the
# experts' routing and activation into their matmuls.
TUNED_ATTENTION = {"ampere": "2023-07", "hopper": "2024-03"}
FUSED_EXPERTS = {"blackwell": "2026-05"}


class Software(NamedTuple):
    """Multiples of what holds for the newest software."""

    attention: float  # the time of fused attention
    fusion: float  # the memory traffic of norms, gates, sums and casts
    overlap: float  # the share of traffic that hides
    experts: float  # the traffic of the routed experts' activations and casts
    # The rest are not multiples.
    launch_s: float
    routing_passes: float
    routing_launches: float
    buckets_grow: bool  # a longer ring gets larger buckets of gradients
    gathers_by_tensor: bool  # ZeRO-3 gathers each tensor when it is needed, and not a layer ahead


def _years(month: str) -> float:
    return int(month[:4]) + int(month[5:]) / 12


def age_years(date: str | None, oldest: str = OLDEST) -> float:
    return _years(NEWEST) - _years(min(max(date or NEWEST, oldest), NEWEST))


def has_arrived(key: str, date: str | None) -> bool:
    return (date or NEWEST) >= ARRIVALS.get(key, "")


def keeps_more(job: Job) -> bool:
    return job.hardware.platform != "tpu" and (job.software_date or NEWEST) < LEAN_MEMORY


def has_plain_loss(job: Job) -> bool:
    return job.hardware.platform != "tpu" and (job.software_date or NEWEST) >= PLAIN_LOSS


def fuses_experts(job: Job) -> bool:
    since = FUSED_EXPERTS.get(job.hardware.family)
    return since is not None and (job.software_date or NEWEST) >= since


def software_of(job: Job, constants: Constants) -> Software:
    date, family = job.software_date or NEWEST, job.hardware.family
    age = age_years(date)
    untuned = constants.untuned_attention if date < TUNED_ATTENTION.get(family, "") else 1.0
    fused = constants.fused_experts if fuses_experts(job) else 1.0
    in_rack = job.hardware.domain > _NODE and date >= RACK_DISPATCH
    routing_age = 1 + constants.expert_ageing * age_years(date, _EXPERTS_OLDEST)
    return Software(
        attention=untuned * (1 + constants.attention_ageing * age),
        fusion=1 + constants.fusion_ageing * age,
        experts=fused,
        # Fused routing never stops for the host, which then launches far ahead and in fewer calls.
        launch_s=constants.launch_s * (fused if job.model.is_moe else 1.0),
        routing_launches=constants.routing_launches * (constants.rack_launches if in_rack else 1.0),
        routing_passes=constants.routing_passes * fused * routing_age,
        overlap=exp(-constants.overlap_ageing * age),
        buckets_grow=date >= GROWING_BUCKETS,
        gathers_by_tensor=date < FLAT_PARAMETERS,
    )
