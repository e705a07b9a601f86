"""The job key `finetune`: the model's weights are frozen, and low-rank adapters beside some of them train."""

from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import described
from shardwise.inputs.keys import bounded, known_keys, one_of

LORA, QLORA = METHODS = ("lora", "qlora")
ALL_LINEAR = "all-linear"
# Hugging Face's names: those of attention, of an MLP, and of latent attention.
TARGETS = (
    *("q_proj", "k_proj", "v_proj", "o_proj"),
    *("gate_proj", "up_proj", "down_proj"),
    *("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj"),
)
MAX_RANK = 4096


class Finetune(NamedTuple):
    method: str
    rank: int = 16
    targets: tuple[str, ...] = (ALL_LINEAR,)

    @property
    def title(self) -> str:
        return f"{'QLoRA' if self.method == QLORA else 'LoRA'} of rank {self.rank:,}"

    @property
    def description(self) -> str:
        return f"{self.title}, on {', '.join(self.targets)}"

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, "rank": self.rank, "targets": list(self.targets)}


def _targets(value: object) -> tuple[str, ...]:
    """From a list or from names between commas, in the order of `TARGETS`."""
    written = value.split(",") if isinstance(value, str) else value
    if not isinstance(written, list | tuple) or not written:
        raise InputError(f"finetune.targets must be a list of names or {ALL_LINEAR}, not {described(value)}")
    names = {one_of(name, "each of finetune.targets", (ALL_LINEAR, *TARGETS)) for name in written}
    return (ALL_LINEAR,) if ALL_LINEAR in names else tuple(name for name in TARGETS if name in names)


def finetune_keys(value: object) -> dict[str, Any]:
    """The method's name alone stands for a table with only that key."""
    return known_keys({"method": value} if isinstance(value, str) else value, "finetune", Finetune._fields)


def read_finetune(value: object) -> Finetune:
    given = finetune_keys(value)
    if "method" not in given:
        raise InputError(f"finetune needs a method: {' or '.join(METHODS)}")
    usual = Finetune(one_of(given["method"], "finetune.method", METHODS))
    return usual._replace(
        rank=bounded(given.get("rank", usual.rank), "finetune.rank", 1, MAX_RANK),
        targets=_targets(given.get("targets", usual.targets)),
    )
