"""The flex dispatcher, which a layout calls `deepep`, and what its two libraries refuse.

DeepEP's limits were read in its release 1.0.0, and the multiple of a warp in deepinfer-ep 2.5.0. HybridEP's
source was not to be had, so its limits follow megatron-core and the recipes of Megatron Bridge 0.8.
"""

from shardwise.frameworks.common.deep_ep import MOST_CHOICES, WARP_WIDTH
from shardwise.frameworks.megatron import features, placement
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_GROUPS = (2, 4, 8, 16, 32, 64, 128)
# DeepEP's kernels give a thread to each of a rank's experts, and of a node's.
_MOST_ON_A_RANK, _MOST_ON_A_NODE = 128, 256
_INT4 = 8  # 16-bit values that a thread copies at once
_WIDEST = 7168  # assumed: a token must fit in shared memory, and no published run has a wider one
_HYBRIDEP_CHUNK = 64  # tokens; HYBRIDEP_TOKEN_ALIGNMENT, in moe/fused_a2a.py


def backend(job: Job) -> str:
    """DeepEP itself reaches only a node's GPUs by NVLink."""
    return "hybridep" if placement.in_racks(job) else "deepep"


def uses_hybridep(job: Job, layout: Layout) -> bool:
    return layout.dispatcher == "deepep" and placement.in_racks(job)


def ranks_in_a_rack(job: Job, layout: Layout) -> int:
    return min(layout.ep * layout.expert_tp, placement.domain_chips(job))


def _deepep_refusal(job: Job, layout: Layout) -> str | None:
    """The dispatcher counts an expert once for each of its tensor-parallel parts."""
    model, ranks = job.model, layout.ep * layout.expert_tp
    width, held = model.routed_width, model.experts // layout.ep
    across = ranks > placement.NODE
    if not placement.on_nvlink(job, min(ranks, placement.NODE)):
        return "Its flex dispatcher needs NVLink within a group, or within each eight GPUs of a larger one."
    # Across nodes, a token is summed by whole warps.
    if width % (multiple := WARP_WIDTH if across else _INT4):
        where = "across nodes " if across else ""
        return f"Its DeepEP {where}needs tokens whose width is a multiple of {multiple}, not {width:,}."
    if width > _WIDEST:
        return f"Its DeepEP is planned only for tokens up to {_WIDEST:,} wide."
    if model.top_k * layout.expert_tp > MOST_CHOICES:
        return f"Its DeepEP needs top_k × `expert_tp` to be at most {MOST_CHOICES}."
    if held > (most := _MOST_ON_A_NODE // placement.NODE if across else _MOST_ON_A_RANK):
        return f"Its DeepEP takes at most {most} experts on each GPU of such a group."
    return None


def _hybridep_refusal(job: Job, layout: Layout) -> str | None:
    peers = ranks_in_a_rack(job, layout)
    if layout.ep * layout.expert_tp % peers or not placement.on_nvlink(job, peers):
        return "Its HybridEP needs each group to lie in one rack, or to be made of whole racks."
    if job.seq_len % (layout.tp * layout.cp * _HYBRIDEP_CHUNK):
        return f"Its HybridEP needs a rank's part of a sequence to be a multiple of {_HYBRIDEP_CHUNK} tokens."
    return None


def refusal(job: Job, layout: Layout) -> str | None:
    """It reads tp, cp, ep, expert_tp and precision."""
    if layout.ep * layout.expert_tp not in _GROUPS or features.before_hopper(job):
        return "Its flex dispatcher is planned for groups of 2, 4, 8 … 128 GPUs, from Hopper on."
    if layout.precision == "fp16":
        return "Its flex dispatcher sums tokens in bf16, so it does not run in fp16."
    return _hybridep_refusal(job, layout) if placement.in_racks(job) else _deepep_refusal(job, layout)
