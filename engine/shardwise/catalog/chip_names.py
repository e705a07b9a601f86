"""A chip's preset, from its name as a driver, a scheduler or a cloud spells it."""

import re

from shardwise.catalog.hardware_presets import PLANNER_NAMES

# Names that are not just a preset's own, narrowest first. The p3 to p5 and g4 to g6 are AWS's instances.
_OTHER_NAMES = {
    "a100-40gb": r"a100[\w -]{0,12}40 ?g|p4d\.",
    "h100-pcie": r"h100[ _-]pcie",
    "v100-32gb": r"v100s?[\w -]{0,12}32 ?g|p3dn\.",
    "rtx-6000-ada": r"rtx[ _-]?6000[ _-]?ada",
    "rtx-a6000": r"a6000",
    "dgx-spark": r"gb10(?![0-9])|dgx[ _-]?spark",
    "a100": r"p4de\.",
    "h100": r"p5\.",
    "h200": r"p5en?\.",
    "l40s": r"g6e\.\d*x",
    "l4": r"g6\.\d*x",
    "a10g": r"g5\.\d*x",
    "t4": r"g4dn\.",
    "tpu-v5e": r"v5e|v5 ?lite",
    "tpu-v5p": r"v5p",
    "tpu-v6e": r"v6e|v6 ?lite",
    "tpu-v7": r"tpu7x",
    "tpu-v4": r"v4-\d|tpu v4",
}
# A laptop's part has its namesake's number and far less memory, and a Ti is another card.
_OWN_NAMES = {key: key.replace("-", "[ _-]?") + r"(?![0-9]|[ _-]?(?:ti\b|laptop))" for key in PLANNER_NAMES}
# These bear a preset's name, and have another memory or speed.
_VARIANTS = r"a800[\w -]{0,12}40 ?g|(?<!g)h[12]00[ _-]?nvl"
_MIG_SLICE = r"(?<![0-9])[1-7]g\.\d{1,3}gb"
_VIRTUAL_GPU = r"\b[alt]\d{1,3}[a-z]?-\d{1,2}[cq]\b"


def is_unlike_its_preset(text: str) -> bool:
    """Whether it names a part of a card, or a variant that has no preset."""
    return bool(re.search(f"{_VARIANTS}|{_MIG_SLICE}|{_VIRTUAL_GPU}", text.lower()))


def chip_named(text: str) -> str | None:
    if is_unlike_its_preset(text):
        return None
    lower = text.lower()
    for key, pattern in (*_OTHER_NAMES.items(), *_OWN_NAMES.items()):
        if re.search(rf"(?<![a-z0-9])(?:{pattern})", lower):
            return key
    return None
