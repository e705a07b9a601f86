"""What the flags of Transformers' Trainer can change. The other tools differ where they override it."""

from collections.abc import Iterator
from typing import Any

from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.changes.lines import (
    ACCELERATE_FILE,
    DEEPSPEED_FILE,
    changed_lines,
    line,
)
from shardwise.frameworks.transformers.export import sharding
from shardwise.frameworks.transformers.features import uses_deepspeed, uses_fsdp
from shardwise.frameworks.transformers.settings import DEFAULT_BUCKET, FSDP1_STRATEGIES, LAYOUT
from shardwise.frameworks.transformers.shipped import ALL_STATES, OPTIMIZER
from shardwise.job.job import Job
from shardwise.job.objectives import DPO
from shardwise.job.tools import TOOL_RELEASES, TRAINER, TRL
from shardwise.parallel.layout import DEEPSPEED, FSDP1, FSDP2, Layout

Choice = dict[str, Any]  # keys of a layout that change together
Written = dict[str, Any]  # settings, in the tool's own keys

LIGER: Choice = {"chunked_loss": True, "loss_kernel": "liger", "liger_kernels": True}
_DEEPSPEED_STAGES = ((1, ()), (2, ()), (2, OPTIMIZER), (3, ()), (3, OPTIMIZER), (3, ALL_STATES))
_FSDP_STAGES = ((2, ()), (3, ()), (3, ALL_STATES))


def _is_wrapped(layout: Layout) -> bool:
    return uses_deepspeed(layout) or uses_fsdp(layout)


def _newer_names(old: Written, new: Written, *, as_flags: bool) -> Iterator[str]:
    """Transformers 5.23 renamed checkpointing's settings. Every release takes the older names, but a file
    that has the newer ones, as an export does, would override a change to them."""
    for name in ("gradient_checkpointing", "gradient_checkpointing_kwargs"):
        if old.get(name) != new.get(name):
            spelt = line((name.replace("gradient", "activation"),), "...", as_flag=as_flags)
            yield f"{spelt}  # if you have this newer name"


