"""Axolotl. What it does by itself is in its `utils/config`, `utils/schemas` and `loaders`."""

from collections.abc import Mapping
from typing import ClassVar

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.frameworks.transformers.read import lora_targets
from shardwise.frameworks.transformers.read.files.sections import FSDP
from shardwise.frameworks.transformers.read.keys import axolotl
from shardwise.frameworks.transformers.read.tools.reading import WITHOUT_REFERENCE
from shardwise.frameworks.transformers.read.tools.trainer import WHOLE_LOGITS, Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.finetune import ALL_LINEAR, LORA, QLORA, SAVED_MODULES
from shardwise.job.objectives import DPO, LM
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.job.tools import AXOLOTL

_MATRICES_OF = {
    "lora_mlp_kernel": ("gate_proj", "up_proj", "down_proj"),
    "lora_qkv_kernel": ("q_proj", "k_proj", "v_proj"),
    "lora_o_kernel": ("o_proj",),
}
LORA_KERNELS = tuple(_MATRICES_OF)
_OLDER_ATTENTIONS = {
    "xformers_attention": "flash", "flex_attention": "sdpa", "flash_attention": "flash",
    "sdp_attention": "sdpa", "eager_attention": "eager",
}  # fmt: skip
_CCE, _LIGER = "CutCrossEntropyPlugin", "LigerPlugin"
# These only log, evaluate, or declare keys that are classed by themselves.
_QUIET_PLUGINS = (
    "SwanLabPlugin",
    "LMEvalPlugin",
    "KernelsPlugin",
    "ExpertParallelPlugin",
    "ContextParallelPlugin",
)
_DEGREES = {
    "tp": ("tensor_parallel_size",),
    "cp": ("context_parallel_size", "context_parallel.size", "sequence_parallel_degree"),
    "dp_shard": ("dp_shard_size",),
    "dp_replicate": ("dp_replicate_size",),
}


