"""Hardware as plain data: a preset's name, or {"base": preset, ...overrides}."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shardwise.catalog.documents import described, plain_text, real_number, whole_number
from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE, hardware_preset
from shardwise.errors import InputError, unknown_name

# The lower limits catch a figure given in GB or TFLOP/s.
_RANGES = {
    "C": (1e9, 1e21, " FLOP/s"),
    "C_fp8": (1e9, 1e21, " FLOP/s"),
    "W_ici": (1e6, 1e18, " bytes/s"),
    "W_dcn": (1e6, 1e18, " bytes/s"),
    "HBM": (1e6, 1e18, " bytes"),
    "W_hbm": (1e6, 1e18, " bytes/s"),
    "domain": (1, 2**24, ""),
    "torus_axes": (0, 6, ""),
    "eta_C": (0.01, 1, ""),
    "eta_ici": (0.01, 1, ""),
    "eta_dcn": (0.01, 1, ""),
}
_KEYS = {key.lower(): key for key in ("base", "name", *_RANGES)}


def _figure(key: str, value: object) -> float:
    read = whole_number if key in ("domain", "torus_axes") else real_number
    figure = read(value, f"hardware.{key}")
    least, most, unit = _RANGES[key]
    if not least <= figure <= most:
        raise InputError(f"hardware.{key} must be from {least:g} to {most:g}{unit}, not {described(value)}")
    return figure


def _with_overrides(base: Hardware, overrides: Mapping[str, Any]) -> Hardware:
    if "C" in overrides and "C_fp8" not in overrides and base.C_fp8:
        overrides = {**overrides, "C_fp8": base.C_fp8 / base.C * overrides["C"]}
    sources = {figure: source for figure, source in base.sources.items() if figure not in overrides}
    return replace(base, **overrides, sources=sources)


def load_hardware(spec: object) -> Hardware:
    """Overriding C alone scales C_fp8 with it."""
    if isinstance(spec, Hardware):
        return spec
    if isinstance(spec, str):
        return hardware_preset(spec)
    if not isinstance(spec, Mapping):
        raise InputError(f"hardware must be a preset or an object with a base, not {described(spec)}")
    given = {}
    for written, value in spec.items():
        key = _KEYS.get(str(written).strip().lower())
        if key is None:
            raise unknown_name("hardware key", str(written), _KEYS.values())
        if key in given:
            raise InputError(f"hardware gives {key} twice")
        if value is not None:
            given[key] = value
    base, name = given.pop("base", None), given.pop("name", None)
    if not isinstance(base, str):
        raise InputError(f"hardware needs a base, one of {', '.join(HARDWARE)}")
    if not isinstance(name, str | None):
        raise InputError(f"hardware.name must be text, not {described(name)}")
    overrides: dict[str, Any] = {key: _figure(key, value) for key, value in given.items()}
    if name and plain_text(name):
        overrides["name"] = plain_text(name)
    return _with_overrides(hardware_preset(base), overrides)


def hardware_spec(hardware: Hardware) -> str | dict[str, Any]:
    """The shortest spec that `load_hardware` turns back into this hardware."""

    def overrides(base: Hardware) -> dict[str, Any]:
        if base.C != hardware.C:
            return {"C": hardware.C, **overrides(_with_overrides(base, {"C": hardware.C}))}
        keys = ("name", *_RANGES)
        return {key: getattr(hardware, key) for key in keys if getattr(hardware, key) != getattr(base, key)}

    specs = [
        {"base": key, **overrides(base)} for key, base in HARDWARE.items() if base.family == hardware.family
    ]
    shortest = min(specs, key=lambda spec: ("name" in spec, len(spec)))
    return str(shortest["base"]) if len(shortest) == 1 else shortest
