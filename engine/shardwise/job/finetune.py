"""The job key `finetune`: the model's weights are frozen, and low-rank adapters beside some of them train."""

from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.inputs.keys import known_keys, one_of
from shardwise.job.keys import GivenValue, KeySpec, amount, switch, whole, word

LORA, QLORA = METHODS = ("lora", "qlora")
ALL_LINEAR = "all-linear"
# Hugging Face's names: those of attention, of an MLP, and of latent attention. The last is for routed
# experts alone, which in most models the MLP's names reach too.
TARGETS = (
    *("q_proj", "k_proj", "v_proj", "o_proj"),
    *("gate_proj", "up_proj", "down_proj"),
    *("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj"),
    "experts",
)
EMBED_TOKENS, LM_HEAD = SAVED_MODULES = ("embed_tokens", "lm_head")
ADAPTER_DTYPES = ("fp32", "bf16")
MAX_RANK = 4096


class Finetune(NamedTuple):
    method: str
    rank: int = 16
    targets: tuple[str, ...] = (ALL_LINEAR,)
    dropout: float = 0.0  # on each adapter's input
    modules_to_save: tuple[str, ...] = ()  # of `SAVED_MODULES`; a copy of each trains whole
    bits: int = 4  # of QLoRA's frozen matrices: NF4, or LLM.int8
    double_quant: bool = True  # NF4's scales are quantized too
    # Under Transformers. None stands for what the stack does by itself.
    adapter_dtype: str | None = None
    upcast: bool | None = None  # what QLoRA does not quantize is made fp32
    quantize_experts: bool | None = None  # Transformers 5 leaves routed experts unquantized

    @property
    def title(self) -> str:
        return f"{'QLoRA' if self.method == QLORA else 'LoRA'} of rank {self.rank:,}"

    @property
    def description(self) -> str:
        details = {
            "an 8-bit base": self.method == QLORA and self.bits == 8,
            f"dropout {self.dropout:g}": self.dropout,
            f"{' and '.join(self.modules_to_save)} trained whole": self.modules_to_save,
        }
        extras = ", ".join(words for words, holds in details.items() if holds)
        return f"{self.title}, on {', '.join(self.targets)}{f', with {extras}' if extras else ''}"

    def to_dict(self) -> dict[str, Any]:
        """Beyond the first three keys, defaults are left out."""
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in self._asdict().items()
            if key in ("method", "rank", "targets") or value != self._field_defaults[key]
        }


def _targets(value: object) -> tuple[str, ...]:
    """From a list or from names between commas, in the order of `TARGETS`."""
    written = value.split(",") if isinstance(value, str) else value
    if not isinstance(written, list | tuple) or not written:
        raise InputError(f"finetune.targets must be a list of names or {ALL_LINEAR}, not {described(value)}")
    names = {one_of(name, "each of finetune.targets", (ALL_LINEAR, *TARGETS)) for name in written}
    if ALL_LINEAR in names:
        return (ALL_LINEAR, "experts") if "experts" in names else (ALL_LINEAR,)
    return tuple(name for name in TARGETS if name in names)


def finetune_keys(value: object) -> dict[str, Any]:
    """The method's name alone stands for a table with only that key."""
    return known_keys({"method": value} if isinstance(value, str) else value, "finetune", Finetune._fields)


def _saved_modules(given: GivenValue) -> tuple[str, ...]:
    written = given.value.split(",") if isinstance(given.value, str) else given.value
    if not isinstance(written, list | tuple):
        raise InputError(f"{given.key} must be a list of names, not {described(given.value)}")
    names = {one_of(name, f"each of {given.key}", (*SAVED_MODULES, "none")) for name in written}
    return tuple(name for name in SAVED_MODULES if name in names)


def _bits(given: GivenValue) -> int:
    return int(one_of(str(given.value), given.key, ("4", "8")))


# Each key of `finetune` by the name of its flag and of its control.
FINETUNE_KEYS = {
    "finetune": ("method", word("freeze the weights, as they are or quantized, and train adapters", METHODS)),
    "lora_rank": ("rank", whole("the adapters' rank; 16 by default", 1, MAX_RANK)),
    "lora_targets": (
        "targets",
        KeySpec(
            lambda given: _targets(given.value),
            f"what is adapted, such as q_proj,v_proj; {ALL_LINEAR} by default",
            "A,B",
        ),
    ),
    "lora_dropout": ("dropout", amount("dropout on the adapters' inputs; 0 by default", "RATE", 0, 1)),
    "modules_to_save": (
        "modules_to_save",
        KeySpec(_saved_modules, "what trains whole beside the adapters: embed_tokens, lm_head", "A,B|none"),
    ),
    "qlora_bits": ("bits", KeySpec(_bits, "how wide QLoRA's frozen matrices are; 4 by default", "4|8")),
    "double_quant": ("double_quant", switch("4-bit matrices have quantized scales; on by default")),
    "adapter_dtype": (
        "adapter_dtype",
        word("under transformers: the adapters' format; by default, TRL's and PEFT's own", ADAPTER_DTYPES),
    ),
    "qlora_upcast": (
        "upcast",
        switch("under transformers: what QLoRA leaves unquantized becomes fp32; by default, as in TRL"),
    ),
    "quantize_experts": (
        "quantize_experts",
        switch("under transformers: QLoRA quantizes routed experts, as Axolotl can and TRL cannot"),
    ),
}


def read_finetune(value: object) -> Finetune:
    given = finetune_keys(value)
    if "method" not in given:
        raise InputError(f"finetune needs a method: {' or '.join(METHODS)}")
    declared = dict(FINETUNE_KEYS.values())
    return Finetune(**{key: declared[key].read(GivenValue(given[key], f"finetune.{key}")) for key in given})
