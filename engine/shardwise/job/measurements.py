"""What was seen of a real run."""

from typing import Any, NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import described, flag
from shardwise.inputs.keys import known_keys, one_of
from shardwise.inputs.numbers import real_number

_SAME_CAPACITY = 0.08  # drivers and error correction keep back different amounts
SMALL_SHARE = 0.03  # of a chip's memory: less than this changes no advice
# What a traceback can show: when the run failed, and in which part of a step.
PHASES = ("forward", "backward", "optimizer", "loading", "evaluation", "saving")
PLACES = ("embedding", "norm", "attention", "mlp", "experts", "loss", "sharding")
_WORDS = {"failed_during": PHASES, "failed_in": PLACES}


class Measured(NamedTuple):
    step_time_s: float | None = None
    peak_memory_bytes: float | None = None
    out_of_memory: bool = False
    # What an out-of-memory message says of the chip at that moment.
    requested_bytes: float | None = None
    capacity_bytes: float | None = None
    free_bytes: float | None = None
    process_bytes: float | None = None
    allocated_bytes: float | None = None
    unallocated_bytes: float | None = None  # reserved by PyTorch, and holding no tensor
    others_bytes: float | None = None  # in use by other processes
    allowed_bytes: float | None = None  # where the process has limited itself to a fraction of the chip
    failed_during: str | None = None
    failed_in: str | None = None

    @property
    def needed_bytes(self) -> float:
        """The least that the tensors took, or would have taken."""
        return max(self.peak_memory_bytes or 0, (self.allocated_bytes or 0) + (self.requested_bytes or 0))

    def is_of_chip_with(self, memory_bytes: float) -> bool:
        """False only where a message states another capacity."""
        return abs((self.capacity_bytes or memory_bytes) / memory_bytes - 1) <= _SAME_CAPACITY

    def to_dict(self) -> dict[str, Any]:
        return {
            key: value for key, value in self._asdict().items() if value is not None and value is not False
        }


# A link lists these in this order, so a new one goes last.
_FAILURE_KEYS = Measured._fields[Measured._fields.index("requested_bytes") :]
FAILURE_SIZES = tuple(key for key in _FAILURE_KEYS if key not in _WORDS)


def positive(value: object, key: str, unit: str, most: float) -> float:
    amount = real_number(value, key, unit)
    if not 0 < amount <= most:
        raise InputError(f"{key} must be over 0 and at most {most:g}, not {described(value)}")
    return amount


def read_measured(table: object) -> Measured:
    """An import lists nccl-tests' rates here too. They are not of the run, so they stay out."""
    given = known_keys(table, "measured", (*Measured._fields, "nccl"))

    def amount(key: str, unit: str, most: float) -> float | None:
        return positive(given[key], f"measured.{key}", unit, most) if key in given else None

    def failure_size(key: str) -> float | None:
        return 0.0 if given.get(key) in (0, "0") else amount(key, "bytes", 1e18)

    failure: dict[str, Any] = {key: failure_size(key) for key in FAILURE_SIZES}
    failure |= {key: one_of(given[key], f"measured.{key}", _WORDS[key]) for key in _WORDS if key in given}
    return Measured(
        step_time_s=amount("step_time_s", "seconds", 1e9),
        peak_memory_bytes=amount("peak_memory_bytes", "bytes", 1e18),
        out_of_memory=flag(given.get("out_of_memory", "requested_bytes" in given), "measured.out_of_memory"),
        **failure,
    )


def sizes_setting(measured: Measured) -> str:
    """What a failure's message says, as the text of one of the page's variables."""
    values = [getattr(measured, key) for key in _FAILURE_KEYS]
    texts = (f"{value:.0f}" if isinstance(value, int | float) else value or "" for value in values)
    return ",".join(texts) if any(values) else ""


def with_sizes(measured: Measured, setting: object) -> Measured:
    """The reverse of `sizes_setting`. The sizes count only while the run is said to be out of memory."""
    if not measured.out_of_memory or not isinstance(setting, str) or "," not in setting:
        return measured
    stated = {key: text for key, text in zip(_FAILURE_KEYS, setting.split(","), strict=False) if text}
    return read_measured(measured.to_dict() | stated)
