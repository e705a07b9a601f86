"""Messages that a chip ran out of memory, and the sizes that PyTorch states in them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_SIZE = rf"(\d{{1,9}}(?:\.\d+)?) ({'|'.join(_UNITS)})"
# PyTorch's wording since 2.1, and then its wording before. Release 2.1 misspells "capacity".
_SIZES = {
    "requested_bytes": (f"Tried to allocate {_SIZE}",),
    "capacity_bytes": (f"total capaci?ty of {_SIZE}", f"{_SIZE} total capacity"),
    "free_bytes": (f"{_SIZE} is free", f"{_SIZE} free"),
    "process_bytes": (f"this process has {_SIZE}",),
    "allocated_bytes": (f"{_SIZE} is allocated by PyTorch", f"{_SIZE} already allocated"),
    "unallocated_bytes": (f"{_SIZE} is reserved by PyTorch but unallocated",),
}
_RESERVED = f"{_SIZE} reserved in total"
_LONGEST_MESSAGE = 1500
# Each starts with plain text, which is far quicker to find in a long log.
_WORDS = ("out of memory", "Out of memory", "OutOfMemoryError", "RESOURCE_EXHAUSTED", "oom[-_]kill")
_OF_A_CHIP = re.compile(
    r"(?:CUDA|HIP|XPU|NPU)(?: error:| failure)?(?: \d+)? '?out of memory|OutOfMemoryError(?::|\s*$)"
    r"|out of memory\. Tried to allocate|memory space hbm|RESOURCE_EXHAUSTED: .{0,200}?(?:llocat|hbm|HBM)",
    re.IGNORECASE,
)
_OF_ANOTHER_MEMORY = re.compile(
    r"oom[-_]kill|cgroup out of memory|Out of memory: Kill|task \d+: Out of memory|memory space (?!hbm)"
    r"|ray\.exceptions|java\.lang"
)


class Failure(NamedTuple):
    position: int  # in the log's text
    sizes: dict[str, int]  # by their keys in `measured`


def _lines_on_memory(text: str) -> Iterator[tuple[int, str]]:
    for word in _WORDS:
        for found in re.finditer(word, text):
            before = text[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
            after = text[found.start() : found.start() + 400].partition("\n")[0]
            if not before.lstrip().startswith("#"):
                yield found.start() - len(before), before + after


def failure_positions(text: str) -> list[int]:
    """Where the log says that a chip's memory ran out."""
    lines = _lines_on_memory(text)
    return sorted(
        {at for at, line in lines if _OF_A_CHIP.search(line) and not _OF_ANOTHER_MEMORY.search(line)}
    )


def ran_out_elsewhere(text: str) -> bool:
    """Whether it was the host's memory that ran out, or a kernel's own."""
    return any(_OF_ANOTHER_MEMORY.search(line) for _, line in _lines_on_memory(text))


def _size(message: str, *patterns: str) -> int | None:
    found = next(filter(None, (re.search(pattern, message) for pattern in patterns)), None)
    return round(float(found[1]) * _UNITS[found[2]]) if found else None


def _sizes(text: str) -> dict[str, int]:
    """Of the first message in the text, which a terminal may have wrapped. The next is another rank's."""
    parts = " ".join(text.split()).split("Tried to allocate", 2)
    message = "Tried to allocate".join(parts[:2])
    sizes = {key: size for key, patterns in _SIZES.items() if (size := _size(message, *patterns)) is not None}
    if (reserved := _size(message, _RESERVED)) and "allocated_bytes" in sizes:
        sizes["unallocated_bytes"] = max(0, reserved - sizes["allocated_bytes"])
    return sizes


def out_of_memory(text: str) -> Failure | None:
    """The first failure that states sizes, or else the first. Later ones often follow from it."""
    failures = [Failure(at, _sizes(text[at : at + _LONGEST_MESSAGE])) for at in failure_positions(text)[:100]]
    return next((one for one in failures if one.sizes), failures[0] if failures else None)
