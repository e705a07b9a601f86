"""LLaMA-Factory. What it does by itself is in its `hparams` and in `model/adapter.py`."""

from collections.abc import Mapping
from typing import ClassVar

from shardwise.frameworks.transformers.read.files.sections import ENV
from shardwise.frameworks.transformers.read.keys import llama_factory
from shardwise.frameworks.transformers.read.tools.reading import WITHOUT_REFERENCE
from shardwise.frameworks.transformers.read.tools.trainer import WHOLE_LOGITS, Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.finetune import SAVED_MODULES
from shardwise.job.objectives import DPO, LM
from shardwise.job.objectives.dpo import PRECOMPUTED, RESIDENT
from shardwise.job.tools import LLAMA_FACTORY

_ATTENTIONS = {"sdpa": "sdpa", "disabled": "eager", "fa2": "flash", "fa3": "flash"}
_OF_MEGATRON = ("use_mca", f"{ENV}USE_MCA", "tensor_model_parallel_size", "pipeline_model_parallel_size")


class LlamaFactory(Trainer):
    key = LLAMA_FACTORY
    keys = llama_factory.LLAMA_FACTORY
    LENGTH = ("cutoff_len",)
    RANK = ("lora_rank",)
    TARGETS = ("lora_target",)
    SAVED = "additional_target"
    DOUBLE_QUANT = ("double_quantization",)
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        **Trainer.DEFAULTS,
        "cutoff_len": 2048,
        "lora_rank": 8,
        "lora_dropout": 0.0,
        "double_quantization": True,
    }
    has_own_launcher = True

    def check(self) -> None:
        settings = self.settings
        for name in filter(settings.is_stated_on, _OF_MEGATRON):
            raise self.refusal(
                settings.table[name], "is of LLaMA-Factory on Megatron, which Shardwise does not read"
            )
        other_task = settings.stated("infer_backend", "export_dir", "do_predict", "do_eval", "do_train")
        if other_task and not settings.is_stated_on("do_train"):
            raise self.refusal(other_task, "is of LLaMA-Factory, but for another task than training")
        if stage := settings.stated("stage"):
            self.refuse_method(str(stage.value).lower(), stage)
        if not self.model or self.model.tower_params:
            for name in ("freeze_vision_tower", "freeze_multi_modal_projector"):
                if self.is_stated_as(name, False):
                    self.doubt(name)

    def objective(self) -> str:
        return str(self.settings.choice({"sft": LM, "pt": LM, "dpo": DPO}, "stage", default="sft"))

    def reference(self) -> str | None:
        if self.settings.word("pref_loss") in WITHOUT_REFERENCE:
            self.doubt("pref_loss")
            return PRECOMPUTED
        return RESIDENT if self.settings.get("ref_model") else None

    def packing(self) -> bool:
        """It passes over `packing` for pairs."""
        settings = self.settings
        if self.is_dpo:
            return False
        return settings.switch("neat_packing") or settings.switch(
            "packing", default=self.is_stated_as("stage", "pt")
        )

    def has_adapters(self) -> bool:
        kind = self.settings.word("finetuning_type", default="lora")
        if kind not in ("lora", "full"):
            self.doubt("finetuning_type")
        return kind not in ("full", "freeze")

    def bits(self) -> int:
        return self.settings.count("quantization_bit", default=16)

    def target_names(self) -> list[str]:
        names = super().target_names() if self.settings.get(*self.TARGETS) else ["all"]
        return self.linear_modules() if names == ["all"] else names

    def saved_names(self) -> list[str]:
        """New tokens resize the vocabulary. It then trains both tables, unless other modules are named."""
        settings = self.settings
        is_resized = settings.switch("resize_vocab") or settings.get("add_tokens", "add_special_tokens")
        return super().saved_names() or (list(SAVED_MODULES) if is_resized else [])

    def upcast(self) -> bool:
        return False

    def weight_dtype(self) -> str:
        """It widens whatever trains, unless told not to."""
        if self.settings.switch("pure_bf16"):
            return "bf16"
        if not self.has_adapters():
            return "fp32"
        if self.settings.switch("bf16") or self.settings.switch("fp16"):
            return self.mixed_precision()
        raise UnknownError("With neither bf16 nor fp16, its weights keep the checkpoint’s format.")

    def attention(self) -> str:
        return str(self.meaning(_ATTENTIONS | {"auto": self.usual_attention()}, "flash_attn", default="auto"))

    def liger_kernels(self) -> bool:
        return self.settings.switch("enable_liger_kernel") or super().liger_kernels()

    def loss_kernel(self) -> str:
        """DFT weighs each token's plain loss, and so takes the logits out of the model."""
        return WHOLE_LOGITS if self.settings.switch("use_dft_loss") else super().loss_kernel()

    def checkpoints(self) -> bool:
        return not self.settings.switch("disable_gradient_checkpointing") or super().checkpoints()

    def offloads_activations(self) -> bool:
        return self.settings.is_stated_on("use_unsloth_gc")

    def fsdp_version(self) -> int:
        """The releases of Transformers that it allows all start FSDP1."""
        return 1

    def processes(self) -> int | None:
        return self.stated_count("ray_num_workers") or self.torchrun_processes()
