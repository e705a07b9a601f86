"""The checks in torchtitan and PyTorch that a layout could trip, and the nearest thing that they run."""

from shardwise.estimator.stages import chunk_layers
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.torchtitan.execution.deep_ep import deep_ep_limits
from shardwise.frameworks.torchtitan.execution.loss import LOSS_CHUNKS
from shardwise.frameworks.torchtitan.execution.pipeline import SCHEDULE_NAMES, SPLIT_BACKWARD
from shardwise.frameworks.torchtitan.model.families import mlp_widths, uses_ulysses
from shardwise.frameworks.torchtitan.mxfp8 import even_shards, whole_blocks
from shardwise.frameworks.torchtitan.releases import is_older
from shardwise.frameworks.torchtitan.rules.unsupported import FEATURE_RULES
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors

_FLEX_BLOCK = 128


def cluster_refusal(job: Job) -> str | None:
    return None if job.hardware.platform in ("cuda", "rocm") else "It runs on NVIDIA's and AMD's GPUs."


@rule("tp")
def _widths(job: Job, layout: Layout) -> Objection | None:
    model, tp = job.model, layout.tp
    if model.low_rank and model.low_rank.out_groups % tp:
        groups = model.low_rank.out_groups
        return Objection(f"It splits the attention's output by groups, so `tp` must divide their {groups:,}.")
    if not (model.mla or model.low_rank) and model.kv_heads % tp:
        return Objection(f"It does not copy KV heads, so `tp` must divide the model's {model.kv_heads:,}.")
    if any(width % tp for width in mlp_widths(model)):
        return Objection(f"It splits an MLP evenly, and `tp` {tp:,} does not divide its width.")
    return None


@rule("expert_tp")
def _whole_experts(job: Job, layout: Layout) -> Objection | None:
    if layout.expert_tp > 1:
        return Objection("It has no tensor parallelism for routed experts.")
    return None


@rule("tp", "ep")
def _experts_over_tp(job: Job, layout: Layout) -> Objection | None:
    if job.model.is_moe and layout.ep < layout.tp:
        return Objection(f"It needs `ep` to be at least `tp`, and they are {layout.ep:,} and {layout.tp:,}.")
    return None


@rule("pp")
def _tied_embeddings(job: Job, layout: Layout) -> Objection | None:
    if layout.pp > 1 and job.model.tied_embeddings:
        return Objection("It does not pipeline a model with tied embeddings.")
    return None


@rule("tp", "cp", "microbatch", "sequence_parallel")
def _token_split(job: Job, layout: Layout) -> Objection | None:
    model, tp, cp = job.model, layout.tp, layout.cp
    tokens = layout.microbatch * job.seq_len // cp
    if tokens % tp and (layout.sequence_parallel or model.is_moe):
        instead = None if model.is_moe else {"sequence_parallel": False}
        return Objection(f"It splits a rank's {tokens:,} tokens evenly, and `tp` is {tp:,}.", instead)
    if cp > 1 and tokens % _FLEX_BLOCK and not uses_ulysses(model, tp, cp):
        return Objection(
            f"Its context parallelism needs whole heads or whole blocks of {_FLEX_BLOCK} tokens on each rank."
        )
    return None


@rule("cp", "microbatch", "chunked_loss")
def _loss_chunks(job: Job, layout: Layout) -> Objection | None:
    if layout.chunked_loss and layout.microbatch * job.seq_len // layout.cp % LOSS_CHUNKS:
        return Objection(f"Its chunked loss cuts a rank's tokens in {LOSS_CHUNKS}.", {"chunked_loss": False})
    return None


