"""From a state to the `Setup` that formulas and figures read."""

from typing import Any

from shardwise.catalog.hardware_presets import book_hardware
from shardwise.chapter.constraints import CONSTRAINED
from shardwise.chapter.presets import PRESETS, Sizes, resized
from shardwise.chapter.rooflines.setup import Setup
from shardwise.chapter.variables import SUPPLIED_BY
from shardwise.explorable.state import State
from shardwise.explorable.subject import Wrap
from shardwise.explorable.units import exact

_NUMBERS = (
    *Sizes._fields,
    *("HBM", "domain", "B", "B_crit", "T", "tokens", "MFU", "DP", "TP", "PP", "EP", "CP"),
    *("microbatches", "chunks", "axes", "M_TP", "guess"),
)
_CHOICES = (
    *("numbers", "param_bytes", "schedule", "scheme", "collective"),
    *("recomputed", "attention_scores", "norms_split", "remedy"),
)
# Each of these is one field of a setup, and has no part in any other.
LONE_NUMBERS = {*_NUMBERS}.difference(CONSTRAINED, *SUPPLIED_BY.values())


def _settings(state: State, preset: str) -> tuple[tuple[str, str], ...]:
    key = str(state[preset])
    stated = (name for name in SUPPLIED_BY[preset] if name in state.given or name in state.defaults)
    changed = (name for name in stated if state[name] != PRESETS[preset].value(key, name))
    return ((preset, key), *((name, exact(state[name])) for name in changed))


def setup_of(state: State, wrap: Wrap = lambda _, value: value) -> Setup:
    """`wrap` sees each number with its symbol; pass `term.symbol` to trace formulas."""

    def number(name: str) -> float:
        return wrap(name, state.number(name))

    def rate(name: str, factor: str) -> float:
        return number(factor) * number(name) if state["numbers"] == "measured" else number(name)

    sizes = Sizes(*(int(state[name]) for name in Sizes._fields))
    model, params, active_params, tp_degrees = resized(str(state["model"]), sizes)
    hardware = book_hardware(str(state["hardware"]))
    mla = model.mla
    head_size = (mla.qk_nope_head_dim + mla.qk_rope_head_dim + mla.v_head_dim) / 2 if mla else model.head_dim
    direct: dict[str, Any] = {name: number(name) for name in _NUMBERS} | {
        name: state[name] for name in _CHOICES
    }
    return Setup(
        model=model,
        hardware=hardware,
        model_name=state.preset_name("model"),
        hardware_name=state.preset_name("hardware"),
        model_settings=_settings(state, "model"),
        hardware_settings=_settings(state, "hardware"),
        D_r=wrap("D_r", model.expert_latent) if model.expert_latent else direct["D"],
        params=wrap("P", params),
        active_params=wrap("P_active", active_params),
        attention_width=wrap("H", model.heads * head_size),
        kv_width=wrap("H_kv", model.kv_heads * head_size),
        tp_degrees=tp_degrees,
        C=rate("C", "eta_C"),
        C_peak=number("C"),
        W_ici=rate("W_ici", "eta_ici"),
        W_dcn=rate("W_dcn", "eta_dcn"),
        torus_axes=hardware.torus_axes,
        **direct,
    )
