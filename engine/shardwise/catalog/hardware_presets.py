"""The hardware presets. Each is a file in hardware/, read when it is first used.

A file's "figures" are the planner's. Its "book" holds those that the chapter has otherwise.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.source import Source
from shardwise.errors import look_up

# The names are here so that a menu needs no file.
HARDWARE_NAMES = {
    "tpu-v5p": "TPU v5p",
    "tpu-v5e": "TPU v5e",
    "tpu-v6e": "TPU v6e",
    "a100": "A100",
    "h100": "H100",
    "h200": "H200",
    "h800": "H800",
    "b200": "B200",
    "gb200": "GB200 NVL72",
    "gb300": "GB300 NVL72",
}


@cache
def _read(key: str, *, as_in_book: bool) -> Hardware:
    name = HARDWARE_NAMES[key]
    fields = json.loads((Path(__file__).parent / "hardware" / f"{key}.json").read_bytes())
    figures, book = fields.pop("figures"), fields.pop("book", {})
    if as_in_book:
        figures |= book
        figures.pop("slices", None)  # the book takes any part of a pod as a slice
    fields |= {figure: entry["value"] for figure, entry in figures.items()}
    fields["slices"] = tuple(fields.get("slices", ()))
    sources = {
        figure: Source(entry["source"], entry.get("estimate", False)) for figure, entry in figures.items()
    }
    return Hardware(name=name, sources=sources, **fields)


class _Presets(Mapping[str, Hardware]):
    def __getitem__(self, key: str) -> Hardware:
        return _read(key, as_in_book=False)

    def __iter__(self) -> Iterator[str]:
        return iter(HARDWARE_NAMES)

    def __len__(self) -> int:
        return len(HARDWARE_NAMES)


HARDWARE: Mapping[str, Hardware] = _Presets()


def hardware_preset(name: str) -> Hardware:
    return look_up("hardware", name, HARDWARE)


def book_hardware(key: str) -> Hardware:
    """A preset with the round figures of "How to Scale Your Model", which the chapter keeps."""
    return _read(key, as_in_book=True)
