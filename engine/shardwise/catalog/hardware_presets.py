"""The hardware presets. Each is a file in hardware/, read when it is first used.

A file's "figures" are the planner's. Its "book" holds those that the chapter has otherwise.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from shardwise.catalog.citation import Citation
from shardwise.catalog.hardware import Hardware
from shardwise.errors import unknown_preset

# The names are here so that a menu needs no file.
HARDWARE_GROUPS = {
    "Google TPU": {
        "tpu-v4": "TPU v4",
        "tpu-v5p": "TPU v5p",
        "tpu-v5e": "TPU v5e",
        "tpu-v6e": "TPU v6e",
        "tpu-v7": "TPU v7 Ironwood",
    },
    "NVIDIA with NVLink": {
        "a100-40gb": "A100 40GB",
        "a100": "A100",
        "h100": "H100",
        "h200": "H200",
        "h800": "H800",
        "h20": "H20",
        "gh200": "GH200",
        "b200": "B200",
        "b300": "B300",
        "gb200": "GB200 NVL72",
        "gb300": "GB300 NVL72",
    },
    "NVIDIA with PCIe": {
        "h100-pcie": "H100 PCIe",
        "l40s": "L40S",
        "rtx-pro-6000": "RTX PRO 6000",
        "rtx-4090": "RTX 4090",
    },
    "AMD": {"mi250x": "MI250X GCD", "mi300x": "MI300X", "mi325x": "MI325X", "mi355x": "MI355X"},
    "AWS": {"trainium2": "Trainium2"},
}
HARDWARE_NAMES = {key: name for group in HARDWARE_GROUPS.values() for key, name in group.items()}
# The planner also has these, whose files are in hardware/cards/. The chapter neither lists nor loads them.
_CARDS = {
    "NVIDIA with NVLink": {"a800": "A800", "v100-32gb": "V100 32GB"},
    "NVIDIA with PCIe": {
        "rtx-6000-ada": "RTX 6000 Ada", "rtx-a6000": "RTX A6000", "a40": "A40", "a10g": "A10G", "a10": "A10",
        "l4": "L4", "t4": "T4", "rtx-5090": "RTX 5090", "rtx-5080": "RTX 5080", "rtx-4080": "RTX 4080",
        "rtx-3090": "RTX 3090", "dgx-spark": "DGX Spark",
    },
}  # fmt: skip
PLANNER_GROUPS = {heading: group | _CARDS.get(heading, {}) for heading, group in HARDWARE_GROUPS.items()}
PLANNER_NAMES = {key: name for group in PLANNER_GROUPS.values() for key, name in group.items()}


@cache
def _read(key: str, *, as_in_book: bool) -> Hardware:
    name, folder = PLANNER_NAMES[key], "hardware" if key in HARDWARE_NAMES else "hardware/cards"
    fields = json.loads((Path(__file__).parent / folder / f"{key}.json").read_bytes())
    figures, book = fields.pop("figures"), fields.pop("book", {})
    if as_in_book:
        figures |= book
        figures.pop("slices", None)  # the book takes any part of a pod as a slice
    fields |= {figure: entry["value"] for figure, entry in figures.items()}
    fields["slices"] = tuple(fields.get("slices", ()))
    sources = {
        figure: Citation(entry["source"], entry.get("estimate", False)) for figure, entry in figures.items()
    }
    return Hardware(name=name, sources=sources, **fields)


class _Presets(Mapping[str, Hardware]):
    def __getitem__(self, key: str) -> Hardware:
        return _read(key, as_in_book=False)

    def __iter__(self) -> Iterator[str]:
        return iter(PLANNER_NAMES)

    def __len__(self) -> int:
        return len(PLANNER_NAMES)


HARDWARE: Mapping[str, Hardware] = _Presets()


def hardware_preset(name: str) -> Hardware:
    key = name.strip().lower()
    if key not in PLANNER_NAMES:
        way_on = "For another chip, take the nearest and change its figures, as in --set HBM=94GB"
        raise unknown_preset("hardware", name, PLANNER_NAMES, way_on)
    return HARDWARE[key]


def book_hardware(key: str) -> Hardware:
    """A preset with the round figures of "How to Scale Your Model", which the chapter keeps."""
    return _read(key, as_in_book=True)
