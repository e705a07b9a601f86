"""Which fused kernel Transformer Engine finds for a model's attention on a GPU.

It follows get_attention_backend, and the backward pass's checks in cuDNN's frontend. Where there is no
kernel, Transformer Engine falls back in silence to one that keeps every score.
"""

from shardwise.catalog.model import ORDINARY
from shardwise.frameworks.megatron import features
from shardwise.job.job import Job

_AMPERE, _RTX_BLACKWELL = 8.0, 12.0


def head_widths(job: Job) -> tuple[int, int]:
    """The width of a query or a key, and that of a value."""
    if mla := job.model.mla:
        return mla.qk_nope_head_dim + mla.qk_rope_head_dim, mla.v_head_dim
    return job.model.head_dim, job.model.head_dim


def _in_cudnn(job: Job) -> bool:
    widths = head_widths(job)
    if features.is_blackwell(job):
        return max(widths) <= 128 or widths in ((192, 128), (256, 256))
    return max(widths) <= (256 if features.is_hopper(job) else 128)


def _in_flash_attn(job: Job) -> bool:
    widest = 256 if features.compute_capability(job) in (_AMPERE, _RTX_BLACKWELL) else 192
    return max(head_widths(job)) <= widest and not job.model.attention_sinks


def _has_plain_attention(job: Job) -> bool:
    """Linear, sparse and compressed attention have kernels of their own."""
    return any(layer.kind.attention == ORDINARY for layer in job.layer_kinds) and not job.model.low_rank


def lacks_kernel(job: Job) -> bool:
    aligned = all(width % 8 == 0 for width in head_widths(job))
    return not (aligned and (_in_cudnn(job) or _in_flash_attn(job))) and _has_plain_attention(job)


def needs_flash_attn(job: Job) -> bool:
    """Whether that package has the only kernel."""
    return _has_plain_attention(job) and not _in_cudnn(job)
