"""Recomputation, from a recipe's `activation_remat` or from the older `activation_checkpoint`."""

import re
from typing import Any

from shardwise.frameworks.common.read.findings import Findings, Readers
from shardwise.frameworks.torchtitan.model.families import DEEPSEEK_V4, KIMI_K3, QWEN35
from shardwise.frameworks.torchtitan.read.log import CHECKPOINTING, REGIONS
from shardwise.frameworks.torchtitan.read.recipes import RECIPES
from shardwise.frameworks.torchtitan.remat import recomputed_regions
from shardwise.inputs.python import Call
from shardwise.inputs.settings import Settings, UnknownError
from shardwise.parallel.layout import KEYS

_POLICIES = ("activation_remat", "activation_checkpoint")
# By the name of a mode, or of a policy's class.
_MODES = {
    "none": "none", "full": "full", "selective": "selective", "fullac": "full", "selectiveac": "selective",
    "fullactivationrematconfig": "full", "defaultactivationrematconfig": "selective",
    "activationrematconfig": "selective", "rematbylayer": "full", "activationcheckpointconfig": "selective",
}  # fmt: skip


def _mode(settings: Settings) -> str:
    """Selective checkpointing of every so-manyth layer recomputes those layers in full."""
    policy, name = settings.value(*_POLICIES), "selective"
    if settings.get(*_POLICIES):
        name = (
            policy.name.removesuffix(".Config").lower() if isinstance(policy, Call) else str(policy).lower()
        )
    name = settings.word(CHECKPOINTING, "activation_checkpoint.mode", default=name)
    if name not in _MODES:
        raise settings.unreadable("a policy that Shardwise knows")
    saves_nothing = _patterns(settings)[0] == []
    return "full" if _MODES[name] == "selective" and (_every(settings) or saves_nothing) else _MODES[name]


def _patterns(settings: Settings) -> tuple[Any, Any]:
    """Those of the regions that are saved, and of those among them that still run again."""
    if logged := settings.value(REGIONS):
        saved, _, again = str(logged).partition("recompute patterns")
        settings.get("activation_remat.save_regions", "activation_remat.recompute_regions")
        return re.findall(r"'([^']*)'", saved), re.findall(r"'([^']*)'", again)
    return settings.value("activation_remat.save_regions"), settings.value(
        "activation_remat.recompute_regions"
    )


def _every(settings: Settings) -> int:
    """A TOML file that does not say checkpoints every second layer."""
    is_toml = settings.whole and RECIPES not in settings.table
    option = settings.word("activation_checkpoint.selective_ac_option", default="2" if is_toml else "op")
    return int(option) if option.isdecimal() and len(option) < 6 else 0


def _layers(found: Findings) -> int | None:
    settings = found.settings
    if settings.get("activation_remat.full_layers"):
        return settings.count("activation_remat.full_layers")
    modes = CHECKPOINTING, "activation_checkpoint.mode"
    if (every := _every(settings)) > 1 and settings.word(*modes, default="selective") == "selective":
        chunks = found.need("layout.pp") * found.need("layout.virtual_stages")
        return max(1, int(found.layers() // (chunks * every)))
    return None


def _named_modules(regions: set[str]) -> list[str]:
    """A module that a wider one covers is left out."""
    own = {module: set(recomputed_regions((module,))) for module in KEYS["recompute_modules"].words}
    named = tuple(module for module in own if own[module] and own[module] <= regions)
    families = (QWEN35, KIMI_K3, DEEPSEEK_V4)
    if regions.difference(*(recomputed_regions(named, family) for family in families)):
        raise UnknownError("The recipe recomputes regions that Shardwise has no name for.")
    return [module for module in named if not any(own[module] < own[other] for other in named)]


def _modules(found: Findings) -> list[str] | None:
    saved, again = _patterns(found.settings)
    if found.values.get("layout.recompute") != "selective":
        return None
    found.settings.get(CHECKPOINTING, "activation_checkpoint.mode", *_POLICIES)
    if saved is None:
        named = ["expert_up"] if found.has_experts() else []
    elif saved == ["*"] and isinstance(again or [], list):
        named = _named_modules(set(map(str, again or ())))
        named = [module for module in named if module != "expert_up" or found.has_experts()]
    else:
        raise UnknownError("The recipe saves only some regions, which Shardwise has no name for.")
    # Activation functions lie outside every region, and so always run again.
    activations = ["mlp_act", "moe_act"] if found.has_experts() else ["mlp_act"]
    return named if "mlp" in named else activations + named


def remat_readers(found: Findings) -> Readers:
    return {
        "layout.recompute": lambda: _mode(found.settings),
        "layout.recompute_layers": lambda: _layers(found),
        "layout.recompute_modules": lambda: _modules(found),
    }
