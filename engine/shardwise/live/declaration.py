"""What a page declares in its front matter: defaults, variables of its own, and cases."""

import keyword
from collections.abc import Mapping
from dataclasses import replace
from math import floor, log10
from typing import Any

from shardwise.catalog.numbers import read_number
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.live.expression import FUNCTIONS
from shardwise.live.scope import MAIN, Scope
from shardwise.live.state import State
from shardwise.live.units import UNITS
from shardwise.live.variable import Variable, binary_stops, decimal_stops, even_stops
from shardwise.live.variables import VARIABLES

_VARIABLE_KEYS = ("default", "min", "max", "step", "unit", "label", "meaning", "choices", "unset", "open")
_MOST_STOPS = 1000


def _table(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be names with values, not {quoted(value)}")
    return value


def _entries(value: object, what: str) -> list[tuple[str, str]]:
    return [(str(name), str(text)) for name, text in _table(value, what).items()]


def _check_name(name: str, kind: str) -> None:
    if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
        raise InputError(f"the {kind} {quoted(name)} needs a name of letters, digits and underscores")
    if name == "at" or name in FUNCTIONS:
        raise InputError(f"the name {quoted(name)} is taken; give the {kind} another")


def _stops(low: float, high: float, step: float | None) -> tuple[float, ...]:
    if step is None and low > 0 and high / low >= 100:
        return tuple(sorted({low, *decimal_stops(low, high), high}))
    step = step or 10.0 ** floor(log10((high - low) / 10))
    if not 0 < (high - low) / step <= _MOST_STOPS:
        raise InputError(f"step must be positive, and give at most {_MOST_STOPS} stops between min and max")
    return even_stops(low, high, step)


def _variable(name: str, spec: Mapping[str, Any]) -> Variable:
    for key in spec:
        if key not in _VARIABLE_KEYS:
            raise unknown_name("key", str(key), _VARIABLE_KEYS)
    needed = ("default",) if "choices" in spec else ("default", "min", "max")
    if missing := [key for key in needed if key not in spec]:
        raise InputError(f"it needs {' and '.join(missing)}")
    label, unit = str(spec.get("label", name)), str(spec.get("unit", "number"))
    variable = Variable(name, label, str(spec.get("meaning", label)), unit=unit, whole=False)
    if unit not in UNITS:
        raise unknown_name("unit", unit, UNITS)
    if spec.get("choices") == "hardware":
        chips = VARIABLES["hardware"]
        variable = replace(
            variable, choices={"none": "none", **chips.choices}, groups={"": ("none",), **chips.groups}
        )
    elif "choices" in spec:
        choices = {key.lower(): text for key, text in _entries(spec["choices"], "choices")}
        variable = replace(variable, choices=choices, is_open=str(spec.get("open")).lower() == "true")
    else:
        low, high = (read_number(str(spec[key]), unit) for key in ("min", "max"))
        if not -1e30 < low < high < 1e30:
            raise InputError("min must be below max, and both within ±1e30")
        doubles = spec.get("step") == "double"
        step = read_number(str(spec["step"]), unit) if "step" in spec and not doubles else None
        whole = doubles or unit == "chips" or (step is not None and step.is_integer() and low.is_integer())
        ladder = sorted({low, *binary_stops(low, high)}) if doubles else _stops(low, high, step)
        if "unset" in spec and "step" not in spec and low == 0:
            ladder = (0, *decimal_stops(high / 1e5, high))
        stops = tuple(stop for stop in ladder if not whole or float(stop).is_integer())
        variable = replace(
            variable, low=low, high=high, whole=whole, stops=stops, unset=str(spec.get("unset", ""))
        )
    return replace(variable, default=variable.read(str(spec["default"])))


def scope_of(declared: Mapping[str, Any]) -> Scope:
    variables = dict(VARIABLES)
    for name, spec in _table(declared.get("variables", {}), "variables").items():
        _check_name(str(name), "variable")
        if name in VARIABLES:
            raise InputError(f"{name} is built in; set it under `defaults`")
        try:
            variables[name] = _variable(name, _table(spec, "its definition"))
        except InputError as error:
            raise InputError(f"variable {name}: {error}") from None
    states = {
        MAIN: State(variables).with_all(_entries(declared.get("defaults", {}), "defaults")).as_defaults()
    }
    taken = {name.partition(".")[0] for name in Scope(states).names}
    for name, values in _table(declared.get("cases", {}), "cases").items():
        _check_name(str(name), "case")
        if name in taken:
            raise InputError(f"the name {quoted(name)} is taken; give the case another")
        states[name] = State(variables).with_all(_entries(values, f"case {name}")).as_defaults()
    return Scope(states)
