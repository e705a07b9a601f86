"""A HybridModel, from its pattern of blocks: M for Mamba, *, C, H and W for attention, - and E for MLPs."""

import re

from shardwise.catalog.model import ABSENT, FEED_FORWARD, MAMBA, ORDINARY
from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.megatron.model.hybrid import V4_MIXERS
from shardwise.frameworks.megatron.settings import (
    MAMBA_MIXER,
)
from shardwise.inputs.settings import Settings

PATTERNS = ("hybrid_layer_pattern", "hybrid_override_pattern")
_MIXERS = {"M": MAMBA, "*": ORDINARY} | {theirs: ours for ours, theirs in V4_MIXERS.items()}


def is_hybrid(settings: Settings) -> bool:
    return any(name in settings.table for name in PATTERNS)


def hybrid_chunks(settings: Settings) -> list[list[str]]:
    """Each chunk's layers. Where an MLP follows every mixer, the two are one layer."""
    pattern = str(settings.value(*PATTERNS)).partition("/")[0]  # prediction layers follow it
    if not re.fullmatch(r"[M*E|-]{1,4096}|[CHWE|-]{1,4096}", pattern) or not pattern.strip("|"):
        raise settings.unreadable("a pattern that Shardwise reads")
    in_pairs = re.fullmatch(r"(?:[M*CHW][E-]|\|)+", pattern)
    return [re.findall(".." if in_pairs else ".", chunk) for chunk in pattern.split("|")]


def hybrid_readers(found: Findings) -> Readers:
    settings = found.settings

    def layers() -> list[str]:
        return [layer for chunk in hybrid_chunks(settings) for layer in chunk]

    def mlp_pattern() -> str | None:
        pattern = "".join(FEED_FORWARD if layer[-1] in "E-" else ABSENT for layer in layers())
        return pattern if ABSENT in pattern else None

    def dense_layers() -> int | None:
        return "".join(layers()).count("-") or None if "E" in "".join(layers()) else None

    def mamba() -> dict[str, int] | None:
        if "M" not in "".join(layers()):
            return None
        sizes = MAMBA_MIXER.read(settings, "head_dim")
        usual_heads = 2 * found.need("model.hidden") // sizes["head_dim"]
        sizes["heads"] = settings.count(MAMBA_MIXER["heads"].name, default=usual_heads)
        return sizes | MAMBA_MIXER.read(settings, "state", "groups")

    return {
        "layers": lambda: len(layers()),
        "attention_pattern": lambda: "".join(_MIXERS.get(layer[0], ABSENT) for layer in layers()),
        "mlp_pattern": mlp_pattern,
        "dense_layers": dense_layers,
        "mamba": mamba,
    }
