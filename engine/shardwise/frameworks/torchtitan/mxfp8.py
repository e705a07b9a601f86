"""MXFP8: the matrices that the recipe converts, and the sizes that torchao's kernels take."""

import json

from shardwise.catalog.model import Model
from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.torchtitan.model.families import DEEPSEEK_V4, KIMI_K3, QWEN35, family, mlp_widths
from shardwise.frameworks.torchtitan.releases import has_mxfp8, is_older
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_BLOCK = 32
_IN_BF16 = {"precision": "bf16", "block_scaling": False}
# The routed experts' tokens are quantized in tiles of so many rows and columns (cutedsl_quantize_2d_1x32.py).
EXPERT_TILE = 128
# Parts of the names of attention's matrices. Those with a few outputs for each head stay in bf16.
_ATTENTION = {
    QWEN35: ["attention.w", "in_proj_q", "in_proj_k", "in_proj_v", "in_proj_z", "out_proj"],
    KIMI_K3: [
        "attention.w", "attention.gate", "q_proj", "k_proj", "v_proj", "output_gate", "attention.output_proj",
        "routed_down", "routed_up",
    ],
    DEEPSEEK_V4: ["attention.wq_", "attention.wkv", "attention.wo_b"],
}  # fmt: skip


def converters(model: Model) -> list[str]:
    """The recipe's statements."""
    linears = [*_ATTENTION.get(family(model), ["attention"]), "feed_forward.w", "shared_experts.w"]
    statements = [
        f"linears = {json.dumps(linears)}",
        "model = MXFP8LinearConverter.Config(fqns=linears).build().convert(model)",
    ]
    if model.is_moe:
        converter = f"MXFP8GroupedLinearConverter.Config(pad_multiple={EXPERT_TILE})"
        statements.append(f"model = {converter}.build().convert(model)")
    return statements


def _matrix_sides(model: Model, tp: int) -> list[float]:
    sides: list[float] = [model.hidden, *(width / tp for width in mlp_widths(model))]
    if ranks := model.low_rank:
        sides += [ranks.q_rank, ranks.out_rank * ranks.out_groups / tp]
    if not (mla := model.mla):
        return [*sides, model.head_dim]
    heads, key = model.heads / tp, mla.qk_nope_head_dim
    latents = [mla.q_lora_rank, mla.kv_lora_rank, mla.qk_rope_head_dim]
    return [*sides, *latents, heads * key, heads * mla.v_head_dim]


@rule("tp", "precision")
def whole_blocks(job: Job, layout: Layout) -> Objection | None:
    """quantization/mxfp8/linear.py, and torchao's mxfp8_grouped_mm.py."""
    model = job.model
    if not (layout.is_quantized and has_mxfp8(job)):
        return None
    if any(side % _BLOCK for side in _matrix_sides(model, layout.tp)):
        reason = f"Its MXFP8 needs each chip's part of a matrix to be whole blocks of {_BLOCK}."
        return Objection(reason, _IN_BF16)
    if model.is_moe and (model.routed_width % EXPERT_TILE or model.expert_ffn % EXPERT_TILE):
        return Objection(
            f"Its MXFP8 needs both widths of an expert to be multiples of {EXPERT_TILE}.", _IN_BF16
        )
    return None


@rule("tp", "cp", "dp", "replicas", "precision")
def even_shards(job: Job, layout: Layout) -> Objection | None:
    """FSDP refuses to gather a quantized pair of gate and up matrices whose shards are padded."""
    if not (layout.is_quantized and has_mxfp8(job)) or is_older(job):
        return None
    for width in mlp_widths(job.model):
        if width % (layout.tp * layout.dense_shards):
            reason = (
                f"Its MXFP8 needs an MLP's width, {width:,}, to divide evenly among `tp` and the FSDP shards."
            )
            return Objection(reason, _IN_BF16)
    return None
