"""Transformers' Trainer under a user's own script. The other tools differ from it where they override it.

Each public method gives one key of the job. It gives None where the key does not apply.
"""

import re
from collections.abc import Mapping
from typing import ClassVar

from shardwise.catalog.hub import stored_bits
from shardwise.catalog.parameters import total_params
from shardwise.frameworks.common.number_formats import DTYPES
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.read import lora_targets
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    ADAPTER,
    ENV,
    FSDP,
    LOGGED,
    OWN,
    PROGRAM,
)
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.frameworks.transformers.read.tools.reading import Reading
from shardwise.frameworks.transformers.settings import (
    ATTENTION_KERNELS,
    EAGER_ATTENTION,
    JOB,
    LAYOUT,
    OPTIMIZERS,
)
from shardwise.inputs.settings import UnknownError
from shardwise.job.finetune import ALL_LINEAR, LORA, QLORA
from shardwise.job.objectives import LM
from shardwise.job.tools import TRAINER

NO_ADAPTERS, WHOLE_LOGITS = "none", "none"
_WEIGHT_DTYPES = {
    **DTYPES,
    **{f"torch.{name}": dtype for name, dtype in DTYPES.items()},
    **{dtype: dtype for dtype in DTYPES.values()},
}
# PyTorch's flexible attention, xFormers' and the Hub's kernels store no scores either.
ATTENTIONS = {
    **ATTENTION_KERNELS,
    **dict.fromkeys(("flash_attention_4", "flash_attention_torch", "xformers"), "flash"),
    "flex_attention": "sdpa",
    EAGER_ATTENTION: EAGER_ATTENTION,
}
_ONLY_FSDP1 = (
    "use_orig_params",
    "sync_module_states",
    "backward_prefetch",
    "forward_prefetch",
    "limit_all_gathers",
)
# Transformers 5 has dropped these, so a run that states one is of a time when FSDP1 was the default.
BEFORE_TRANSFORMERS_5 = (
    "overwrite_output_dir", "evaluation_strategy", "save_safetensors", "fsdp_transformer_layer_cls_to_wrap",
)  # fmt: skip


