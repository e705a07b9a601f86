"""Which layouts are like those that the TPU compiler has checked.

tools/conformance/maxtext/compiles.jsonl holds those compiles, which libtpu 0.0.55 made.
"""

from shardwise.frameworks.maxtext.mesh import chip_name, slice_chips
from shardwise.frameworks.maxtext.model.shape import decoder_of
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_CHIPS = ("v5p", "v5e", "v6e")
_BLOCKS = ("llama2", "qwen2", "qwen3", "qwen3_moe", "mixtral", "deepseek", "glm5")
_LONGEST = 65_536


def memory_is_unchecked(job: Job, layout: Layout) -> bool:
    """Each test is of something that the job or the layout uses, as the search's bounds require."""
    model, decoder = job.model, decoder_of(job.model, job.seq_len)
    if chip_name(job.hardware) not in _CHIPS or not decoder or decoder.block not in _BLOCKS:
        return True
    if job.mtp_layers or job.seq_len > _LONGEST or not model.gated:
        return True
    # The worst underestimates have several slices or TP, and XLA may gather a pipeline's whole batch.
    if slice_chips(job.hardware, job.chips) < job.chips or layout.tp > 1 or layout.pp > 1:
        return True
    return model.is_moe and (layout.cp > 1 or bool(layout.offload) or job.optimizer == "muon")
