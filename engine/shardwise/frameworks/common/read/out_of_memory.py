"""Messages that a chip ran out of memory, and the sizes that PyTorch states in them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shardwise.frameworks.common.read.tracebacks import own_lines, where_it_failed

_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_SIZE = rf"(\d{{1,9}}(?:\.\d{{1,9}})?)({'|'.join(_UNITS)})"
_REQUEST = "(?:Tried to allocate|Requested size:|Requested:)"
# The caching allocator's wording since 2.1, which misspells "capacity", then its wording before, and then
# that of cudaMallocAsync. Spaces do not count, since a terminal may wrap a line anywhere.
_SIZES = {
    "requested_bytes": (f"{_REQUEST} {_SIZE}",),
    "capacity_bytes": (f"total capaci?ty of {_SIZE}", f"{_SIZE} total capacity", f"Device limit: {_SIZE}"),
    "free_bytes": (f"{_SIZE} is free", f"{_SIZE} free", rf"according to CUDA\): {_SIZE}"),
    "process_bytes": (f"this process has {_SIZE}",),
    "allocated_bytes": (
        f"{_SIZE} is allocated by PyTorch",
        f"{_SIZE} already allocated",
        f"Currently allocated: {_SIZE}",
    ),
    "unallocated_bytes": (f"{_SIZE} is reserved by PyTorch but unallocated",),
    "allowed_bytes": (f"{_SIZE} allowed",),
}
_RESERVED = f"{_SIZE} reserved in total"
_PROCESS = re.compile(rf"Process\d{{1,10}}has{_SIZE}")
_LONGEST_MESSAGE = 4000
_LONGEST_TRACEBACKS = 400_000  # those of several ranks, line by line in turn
# Each starts with plain text, which is far quicker to find in a long log.
_WORDS = (
    *("out of memory", "Out of memory", "OutOfMemoryError", "RESOURCE_EXHAUSTED", "oom[-_]kill"),
    "BLAS_STATUS_ALLOC_FAILED",
)
_OF_A_CHIP = re.compile(
    r"(?:CUDA|HIP|XPU|NPU)(?:(?: driver)? error:| failure|\]:)?(?: \d+)? '?out of memory"
    r"|OutOfMemoryError(?::|\s*$)"
    r"|BLAS_STATUS_ALLOC_FAILED|Error out of memory at line \d"  # cuBLAS, and bitsandbytes
    r"|exceed allowed memory\. \(out of memory"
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
    where: dict[str, str]  # the same, for what its traceback shows

    @property
    def measured(self) -> dict[str, object]:
        return {"out_of_memory": True, **self.sizes, **self.where}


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


def _bytes(number: str, unit: str) -> int:
    return round(float(number) * _UNITS[unit])


def _size(message: str, *patterns: str) -> int | None:
    found = next(filter(None, (re.search(pattern.replace(" ", ""), message) for pattern in patterns)), None)
    return _bytes(*found.groups()) if found else None


def _others_bytes(message: str, sizes: dict[str, int]) -> int:
    """In a container PyTorch does not know its own id, and lists itself among the other processes."""
    listed = sorted(_bytes(*found) for found in _PROCESS.findall(message))
    if "process_bytes" in sizes:
        return sum(listed)
    reserved = sizes.get("allocated_bytes", 0) + sizes.get("unallocated_bytes", 0)
    own = next((size for size in listed if size >= 0.99 * reserved), None)
    return sum(listed) - own if own and reserved else 0


def _sizes(text: str) -> dict[str, int]:
    """Of the message with which the text starts. A second request is another rank's."""
    lines = text.split("\n")
    unspaced = re.sub(r"[\s│]", "", "".join(own_lines(lines, lines[0])))
    message = "".join(re.split(f"({_REQUEST.replace(' ', '')})", unspaced)[:3])
    sizes = {key: size for key, patterns in _SIZES.items() if (size := _size(message, *patterns)) is not None}
    if (reserved := _size(message, _RESERVED)) and "allocated_bytes" in sizes:
        sizes["unallocated_bytes"] = max(0, reserved - sizes["allocated_bytes"])
    if others := _others_bytes(message, sizes):
        sizes["others_bytes"] = others
    return sizes


def out_of_memory(text: str) -> Failure | None:
    """The first failure that states sizes, or else the first. Later ones often follow from it."""
    positions = failure_positions(text)[:100]
    if not positions:
        return None
    stated = ((at, _sizes(text[at : at + _LONGEST_MESSAGE])) for at in positions)
    at, sizes = next((pair for pair in stated if pair[1]), (positions[0], {}))
    before = text[max(0, at - _LONGEST_TRACEBACKS) : at]
    return Failure(at, sizes, where_it_failed(before, text[at : at + 200]))
