"""What other tools run on this stack and TRL's own scripts do not, and what the file has in its place."""

from dataclasses import replace

from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.export.sharding import nodes
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.objectives.dpo import BASE, RESIDENT
from shardwise.job.tools import TRL
from shardwise.parallel.layout import FSDP1, FSDP2, Layout


def _nearest_adapters(job: Job, layout: Layout, reasons: list[str]) -> Job:
    finetune = job.finetune
    if finetune is None:
        return job
    if features.upcasts(job, layout):
        finetune = finetune._replace(upcast=False)
        reasons.append("TRL leaves the unquantized weights as they were loaded, and makes none fp32.")
    if job.model.is_moe and finetune.quantize_experts:
        finetune = finetune._replace(quantize_experts=None)
        reasons.append("TRL cannot quantize routed experts, so they stay in 16 bits.")
    own = finetune._replace(adapter_dtype=None)
    dtype = features.adapter_dtype(replace(job, finetune=own), layout)
    if dtype != features.adapter_dtype(job, layout):
        finetune = own
        reasons.append(f"TRL has no setting for the adapters' format, and makes these {dtype}.")
    if job.objective == DPO and job.reference == RESIDENT:
        job = replace(job, reference=BASE)
        reasons.append("Under LoRA, TRL's reference is the base model, and not a second copy.")
    return replace(job, finetune=finetune)


def nearest(job: Job, layout: Layout) -> tuple[Job, Layout, list[str]]:
    reasons = []
    job = replace(job, tool=TRL, accelerate_config=False)
    if job.software_date:
        if features.uses_fsdp(layout):
            # Today's FSDP2 keeps its gradients sharded only when it is told to.
            layout = layout._replace(sync_each_batch=features.fsdp_reduces_each_microbatch(job, layout))
        job = replace(job, optimizer=features.optimizer(job), software_date=None)
        reasons.append(
            "These settings and their estimate are for the releases above, whatever the job's date."
        )
    if not layout.chunked_loss or layout.loss_kernel != "trl":
        layout = layout._replace(chunked_loss=True, loss_kernel="trl")
        reasons.append("TRL's scripts always take their own loss, which never holds all the logits.")
    if layout.lora_kernels:
        layout = layout._replace(lora_kernels=False)
        reasons.append("The fused LoRA kernels are Axolotl's, and TRL has none.")
    if layout.sharding == FSDP1 and layout.replicas not in (1, nodes(job)):
        layout = layout._replace(sharding=FSDP2)
        reasons.append("FSDP1's replicas are always the nodes, so FSDP2 takes its place.")
    if job.packing and (job.objective == DPO or layout.cp > 1):
        job = replace(job, packing=False)
        reasons.append("TRL packs neither pairs nor sequences that context parallelism splits.")
    return _nearest_adapters(job, layout, reasons), layout, reasons
