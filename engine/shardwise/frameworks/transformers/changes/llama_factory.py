"""What LLaMA-Factory's YAML can change, in each of its two trainers."""

from collections.abc import Iterator

from shardwise.frameworks.transformers.changes.trainer import Choice, TrainerChanges, Written
from shardwise.frameworks.transformers.changes.trl import attention_name
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.frameworks.transformers.settings import FSDP1_STRATEGIES
from shardwise.parallel.layout import DEEPSPEED, Layout


class LlamaFactoryChanges(TrainerChanges):
    chooses_attention = True
    takes_flags = False
    launch_alone = "FORCE_TORCHRUN=1  # before llamafactory-cli"

    def offloads_activations(self) -> bool:
        return True

    def fsdp(self, layout: Layout) -> str | None:
        """Its own command starts none."""
        return super().fsdp(layout) if self.job.accelerate_config or uses_fsdp(layout) else None

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        """It refuses `pure_bf16` under ZeRO-3."""
        is_pure = self.job.finetune is None and layout.weight_dtype != "fp32"
        return not (is_pure and choice["sharding"] == DEEPSPEED and choice["zero"] == 3)

    def step(self, layout: Layout) -> Written:
        extras = {
            "enable_liger_kernel": layout.liger_kernels,
            "use_unsloth_gc": "activations" in layout.offload,
        }
        attention = (
            {"flash": "fa2", "sdpa": "sdpa"}[layout.attention_kernel]
            if layout.flash_attention
            else "disabled"
        )
        table = {"disable_gradient_checkpointing": layout.recompute == "none", "flash_attn": attention}
        return table | {name: value for name, value in extras.items() if value}

    def own_fsdp(self, layout: Layout) -> Written:
        options = [FSDP1_STRATEGIES[layout.zero, layout.replicas > 1], "auto_wrap"]
        return {
            "fsdp": " ".join([*options, "offload"] if "weights" in layout.offload else options),
            "fsdp_config": {"backward_prefetch": "backward_pre" if layout.overlap else "no_prefetch"},
        }

    def lines(self, before: Layout, after: Layout) -> tuple[list[str], list[str]]:
        """Trainer's own switch would turn checkpointing on again."""
        remove, add = super().lines(before, after)
        if before.recompute != "none" and after.recompute == "none":
            add = [*add, "gradient_checkpointing: false"]
        return remove, add


class LlamaFactoryV1Changes(TrainerChanges):
    chooses_attention = True
    takes_flags = False

    def fused_loss(self, layout: Layout) -> Choice:
        return {}

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        """What shards also decides whether it computes in bf16, so that stays."""
        if choice["sharding"] == DEEPSPEED:
            return uses_deepspeed(layout)
        return uses_fsdp(layout) and choice["zero"] > 0

    def switches(self, layout: Layout) -> Iterator[Choice]:
        return (choice for choice in super().switches(layout) if "sync_each_batch" not in choice)

    def batch(self, layout: Layout) -> Written:
        return {"micro_batch_size": layout.microbatch, "global_batch_size": self.job.global_batch}

    def step(self, layout: Layout) -> Written:
        table = {
            "enable_activation_checkpointing": layout.recompute != "none",
            "flash_attn": attention_name(layout),
        }
        return table | ({"kernel_config": {"name": "liger_kernel"}} if layout.liger_kernels else {})

    def own_fsdp(self, layout: Layout) -> Written:
        table = {"reshard_after_forward": layout.zero == 3, "offload_params": "weights" in layout.offload}
        return {"dist_config": {"name": "fsdp2", **table}}

    def synchronising(self, layout: Layout) -> Written:
        return {}

    def lines(self, before: Layout, after: Layout) -> tuple[list[str], list[str]]:
        """Without a stated batch it does not accumulate."""
        remove, add = super().lines(before, after)
        is_resized = before.microbatch != after.microbatch
        return remove, [*add, f"global_batch_size: {self.job.global_batch}"] if is_resized else add
