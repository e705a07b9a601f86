"""What sparse attention, DeepSeek-V4's layers and YaRN ask of a layout."""

from itertools import accumulate

from shardwise.catalog.model import REUSED
from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.megatron.model.sparse import DSA, DSV4, variant
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _not_recomputing(layout: Layout, module: str) -> dict[str, object]:
    kept = tuple(word for word in layout.recompute_modules if word != module)
    return {"recompute_modules": kept, "recompute": layout.recompute if kept else "none"}


@rule("tp", "sequence_parallel")
def sparse_under_tp(job: Job, layout: Layout) -> Objection | None:
    if layout.tp > 1 and variant(job.model) == DSV4:
        return Objection("It does not split DeepSeek-V4's attention, so `tp` must be 1.")
    if layout.tp > 1 and variant(job.model) == DSA and not layout.sequence_parallel:  # absorbed_mla.py
        reason = "It splits sparse attention only with sequence parallelism."
        return Objection(reason, {"sequence_parallel": True})
    return None


@rule("cp")
def positions_under_cp(job: Job, layout: Layout) -> Objection | None:
    rope = job.model.rope
    if layout.cp > 1 and variant(job.model) == DSV4:  # deepseek_v4_hybrid_attention.py
        return Objection("It splits DeepSeek-V4's context only for packed sequences, so `cp` must be 1.")
    if layout.cp > 1 and rope and rope.scaling == "yarn" and rope.original_length % (2 * layout.cp):
        return Objection(f"It needs 2 × `cp` to divide YaRN's original length of {rope.original_length:,}.")
    return None


@rule("flash_attention")
def sparse_kernels(job: Job, layout: Layout) -> Objection | None:
    if variant(job.model) and not layout.flash_attention:
        return Objection(
            "Its sparse attention is planned only with fused kernels.", {"flash_attention": True}
        )
    return None


@rule("recompute", "recompute_modules", "precision")
def sparse_recomputation(job: Job, layout: Layout) -> Objection | None:
    kind, modules = variant(job.model), layout.recompute_modules
    if kind == DSV4 and "core_attn" in modules:
        reason = "It does not recompute DeepSeek-V4's attention alone."
        return Objection(reason, _not_recomputing(layout, "core_attn"))
    if "core_attn" in modules and REUSED in job.model.attention_pattern:
        # The shared choice is kept on the config (dsa.py), where a later microbatch may have replaced it.
        reason = "It does not keep a shared indexer's choice for attention that is recomputed alone."
        return Objection(reason, _not_recomputing(layout, "core_attn"))
    if kind == DSA and "mla_up_proj" in modules and layout.is_quantized:  # absorbed_mla.py
        reason = "It recomputes sparse attention's up-projections only in 16 bits."
        return Objection(reason, _not_recomputing(layout, "mla_up_proj"))
    return None


@rule("pp", "schedule", "virtual_stages", "stage_layers")
def chunks_that_stand_alone(job: Job, layout: Layout) -> Objection | None:
    """Neither an indexer's choice nor the token ids are sent down the pipeline."""
    model = job.model
    hashed = model.router.hash_layers if model.router else 0
    if layout.pp == 1 or not (hashed or REUSED in model.attention_pattern):
        return None
    chunks = chunk_layers(job, layout)
    if hashed and chunks[0] < model.dense_layers + hashed:
        return Objection(f"It needs the {hashed} layers that route by token id in the first chunk.")
    for start in accumulate(chunks[:-1]):
        if start < model.layers and job.layers[start].kind.attention == REUSED:
            return Objection(f"It needs each chunk to start with an indexer, and layer {start + 1} has none.")
    return None


SPARSE_RULES = (
    sparse_under_tp,
    positions_under_cp,
    sparse_kernels,
    sparse_recomputation,
    chunks_that_stand_alone,
)