class Trainer(Reading):
    key = TRAINER
    keys = trainer.TRAINER
    # The names of its settings, the usual one first.
    MODEL: ClassVar[tuple[str, ...]] = ("model_name_or_path", "model_id")
    LENGTH: ClassVar[tuple[str, ...]] = (
        "max_length",
        "max_seq_length",
        "max_seq_len",
        "model_max_length",
        "block_size",
    )
    MICROBATCH = LAYOUT["microbatch"].name
    EPOCHS = JOB["epochs"].name
    OPTIMIZER = JOB["optimizer"].name
    DTYPE: ClassVar[tuple[str, ...]] = ("dtype", "torch_dtype")
    RANK: ClassVar[tuple[str, ...]] = ("lora_r", "lora_rank")
    DROPOUT = "lora_dropout"
    TARGETS: ClassVar[tuple[str, ...]] = ("lora_target_modules",)
    TARGET_PARAMETERS = "lora_target_parameters"
    SAVED = "lora_modules_to_save"
    DOUBLE_QUANT: ClassVar[tuple[str, ...]] = ("use_bnb_nested_quant", "use_nested_quant", "double_quant")
    FSDP_OFFLOAD = f"{FSDP}cpu_offload"
    FSDP_RESHARD = f"{FSDP}reshard_after_forward"
    # By those usual names. What is not here is asked for, since only the user's script could tell.
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        MICROBATCH: LAYOUT["microbatch"].default,
        EPOCHS: JOB["epochs"].default,
    }
    # Whether its own command starts DDP, so that no sharding can come from a launch that is not given.
    has_own_launcher = False
    uses_trainer = True

    def default(self, name: str) -> float | None:
        return self.DEFAULTS.get(name)

    def count(self, *names: str) -> int:
        default = self.default(names[0])
        return self.settings.count(*names, default=None if default is None else int(default))

    def check(self) -> None:
        """Raises `InputError` for a run that no job describes."""

    def software_date(self) -> str | None:
        return None

    def objective(self) -> str:
        if self.settings.stated(f"{LOGGED}preferences") or re.search("dpo|orpo|kto|cpo|reward", self.program):
            raise UnknownError("It trains on preferences. If that is by DPO, its objective is dpo.")
        return LM

    def reference(self) -> str | None:
        return None

    def seq_len(self) -> int:
        return self.count(*self.LENGTH)

    def packing(self) -> bool:
        return self.settings.switch("packing")

    def pads_otherwise(self) -> list[str]:
        """The settings by which a batch is not padded to its longest sample."""
        is_grouped = self.is_stated_as("train_sampling_strategy", "group_by_length")
        return [*filter(self.settings.is_stated_on, ("group_by_length", "padding_free"))] or (
            ["train_sampling_strategy"] if is_grouped else []
        )

    def epochs(self) -> float:
        return self.settings.number(self.EPOCHS, default=self.DEFAULTS[self.EPOCHS])

    def microbatch(self) -> int:
        return self.count(self.MICROBATCH)

    def accumulation(self) -> int:
        return self.settings.count("gradient_accumulation_steps", default=1)

    def global_batch(self) -> int:
        return int(self.accumulation() * self.found.need("layout.microbatch") * self.found.need("layout.dp"))

    def optimizer(self) -> str | None:
        """None stands for Trainer's own at the job's date."""
        stated: str | None = self.meaning({**OPTIMIZERS, "": None}, self.OPTIMIZER, default="")
        return None if stated == "adamw-fused" and "software_date" not in self.found.values else stated

    def bits(self) -> int:
        """Of the frozen matrices."""
        settings = self.settings
        if settings.switch("load_in_4bit", "use_4bit_quantization", "q_lora"):
            return 4
        return (
            8
            if settings.switch("load_in_8bit", "use_8bit_quantization")
            else settings.count("bits", default=16)
        )

    def has_adapters(self) -> bool:
        switches = ("use_peft", "use_lora", "use_peft_lora", "lora_enable")
        if self.settings.get(*switches):
            return self.settings.switch(*switches)
        if self.settings.stated(*self.RANK, *self.TARGETS, "lora_alpha") or re.search(
            "lora|peft", self.program
        ):
            self.settings.get(PROGRAM)
            raise UnknownError("The script may train adapters, but none of its flags says so.")
        return False

    def frozen_bits(self) -> int:
        """A checkpoint that is quantized already stays so."""
        return min(self.bits(), stored_bits(self.model) if self.model else 16)

    def _trains_few_weights(self) -> bool:
        """By the count in its log. That may be of one rank's shard, or 0 where all are sharded away."""
        trained, chips = self.settings.stated(f"{LOGGED}trained"), self.found.values.get("chips")
        if not (trained and chips and self.model):
            return False
        return bool(0 < trained.value * chips < total_params(self.model) / 2)

    def finetune(self) -> str:
        if (self.settings.has(ADAPTER) and self.key == TRAINER) or self.has_adapters():
            return QLORA if self.frozen_bits() < 16 else LORA
        if self.frozen_bits() < 16:
            raise UnknownError("Its model is quantized, and it trains no adapters.")
        if self._trains_few_weights():
            raise UnknownError("Its log counts few weights that train, so it may train adapters.")
        return NO_ADAPTERS

    def rank(self) -> int:
        return self.count(*self.RANK)

    def dropout(self) -> float:
        return self.settings.number(self.DROPOUT, default=self.default(self.DROPOUT))

    def target_names(self) -> list[str]:
        if stated := self.settings.get(*self.TARGETS):
            return lora_targets.names_in(stated)
        raise UnknownError

    def saved_names(self) -> list[str]:
        """The modules that train whole beside the adapters."""
        stated = self.settings.get(self.SAVED)
        return lora_targets.names_in(stated) if stated else []

    def linear_modules(self) -> list[str]:
        """For a tool that lists the linear layers itself. Since Transformers 5, routed experts are none."""
        if self.model and self.model.is_moe:
            raise UnknownError(
                "Whether its adapters reach the experts depends on the release of Transformers."
            )
        return [ALL_LINEAR]

    def double_quant(self) -> bool:
        default = self.default(self.DOUBLE_QUANT[0])
        if default is None and not self.settings.get(*self.DOUBLE_QUANT):
            raise UnknownError
        return self.settings.switch(*self.DOUBLE_QUANT, default=bool(default))

    def upcast(self) -> bool | None:
        """Whether what QLoRA leaves unquantized becomes fp32."""
        self.settings.get(PROGRAM, self.MICROBATCH)
        raise UnknownError("finetune.upcast is on if the script calls prepare_model_for_kbit_training.")

    def quantizes_experts(self) -> bool | None:
        return None

    def adapter_dtype(self) -> str | None:
        """PEFT makes adapters fp32, and only TRL narrows those of QLoRA."""
        return "fp32" if self.known("finetune.method") == QLORA else None

    def mixed_precision(self) -> str:
        """The format of autocast, or empty. Trainer's own flags win over Accelerate's."""
        settings = self.settings
        for precision in ("fp16", "bf16"):
            if settings.is_stated_on(precision) and settings.switch(precision):
                return precision
        if OWN in settings.unseen and not settings.stated(f"{ACCELERATE}mixed_precision"):
            settings.get("bf16")
        formats = {"bf16": "bf16", "fp16": "fp16", "no": "", "false": ""}
        return str(self.meaning(formats, f"{ACCELERATE}mixed_precision", default="no"))

    def stated_dtype(self) -> str:
        """Empty if it is not stated."""
        if self.settings.word(*self.DTYPE) == "auto":
            raise UnknownError(
                "Its weights keep the checkpoint’s format, which is “dtype” in the config.json."
            )
        return str(self.settings.choice(_WEIGHT_DTYPES | {"": ""}, *self.DTYPE, default=""))

    def weight_dtype(self) -> str:
        if stated := self.stated_dtype():
            return stated
        raise UnknownError("The script decides in which format the weights are loaded.")

    def attention(self) -> str:
        if self.settings.switch("use_flash_attn", "use_flash_attention_2"):
            return "flash"
        return self.attention_named("attn_implementation")

    def attention_named(self, *names: str) -> str:
        if re.fullmatch(r"[\w-]+/[\w-]*flash-attn\w*([@:].*)?", self.settings.word(*names)):
            return "flash"
        return str(self.meaning(ATTENTIONS, *names, default=self.usual_attention()))

    def usual_attention(self) -> str:
        """Transformers takes SDPA if it can run the model."""
        lacks = self.model and features.lacks_sdpa_in(self.model, self.found.values.get("software_date"))
        return EAGER_ATTENTION if lacks else "sdpa"

    def liger_kernels(self) -> bool:
        return self.settings.switch("use_liger_kernel")

    def loss_kernel(self) -> str:
        """Liger's loss needs the labels inside the model, where DPO takes the logits out of it."""
        return "liger" if self.liger_kernels() and not self.is_dpo else WHOLE_LOGITS

    def lora_kernels(self) -> bool | None:
        return None

    def checkpoints(self) -> bool:
        return self.settings.switch(
            "gradient_checkpointing", default=bool(self.DEFAULTS.get("gradient_checkpointing"))
        )

    def recompute(self) -> str:
        return "full" if self.checkpoints() else "none"

    def offloads_activations(self) -> bool:
        return self.settings.is_stated_on("gradient_checkpointing_kwargs.offload")

    def fsdp_options(self) -> list[str]:
        """The words of Trainer's `fsdp`. There are none where it is off."""
        is_on = self.settings.is_stated_on("fsdp")
        return (
            [word.lower().removeprefix("fsdpoption.") for word in self.settings.words("fsdp")]
            if is_on
            else []
        )

    def shards_on_loading(self) -> bool:
        """Whether Transformers itself applies FSDP2, as it does beside its tensor parallelism."""
        return False

    def offloads_fsdp(self) -> bool:
        return bool(self.fsdp_options()) and self.settings.switch(self.FSDP_OFFLOAD)

    def fsdp_version(self) -> int:
        """Where `fsdp_config` does not state it."""
        older = (*BEFORE_TRANSFORMERS_5, *(FSDP + name for name in _ONLY_FSDP1))
        is_hybrid = any(option.startswith(("hybrid", "no_shard")) for option in self.fsdp_options())
        return 1 if is_hybrid or self.settings.stated(*older) else 2

    def degree(self, axis: str) -> int | None:
        """Of `tp`, `cp`, `sp`, `dp_shard` or `dp_replicate`, where the tool's own settings state it."""
        return self.stated_count(f"parallelism_config.{axis}_size")

    def stated_count(self, *names: str) -> int | None:
        return self.settings.count(*names) if self.settings.stated(*names) else None

    def processes(self) -> int | None:
        """Where its own settings, or variables that only it reads, say how many it starts."""
        return None

    def torchrun_processes(
        self, each: str = f"{ENV}NPROC_PER_NODE", nodes: str = f"{ENV}NNODES"
    ) -> int | None:
        """By the names that a tool's command hands on to torchrun."""
        count = self.stated_count(each)
        return count and count * (self.stated_count(nodes) or 1)
