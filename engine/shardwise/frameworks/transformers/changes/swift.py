"""What ms-swift's flags can change. It has DeepSpeed's usual configs built in, by name."""

from collections.abc import Iterator

from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.changes.trainer import Choice, TrainerChanges, Written
from shardwise.frameworks.transformers.changes.trl import attention_name
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.frameworks.transformers.settings import LAYOUT
from shardwise.frameworks.transformers.shipped import DEEPSPEED_CONFIGS
from shardwise.job.tools import SWIFT
from shardwise.parallel.layout import DEEPSPEED, Layout

_BUILT_IN: dict[str, Choice] = {
    name: {"sharding": DEEPSPEED, "replicas": 1, **config._asdict()}
    for name, config in DEEPSPEED_CONFIGS[SWIFT].items()
}


def _built_in_name(layout: Layout) -> str | None:
    states = layout._replace(offload=tuple(part for part in layout.offload if part != "activations"))
    return next((name for name, choice in _BUILT_IN.items() if states.choosing(choice) == states), None)


class SwiftChanges(TrainerChanges):
    chooses_attention = True
    launch_alone = "NPROC_PER_NODE=1  # before swift"

    def recomputations(self, layout: Layout) -> tuple[str, ...]:
        """Its own config for FSDP checkpoints, whatever the flags say."""
        return (layout.recompute,) if uses_fsdp(layout) else super().recomputations(layout)

    def axes(self, layout: Layout) -> tuple[str, ...]:
        """Splitting a sequence would turn Liger's loss off."""
        can_split = uses_deepspeed(layout) and layout.attention_kernel == "flash" and not layout.chunked_loss
        return ("cp",) if can_split else ()

    def fused_loss(self, layout: Layout) -> Choice:
        return {} if layout.cp > 1 else super().fused_loss(layout)

    def fsdp(self, layout: Layout) -> str | None:
        return None

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        return True

    def deepspeed_choices(self, layout: Layout) -> Iterator[Choice]:
        return (choice for choice in _BUILT_IN.values() if choice["zero"])

    def switches(self, layout: Layout) -> Iterator[Choice]:
        return (choice for choice in super().switches(layout) if "overlap" not in choice)

    def step(self, layout: Layout) -> Written:
        table = super().step(layout) | {"attn_impl": attention_name(layout)}
        if features.is_quantized(self.job) and (uses_fsdp(layout) or layout.zero == 3):
            table["bnb_4bit_quant_storage"] = LAYOUT["weight_dtype"].spell(layout.weight_dtype)
        return table | ({"sequence_parallel_size": layout.cp} if layout.cp > 1 else {})

    def own_fsdp(self, layout: Layout) -> Written:
        return {"fsdp": "fsdp2"}

    def own_deepspeed(self, layout: Layout) -> Written:
        name = _built_in_name(layout)
        return {"deepspeed": name} if name else super().own_deepspeed(layout)

    def synchronising(self, layout: Layout) -> Written:
        """A stated table takes the place of its own, which dispatches no batches."""
        table = super().synchronising(layout)
        return {name: {"dispatch_batches": False, **config} for name, config in table.items()}
