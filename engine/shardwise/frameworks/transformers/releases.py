"""When the stack changed what a step holds. The months are approximate."""

from shardwise.job.job import Job

FP32_ADAPTERS = "2024-08"  # PEFT 0.12 makes adapters fp32 beside 16-bit weights
HELD_LOGITS = "2024-10"  # Transformers 4.46 returns 16-bit logits, and its loss makes the fp32 copy
UNSHIFTED_LOGITS = "2025-03"  # Transformers 4.49 shifts the labels, and no longer copies the logits to do so
GROUPED_SDPA = "2025-08"  # SDPA is handed grouped keys and values, where it needs no mask
FUSED_ADAMW = "2025-08"  # Trainer's default with PyTorch 2.8
CHECKPOINTING = "2025-09"  # TRL 0.22 turns gradient checkpointing on by default
FSDP2_USUAL = "2025-09"
FSDP2_NO_SYNC = "2025-10"  # Accelerate 1.11 applies no_sync to FSDP2, which had ignored it
NO_UPCAST = "2025-10"  # TRL no longer calls prepare_model_for_kbit_training
# Transformers 5 holds a layer's experts in two tensors, and its checkpoints are not reentrant.
VERSION_5 = "2026-02"
TABLE_UNITS = "2026-06"  # after Accelerate 1.13, FSDP2 has a unit for the embedding and one for the head
CHUNKED_LOSS = "2026-07"  # TRL's own loss is its default


def has(job: Job, change: str) -> bool:
    """A job without a date runs the newest releases."""
    return job.software_date is None or job.software_date >= change
