"""The number formats and switches that torchtitan lacks, and what stands in for each."""

from shardwise.catalog.model import Model
from shardwise.estimator.job import Job
from shardwise.frameworks.framework import Objection, rule
from shardwise.frameworks.torchtitan.models import shared_ffn
from shardwise.parallel.layout import Layout

_OFFLOADED = ("optimizer", "weights")
_MXFP8_BLOCK = 32


@rule("offload")
def _offload(job: Job, layout: Layout) -> Objection | None:
    if layout.offload in ((), _OFFLOADED):
        return None
    return Objection(
        "It offloads the weights and the optimizer together, and no activations.",
        {"offload": () if layout.offload == ("activations",) else _OFFLOADED, "offload_layers": 0},
    )


@rule("precision", "grad_dtype")
def _numbers(job: Job, layout: Layout) -> Objection | None:
    if layout.precision == "fp16":
        return Objection("It has no fp16.", {"precision": "bf16"})
    if layout.precision == "fp4":
        return Objection(
            "Its NVFP4 is a prototype, for which Shardwise writes no recipe.", {"precision": "fp8"}
        )
    if layout.precision == "fp8" and job.hardware.family != "blackwell":
        reason = "Its only 8-bit format is MXFP8, which needs a Blackwell GPU."
        return Objection(reason, {"precision": "bf16", "block_scaling": False})
    if layout.grad_dtype == "fp16":
        return Objection("It reduces gradients in fp32 or bf16.", {"grad_dtype": "bf16"})
    return None


def _matrix_sides(model: Model, tp: int) -> list[float]:
    sides: list[float] = [model.hidden, model.expert_ffn, shared_ffn(model) / tp]
    if model.dense_layers or not model.is_moe:
        sides.append(model.ffn / tp)
    if not (mla := model.mla):
        return [*sides, model.head_dim]
    heads, key = model.heads / tp, mla.qk_nope_head_dim
    latents = [mla.q_lora_rank, mla.kv_lora_rank, mla.qk_rope_head_dim]
    return [*sides, *latents, heads * key, heads * mla.v_head_dim]


@rule("tp", "precision")
def _whole_blocks(job: Job, layout: Layout) -> Objection | None:
    """quantization/mxfp8/linear.py"""
    if layout.is_quantized and any(side % _MXFP8_BLOCK for side in _matrix_sides(job.model, layout.tp)):
        return Objection(
            f"Its MXFP8 needs each chip's part of a matrix to be whole blocks of {_MXFP8_BLOCK}.",
            {"precision": "bf16", "block_scaling": False},
        )
    return None


@rule("ep", "offload", "cuda_graphs")
def _graphs(job: Job, layout: Layout) -> Objection | None:
    if layout.cuda_graphs and (layout.ep > 1 or layout.offload):
        reason = "Its CUDA graph covers the whole step, which therefore cannot wait for the host."
        return Objection(reason, {"cuda_graphs": False})
    return None


@rule("flash_attention", "overlap")
def _always_on(job: Job, layout: Layout) -> Objection | None:
    if not layout.flash_attention:
        return Objection("Its models all use fused attention.", {"flash_attention": True})
    if not layout.overlap:
        return Objection("Its FSDP always runs beside the compute.", {"overlap": True})
    return None


@rule("ep", "precision", "dispatcher", "expert_overlap", "fp8_dispatch")
def _dispatcher(job: Job, layout: Layout) -> Objection | None:
    if layout.expert_overlap:
        return Objection("Its trainer waits for each exchange of tokens.", {"expert_overlap": False})
    if layout.fp8_dispatch:
        return Objection("It sends tokens to their experts in bf16.", {"fp8_dispatch": False})
    if layout.dispatcher == "deepep":
        hardware = job.hardware
        if layout.ep == 1 or hardware.family not in ("hopper", "blackwell") or hardware.link != "NVLink":
            reason = "Its DeepEP needs expert parallelism, and Hopper or Blackwell GPUs with NVLink."
            return Objection(reason, {"dispatcher": "alltoall"})
        if layout.is_quantized:
            return Objection("Its DeepEP cannot pad the tokens for MXFP8.", {"dispatcher": "alltoall"})
    return None


FEATURE_RULES = (_offload, _numbers, _whole_blocks, _graphs, _always_on, _dispatcher)
