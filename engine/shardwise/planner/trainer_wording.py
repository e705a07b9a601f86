"""A layout in the words of those who train with Hugging Face's stack."""

from shardwise.parallel.layout import DEEPSPEED, Layout

_NBSP = "\N{NO-BREAK SPACE}"
_OFFLOADED = {"optimizer": "optimizer", "weights": "weight", "activations": "activation"}
_LOSSES = {"trl": "", "liger": "Liger’s loss", "cce": "cut cross-entropy"}


def _strategy(layout: Layout) -> str:
    if layout.sharding == DEEPSPEED:
        return f"DeepSpeed ZeRO-{layout.zero}"
    if layout.zero:
        return layout.sharding.upper()
    return "DDP" if layout.dp > 1 else ""


def mesh_words(layout: Layout) -> str:
    """1 GPU; FSDP2 on 8 GPUs; DeepSpeed ZeRO-3 and Ulysses 2 on 16 GPUs"""
    degrees = {"TP": layout.tp, "Ulysses" if layout.sharding == DEEPSPEED else "CP": layout.cp}
    split = [f"{axis}{_NBSP}{degree:,}" for axis, degree in degrees.items() if degree > 1]
    gpus = f"{layout.chips:,}{_NBSP}GPU{'' if layout.chips == 1 else 's'}"
    how = " and ".join(filter(None, [_strategy(layout), *split]))
    return f"{how} on {gpus}" if how else gpus


def _sharding_phrases(layout: Layout) -> list[str]:
    phrases = []
    if layout.zero and layout.replicas > 1:
        phrases.append(f"hybrid sharding in {layout.replicas:,} replicas")
    if layout.zero == 2 and layout.sharding != DEEPSPEED:
        phrases.append("no resharding after forward")
    return phrases


def _checkpointing_words(layout: Layout) -> str:
    return {"none": "no ", "selective": "selective ", "full": ""}[layout.recompute] + "gradient checkpointing"


def setting_phrases(layout: Layout, microbatches: int = 1) -> list[str]:
    """TRL's loss goes without saying, since it is what an export trains with."""
    parts = [_OFFLOADED[part] for part in layout.offload]
    offloaded = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    phrases = [
        *_sharding_phrases(layout),
        f"a batch of {layout.microbatch:,} per device",
        f"{microbatches:,} accumulation steps" if microbatches > 1 else "",
        f"{offloaded} offloading to the CPU" if offloaded else "",
        _LOSSES[layout.loss_kernel] if layout.chunked_loss else "",
        "Liger’s kernels" if layout.liger_kernels else "",
        _checkpointing_words(layout),  # last, so that its "no" cannot be read as covering the others
    ]
    return list(filter(None, phrases))