class TrainerChanges:
    takes_flags = True
    chooses_attention = False  # whether a setting names the attention kernel
    # How one GPU gets the process group that DeepSpeed and FSDP need, if its command starts none.
    launch_alone = "torchrun --nproc_per_node 1  # in place of python"

    def __init__(self, job: Job) -> None:
        self.job = job

    # What it can change.

    def recomputations(self, layout: Layout) -> tuple[str, ...]:
        return ("full",) if "activations" in layout.offload else ("none", "full")

    def offloads_activations(self) -> bool:
        return False

    def axes(self, layout: Layout) -> tuple[str, ...]:
        """Of `tp`, `cp` and `replicas`, those that it can set under this sharding."""
        return ()

    def fused_loss(self, layout: Layout) -> Choice:
        """Empty if it has none or uses one already, or if its one switch for Liger is on to no avail."""
        return {} if layout.chunked_loss or layout.liger_kernels or self.job.objective == DPO else LIGER

    def kernels(self, layout: Layout) -> Iterator[Choice]:
        """Those that it can switch on. They leave what is learnt as it is."""
        if fused := self.fused_loss(layout):
            yield fused
        elif not layout.liger_kernels:
            yield {"liger_kernels": True}
        if self.chooses_attention:
            yield from self.fused_attention(layout)

    def fused_attention(self, layout: Layout) -> Iterator[Choice]:
        """For a tool that chooses the kernel."""
        if not layout.flash_attention and not features.lacks_sdpa_in(self.job.model):
            yield {"flash_attention": True, "attention_kernel": "sdpa"}
        if not layout.flash_attention or layout.attention_kernel != "flash":
            yield {"flash_attention": True, "attention_kernel": "flash"}

    def fsdp(self, layout: Layout) -> str | None:
        """The version that it would start."""
        return layout.sharding if uses_fsdp(layout) else FSDP1 if self.job.software_date else FSDP2

    def can_shard(self, layout: Layout, choice: Choice) -> bool:
        """Only the script could store 4-bit weights so that they can be sharded."""
        splits_weights = choice["zero"] == 3 or (choice["sharding"] != DEEPSPEED and choice["zero"] == 2)
        return not (
            features.is_quantized(self.job) and splits_weights and layout.zero < 3 and not uses_fsdp(layout)
        )

    def deepspeed_choices(self, layout: Layout) -> Iterator[Choice]:
        for zero, offload in _DEEPSPEED_STAGES:
            own = {"overlap": zero == 3, "bucket_size": DEFAULT_BUCKET if self.job.accelerate_config else 0}
            is_kept = uses_deepspeed(layout) and not self.job.accelerate_config
            yield {"sharding": DEEPSPEED, "zero": zero, "offload": offload, "replicas": 1} | (
                {} if is_kept else own
            )

    def shardings(self, layout: Layout) -> Iterator[Choice]:
        """Every way in which it can hold the model's states. `offload` leaves out the activations."""
        choices = [{"sharding": FSDP2, "zero": 0, "offload": (), "replicas": 1, "overlap": True}]
        if version := self.fsdp(layout):
            fresh = {} if uses_fsdp(layout) else {"overlap": True, "sync_each_batch": True}
            choices += [
                {"sharding": version, "zero": zero, "offload": away, **fresh} for zero, away in _FSDP_STAGES
            ]
        for choice in (*choices, *self.deepspeed_choices(layout)):
            is_idle = self.job.chips == 1 and choice["zero"] and not choice["offload"]
            if not is_idle and self.can_shard(layout, choice):
                yield choice

    def switches(self, layout: Layout) -> Iterator[Choice]:
        """Small changes to the sharding that it has."""
        if uses_fsdp(layout):
            yield {"sync_each_batch": not layout.sync_each_batch}
        has_own_config = uses_deepspeed(layout) and not self.job.accelerate_config
        if not layout.overlap and (has_own_config or (uses_fsdp(layout) and layout.sharding == FSDP1)):
            yield {"overlap": True}

    # How it spells them.

    def batch(self, layout: Layout) -> Written:
        return LAYOUT.written(layout, "microbatch") | {
            "gradient_accumulation_steps": self.job.microbatches(layout)
        }

    def step(self, layout: Layout) -> Written:
        return {"gradient_checkpointing": layout.recompute != "none"} | LAYOUT.written(
            layout, "liger_kernels"
        )

    def own_fsdp(self, layout: Layout) -> Written:
        return sharding.fsdp(layout)

    def own_deepspeed(self, layout: Layout) -> Written:
        return sharding.deepspeed(layout)

    def own_sharding(self, layout: Layout) -> Written:
        return (
            self.own_deepspeed(layout)
            if uses_deepspeed(layout)
            else self.own_fsdp(layout)
            if uses_fsdp(layout)
            else {}
        )

    def synchronising(self, layout: Layout) -> Written:
        return sharding.SYNCHRONISING if uses_fsdp(layout) and layout.sync_each_batch else {}

    def _accelerate(self, layout: Layout) -> Written:
        if uses_deepspeed(layout):
            devices = {"optimizer": "offload_optimizer_device", "weights": "offload_param_device"}
            table = {name: "cpu" if part in layout.offload else "none" for part, name in devices.items()}
            return {"distributed_type": "DEEPSPEED", "deepspeed_config": {"zero_stage": layout.zero, **table}}
        if not uses_fsdp(layout):
            return {"distributed_type": "MULTI_GPU" if layout.chips > 1 else "'NO'"}
        fsdp: Written = {"fsdp_version": 2, "fsdp_reshard_after_forward": layout.zero == 3}
        if layout.sharding == FSDP1:
            fsdp = {
                "fsdp_version": 1,
                "fsdp_sharding_strategy": FSDP1_STRATEGIES[layout.zero, layout.replicas > 1].upper(),
                "fsdp_backward_prefetch": "BACKWARD_PRE" if layout.overlap else "NO_PREFETCH",
            }
        fsdp |= {
            "fsdp_offload_params": "weights" in layout.offload,
            "fsdp_auto_wrap_policy": "TRANSFORMER_BASED_WRAP",
        }
        return {"distributed_type": "FSDP", "fsdp_config": fsdp}

    def written(self, layout: Layout) -> Written:
        """Every setting that a change can touch."""
        is_launched = self.job.accelerate_config
        split = {ACCELERATE_FILE: self._accelerate(layout)} if is_launched else self.own_sharding(layout)
        return self.batch(layout) | self.step(layout) | split | self.synchronising(layout)

    def _restated(
        self, before: Layout, after: Layout, old: Written
    ) -> Iterator[tuple[tuple[str, ...], object]]:
        """Settings that the user may have left out or set elsewhere, and that would undo the change."""
        if uses_fsdp(before) and uses_fsdp(after) and before.recompute == "full" != after.recompute:
            if ACCELERATE_FILE in old:
                yield (ACCELERATE_FILE, "fsdp_config", "fsdp_activation_checkpointing"), False
            elif "fsdp_config" in old:
                yield ("fsdp_config", "activation_checkpointing"), False
        is_edited = uses_deepspeed(after) and isinstance(old.get(DEEPSPEED_FILE), dict)
        if is_edited and (before.zero == 3) != (after.zero == 3) and before.overlap == after.overlap:
            yield (DEEPSPEED_FILE, "zero_optimization", "overlap_comm"), after.overlap

    def lines(self, before: Layout, after: Layout) -> tuple[list[str], list[str]]:
        """Those to remove, and those to add."""
        old, new = self.written(before), self.written(after)
        remove, add = changed_lines(old, new, as_flags=self.takes_flags)
        if self.job.tool in (TRAINER, TRL):
            remove += _newer_names(old, new, as_flags=self.takes_flags)
        remove = [
            text for text in remove if not text.startswith("zero_optimization.stage3_")
        ]  # they do no harm
        is_newly_wrapped = _is_wrapped(after) and not _is_wrapped(before)
        if is_newly_wrapped and after.chips == 1 and self.launch_alone and not self.job.accelerate_config:
            add.append(self.launch_alone)
        return remove, add + [
            line(*one, as_flag=self.takes_flags) for one in self._restated(before, after, old)
        ]

    def release(self, layout: Layout) -> str:
        return TOOL_RELEASES[self.job.tool]

    def spelling_note(self, layout: Layout) -> str:
        return (
            f"The settings are spelt as in {self.release(layout)}, with a dot before a key inside a "
            "table. If your files set the same thing by another name or in another file, change it there."
        )
