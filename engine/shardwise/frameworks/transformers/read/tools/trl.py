"""TRL's `sft` and `dpo`, by its command or under a user's own script."""

import re
from collections.abc import Mapping
from typing import ClassVar

from shardwise.frameworks.common.read.cluster import CHIPS
from shardwise.frameworks.transformers.read.files.sections import CONFIG, ENV, LOGGED, PROGRAM, TOOL
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.frameworks.transformers.read.tools.reading import WITHOUT_REFERENCE
from shardwise.frameworks.transformers.read.tools.trainer import BEFORE_TRANSFORMERS_5, WHOLE_LOGITS, Trainer
from shardwise.frameworks.transformers.settings import FINETUNE, JOB, LAYOUT, MESH_PREFIX, USES_MESH
from shardwise.inputs.settings import UnknownError
from shardwise.job.objectives import DPO, LM
from shardwise.job.objectives.dpo import PRECOMPUTED
from shardwise.job.tools import TOOL_RELEASES, TRL

_METHOD = re.compile(r"(?<![a-z])(sft|dpo|kto|reward|orpo|cpo|simpo|distillation)(?![a-z])")
_OF_SFT = (*trainer.ONLY_SFT.split(), "packing", "max_seq_length")
_OF_DPO = (*trainer.ONLY_DPO.split(), "precompute_ref_log_probs")
_NAMES_OF_THE_RUN = ("output_dir", "hub_model_id", "run_name", CONFIG)
_SFT_LOSSES = ("nll", "chunked_nll", "dft")
# TRL's parser refuses a key that it has dropped, so such a key dates the run. These went in 0.20 or before,
_OLDEST = ("max_seq_length", "use_liger", "dataset_batch_size", "num_of_sequences", "chars_per_token")
# and these before 1.0. TRL's own chunked loss came later.
_BEFORE_1 = (*_OLDEST, "torch_dtype", "max_prompt_length", "use_liger_loss", "evaluation_strategy")
_LAST_OF_THE_OLDEST = "2025-07"
_MESH = "model_init_kwargs.distributed_config."


