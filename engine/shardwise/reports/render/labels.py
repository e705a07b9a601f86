"""What the page calls a job's keys. They are the labels of its controls."""

_LABELS = {
    **{axis: axis.upper() for axis in ("tp", "cp", "dp", "pp", "ep")},
    "expert_tp": "expert TP",
    "zero": "ZeRO stage",
    "virtual_stages": "chunks",
    "recompute_layers": "layers redone",
    "recompute_modules": "modules redone",
    "offload_layers": "layers offloaded",
    "expert_overlap": "EP overlap",
    "stage_layers": "stages",
    "grad_dtype": "gradients",
    "weight_dtype": "weight format",
    "liger_kernels": "Liger’s kernels",
    "lora_kernels": "Axolotl’s LoRA kernels",
    "sync_each_batch": "reduction in each microbatch",
    "bucket_size": "DeepSpeed’s bucket",
    "finetune": "fine-tuning",
    "finetune.rank": "LoRA rank",
    "finetune.targets": "LoRA targets",
    "finetune.dropout": "LoRA dropout",
    "finetune.upcast": "the rest in fp32",
    "double_quant": "double quantization",
    "mean_seq_len": "mean length",
    "mtp_layers": "prediction layers",
    "checkpoint_s": "seconds to checkpoint",
    "restart_s": "seconds to restart",
    "1f1b": "1F1B",
    "hardware": "chip",
    "chips": "number of chips",
    "seq_len": "sequence length",
    "global_batch": "sequences in a batch",
    "model.vocab": "vocabulary size",
    "model.hidden": "hidden size",
    "model.ffn": "MLP width",
    "measured.step_time_s": "measured step",
    "measured.peak_memory_bytes": "measured peak",
}


def label(key: str) -> str:
    """The key may be dotted, as an import's are."""
    if key.startswith("measured.nccl"):
        return "bus bandwidth"
    last = key.rpartition(".")[2]
    return _LABELS.get(key) or _LABELS.get(last) or last.replace("_", " ")
