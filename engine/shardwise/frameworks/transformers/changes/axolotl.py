"""What Axolotl's YAML can change."""

from collections.abc import Iterator

from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.changes.trainer import Choice, TrainerChanges, Written
from shardwise.frameworks.transformers.changes.trl import attention_name
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.frameworks.transformers.settings import FSDP1_STRATEGIES
from shardwise.job.objectives import DPO
from shardwise.parallel.layout import DEEPSPEED, FSDP1, FSDP2, Layout

_CCE = "axolotl.integrations.cut_cross_entropy.CutCrossEntropyPlugin"
_LIGER = "axolotl.integrations.liger.LigerPlugin"


class AxolotlChanges(TrainerChanges):
    takes_flags = False
    launch_alone = ""

    def offloads_activations(self) -> bool:
        return True

    def axes(self, layout: Layout) -> tuple[str, ...]:
        if uses_deepspeed(layout):
            return ("cp",)
        return ("cp", "replicas") if uses_fsdp(layout) and layout.sharding == FSDP2 else ()

    def fused_loss(self, layout: Layout) -> Choice:
        """Cut cross-entropy would also narrow embeddings that the job has in fp32."""
        if layout.chunked_loss:
            return {}
        is_upcast = self.job.finetune and self.job.finetune.upcast
        return {
            "chunked_loss": True,
            "loss_kernel": "trl" if self.job.objective == DPO else "liger" if is_upcast else "cce",
        }

    def kernels(self, layout: Layout) -> Iterator[Choice]:
        if fused := self.fused_loss(layout):
            yield fused
        if not layout.liger_kernels:
            yield {"liger_kernels": True}
        yield from self.fused_attention(layout)

    def fsdp(self, layout: Layout) -> str | None:
        """It refuses the 8-bit optimizers of bitsandbytes under FSDP2."""
        return layout.sharding if uses_fsdp(layout) else None if "8bit" in self.job.optimizer else FSDP2

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        """Some sharding decides whether it keeps the embeddings in fp32, which the job states."""
        is_fsdp = choice["sharding"] != DEEPSPEED and choice["zero"] > 0
        if self.job.finetune:
            return is_fsdp or not self.job.finetune.upcast
        is_narrowed = layout.attention_kernel == "flash" or (
            layout.chunked_loss and layout.loss_kernel == "cce"
        )
        return bool(choice["zero"] or is_narrowed or not layout.zero)

    def batch(self, layout: Layout) -> Written:
        return {
            "micro_batch_size": layout.microbatch,
            "gradient_accumulation_steps": self.job.microbatches(layout),
        }

    def step(self, layout: Layout) -> Written:
        loss = layout.loss_kernel if layout.chunked_loss else ""
        plugins = {_CCE: loss == "cce", _LIGER: loss == "liger" or layout.liger_kernels}
        finetune = self.job.finetune
        extras = {
            "activation_offloading": "activations" in layout.offload,
            "plugins": [*filter(plugins.get, plugins)],
            "liger_fused_linear_cross_entropy": loss == "liger",
            **dict.fromkeys(("liger_rms_norm", "liger_glu_activation", "liger_rope"), layout.liger_kernels),
            "dpo_use_liger_kernel": loss == "trl",
            "embeddings_skip_upcast": features.is_quantized(self.job)
            and uses_fsdp(layout)
            and not (finetune and finetune.upcast),
        }
        table = {
            "gradient_checkpointing": layout.recompute != "none",
            "attn_implementation": attention_name(layout),
        }
        return table | {name: value for name, value in extras.items() if value}

    def lines(self, before: Layout, after: Layout) -> tuple[list[str], list[str]]:
        """The user's list may hold other plugins, which stay."""
        remove, add = (
            [text for text in part if not text.startswith("plugins:")]
            for part in super().lines(before, after)
        )
        old, new = (self.step(layout).get("plugins", []) for layout in (before, after))
        return remove, [*(f"- {plugin}  # under plugins" for plugin in new if plugin not in old), *add]

    def own_fsdp(self, layout: Layout) -> Written:
        config = {"offload_params": "weights" in layout.offload, "auto_wrap_policy": "TRANSFORMER_BASED_WRAP"}
        if layout.sharding == FSDP2:
            return {"fsdp_version": 2, "fsdp_config": config | {"reshard_after_forward": layout.zero == 3}}
        strategy = FSDP1_STRATEGIES[layout.zero, layout.replicas > 1]
        config |= {
            "sharding_strategy": strategy.upper(),
            "backward_prefetch": "BACKWARD_PRE" if layout.overlap else "NO_PREFETCH",
        }
        return {
            "fsdp": [strategy, "auto_wrap"],
            "fsdp_config": {f"fsdp_{key}": config[key] for key in config},
        }

    def own_sharding(self, layout: Layout) -> Written:
        degrees = {"context_parallel_size": layout.cp}
        if uses_fsdp(layout) and layout.sharding != FSDP1 and max(layout.cp, layout.replicas) > 1:
            degrees |= {"dp_replicate_size": layout.replicas, "dp_shard_size": layout.dp // layout.replicas}
        return super().own_sharding(layout) | {name: size for name, size in degrees.items() if size > 1}
