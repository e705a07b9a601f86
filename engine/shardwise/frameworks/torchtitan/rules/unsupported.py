"""The number formats and switches that torchtitan lacks, and what stands in for each."""

from shardwise.frameworks.common.framework import Objection, rule
from shardwise.frameworks.torchtitan.releases import has_mxfp8, is_older
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

_OFFLOADED = ("optimizer", "weights")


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
    if layout.precision == "fp8" and not (has_mxfp8(job) or is_older(job)):
        reason = "Its only 8-bit format is MXFP8, which needs a Blackwell GPU."
        return Objection(reason, {"precision": "bf16", "block_scaling": False})
    if layout.grad_dtype == "fp16":
        return Objection("It reduces gradients in fp32 or bf16.", {"grad_dtype": "bf16"})
    return None


@rule("cp", "ep", "offload", "cuda_graphs")
def _graphs(job: Job, layout: Layout) -> Objection | None:
    if layout.cuda_graphs and (layout.ep > 1 or layout.offload):
        reason = "Its CUDA graph covers the whole step, which therefore cannot wait for the host."
        return Objection(reason, {"cuda_graphs": False})
    if layout.cuda_graphs and job.model.linear and layout.cp > 1:
        return Objection(
            "Its linear attention plans its context parallelism on the host.", {"cuda_graphs": False}
        )
    return None


@rule("flash_attention", "overlap")
def _always_on(job: Job, layout: Layout) -> Objection | None:
    if not layout.flash_attention:
        return Objection("Its models all use fused attention.", {"flash_attention": True})
    if not layout.overlap:
        return Objection("Its FSDP always runs beside the compute.", {"overlap": True})
    return None


@rule("expert_overlap", "fp8_dispatch")
def _dispatcher(job: Job, layout: Layout) -> Objection | None:
    if layout.expert_overlap:
        return Objection("Its trainer waits for each exchange of tokens.", {"expert_overlap": False})
    if layout.fp8_dispatch:
        return Objection("It sends tokens to their experts in bf16.", {"fp8_dispatch": False})
    return None


FEATURE_RULES = (_offload, _numbers, _graphs, _always_on, _dispatcher)
