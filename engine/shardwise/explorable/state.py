"""The values of the variables: presets first, then whatever was set on top of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from shardwise.catalog.hardware_presets import HARDWARE_NAMES, book_hardware
from shardwise.chapter.presets import model_named, model_setting, supplied
from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.errors import InputError, unknown_name
from shardwise.explorable.variable import Setting, Variable

_PRESET_OF = {name: preset for preset, names in SUPPLIED_BY.items() for name in names}
CONSTRAINED = ("E", "k", "shared", "axes", "M_TP")  # the numbers that a conflict can name


class Remark(NamedTuple):
    """Why a value was refused, or was changed to keep the state possible."""

    name: str
    text: str
    refused: bool = True


class _Conflict(NamedTuple):
    names: tuple[str, ...]  # the first is the one to blame, if it was just set
    text: str
    highest: float  # the most that the first may be


@dataclass(frozen=True)
class State:
    """Always a possible state. `defaults` are a page's own; `given` holds what differs from them."""

    variables: Mapping[str, Variable] = field(default_factory=lambda: VARIABLES)
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    given: Mapping[str, Setting] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Setting:
        return self.given[name] if name in self.given else self.baseline(name)

    def number(self, name: str) -> float:
        return float(self[name])

    def baseline(self, name: str) -> Setting:
        """The value that a blank restores."""
        preset = _PRESET_OF.get(name)
        # A page's default for D belongs to the page's model, not to one that the reader chose.
        if name in self.defaults and preset not in self.given:
            return self.defaults[name]
        if preset:
            return supplied(preset, str(self[preset]), name)
        default = self.variables[name].default
        assert default is not None
        return default

    def is_custom(self, preset: str) -> bool:
        return any(self[name] != supplied(preset, str(self[preset]), name) for name in SUPPLIED_BY[preset])

    def preset_name(self, preset: str) -> str:
        setting = str(self[preset])
        name = model_named(setting).name if preset == "model" else HARDWARE_NAMES[setting]
        return f"{name} (custom)" if self.is_custom(preset) else name

    def reset(self) -> Self:
        """Numbers go back to their baselines; presets and other choices stay."""
        choices = {name: value for name, value in self.given.items() if isinstance(value, str)}
        return replace(self, given=choices).changed([])[0]

    def as_defaults(self) -> Self:
        return replace(self, defaults={**self.defaults, **self.given}, given={})

    def changed(self, entries: Iterable[tuple[str, str]]) -> tuple[Self, list[Remark]]:
        """Applies every entry that can be applied, presets first. Blank text restores a value."""
        state, remarks, touched = self, [], set()
        for name, text in sorted(entries, key=lambda entry: entry[0] not in SUPPLIED_BY):
            try:
                state = state._with(name, self._read(name, text) if text.strip() else None)
                touched.add(name)
            except InputError as error:
                remarks.append(Remark(name, str(error)))
        while conflict := state._conflict():
            culprit = next((name for name in conflict.names if name in touched), None)
            if culprit:
                touched.remove(culprit)
                preset = _PRESET_OF.get(culprit)
                state = state._with(culprit, None if preset in touched else self.given.get(culprit))
                remarks.append(Remark(culprit, conflict.text))
            else:
                name = conflict.names[0]
                state = state._with(name, conflict.highest)
                remarks.append(Remark(name, f"{conflict.text}, so {name} is now {conflict.highest:g}", False))
        return state, remarks

    def supposing(self, name: str, value: float) -> Self | None:
        """With one number changed and unchecked, as a plot sweeps it, or None if that state is impossible."""
        state = type(self)(self.variables, self.defaults, {**self.given, name: value})
        return None if name in CONSTRAINED and state._conflict() else state

    def with_all(self, entries: Iterable[tuple[str, str]]) -> Self:
        """As `changed`, but the first entry that cannot be applied is an error."""
        state, remarks = self.changed(entries)
        for remark in remarks:
            if remark.refused:
                raise InputError(remark.text)
        return state

    def _read(self, name: str, text: str) -> Setting:
        if name not in self.variables:
            raise unknown_name("variable", name, self.variables)
        if name != "model" or not text.lstrip().startswith("{"):
            return self.variables[name].read(text)
        setting = model_setting(model_named(text))
        for size in SUPPLIED_BY["model"]:
            self.variables[size].read(str(supplied("model", setting, size)))
        return setting

    def _with(self, name: str, value: Setting | None) -> Self:
        if name not in self.variables:
            raise unknown_name("variable", name, self.variables)
        dropped = (name, *SUPPLIED_BY.get(name, ()))
        state = replace(self, given={key: old for key, old in self.given.items() if key not in dropped})
        # Choosing the page's own preset must also clear the page's changes to it.
        if value is None or (value == state[name] and not (name in SUPPLIED_BY and state.is_custom(name))):
            return state
        return replace(state, given={**state.given, name: value})

    def _conflict(self) -> _Conflict | None:
        held, used, shared = self.number("E"), self.number("k"), self.number("shared")
        if used > held:
            text = f"a token cannot use k = {used:,.0f} experts when a layer holds only E = {held:,.0f}"
            return _Conflict(("k", "E"), text, held)
        if shared >= used:
            text = f"k = {used:,.0f} counts the {shared:,.0f} shared, which leaves a token no routed expert"
            return _Conflict(("shared", "k"), text, used - 1)
        hardware = book_hardware(str(self["hardware"]))
        has = f"the {hardware.name} torus has only {hardware.torus_axes} axes"
        if hardware.is_torus and self.number("axes") > hardware.torus_axes:
            return _Conflict(("axes",), has, hardware.torus_axes)
        if hardware.is_torus and self.number("M_TP") >= hardware.torus_axes:
            return _Conflict(("M_TP",), f"{has}, and FSDP needs one of them", hardware.torus_axes - 1)
        return None