class Axolotl(Trainer):
    key = AXOLOTL
    keys = axolotl.AXOLOTL
    MODEL = ("base_model",)
    LENGTH = ("sequence_len",)
    MICROBATCH = "micro_batch_size"
    EPOCHS = "num_epochs"
    OPTIMIZER = "optimizer"
    RANK = ("lora_r",)
    DOUBLE_QUANT = ("bnb_config_kwargs.bnb_4bit_use_double_quant",)
    FSDP_OFFLOAD = f"{FSDP}offload_params"
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        "sequence_len": 512,
        "micro_batch_size": 1,
        "num_epochs": 1.0,
        "lora_dropout": 0.0,
        "gradient_checkpointing": False,
        DOUBLE_QUANT[0]: True,
    }
    has_own_launcher = True

    def _plugins(self) -> list[str]:
        stated = self.settings.get("plugins")
        return [name.rpartition(".")[2] for name in lora_targets.names_in(stated)] if stated else []

    def check(self) -> None:
        settings = self.settings
        for name, method in (("reward_model", "reward"), ("process_reward_model", "prm")):
            if settings.is_stated_on(name):
                self.refuse_method(method, settings.stated(name))
        if stated := settings.stated("rl"):
            self.refuse_method(str(stated.value).lower(), stated)
        if set(self.found.maybe(self._plugins) or ()) - {_CCE, _LIGER, *_QUIET_PLUGINS}:
            self.doubt("plugins")
        if not settings.is_stated_on("model_quantization_config_kwargs.dequantize"):
            self.doubt_if_on("model_quantization_config")
        if settings.is_stated_on("unfrozen_parameters") and not self.found.maybe(self._freezes_only_towers):
            self.doubt("unfrozen_parameters")

    def _freezes_only_towers(self) -> bool:
        """An estimate trains no tower anyway. Beside adapters, these patterns would unfreeze the base."""
        stated, model = self.settings.get("unfrozen_parameters"), self.model
        if not (stated and model and model.tower_params) or self.has_adapters():
            return False
        names = {name.removeprefix("^").removesuffix(".*") for name in lora_targets.names_in(stated)}
        needed = {"model.language_model", *(() if model.tied_embeddings else ("lm_head",))}
        return needed <= names <= {*needed, "lm_head", "embed_tokens"}

    def objective(self) -> str:
        methods = {"": LM, **dict.fromkeys(("dpo", "ipo", *WITHOUT_REFERENCE), DPO)}
        return str(self.settings.choice(methods, "rl", default=""))

    def reference(self) -> str | None:
        if self.settings.word("rl") in WITHOUT_REFERENCE:
            self.doubt("rl")
            return PRECOMPUTED
        return PRECOMPUTED if self.settings.switch("precompute_ref_log_probs") else None

    def packing(self) -> bool:
        return self.settings.switch("sample_packing")

    def pads_otherwise(self) -> list[str]:
        names = ("pad_to_sequence_len", "group_by_length", "batch_flattening", "dpo_padding_free")
        return list(filter(self.settings.is_stated_on, names))

    def accumulation(self) -> int:
        batch = None if self.settings.get("gradient_accumulation_steps") else self.stated_count("batch_size")
        if batch and batch != self.microbatch():
            raise UnknownError("Releases of Axolotl differ on what batch_size does to the accumulation.")
        return super().accumulation()

    def _adapter(self) -> str:
        return str(self.meaning({"": "", LORA: LORA, QLORA: QLORA}, "adapter", default=""))

    def has_adapters(self) -> bool:
        return bool(self._adapter() or self.settings.option("adapter"))

    def bits(self) -> int:
        """It quantizes only for the adapter that goes with the switch."""
        adapter = self._adapter()
        for bits, switch, wanted in ((4, "load_in_4bit", QLORA), (8, "load_in_8bit", LORA)):
            if self.settings.switch(switch):
                if adapter == wanted:
                    return bits
                self.doubt(switch)
        if adapter == QLORA:
            raise UnknownError("Axolotl refuses the adapter qlora without load_in_4bit.")
        return 16

    def target_names(self) -> list[str]:
        stated = super().target_names() if self.settings.get(*self.TARGETS) else []
        if self.settings.switch("lora_target_linear"):
            return [*self.linear_modules(), *(name for name in stated if name in SAVED_MODULES)]
        return stated or ([] if self.settings.stated(self.TARGET_PARAMETERS) else ["q_proj", "v_proj"])

    def linear_modules(self) -> list[str]:
        """It runs on Transformers 5, where PEFT takes only the names of a dense MLP on to the experts."""
        model = self.model
        has_mlp = not model or not model.is_moe or model.dense_layers or model.shared_width
        return [ALL_LINEAR] if has_mlp else list(lora_targets.ATTENTION)

    def _has_cce(self) -> bool:
        return _CCE in self._plugins() and self.settings.switch("cut_cross_entropy", default=True)

    def upcast(self) -> bool:
        """It narrows the embeddings again after PEFT has widened them, but not for QLoRA under FSDP."""
        is_left_wide = self._adapter() == QLORA and bool(self.fsdp_options()) and not self._has_cce()
        return is_left_wide and not self.settings.switch("embeddings_skip_upcast")

    def quantizes_experts(self) -> bool | None:
        return self.settings.switch("quantize_moe_experts") or None

    def adapter_dtype(self) -> str | None:
        is_widened = self.settings.switch("peft_autocast_adapter_dtype", default=True)
        return super().adapter_dtype() if is_widened else "bf16"

    def _bf16(self) -> str:
        """`true`, `false`, or `full` for bf16 without autocast. `auto` follows the chip."""
        settings, chip = self.settings, self.found.values.get("hardware")
        word = settings.word("bf16", default="auto")
        if word == "auto":
            return str(not settings.switch("fp16") and (not chip or load_hardware(chip).bf16)).lower()
        return word if word == "full" else str(settings.switch("bf16")).lower()

    def mixed_precision(self) -> str:
        settings = self.settings
        if self._bf16() != "false" or settings.switch("bfloat16"):
            return "" if self._bf16() == "full" else "bf16"
        falls_back = settings.word("bf16", default="auto") == "auto" and not settings.switch("float16")
        return "fp16" if settings.switch("fp16", default=falls_back) else ""

    def weight_dtype(self) -> str:
        settings = self.settings
        self.doubt_if_on("float32")
        self._doubt_wide_embeddings()
        if self._bf16() != "false" or settings.switch("bfloat16"):
            return "bf16"
        return (
            "fp16"
            if self.mixed_precision() or settings.switch("float16") or settings.switch("load_in_8bit")
            else "fp32"
        )

    def _doubt_wide_embeddings(self) -> None:
        """Otherwise it trains the embeddings and the head in fp32 beside 16-bit layers."""
        is_sharded = self.fsdp_options() or self.found.values.get("layout.sharding") == "deepspeed"
        is_plain = self.settings.word("attn_implementation") in ("", "sdpa", "eager") and not any(
            map(self.settings.switch, ("flash_attention", "flex_attention", "xformers_attention"))
        )
        if is_plain and not (self.has_adapters() or is_sharded or self._has_cce()) and self.mixed_precision():
            self.found.not_understood("fp32-embeddings")
            self.found.notes.append(
                "fp32-embeddings stands for what Axolotl does to a full fine-tune without flash attention: "
                "it trains the embeddings and the output head in fp32."
            )

    def attention(self) -> str:
        older = (kernel for name, kernel in _OLDER_ATTENTIONS.items() if self.settings.switch(name))
        return next(older, "") or self.attention_named("attn_implementation")

    def liger_kernels(self) -> bool:
        if _LIGER not in self._plugins():
            return False
        norms = self.settings.switch("liger_rms_norm")
        gates = self.settings.switch("liger_glu_activation", "liger_swiglu")
        if norms != gates:
            self.doubt_if_on("liger_rms_norm", "liger_glu_activation", "liger_swiglu")
        return norms and gates

    def loss_kernel(self) -> str:
        if self.is_dpo:
            return "trl" if self.settings.switch("dpo_use_liger_kernel") else WHOLE_LOGITS
        if self._has_cce():
            return "cce"
        is_fused = _LIGER in self._plugins() and self.settings.switch("liger_fused_linear_cross_entropy")
        return "liger" if is_fused else WHOLE_LOGITS

    def lora_kernels(self) -> bool:
        settings = self.settings
        if not self.has_adapters():
            return False
        if not settings.get(*LORA_KERNELS, "lora_embedding_kernel"):
            return not (self.is_dpo or self.bits() == 8 or settings.switch("trust_remote_code"))
        bearing = list(filter(self._has_work, LORA_KERNELS))
        switches = list(map(settings.switch, bearing))
        if any(switches) and not all(switches):
            self.doubt_if_on(*bearing)
        return any(switches) and all(switches)

    def _has_work(self, kernel: str) -> bool:
        """A kernel needs adapters on all its matrices, and none is for experts."""
        targets, model = self.found.values.get("finetune.targets", [ALL_LINEAR]), self.model
        if kernel == "lora_mlp_kernel" and model and model.is_moe and not model.dense_layers:
            return False
        return ALL_LINEAR in targets or set(_MATRICES_OF[kernel]) <= set(targets)

    def offloads_activations(self) -> bool:
        """`gradient_checkpointing: offload` is the older way to say it."""
        ways = (("activation_offloading", "disk"), ("gradient_checkpointing", "offload_disk"))
        for name, to_disk in ways:
            if self.is_stated_as(name, to_disk):
                self.doubt(name)
        is_older = self.is_stated_as("gradient_checkpointing", "offload", "offload_disk")
        return (
            is_older or self.settings.is_stated_on("activation_offloading") or super().offloads_activations()
        )

    def fsdp_options(self) -> list[str]:
        return super().fsdp_options() or (["true"] if self.settings.has(FSDP) else [])

    def fsdp_version(self) -> int:
        """Only releases whose default was FSDP1 take the list `fsdp`."""
        default = 1 if self.settings.is_stated_on("fsdp") else 2
        return self.settings.count("fsdp_version", default=default)

    def degree(self, axis: str) -> int | None:
        is_ulysses = self.found.values.get("layout.sharding") == "deepspeed"
        if axis in ("cp", "sp"):
            return self.stated_count(*_DEGREES["cp"]) if is_ulysses == (axis == "sp") else None
        return self.stated_count(*_DEGREES[axis])

    def processes(self) -> int | None:
        if self.settings.is_stated_on("use_ray"):
            return self.settings.count("ray_num_workers", default=1)
        return self.torchrun_processes("nproc_per_node", "nnodes")
