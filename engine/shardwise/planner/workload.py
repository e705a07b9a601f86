"""What every layout of one job has in common, worked out once."""

from functools import cache, partial
from math import log2

from shardwise.catalog.layers import layer_stack
from shardwise.estimator.job import Job
from shardwise.parallel.fabric import Fabric
from shardwise.parallel.layout import Layout
from shardwise.parallel.placement import chips_per_domain, place
from shardwise.planner.constants import Constants
from shardwise.planner.fitted import CONSTANTS
from shardwise.planner.flops import flops_per_token
from shardwise.planner.stages import distinct_stages


class Workload:
    """Build one for a job and pass it with each layout: the caches of memory and time are keyed by it."""

    def __init__(self, job: Job, constants: Constants = CONSTANTS) -> None:
        self.job, self.model, self.constants = job, job.model, constants
        hardware, stack = job.hardware, layer_stack(job.model)
        self.kinds = tuple(dict.fromkeys(stack))
        self.flops_per_token = flops_per_token(job.model, job.seq_len)

        matmul: float = getattr(constants, f"matmul_{hardware.family.partition('-')[0]}")
        share = min(1.0, hardware.eta_C * matmul)
        self.flops_per_s = share * hardware.C
        self.fp8_flops_per_s = share * (
            hardware.C + constants.fp8_rate * ((hardware.C_fp8 or 0) - hardware.C)
        )
        unfused = constants.tpu_fusion if hardware.is_torus else 1.0
        self.elementwise_passes = unfused * constants.elementwise_passes
        self.kernel_gap_s = unfused * constants.kernel_gap_s
        self.fabric = Fabric(
            hardware.W_ici * hardware.eta_ici * (1.0 if hardware.is_torus else constants.nvlink_rate),
            hardware.W_dcn * hardware.eta_dcn * constants.scale_out_rate,
            hardware.domain,
            hardware.torus_axes,
        )
        self.straggling = constants.straggling * log2(job.chips / chips_per_domain(self.fabric, job.chips))

        self.stages = cache(partial(distinct_stages, [self.kinds.index(layer) for layer in stack]))  # (pp)
        self.group = cache(partial(place, self.fabric, job.chips))  # (size, stride)

    def microbatches(self, layout: Layout) -> int:
        return self.job.global_batch // (layout.dp * layout.microbatch)
