"""A HybridModel, from its pattern of blocks: M for Mamba, *, C, H and W for attention, - and E for MLPs."""

import re
from collections.abc import Callable
from typing import Any

from shardwise.catalog.model import ABSENT, FEED_FORWARD, MAMBA, ORDINARY
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.megatron.model.hybrid import V4_MIXERS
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


def hybrid_readers(found: Findings) -> dict[str, Callable[[], Any]]:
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
        head_dim = settings.count("mamba_head_dim", default=64)
        return {
            "heads": settings.count("mamba_num_heads", default=2 * found.need("model.hidden") // head_dim),
            "head_dim": head_dim,
            "state": settings.count("mamba_state_dim", default=128),
            "groups": settings.count("mamba_num_groups", default=8),
        }

    return {
        "layers": lambda: len(layers()),
        "attention_pattern": lambda: "".join(_MIXERS.get(layer[0], ABSENT) for layer in layers()),
        "mlp_pattern": mlp_pattern,
        "dense_layers": dense_layers,
        "mamba": mamba,
    }
