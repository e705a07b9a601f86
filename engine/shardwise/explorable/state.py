"""The values of the variables: presets first, then whatever was set on top of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from shardwise.errors import InputError, unknown_name
from shardwise.explorable.givens import Givens
from shardwise.explorable.subject import Subject, Wrap
from shardwise.explorable.variable import Setting, Variable


class Remark(NamedTuple):
    """Why a value was refused, or was changed to keep the state possible."""

    name: str
    text: str
    refused: bool = True


@dataclass(frozen=True)
class State:
    """Always a possible state. `defaults` are a page's own; `given` holds what differs from them."""

    subject: Subject
    variables: Mapping[str, Variable]  # the subject's and the page's
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    given: Mapping[str, Setting] = field(default_factory=dict)

    @classmethod
    def of(cls, subject: Subject) -> Self:
        """The subject's own variables, at their defaults."""
        return cls(subject, subject.variables)

    def __getitem__(self, name: str) -> Setting:
        return self.given[name] if name in self.given else self.baseline(name)

    def number(self, name: str) -> float:
        return float(self[name])

    def baseline(self, name: str) -> Setting:
        """The value that a blank restores."""
        preset = self.subject.preset_of.get(name)
        # A page's default for a supplied value belongs to the page's preset, and not to the reader's.
        if name in self.defaults and preset not in self.given:
            return self.defaults[name]
        if preset:
            return self.subject.presets[preset].value(str(self[preset]), name)
        default = self.variables[name].default
        assert default is not None
        return default

    def is_custom(self, menu: str) -> bool:
        preset, choice = self.subject.presets[menu], str(self[menu])
        stated = (name for name in preset.supplies if name in self.given or name in self.defaults)
        return any(self[name] != preset.value(choice, name) for name in stated)

    def preset_name(self, menu: str) -> str:
        name = self.subject.presets[menu].title(str(self[menu]))
        return f"{name} (custom)" if self.is_custom(menu) else name

    def givens(self, wrap: Wrap = lambda _, value: value) -> Givens:
        return self.subject.givens_of(self, wrap)

    def reset(self) -> Self:
        """Numbers go back to their baselines; presets and other choices stay."""
        choices = {name: value for name, value in self.given.items() if isinstance(value, str)}
        return replace(self, given=choices).changed([])[0]

    def as_defaults(self) -> Self:
        return replace(self, defaults={**self.defaults, **self.given}, given={})

    def changed(self, entries: Iterable[tuple[str, str]]) -> tuple[Self, list[Remark]]:
        """Applies every entry that can be applied, presets first. Blank text restores a value."""
        state, remarks, touched = self, [], set()
        for name, text in sorted(entries, key=lambda entry: entry[0] not in self.subject.presets):
            try:
                state = state._with(name, self._read(name, text) if text.strip() else None)
                touched.add(name)
            except InputError as error:
                remarks.append(Remark(name, str(error)))
        while conflict := self.subject.conflict_in(state):
            culprit = next((name for name in conflict.names if name in touched), None)
            if culprit:
                touched.remove(culprit)
                preset = self.subject.preset_of.get(culprit)
                state = state._with(culprit, None if preset in touched else self.given.get(culprit))
                remarks.append(Remark(culprit, conflict.text))
            else:
                name = conflict.names[0]
                state = state._with(name, conflict.highest)
                remarks.append(Remark(name, f"{conflict.text}, so {name} is now {conflict.highest:g}", False))
        return state, remarks

    def supposing(self, name: str, value: float) -> Self | None:
        """Changes one number unchecked, as a plot sweeps it. Gives None if that state is impossible."""
        state = type(self)(self.subject, self.variables, self.defaults, {**self.given, name: value})
        return None if name in self.subject.constrained and self.subject.conflict_in(state) else state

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
        preset = self.subject.presets.get(name)
        if not preset or not (custom := preset.read_custom(text)):
            return self.variables[name].read(text)
        for supplied in preset.supplies:
            self.variables[supplied].read(str(preset.value(custom, supplied)))
        return custom

    def _with(self, name: str, value: Setting | None) -> Self:
        if name not in self.variables:
            raise unknown_name("variable", name, self.variables)
        supplied = self.subject.supplied_by.get(name, ())
        dropped = (name, *supplied)
        state = replace(self, given={key: old for key, old in self.given.items() if key not in dropped})
        # Choosing the page's own preset must also clear the page's changes to it.
        if value is None or (value == state[name] and not (supplied and state.is_custom(name))):
            return state
        return replace(state, given={**state.given, name: value})
