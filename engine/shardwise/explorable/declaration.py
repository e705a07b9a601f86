"""What a page declares in its front matter: variables and formulas of its own, defaults, and cases."""

import keyword
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from math import floor, log10
from typing import Any

from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.expression import names_in
from shardwise.explorable.formula import DeclarationError, Formula, declaring
from shardwise.explorable.functions import CONSTANTS
from shardwise.explorable.scope import MAIN, Scope, not_a_variable, own_key, visible_names
from shardwise.explorable.state import State
from shardwise.explorable.subject import Subject
from shardwise.explorable.units import checked_unit, read_in_unit, with_unit
from shardwise.explorable.variable import Variable, binary_stops, decimal_stops, even_stops

DECLARING_KEYS = ("variables", "formulas", "defaults", "cases")
_YES = ("true", "yes", "on")  # YAML has several words for it
_VARIABLE_KEYS = ("default", "min", "max", "step", "unit", "label", "meaning", "choices", "unset", "open")
_FORMULA_KEYS = ("value", "unit", "label", "meaning")
_MOST_STOPS = 1000
_MOST_FORMULAS = 20_000
_MOST_CASES = 500
_SECTION_KEY = "at"  # what a link calls the section that it opens at


def _table(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        fault = "; indent them under it" if value == "" else f", not {quoted(value)}"
        raise InputError(f"{what} must be names with values{fault}")
    return value


def _entries(value: object, what: str) -> list[tuple[str, str]]:
    return [(str(name), str(text)) for name, text in _table(value, what).items()]


def _check_name(name: str, kind: str, taken: Collection[str] = ()) -> None:
    if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
        raise InputError("it needs a name of English letters, digits and underscores, and no keyword")
    if name in taken or (name == _SECTION_KEY and kind == "variable"):
        raise InputError(f"the name {quoted(name)} is taken; give the {kind} another")


def _check_keys(spec: Mapping[str, Any], known: Collection[str]) -> None:
    for key in spec:
        if key not in known:
            raise unknown_name("key", str(key), known)


def _stops(low: float, high: float, step: float | None) -> tuple[float, ...]:
    if step is None and low > 0 and high / low >= 100:
        return tuple(sorted({low, *decimal_stops(low, high), high}))
    step = step or 10.0 ** floor(log10((high - low) / 10))
    if not 0 < (high - low) / step <= _MOST_STOPS:
        raise InputError(f"step must be positive, and give at most {_MOST_STOPS} stops between min and max")
    return even_stops(low, high, step)


def declared_variable(name: str, spec: Mapping[str, Any], subject: Subject) -> Variable:
    """Reads an entry of the front matter's `variables`, whose `choices` may name a preset's menu."""
    _check_keys(spec, _VARIABLE_KEYS)
    needed = ("default",) if "choices" in spec else ("default", "min", "max")
    if missing := [key for key in needed if key not in spec]:
        raise InputError(f"it needs {' and '.join(missing)}")
    label, unit = str(spec.get("label", name)), checked_unit(str(spec.get("unit", "number")))
    variable = Variable(name, label, str(spec.get("meaning", label)), unit=unit, whole=False)
    if str(spec.get("choices")) in subject.presets:
        menu = subject.variables[spec["choices"]]
        groups = {"": ("none",), **menu.groups} if menu.groups else {}
        variable = replace(variable, choices={"none": "none", **menu.choices}, groups=groups)
    elif "choices" in spec:
        choices = {key.lower(): text for key, text in _entries(spec["choices"], "choices")}
        if not choices:
            raise InputError("a menu needs choices, such as {spot: Spot, reserved: Reserved}")
        if len(choices) < len(spec["choices"]):
            raise InputError("two of its choices differ only in letter case, which a menu's keys ignore")
        variable = replace(variable, choices=choices, is_open=str(spec.get("open")).lower() in _YES)
    else:
        low, high = (read_in_unit(str(spec[key]), unit) for key in ("min", "max"))
        if not -1e30 < low < high < 1e30 or high - low < 1e-100:
            raise InputError("min must be below max, and both within ±1e30")
        doubles = spec.get("step") == "double"
        step = read_in_unit(str(spec["step"]), unit) if "step" in spec and not doubles else None
        whole = doubles or unit == "chips" or (step is not None and step.is_integer() and low.is_integer())
        ladder = sorted({low, *binary_stops(low, high)}) if doubles else _stops(low, high, step)
        if "unset" in spec and "step" not in spec and low == 0:
            ladder = (0, *decimal_stops(high / 1e5, high))
        stops = tuple(stop for stop in ladder if not whole or float(stop).is_integer())
        variable = replace(
            variable, low=low, high=high, whole=whole, stops=stops, unset=str(spec.get("unset", ""))
        )
    return replace(variable, default=variable.read(str(spec["default"])))


def _constant(text: str, unit: str) -> tuple[str, str]:
    """The source and the unit, where a constant is written as a reader would type it: 4M, 80 GB, 40%."""
    if re.fullmatch(r"-?(0|[1-9]\d*)?\.?\d*|.*\*.*", text):
        return text, unit
    written_in = unit or ("percent" if text.endswith("%") else "dollars" if "$" in text else "")
    try:
        return repr(read_in_unit(text, written_in or "number")), written_in
    except InputError:
        if unit and re.fullmatch(r"[\d.]+ ?[a-z]+", text):
            raise
        if not unit and re.fullmatch(r"[\d.]+ ?(ms|s|days?|[kKMGTP]i?B(/s)?|[GTP]FLOP[sS]?(/s)?)", text):
            raise InputError(
                f"{quoted(text)} needs its unit named, as in {{value: 80 GB, unit: bytes}}"
            ) from None
        return text, unit


def _formula(name: str, spec: object) -> Formula:
    spec = spec if isinstance(spec, Mapping) else {"value": spec}
    value = spec.get("value", "")
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise InputError("it needs a value: an expression, or a number")
    source = str(value).strip().replace("\n", " ")
    if source.count("(") > source.count(")") and source.count("'") + source.count('"') == 0:
        raise InputError(f"{quoted(source)} lacks a “)”; between braces, a formula with a comma needs quotes")
    _check_keys(spec, _FORMULA_KEYS)
    source, unit = with_unit(source)
    source, unit = _constant(source, checked_unit(str(spec["unit"])) if "unit" in spec else unit)
    label = str(spec.get("label", ""))
    return Formula(name, source, unit, label, str(spec.get("meaning", label)), tuple(names_in(source)))


def _state(blank: State, formulas: Mapping[str, Formula], values: object, *keys: str) -> State:
    """`keys` lead to the values in the front matter."""
    key_of = visible_names({**blank.variables, **formulas})
    with declaring(*keys):
        entries = _entries(values, "its settings" if keys[1:] else keys[0])
    for name, _ in entries:
        with declaring(*keys, name):
            if key_of.get(name) in formulas:
                raise not_a_variable(name)
            if name not in key_of:
                raise unknown_name("variable", name, key_of)
    state, remarks = blank.changed((key_of[name], text) for name, text in entries)
    for remark in remarks:
        if remark.refused:
            raise DeclarationError(remark.text, (*keys, blank.variables[remark.name].name))
    return state.as_defaults()


def _restates(own: Variable, brought: Variable) -> bool:
    """Whether a page declares a hook's variable in its own way, and not something else of the same name.

    It does if the hook's variable could have the same default.
    """
    if isinstance(own.default, str):
        return own.default in brought.choices or (own.is_open and brought.is_open)
    return not brought.choices and brought.low <= (own.default or 0) <= brought.high


def scope_of(subject: Subject, declared: Mapping[str, Any]) -> Scope:
    """Raises `DeclarationError`, which says which entry is at fault."""
    tables = {}
    for key in DECLARING_KEYS:
        with declaring(key):
            tables[key] = _table(declared.get(key, {}), key)
    if len(tables["cases"]) > _MOST_CASES:
        raise DeclarationError(f"a page holds up to {_MOST_CASES} cases", ("cases",))
    variables, formulas = {**subject.variables, **subject.hook_variables}, {}
    built_in = {*variables, *subject.quantities, *CONSTANTS}
    for name, spec in tables["variables"].items():
        with declaring("variables", name):
            _check_name(str(name), "variable")
            variable = declared_variable(name, _table(spec, "its definition"), subject)
            brought = subject.hook_variables.get(name)
            variables[name if brought and _restates(variable, brought) else own_key(name, built_in)] = (
                variable
            )
    if len(tables["formulas"]) * (1 + len(tables["cases"])) > _MOST_FORMULAS:
        limit = f"each case repeats the formulas, and a page holds up to {_MOST_FORMULAS:,} in all"
        raise DeclarationError(limit, ("formulas",))
    for name, spec in tables["formulas"].items():
        with declaring("formulas", name):
            _check_name(str(name), "formula", tables["variables"])
            formulas[own_key(name, built_in)] = _formula(name, spec)
    states = {MAIN: _state(State(subject, variables), formulas, tables["defaults"], "defaults")}
    taken = {*tables["variables"], *tables["formulas"]}
    for name, values in tables["cases"].items():
        with declaring("cases", name):
            _check_name(str(name), "case", taken)
        states[name] = _state(State(subject, variables), formulas, values, "cases", name)
    return Scope(states, formulas)
