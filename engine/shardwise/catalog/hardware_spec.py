"""Hardware as plain data: a preset's name, or {"base": preset, ...overrides}."""

from collections.abc import Mapping
from dataclasses import replace
from math import gcd
from operator import attrgetter
from typing import Any

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import HARDWARE, hardware_preset
from shardwise.errors import InputError, unknown_name
from shardwise.inputs.documents import described, flag, plain_text
from shardwise.inputs.numbers import real_number, whole_number

_MOST_CHIPS = 2**24
# Limits and a unit. The lower limits catch a bare figure that was meant in GB or TFLOP/s.
_RANGES = {
    "C": (1e9, 1e21, "flops/s"),
    "C_fp8": (1e9, 1e21, "flops/s"),
    "C_fp4": (1e9, 1e21, "flops/s"),
    "W_ici": (1e6, 1e18, "bytes/s"),
    "W_dcn": (1e6, 1e18, "bytes/s"),
    "HBM": (1e6, 1e18, "bytes"),
    "W_hbm": (1e6, 1e18, "bytes/s"),
    "W_host": (1e6, 1e18, "bytes/s"),
    "host_memory": (1e6, 1e18, "bytes"),
    "domain": (1, _MOST_CHIPS, ""),
    "chips_per_host": (1, _MOST_CHIPS, ""),
    "torus_axes": (0, 6, ""),
    "eta_C": (0.01, 1, "percent"),
    "eta_ici": (0.01, 1, "percent"),
    "eta_dcn": (0.01, 1, "percent"),
}
_UNIT_NAMES = {"flops/s": " FLOP/s", "bytes/s": " bytes/s", "bytes": " bytes"}
_COUNTS = ("domain", "chips_per_host", "torus_axes")
_WORDS = {
    "platform": {word: word for word in ("tpu", "cuda", "rocm", "neuron")},
    "eight_bit": {"fp8": "fp8", "int8": "int8", "none": ""},
    "wiring": {word: word for word in ("switch", "mesh", "partial-mesh", "pcie", "torus")},
}
_FEATURES = ("bf16", "flash_attention", "peer_to_peer")
# A figure comes after those from which `_implied` derives it.
FIGURES = (*_RANGES, *_WORDS, *_FEATURES, "slices")
_KEYS = {key.lower(): key for key in ("base", "name", *FIGURES)}


def _number(key: str, value: object) -> float:
    read = whole_number if key in _COUNTS else real_number
    least, most, unit = _RANGES[key]
    figure = read(value, f"hardware.{key}", unit)
    if not least <= figure <= most:
        limits = f"from {least:g} to {most:g}{_UNIT_NAMES.get(unit, '')}"
        raise InputError(f"hardware.{key} must be {limits}, not {described(value)}")
    return figure


def _word(key: str, value: object) -> str:
    word = (value.strip().lower() or "none") if isinstance(value, str) else None
    if word is None or word not in _WORDS[key]:
        raise InputError(f"hardware.{key} must be one of {', '.join(_WORDS[key])}, not {described(value)}")
    return _WORDS[key][word]


def _slices(value: object) -> tuple[int, ...]:
    listed = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(listed, list | tuple):
        raise InputError(f"hardware.slices must be a list of chip counts, not {described(value)}")
    sizes = sorted({whole_number(size, "each of hardware.slices") for size in listed})
    if not all(1 <= size <= _MOST_CHIPS for size in sizes):
        raise InputError(f"each of hardware.slices must be from 1 to {_MOST_CHIPS:,}")
    return tuple(sizes)


def _figure(key: str, value: object) -> object:
    if key == "slices":
        return _slices(value)
    if key in _FEATURES:
        return flag(value, f"hardware.{key}")
    return _word(key, value) if key in _WORDS else _number(key, value)


def _slices_up_to(domain: int, slices: tuple[int, ...]) -> tuple[int, ...]:
    """The known sizes that fit, powers of two beyond them, and the whole domain."""
    beyond = [2**power for power in range(slices[-1].bit_length(), domain.bit_length())]
    return (*(size for size in (*slices, *beyond) if size < domain), domain)


def _implied(base: Hardware, given: Mapping[str, Any]) -> dict[str, Any]:
    """The figures that follow those given, unless they are given too."""
    implied: dict[str, Any] = {}
    for narrow in ("C_fp8", "C_fp4"):
        if "C" in given and (rate := getattr(base, narrow)):
            implied[narrow] = rate / base.C * given["C"]
    if "C_fp8" in given and not base.eight_bit:
        implied["eight_bit"] = "fp8"
    if given.get("eight_bit") == "":
        implied["C_fp8"] = None
    if given.get("slices"):
        implied["domain"] = given["slices"][-1]
    domain = given.get("domain", implied.get("domain", base.domain))
    if domain != base.domain:
        # A domain is made of whole hosts.
        implied["chips_per_host"] = (
            domain if domain < base.chips_per_host else gcd(domain, base.chips_per_host)
        )
        implied["slices"] = base.slices and _slices_up_to(domain, base.slices)
    if given.get("torus_axes") == 0:
        implied["slices"] = ()
    if bool(given.get("torus_axes", base.torus_axes)) != base.is_torus:
        implied["wiring"] = "switch" if base.is_torus else "torus"
    return implied


def _with_overrides(base: Hardware, given: Mapping[str, Any]) -> Hardware:
    overrides = {**_implied(base, given), **given}
    sources = {figure: source for figure, source in base.sources.items() if figure not in overrides}
    return replace(base, **overrides, sources=sources)


def _checked(hardware: Hardware) -> Hardware:
    if hardware.eight_bit and not hardware.C_fp8:
        raise InputError(f"hardware.eight_bit is {hardware.eight_bit}, so give its rate as hardware.C_fp8")
    if hardware.C_fp8 and not hardware.eight_bit:
        raise InputError("hardware.C_fp8 is the rate of 8-bit matmuls, but hardware.eight_bit is none")
    if hardware.is_torus != (hardware.wiring == "torus"):
        raise InputError("hardware.wiring is torus when hardware.torus_axes is above 0, and only then")
    if hardware.slices and hardware.slices[-1] > hardware.domain:
        raise InputError(
            f"hardware.slices cannot be larger than hardware.domain, which is {hardware.domain:,}"
        )
    return hardware


def load_hardware(spec: object) -> Hardware:
    """Overriding C alone scales C_fp8 and C_fp4, and overriding the domain changes the slices to match."""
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
    return _checked(_with_overrides(hardware_preset(base), overrides))


def _overrides(base: Hardware, hardware: Hardware) -> dict[str, Any]:
    given: dict[str, Any] = {}
    # Twice, since a later figure may imply an earlier one that should have stayed.
    for key in ("name", *FIGURES) * 2:
        value = getattr(hardware, key)
        if value is not None and value != getattr(_with_overrides(base, given), key):
            given[key] = value
    return {key: list(value) if key == "slices" else value for key, value in given.items()}


def hardware_spec(hardware: Hardware) -> str | dict[str, Any]:
    """The shortest spec that `load_hardware` turns back into this hardware."""
    fixed = attrgetter("family", "link", "network")  # no spec can change these, or take a rate away
    alike = {
        key: base
        for key, base in HARDWARE.items()
        if fixed(base) == fixed(hardware) and (hardware.C_fp4 or not base.C_fp4)
    }
    specs = [{"base": key, **_overrides(base, hardware)} for key, base in alike.items()]
    shortest = min(specs, key=lambda spec: ("name" in spec, len(spec)))
    return str(shortest["base"]) if len(shortest) == 1 else shortest
