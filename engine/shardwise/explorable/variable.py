"""A value that a reader can set: a number in a range, or one of a few choices."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import floor, log10

from shardwise.errors import InputError, look_up, quoted
from shardwise.explorable.units import read_in_unit, show
from shardwise.inputs.numbers import read_number

Setting = float | str
_MOST_CHARACTERS = 50_000


@dataclass(frozen=True)
class Variable:
    name: str
    label: str  # a few words, which name its control
    meaning: str
    default: Setting | None = None  # None where a preset supplies it
    unit: str = "number"
    low: float = 1
    high: float = 1
    whole: bool = True
    stops: tuple[float, ...] = ()  # where a drag or an arrow key lands
    choices: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, Collection[str]] = field(default_factory=dict)  # the choices under each heading
    unset: str = ""  # a word, such as “any”, that stands for 0
    is_open: bool = False  # any other text is a choice too
    is_length: bool = False  # 8k is read as 8,192

    def read(self, text: str) -> Setting:
        if self.is_open and text.strip().lower() not in self.choices:
            if len(text) > _MOST_CHARACTERS:
                raise InputError(f"{self.name} holds up to {_MOST_CHARACTERS:,} characters")
            return text.strip()
        if self.choices:
            look_up(self.name, text, self.choices)
            return text.strip().lower()
        if self.unset and text.strip().lower() == self.unset.lower():
            return 0.0
        try:
            value = read_in_unit(text, "length" if self.is_length else self.unit)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        # A link or a drag gives 250% as 2.5, which would be read as 2.5%.
        if self.unit == "percent" and self.default is not None and "%" not in text:
            bare = read_number(text, "number")
            value = bare if self.low <= bare <= self.high else value
        if not self.low <= value <= self.high:
            span = f"{show(self.low, self.unit)} to {self.show(self.high)}"
            raise InputError(f"{self.name} goes from {span}; {quoted(text)} is outside that")
        if self.whole and value != int(value):
            raise InputError(f"{self.name} is a whole number; {quoted(text)} is not")
        return value

    def show(self, value: Setting) -> str:
        if self.unset and value == 0:
            return self.unset
        return self.choices.get(value, value) if isinstance(value, str) else show(value, self.unit)


def binary_stops(low: float, high: float, *steps: float) -> tuple[float, ...]:
    """Powers of two, and each of them times each of `steps`, where that is whole."""
    values = {2.0**power * step for power in range(64) for step in (1, *steps)}
    return tuple(sorted(value for value in values if low <= value <= high and value.is_integer()))


def decimal_stops(low: float, high: float) -> tuple[float, ...]:
    """Ten round values to a factor of ten."""
    steps = ("1", "1.2", "1.5", "2", "2.5", "3", "4", "5", "6", "8")
    values = (
        float(f"{step}e{power}")
        for power in range(floor(log10(low)), floor(log10(high)) + 2)
        for step in steps
    )
    return tuple(value for value in values if low <= value <= high)


def even_stops(low: float, high: float, step: float = 1) -> tuple[float, ...]:
    places = max(12, 6 - floor(log10(step)))
    return tuple(round(low + i * step, places) for i in range(int((high - low) / step + 1e-9) + 1))
