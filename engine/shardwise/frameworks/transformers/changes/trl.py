"""What TRL's YAML can change. A run that does not have TRL's own loss is of an earlier release."""

from shardwise.frameworks.transformers import features, releases
from shardwise.frameworks.transformers.changes.trainer import Choice, TrainerChanges, Written
from shardwise.frameworks.transformers.export import sharding
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.frameworks.transformers.settings import EAGER_ATTENTION, LAYOUT
from shardwise.parallel.layout import FSDP1, Layout


def attention_name(layout: Layout) -> str:
    return (
        str(LAYOUT["attention_kernel"].spell(layout.attention_kernel))
        if layout.flash_attention
        else EAGER_ATTENTION
    )


def _is_newest(layout: Layout) -> bool:
    return layout.chunked_loss and layout.loss_kernel == "trl"


class TrlChanges(TrainerChanges):
    chooses_attention = True
    takes_flags = False
    launch_alone = "nproc_per_node: 1"

    def offloads_activations(self) -> bool:
        """Not every release that an older run may have can do so."""
        return releases.has(self.job, releases.CHECKPOINTING)

    def recomputations(self, layout: Layout) -> tuple[str, ...]:
        return ("none", "selective", "full") if _is_newest(layout) else ("none", "full")

    def axes(self, layout: Layout) -> tuple[str, ...]:
        """Accelerate's launcher would overwrite the variables that hold the mesh."""
        return ("tp", "cp", "replicas") if _is_newest(layout) and not self.job.accelerate_config else ()

    def fsdp(self, layout: Layout) -> str | None:
        return super().fsdp(layout) if _is_newest(layout) or uses_fsdp(layout) else FSDP1

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        return _is_newest(layout) or super().can_shard(layout, choice)

    def step(self, layout: Layout) -> Written:
        is_split = uses_fsdp(layout) or (uses_deepspeed(layout) and layout.zero == 3)
        extras = {
            "gradient_checkpointing_kwargs": layout.recompute == "selective" and {"selective": True},
            "activation_offloading": "activations" in layout.offload,
            "attn_implementation": attention_name(layout),
            "bnb_4bit_quant_storage": features.is_quantized(self.job)
            and is_split
            and LAYOUT["weight_dtype"].spell(layout.weight_dtype),
        }
        return super().step(layout) | {name: value for name, value in extras.items() if value}

    def own_fsdp(self, layout: Layout) -> Written:
        """Before Transformers 5, `fsdp` itself held the strategy."""
        table = super().own_fsdp(layout)
        if _is_newest(layout) or layout.sharding != FSDP1:
            return table
        config = table["fsdp_config"]
        options = [
            config["reshard_after_forward"],
            "auto_wrap",
            *(["offload"] if "weights" in layout.offload else []),
        ]
        return {
            "fsdp": " ".join(options),
            "fsdp_config": {"version": 1, "backward_prefetch": config["backward_prefetch"]},
        }

    def own_sharding(self, layout: Layout) -> Written:
        is_split_as_loaded = layout.tp > 1 and not uses_deepspeed(layout)
        table = sharding.split_as_loaded(layout) if is_split_as_loaded else super().own_sharding(layout)
        return table | {"env": sharding.mesh_variables(layout)}

    def release(self, layout: Layout) -> str:
        return super().release(layout) if _is_newest(layout) else "the releases of TRL before its own loss"
