"""How a run is spread over its chips, and the reading of a job's `layout`."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from shardwise.catalog.documents import described, flag, whole_number
from shardwise.errors import InputError, unknown_name

MAX_CHIPS = 2**24
CHOICES = {
    "schedule": ("1f1b", "interleaved", "zero-bubble"),
    "recompute": ("none", "selective", "full"),
    "precision": ("bf16", "fp16", "fp8"),
    "grad_dtype": ("fp32", "bf16", "fp16"),
}
SWITCHES = ("sequence_parallel", "flash_attention", "overlap")
# Frameworks spell these out, and the nearest key by spelling alone would mislead.
_SPELT_OUT = {"tensor": "tp", "pipeline": "pp", "data": "dp", "context": "cp", "expert_parallel": "ep"}


class Layout(NamedTuple):
    """Every choice, made. Chips = tp·pp·dp·cp, and ep·expert_tp is carved out of tp·dp·cp."""

    tp: int = 1
    pp: int = 1
    dp: int = 1
    cp: int = 1
    ep: int = 1
    expert_tp: int = 1
    zero: int = 1
    replicas: int = 1  # plain copies that the dp ranks form; ZeRO shards within one
    microbatch: int = 1  # sequences, for one data-parallel rank
    schedule: str = "1f1b"
    virtual_stages: int = 1
    recompute: str = "none"
    precision: str = "bf16"
    grad_dtype: str = "fp32"
    sequence_parallel: bool = True
    flash_attention: bool = True
    overlap: bool = True

    @property
    def chips(self) -> int:
        return self.tp * self.pp * self.dp * self.cp

    @property
    def dense_shards(self) -> int:
        """The ranks that ZeRO spreads a non-expert weight over. Context-parallel ranks count."""
        return self.dp * self.cp // self.replicas

    @property
    def expert_shards(self) -> int:
        """The ranks that ZeRO spreads a routed expert's weight over."""
        return self.tp * self.dense_shards // (self.ep * self.expert_tp)

    @property
    def grad_bytes(self) -> int:
        return 4 if self.grad_dtype == "fp32" else 2

    @property
    def shards_gradients(self) -> bool:
        """A pipeline accumulates whole gradients and reduces them once a step, whatever the ZeRO stage."""
        return self.zero >= 2 and self.pp == 1


def known_keys(table: object, where: str, known: Collection[str]) -> dict[str, Any]:
    """The keys that are given, in any letter case. A null counts as not given."""
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be an object of keys and values, not {described(table)}")
    given = {}
    for written, value in table.items():
        key = str(written).strip().lower().replace("-", "_")
        if key not in known:
            meant = [short for word, short in _SPELT_OUT.items() if key.startswith(word) and short in known]
            raise unknown_name(f"{where} key", str(written), meant or known)
        if key in given:
            raise InputError(f"{where} gives {key} twice")
        if value is not None:
            given[key] = value
    return given


def bounded(value: object, key: str, least: int, most: int) -> int:
    number = whole_number(value, key)
    if not least <= number <= most:
        raise InputError(f"{key} must be from {least} to {most:,}, not {described(value)}")
    return number


def _choice(key: str, value: object) -> object:
    name = f"layout.{key}"
    if key in SWITCHES:
        return flag(value, name)
    if key not in CHOICES:
        return bounded(value, name, 0, 3) if key == "zero" else bounded(value, name, 1, MAX_CHIPS)
    word = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    if word not in CHOICES[key]:
        raise InputError(f"{name} must be one of {', '.join(CHOICES[key])}, not {described(value)}")
    return word


def read_choices(table: object) -> dict[str, Any]:
    """The stated part of a layout, each value checked on its own."""
    return {key: _choice(key, value) for key, value in known_keys(table, "layout", Layout._fields).items()}
