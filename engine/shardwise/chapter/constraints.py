"""The values that are impossible together, and those that leave a scheme without meaning."""

from shardwise.catalog.hardware_presets import book_hardware
from shardwise.explorable.state import State
from shardwise.explorable.subject import Conflict

CONSTRAINED = ("E", "k", "shared", "axes", "M_TP")


def conflict_in(state: State) -> Conflict | None:
    held, used, shared = state.number("E"), state.number("k"), state.number("shared")
    if used > held:
        text = f"a token cannot use k = {used:,.0f} experts when a layer holds only E = {held:,.0f}"
        return Conflict(("k", "E"), text, held)
    if shared >= used:
        text = f"k = {used:,.0f} counts the {shared:,.0f} shared, which leaves a token no routed expert"
        return Conflict(("shared", "k"), text, used - 1)
    hardware = book_hardware(str(state["hardware"]))
    has = f"the {hardware.name} torus has only {hardware.torus_axes} axes"
    if hardware.is_torus and state.number("axes") > hardware.torus_axes:
        return Conflict(("axes",), has, hardware.torus_axes)
    if hardware.is_torus and state.number("M_TP") >= hardware.torus_axes:
        return Conflict(("M_TP",), f"{has}, and FSDP needs one of them", hardware.torus_axes - 1)
    return None


def checked_by(state: State, name: str) -> str | None:
    # A reader who sets E to 1 asks for a dense model, and need not be told that it has no experts.
    if name == "EP" or (name == "E" and state["E"] != 1):
        return "ep.math_time"
    return "pipeline.bubble" if name in ("PP", "L") else None