@rule("tp", "cp", "dp", "ep", "pp", "zero")
def _no_plain_replicas(job: Job, layout: Layout) -> Objection | None:
    if layout.zero:
        return None
    fewest = next(n for n in divisors(layout.dp) if n * layout.cp * layout.tp % layout.ep == 0)
    return Objection(
        "It always uses FSDP, so it comes nearest to ZeRO-0 with as many replicas as can be.",
        {"zero": 1, "replicas": layout.dp // fewest},
    )


@rule("pp", "zero")
def _zero_stage(job: Job, layout: Layout) -> Objection | None:
    # Reports of past runs call any FSDP ZeRO-3. It is priced as it ran.
    is_as_reported = is_older(job) and "zero" in job.layout and "pp" in job.layout
    if layout.pp > 1 and layout.zero > 1 and not is_as_reported:
        return Objection(
            "Its pipeline keeps weights and gradients whole all step, as ZeRO-1 does.", {"zero": 1}
        )
    if layout.pp == 1 and layout.zero == 1 and "zero" not in job.layout:
        return Objection(
            "It reduces gradients after every microbatch unless `zero` 1 is asked for.", {"zero": 2}
        )
    return None


@rule("schedule")
def _known_schedule(job: Job, layout: Layout) -> Objection | None:
    if layout.schedule not in SCHEDULE_NAMES:
        return Objection("Its zero-bubble schedules all put several chunks on a rank.", {"schedule": "1f1b"})
    return None


@rule("schedule", "recompute")
def _split_backward(job: Job, layout: Layout) -> Objection | None:
    """A saved region's weight gradient raises an error, and a recomputed layer is replayed for each."""
    if layout.schedule in SPLIT_BACKWARD and layout.recompute != "none" and not is_older(job):
        return Objection(
            "Its remat does not work with a schedule that splits the backward pass.",
            {"schedule": "interleaved"},
        )
    return None


@rule("pp", "dp", "microbatch", "schedule")
def _microbatches(job: Job, layout: Layout) -> Objection | None:
    """The constructors in torch/distributed/pipelining/schedules.py."""
    count, pp = job.microbatches(layout), layout.pp
    if layout.schedule == "1f1b" and count < pp:
        return Objection(
            f"Its 1F1B needs a microbatch for each of {pp:,} stages, and has {count:,}.",
            {"schedule": "gpipe"},
        )
    if layout.schedule.startswith("interleaved") and count % (rounds := max(1, count // pp)):
        return Objection(f"It runs {count:,} microbatches in {rounds:,} rounds, which must be equal.")
    return None


@rule("pp", "schedule", "virtual_stages", "stage_layers")
def _no_empty_chunk(job: Job, layout: Layout) -> Objection | None:
    if 0 in chunk_layers(job, layout)[1:-1]:
        return Objection("It builds an optimizer for each chunk, so none can be without weights.")
    return None


@rule("pp", "cp")
def _family_degrees(job: Job, layout: Layout) -> Objection | None:
    """models/deepseek_v4/model.py refuses cp, and its forward pass runs every layer."""
    if job.model.low_rank and layout.pp * layout.cp > 1:
        return Objection("Its DeepSeek-V4 has neither pipeline nor context parallelism.")
    return None


@rule("schedule")
def _attention_residuals(job: Job, layout: Layout) -> Objection | None:
    """models/kimi_k3/pipeline_parallel keeps each block on a rank for that rank's later chunks."""
    if job.model.attention_residuals and layout.schedule in SPLIT_BACKWARD:
        reason = "Its Kimi K3 is pipelined only by GPipe, 1F1B and interleaved 1F1B."
        return Objection(reason, {"schedule": "interleaved"})
    return None


@rule("tp", "cp", "microbatch")
def _kernel_offsets(job: Job, layout: Layout) -> Objection | None:
    """attn_gym/linear/gdn/impl/chunk.py"""
    linear, tokens = job.model.linear, layout.microbatch * job.seq_len // layout.cp
    if linear and not job.model.mla and tokens * linear.value_heads * linear.value_dim > 2**31 * layout.tp:
        return Objection(f"Its gated delta rule cannot address the values of {tokens:,} tokens on one rank.")
    return None


RULES = (
    _widths, _whole_experts, _experts_over_tp, _tied_embeddings, _token_split, _loss_chunks,
    _no_plain_replicas, _zero_stage, _known_schedule, _split_backward, _microbatches, _no_empty_chunk,
    _family_degrees, _attention_residuals, _kernel_offsets, *FEATURE_RULES, whole_blocks, even_shards,
    deep_ep_limits,
)  # fmt: skip
