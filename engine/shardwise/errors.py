"""The one error that bad input raises, and help for misspelt names."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

Entry = TypeVar("Entry")
_MOST_COMPARED = 6000


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause."""


class WrongValueError(InputError):
    """`rule` says what was wanted without quoting the value, which may be a secret."""

    def __init__(self, rule: str, given: str) -> None:
        self.rule, self.given = rule, given

    def __str__(self) -> str:
        return f"{self.rule}, not {self.given}"


class UnknownNameError(InputError):
    def __init__(self, kind: str, name: str, hint: str) -> None:
        self.kind, self.name, self.hint = kind, name, hint

    def __str__(self) -> str:
        return f"unknown {self.kind} {quoted(self.name)}{self.hint}"


def quoted(text: object, limit: int = 40) -> str:
    """A user's text, cut short and on one line, for use in a message."""
    flat = "".join(c if c.isprintable() else " " for c in str(text)[: limit + 1])
    return f"“{flat[:limit]}…”" if len(flat) > limit else f"“{flat}”"


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    typed = name[:80].lower()
    # Comparing is slow, and a page with many cases has a great many names.
    likely = sorted(by_lower, key=lambda candidate: candidate[:4] != typed[:4])[:_MOST_COMPARED]
    nearest = get_close_matches(typed, likely, n=1, cutoff=0)
    hint = f"; the nearest is “{by_lower[nearest[0]]}”" if nearest else ""
    return UnknownNameError(kind, name, hint)


def unknown_variable_behind(error: BaseException | None) -> UnknownNameError | None:
    """The unknown variable or formula that led to an error, if that is what did."""
    while error:
        if isinstance(error, UnknownNameError) and error.kind in ("name", "variable"):
            return error
        error = error.__context__
    return None


def _is_typo(typed: str, preset: str) -> bool:
    """Other digits mean another chip or model: llama-2-7b is no slip for llama-3-70b."""
    typed, preset = (re.sub(r"[\W_]", "", text) for text in (typed, preset))
    # A key that was held too long is a slip, though.
    if re.sub(r"(.)\1\1+", r"\1\1", typed) == preset:
        return True
    same_digits = re.sub(r"\D", "", typed) == re.sub(r"\D", "", preset)
    is_its_end = bool(typed) and preset.endswith(typed)
    return same_digits and (is_its_end or bool(get_close_matches(typed, [preset], cutoff=0.82)))


def likely_typos(name: str, presets: Iterable[str]) -> list[str]:
    """The presets for which `name` is probably a slip, the nearest first."""
    typed = name[:80].lower()
    likely = {preset.lower(): preset for preset in presets if _is_typo(typed, preset.lower())}
    return [likely[near] for near in get_close_matches(typed, likely, cutoff=0)]


def unknown_preset(kind: str, name: str, presets: Collection[str], way_on: str) -> InputError:
    """Suggests a preset only for a likely typo. Otherwise it lists them all, and says what else to do."""
    if likely := likely_typos(name, presets):
        return unknown_name(kind, name, likely)
    return InputError(f"unknown {kind} {quoted(name)}; the presets are {', '.join(presets)}. {way_on}")


def look_up(kind: str, name: str, table: Mapping[str, Entry]) -> Entry:
    """The entry for a lower-case key, given in any letter case."""
    key = name.strip().lower()
    if key not in table:
        raise unknown_name(kind, name, table)
    return table[key]
