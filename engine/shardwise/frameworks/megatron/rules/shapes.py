"""What Megatron-LM's degrees must divide, and the pipelines that it has."""

from functools import lru_cache

from shardwise.catalog.blocks.operator import COLUMNS, EXPERT_COLUMNS, EXPERT_ROWS, ROWS, TOKENS
from shardwise.catalog.layers import Layer
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.megatron import features
from shardwise.frameworks.megatron.model.matrices import matrices_of
from shardwise.frameworks.megatron.model.shape import has_linear_attention
from shardwise.frameworks.megatron.recipes import recipe_of
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def _multiple(job: Job, layout: Layout) -> int:
    recipe = recipe_of(job, layout)
    return recipe.multiple if recipe else 1


@rule("tp")
def heads(job: Job, layout: Layout) -> Objection | None:
    model, tp = job.model, layout.tp
    if model.heads % tp:
        return Objection(f"It needs `tp` to divide the {model.heads:,} heads.")
    if not model.mla and model.kv_heads % tp and tp % model.kv_heads:
        return Objection(
            f"It needs `tp` to divide the {model.kv_heads:,} KV heads, or to be a multiple of them."
        )
    return None


@lru_cache(maxsize=512)
def _uneven_width(
    layers: tuple[Layer, ...], splits: tuple[str, ...], ranks: int, multiple: int
) -> str | None:
    for matrix in matrices_of(layers):
        if matrix.split not in splits:
            continue
        cut, whole = matrix.cut_and_whole
        shards = 1 if matrix.split == TOKENS else ranks
        if cut % shards:
            return f"It cannot split a matrix that is {cut:,} wide among {shards:,} ranks."
        if (cut // shards) % multiple or whole % multiple:
            held = f"{cut // shards:,} × {whole:,}"
            return f"Its quantized matmuls need multiples of {multiple}, and a rank has a matrix of {held}."
    return None


@rule("tp", "precision")
def dense_widths(job: Job, layout: Layout) -> Objection | None:
    reason = _uneven_width(job.layer_kinds, (COLUMNS, ROWS, TOKENS), layout.tp, _multiple(job, layout))
    return Objection(reason) if reason else None


@rule("expert_tp", "precision")
def expert_widths(job: Job, layout: Layout) -> Objection | None:
    if job.model.is_moe and job.model.mlp_bias and layout.expert_tp > 1:
        return Objection("It does not split experts that have biases.", {"expert_tp": 1})
    splits = EXPERT_COLUMNS, EXPERT_ROWS
    reason = _uneven_width(job.layer_kinds, splits, layout.expert_tp, _multiple(job, layout))
    return Objection(reason) if reason else None


@rule("tp", "sequence_parallel")
def experts_under_tp(job: Job, layout: Layout) -> Objection | None:
    if job.model.is_moe and layout.tp > 1 and not layout.sequence_parallel:
        return Objection(
            "It trains experts under TP only with sequence parallelism.", {"sequence_parallel": True}
        )
    return None


@rule("tp", "cp", "sequence_parallel", "precision")
def sequence(job: Job, layout: Layout) -> Objection | None:
    seq_len, cp = job.seq_len, layout.cp
    if cp > 1 and seq_len % (2 * cp):
        return Objection(
            f"It cuts a sequence into 2 × `cp` pieces, and {2 * cp:,} does not divide {seq_len:,}."
        )
    ranks = cp * layout.tp if layout.sequence_parallel else cp
    if seq_len % ranks:
        return Objection(
            f"Its sequence parallelism needs `tp` × `cp`, which is {ranks:,}, to divide {seq_len:,} tokens."
        )
    tokens, multiple = seq_len // ranks, _multiple(job, layout)
    if tokens % multiple:
        return Objection(
            f"Its quantized matmuls need multiples of {multiple}, and a rank has {tokens:,} tokens."
        )
    return None


@rule("tp", "cp")
def linear_attention_heads(job: Job, layout: Layout) -> Objection | None:
    """The value heads are a multiple of the key heads."""
    linear, ranks = job.model.linear, layout.tp * layout.cp
    if linear and linear.key_heads % ranks and has_linear_attention(job):
        return Objection(f"It needs `tp` × `cp` to divide linear attention's {linear.key_heads:,} key heads.")
    return None


@rule("tp", "cp")
def mamba_groups(job: Job, layout: Layout) -> Objection | None:
    """mamba_context_parallel.py shares out a TP rank's groups, or copies each equally often."""
    ssm, ranks = job.model.mamba, layout.tp * layout.cp
    if ssm and ssm.groups % ranks and ranks % ssm.groups:
        return Objection(
            f"It needs `tp` × `cp` to divide Mamba's {ssm.groups:,} groups, or be a multiple of them."
        )
    return None


@rule("tp", "cp", "flash_attention")
def context_parallel_attention(job: Job, layout: Layout) -> Objection | None:
    if layout.cp == 1:
        return None
    if not layout.flash_attention:
        return Objection("Its context parallelism needs fused attention.", {"flash_attention": True})
    if features.ring_refused(job) and not features.splits_heads(job, layout):
        return Objection("It needs `tp` × `cp` to divide the KV heads where attention has a window or sinks.")
    if job.model.attention_sinks and job.model.kv_heads // layout.tp % 2:  # get_attention_backend
        return Objection("It shares out heads with sinks only if a TP rank has an even number of KV heads.")
    return None


@rule("schedule")
def schedule(job: Job, layout: Layout) -> Objection | None:
    if layout.schedule in ("1f1b", "interleaved"):
        return None
    nearest = "interleaved" if layout.schedule in ("interleaved-zero-bubble", "zbv", "dualpipev") else "1f1b"
    instead = {"schedule": nearest} | ({"virtual_stages": 1} if nearest == "1f1b" else {})
    return Objection(f"It has no `{layout.schedule}` schedule.", instead)


@rule("pp", "dp", "microbatch", "schedule")
def interleaved_rounds(job: Job, layout: Layout) -> Objection | None:
    """forward_backward_pipelining_with_interleaving, in schedules.py, refuses a short last round."""
    if layout.schedule == "interleaved" and job.microbatches(layout) % layout.pp:
        return Objection(
            f"It interleaves in rounds of `pp` microbatches, and {layout.pp:,} does not divide "
            f"{job.microbatches(layout):,}.",
            {"schedule": "1f1b", "virtual_stages": 1, "stage_layers": ()},
        )
    return None


SHAPE_RULES = (
    heads,
    dense_widths,
    expert_widths,
    experts_under_tp,
    sequence,
    linear_attention_heads,
    mamba_groups,
    context_parallel_attention,
    schedule,
    interleaved_rounds,
)
