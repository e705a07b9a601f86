"""Recomputation, from a recipe's `activation_remat` or from the older `activation_checkpoint`."""

from collections.abc import Callable
from typing import Any

from shardwise.frameworks.torchtitan.remat import recomputed_regions
from shardwise.parallel.layout import KEYS
from shardwise.reading.findings import Findings
from shardwise.reading.python import Call
from shardwise.reading.settings import Settings, UnknownError

_POLICIES = ("activation_remat", "activation_checkpoint")


def _mode(settings: Settings) -> str:
    """Selective checkpointing of every so-manyth layer recomputes those layers in full."""
    if "activation_checkpoint.mode" in settings.table or not settings.get(*_POLICIES):
        mode = settings.word("activation_checkpoint.mode", default="selective")
        return "full" if mode == "selective" and _every(settings) else mode
    policy = settings.value(*_POLICIES)
    if policy is None:
        return "none"
    if not isinstance(policy, Call):
        raise settings.unreadable("a policy that Shardwise knows")
    return "full" if "Full" in policy.name or "full_layers" in policy.fields else "selective"


def _every(settings: Settings) -> int:
    option = settings.word("activation_checkpoint.selective_ac_option", default="op")
    return int(option) if option.isdecimal() and len(option) < 6 else 0


def _layers(found: Findings) -> int | None:
    settings = found.settings
    if settings.get("activation_remat.full_layers"):
        return settings.count("activation_remat.full_layers")
    if (every := _every(settings)) > 1 and settings.word("activation_checkpoint.mode") == "selective":
        chunks = found.need("layout.pp") * found.need("layout.virtual_stages")
        return max(1, int(found.layers() // (chunks * every)))
    return None


def _modules(found: Findings) -> list[str] | None:
    """None leaves the default policy to the planner. A module that a wider one covers is left out."""
    found.settings.get("activation_remat.save_regions")
    if not found.settings.get("activation_remat.recompute_regions"):
        return None
    stated = found.settings.value("activation_remat.recompute_regions")
    regions = set(map(str, stated)) if isinstance(stated, list) else {""}
    own = {module: set(recomputed_regions((module,))) for module in KEYS["recompute_modules"].words}
    named = [module for module in own if own[module] and own[module] <= regions]
    if regions - set(recomputed_regions(tuple(named))):
        raise UnknownError("The recipe recomputes regions that Shardwise has no name for.")
    # Activation functions lie outside every region, and so always run again.
    activations = [] if "mlp" in named else ["mlp_act", "moe_act"][: 1 + found.has_experts()]
    return activations + [module for module in named if not any(own[module] < own[other] for other in named)]


def _selected(found: Findings) -> list[str] | None:
    usual = ["mlp_act", "moe_act", "expert_up"] if found.has_experts() else ["mlp_act"]
    is_usual = (
        "activation_remat" in found.settings.table and found.values.get("layout.recompute") == "selective"
    )
    return _modules(found) or (usual if is_usual else None)


def remat_readers(found: Findings) -> dict[str, Callable[[], Any]]:
    return {
        "layout.recompute": lambda: _mode(found.settings),
        "layout.recompute_layers": lambda: _layers(found),
        "layout.recompute_modules": lambda: _selected(found),
    }
