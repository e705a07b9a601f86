"""A whole layout from the choices that a job states. docs/jobs.md lists these defaults."""

from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors
from shardwise.planner.memory import USABLE_MEMORY, peak_memory
from shardwise.planner.validity import check, most_virtual_stages
from shardwise.planner.workload import Workload

_TOLERABLE_BUBBLE = 0.05
_MOST_CHUNKS = 4
_AMPLE_TOKENS = 16_384


def _virtual_stages(work: Workload, layout: Layout) -> int:
    """The fewest that make the bubble small, as someone launching the run would choose."""
    asked = work.job.layout.get("schedule")
    microbatches = work.microbatches(layout)
    if asked not in (None, "interleaved") or (not asked and microbatches % layout.pp):
        return 1
    most = min(_MOST_CHUNKS, most_virtual_stages(work.model, layout.pp))
    fewer = range(2 if asked else 1, most)
    return next((v for v in fewer if layout.pp - 1 <= _TOLERABLE_BUBBLE * v * microbatches), most)


def _microbatch(work: Workload, layout: Layout) -> int:
    """A pipeline wants many microbatches. Otherwise larger is faster, above all under ZeRO 2 and 3."""
    job = work.job
    if layout.pp > 1:
        return 1
    for size in reversed(divisors(job.global_batch // layout.dp)):
        gains = layout.shards_gradients or size * job.seq_len <= _AMPLE_TOKENS * layout.cp
        if (
            gains
            and peak_memory(work, layout._replace(microbatch=size)).total <= USABLE_MEMORY * job.hardware.HBM
        ):
            return size
    return 1


def complete_layout(work: Workload) -> Layout:
    """Raises `LayoutError` if the stated choices cannot run."""
    job, stated = work.job, work.job.layout
    layout = Layout(**stated)
    if "dp" not in stated:
        layout = layout._replace(dp=max(1, job.chips // layout.chips))
    if "virtual_stages" not in stated:
        layout = layout._replace(
            virtual_stages=_virtual_stages(work, layout) if work.microbatches(layout) else 1
        )
    if "schedule" not in stated and layout.virtual_stages > 1:
        layout = layout._replace(schedule="interleaved")
    check(job, layout)
    return layout if "microbatch" in stated else layout._replace(microbatch=_microbatch(work, layout))
