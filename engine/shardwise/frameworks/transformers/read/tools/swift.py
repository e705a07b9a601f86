"""ms-swift. What it does by itself is in its `arguments` and in `trainers/arguments.py`."""

from collections.abc import Mapping
from math import ceil
from typing import ClassVar

from shardwise.frameworks.transformers.read.files.sections import FSDP
from shardwise.frameworks.transformers.read.keys import swift
from shardwise.frameworks.transformers.read.tools.reading import WITHOUT_REFERENCE
from shardwise.frameworks.transformers.read.tools.trainer import WHOLE_LOGITS, Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.finetune import ALL_LINEAR
from shardwise.job.objectives import DPO, LM
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.job.tools import SWIFT

_USUAL_BATCH = 16  # that it accumulates towards, unless told otherwise
# Its `loss_scale`s that weigh tokens. The others only mask them.
_WEIGHING = frozenset(("react", "hermes", "qwen", "agentflan", "alpha_umi"))
_OF_MEGATRON = ("micro_batch_size", "global_batch_size", "tensor_model_parallel_size")


class Swift(Trainer):
    key = SWIFT
    keys = swift.SWIFT
    MODEL = ("model",)
    DTYPE = ("torch_dtype",)
    RANK = ("lora_rank",)
    TARGETS = ("target_regex", "target_modules")
    TARGET_PARAMETERS = "target_parameters"
    SAVED = "modules_to_save"
    DOUBLE_QUANT = ("bnb_4bit_use_double_quant",)
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        **Trainer.DEFAULTS,
        "per_device_train_batch_size": 1,
        "lora_rank": 8,
        "lora_dropout": 0.05,
        "bnb_4bit_use_double_quant": True,
        "gradient_checkpointing": True,
    }
    has_own_launcher = True

    def check(self) -> None:
        settings = self.settings
        if evidence := settings.stated(*_OF_MEGATRON):
            raise self.refusal(evidence, "is of ms-swift on Megatron, which Shardwise does not read")
        for stated in filter(None, map(settings.stated, ("rlhf_type", "task_type"))):
            self.refuse_method(str(stated.value).lower(), stated)
        if not self.model or self.model.tower_params:
            for name in ("freeze_vit", "freeze_aligner"):
                if self.is_stated_as(name, False):
                    self.doubt(name)

    def objective(self) -> str:
        methods = {"": LM, **dict.fromkeys(("dpo", *WITHOUT_REFERENCE), DPO)}
        objective = self.settings.choice(
            methods, "rlhf_type", default="dpo" if "rlhf" in self.program else ""
        )
        if objective == LM:
            self.doubt_if_on("loss_type")
        return str(objective)

    def reference(self) -> str | None:
        if self.settings.word("rlhf_type") in WITHOUT_REFERENCE:
            self.doubt("rlhf_type")
            return PRECOMPUTED
        return None

    def seq_len(self) -> int:
        if self.packing() and (packed := self.stated_count("packing_length")):
            return packed
        if not self.settings.get("max_length"):
            raise UnknownError("Without max_length, ms-swift takes samples as long as the model allows.")
        return self.settings.count("max_length")

    def accumulation(self) -> int:
        if stated := self.settings.get("gradient_accumulation_steps") and super().accumulation():
            return stated
        return ceil(_USUAL_BATCH / self.microbatch() / int(self.found.need("chips")))

    def has_adapters(self) -> bool:
        names = ("tuner_type", "train_type")
        return bool(self.meaning({"lora": True, "full": False}, *names, default="lora"))

    def bits(self) -> int:
        return self.settings.count("quant_bits", default=16) if self.settings.get("quant_method") else 16

    def target_names(self) -> list[str]:
        names = super().target_names() if self.settings.get(*self.TARGETS) else [ALL_LINEAR]
        return [*(self.linear_modules() if ALL_LINEAR in names else ()), *(set(names) - {ALL_LINEAR})]

    def upcast(self) -> bool:
        return False

    def adapter_dtype(self) -> str | None:
        stated = self.meaning({"": None, "float32": "fp32", "bfloat16": "bf16"}, "lora_dtype", default="")
        return stated or super().adapter_dtype()

    def weight_dtype(self) -> str:
        if stated := self.stated_dtype():
            return stated
        raise UnknownError("Without torch_dtype, its weights keep the checkpoint’s format.")

    def mixed_precision(self) -> str:
        """It follows the weights, and is fp16 for those in fp32."""
        settings = self.settings
        is_bf16 = (self.stated_dtype() or self.found.values.get("layout.weight_dtype", "bf16")) == "bf16"
        if settings.switch("bf16", default=is_bf16):
            return "bf16"
        return "fp16" if settings.switch("fp16", default=not is_bf16) else ""

    def attention(self) -> str:
        return "flash" if self.is_stated_as("attn_impl", "flash_attn") else self.attention_named("attn_impl")

    def loss_kernel(self) -> str:
        """It takes the logits out of the model to weigh the tokens, or to split a sequence."""
        kernel = super().loss_kernel()
        is_weighed = _WEIGHING.intersection(self.settings.word("loss_scale").split("+"))
        return WHOLE_LOGITS if is_weighed or self.found.values.get("layout.cp", 1) > 1 else kernel

    def fsdp_options(self) -> list[str]:
        """Its `fsdp` names a file, which may hold Trainer's."""
        options = [option for option in super().fsdp_options() if option in ("offload", "shard_grad_op")]
        return ["true", *options] if self.settings.is_stated_on("fsdp") or self.settings.has(FSDP) else []

    def fsdp_version(self) -> int:
        return 2

    def degree(self, axis: str) -> int | None:
        is_ulysses = self.found.values.get("layout.sharding") == "deepspeed"
        names = {"tp": ("deepspeed_autotp_size",), "sp" if is_ulysses else "cp": ("sequence_parallel_size",)}
        return self.stated_count(*names.get(axis, ()))

    def processes(self) -> int | None:
        return self.torchrun_processes()
