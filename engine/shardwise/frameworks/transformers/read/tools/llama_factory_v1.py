"""LLaMA-Factory's second trainer, which runs Transformers' models in a loop of its own."""

from collections.abc import Mapping
from typing import ClassVar

from shardwise.frameworks.transformers.read.keys import llama_factory
from shardwise.frameworks.transformers.read.tools.trainer import WHOLE_LOGITS, Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.objectives import LM
from shardwise.job.tools import LLAMA_FACTORY_V1


class LlamaFactoryV1(Trainer):
    key = LLAMA_FACTORY_V1
    keys = llama_factory.LLAMA_FACTORY_V1
    MODEL = ("model",)
    LENGTH = ("cutoff_len",)
    MICROBATCH = "micro_batch_size"
    RANK = ("peft_config.r",)
    DROPOUT = "peft_config.lora_dropout"
    TARGETS = ("peft_config.target_modules",)
    SAVED = "peft_config.modules_to_save"
    DOUBLE_QUANT = ("quant_config.double_quantization",)
    FSDP_OFFLOAD = "dist_config.offload_params"
    FSDP_RESHARD = "dist_config.reshard_after_forward"
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        "cutoff_len": 2048,
        "micro_batch_size": 1,
        "num_train_epochs": 3.0,
        "peft_config.r": 8,
        DROPOUT: 0.05,
        DOUBLE_QUANT[0]: True,
    }
    has_own_launcher = True
    uses_trainer = False

    def check(self) -> None:
        if exported := self.settings.stated("peft_config.export_dir"):
            raise self.refusal(exported, "is of LLaMA-Factory, but for another task than training")
        if self.settings.stated("dist_config.name") and not self.is_stated_as(
            "dist_config.name", "fsdp2", "deepspeed"
        ):
            self.doubt("dist_config.name")

    def objective(self) -> str:
        return LM

    def packing(self) -> bool:
        """Its dynamic batches fill the tokens of a full microbatch."""
        return self.settings.word("batching_strategy").startswith("dynamic")

    def pads_otherwise(self) -> list[str]:
        return ["batching_strategy"] if self.is_stated_as("batching_strategy", "padding_free") else []

    def global_batch(self) -> int:
        return self.stated_count("global_batch_size") or super().global_batch()

    def optimizer(self) -> str:
        return "adamw-foreach"

    def has_adapters(self) -> bool:
        return bool(self.meaning({"": False, "lora": True}, "peft_config.name", default=""))

    def bits(self) -> int:
        return self.settings.count("quant_config.quantization_bit", default=16)

    def target_names(self) -> list[str]:
        names = super().target_names() if self.settings.get(*self.TARGETS) else ["all"]
        return self.linear_modules() if names == ["all"] else names

    def upcast(self) -> bool:
        return False

    def mixed_precision(self) -> str:
        """Only FSDP and DeepSpeed hear of its `bf16`."""
        return (
            "bf16"
            if self.settings.get("dist_config.name") and self.settings.switch("bf16", default=True)
            else ""
        )

    def weight_dtype(self) -> str:
        if self.has_adapters():
            raise UnknownError("Under its adapters, the weights keep the checkpoint’s format.")
        return "fp32"

    def attention(self) -> str:
        return self.attention_named("flash_attn")

    def liger_kernels(self) -> bool:
        """On a GPU, its own kernels are only for experts."""
        kernels = self.meaning(
            {"": "", "auto": "auto", "liger_kernel": "liger"}, "kernel_config.name", default=""
        )
        if kernels == "auto" and self.model and self.model.is_moe:
            self.doubt("kernel_config.name")
        return bool(kernels == "liger")

    def loss_kernel(self) -> str:
        return WHOLE_LOGITS

    def checkpoints(self) -> bool:
        return self.settings.switch("enable_activation_checkpointing", default=True)

    def fsdp_options(self) -> list[str]:
        return ["true"] if self.is_stated_as("dist_config.name", "fsdp2") else []

    def fsdp_version(self) -> int:
        return 2

    def degree(self, axis: str) -> int | None:
        names = {"cp": ("cp_size", "dist_config.cp_size"), "dp_replicate": ("dist_config.mp_replicate_size",)}
        return self.stated_count(*names.get(axis, ()))

    def processes(self) -> int | None:
        return self.torchrun_processes()