class Trl(Trainer):
    key = TRL
    keys = trainer.TRL
    DTYPE = ("model_init_kwargs.dtype", "model_init_kwargs.torch_dtype", *Trainer.DTYPE)
    DEFAULTS: ClassVar[Mapping[str, float]] = {
        **Trainer.DEFAULTS,
        "max_length": JOB["seq_len"].default,
        "lora_r": FINETUNE["rank"].default,
        "lora_dropout": FINETUNE["dropout"].default,
        "use_bnb_nested_quant": FINETUNE["double_quant"].default,
        "gradient_checkpointing": True,
    }

    def _runs_trls_script(self) -> bool:
        """Or may do so, as a file of settings that is given alone."""
        table = self.settings.table
        if table.keys() & {"use_lora", "use_peft_lora", "lora_enable"}:
            return False
        return self.program in ("", "sft.py", "dpo.py") or TOOL in table or "use_peft" in table

    def _is_dated_by(self, names: tuple[str, ...]) -> bool:
        """A user's own script may declare any key."""
        return self._runs_trls_script() and self.settings.stated(*names) is not None

    def default(self, name: str) -> float | None:
        """A user's own script hands Trainer's arguments on, and chooses the others itself."""
        is_trls = name in Trainer.DEFAULTS or self._runs_trls_script()
        return super().default(name) if is_trls else None

    def software_date(self) -> str | None:
        if not self._is_dated_by(_OLDEST):
            return None
        self.found.notes.append("It has keys that TRL dropped in 0.20, so it is priced for TRL 0.19.")
        return _LAST_OF_THE_OLDEST

    def _method(self) -> str:
        """By the program, else by keys that only one method has, else by what the run is called."""
        settings = self.settings
        if by_program := _METHOD.findall(self.program):
            settings.get(PROGRAM)
            return str(by_program[-1])
        if settings.stated("desirable_weight", "undesirable_weight"):
            return "kto"
        if settings.stated(*_OF_SFT) or any(self.is_stated_as("loss_type", loss) for loss in _SFT_LOSSES):
            return "sft"
        names = [str(settings.table[name].value) for name in _NAMES_OF_THE_RUN if name in settings.table]
        names += [one.source.file or "" for one in (settings.table.get(self.MODEL[0]),) if one]
        called = set(_METHOD.findall(" ".join(names).lower()))
        if settings.stated(*_OF_DPO, "loss_type", f"{LOGGED}preferences"):
            return "" if called - {"sft", "dpo"} else "dpo"
        return called.pop() if called in ({"sft"}, {"dpo"}) else ""

    def check(self) -> None:
        self.refuse_method(
            self._method(), self.settings.stated(PROGRAM, "desirable_weight", "undesirable_weight")
        )

    def objective(self) -> str:
        method = self._method()
        if not method:
            raise UnknownError("Nothing says whether it is for “trl sft”, which is lm, or for “trl dpo”.")
        if method == "sft" and self.is_stated_as("loss_type", "dft"):
            self.doubt("loss_type")
        return LM if method == "sft" else DPO

    def reference(self) -> str | None:
        if (method := self._method()) in WITHOUT_REFERENCE:
            self.found.not_understood(method)
            return PRECOMPUTED
        if not self.settings.switch("disable_dropout", default=True):
            self.doubt("disable_dropout")
        return PRECOMPUTED if self.settings.switch("precompute_ref_log_probs") else None

    def has_adapters(self) -> bool:
        return self.settings.switch("use_peft") if self._runs_trls_script() else super().has_adapters()

    def target_names(self) -> list[str]:
        if self.settings.get(*self.TARGETS) or not self._runs_trls_script():
            return super().target_names()
        # PEFT's choice for the usual families. It makes none once parameters are named.
        return [] if self.settings.stated(self.TARGET_PARAMETERS) else ["q_proj", "v_proj"]

    def saved_names(self) -> list[str]:
        """A template that is cloned from another model may bring new tokens, for which it trains the head."""
        names, template = super().saved_names(), self.settings.word("chat_template_path")
        if template and not template.endswith((".jinja", ".j2")) and "lm_head" not in names:
            self.doubt("chat_template_path")
        return names

    def upcast(self) -> bool | None:
        if not self._runs_trls_script():
            return super().upcast()
        if self._is_dated_by(_BEFORE_1) and "software_date" not in self.found.values:
            raise UnknownError(
                "Some of the releases of TRL that take its keys upcast what QLoRA leaves unquantized."
            )
        return None

    def adapter_dtype(self) -> str | None:
        return None

    def mixed_precision(self) -> str:
        is_default = not self.settings.get("bf16") and not self.settings.switch("fp16")
        return "bf16" if is_default else super().mixed_precision()

    def weight_dtype(self) -> str:
        if self.stated_dtype() or not self._runs_trls_script():
            return super().weight_dtype()
        return str(LAYOUT["weight_dtype"].read(self.settings))

    def attention(self) -> str:
        inner = "model_init_kwargs.attn_implementation"
        return self.attention_named(inner) if self.settings.stated(inner) else super().attention()

    def liger_kernels(self) -> bool:
        return self.settings.switch("use_liger_kernel", "use_liger")

    def loss_kernel(self) -> str:
        settings = self.settings
        if settings.switch("use_liger_loss"):
            return "liger"
        if self.is_stated_as("loss_type", "chunked_nll"):
            return "trl"
        if self._is_dated_by(_BEFORE_1):
            return super().loss_kernel()
        if settings.stated(
            *_BEFORE_1, *BEFORE_TRANSFORMERS_5, "warmup_ratio", "group_by_length", "logging_dir"
        ):
            if super().loss_kernel() != WHOLE_LOGITS:
                return super().loss_kernel()
            raise UnknownError(
                f"It has keys of a release before {TOOL_RELEASES[TRL]}, which may keep the whole logits."
            )
        return "trl"

    def checkpoints(self) -> bool:
        if not self.settings.get("gradient_checkpointing") and self._is_dated_by(_BEFORE_1):
            if self._is_dated_by(_OLDEST):
                return False
            raise UnknownError(
                "Whether TRL checkpoints by default changed in the releases that take its keys."
            )
        return super().checkpoints()

    def recompute(self) -> str:
        whole = super().recompute()
        is_selective = whole == "full" and self.settings.switch("gradient_checkpointing_kwargs.selective")
        return "selective" if is_selective else whole

    def offloads_activations(self) -> bool:
        return self.settings.is_stated_on("activation_offloading") or super().offloads_activations()

    def shards_on_loading(self) -> bool:
        return (self.stated_count(f"{_MESH}fsdp_size") or 1) > 1

    def offloads_fsdp(self) -> bool:
        return self.settings.is_stated_on(f"{_MESH}fsdp_cpu_offload") or super().offloads_fsdp()

    def fsdp_version(self) -> int:
        return 1 if self.settings.stated(*_BEFORE_1) else super().fsdp_version()

    def degree(self, axis: str) -> int | None:
        if self.settings.is_stated_on(ENV + USES_MESH) and (
            stated := self.stated_count(f"{ENV}{MESH_PREFIX}{axis.upper()}_SIZE")
        ):
            return stated
        return self.stated_count(f"{_MESH}{axis.replace('dp_shard', 'fsdp')}_size") or super().degree(axis)

    def processes(self) -> int | None:
        most = self.torchrun_processes("nproc_per_node", "nnodes")
        # Our export has the chips in a comment where its last node is not full.
        commented = self.settings.table.get(CHIPS)
        is_short = most and commented and 0 < most - commented.value < self.settings.count("nproc_per_node")
        return int(commented.value) if commented and is_short and not self.program else most
