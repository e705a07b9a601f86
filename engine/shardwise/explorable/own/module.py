"""An author's module as expressions see it: its names, its answers, and its errors."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from shardwise.explorable.functions import FUNCTIONS
from shardwise.explorable.own.running import CALL_SECONDS, Outcome, Recipe
from shardwise.explorable.quantity import CodeError

# Takes a recipe, the name of the function that it calls, and the seconds that it may take.
Run = Callable[[Recipe, str, float], Outcome]

_MOST_REMEMBERED = 20_000
_MOST_REMEMBERED_CHARACTERS = 20_000_000
# A plot calls a function hundreds of times, so one that has been stopped gets little time for the others.
_SECONDS_AFTER_STOPS = (CALL_SECONDS, *[0.05] * 100)


class OpaqueValue(NamedTuple):
    """A value that is neither a number nor text. It stays in the module, and this says how to get it."""

    recipe: Recipe
    kind: str


def _called(recipe: Recipe) -> str:
    """The module's name at the head of a recipe."""
    return str(recipe[1]) if recipe[0] == "name" else _called(recipe[1])


class LoadedModule:
    """Its functions are taken to give the same answer to the same arguments."""

    def __init__(self, described: Outcome, run: Run) -> None:
        # `from numpy import *` brings a `min` that takes other arguments than an expression's.
        self.functions: dict[str, dict[str, Any]] = {
            name: function
            for name, function in described.get("functions", {}).items()
            if function["is_own"] or name not in FUNCTIONS
        }
        self.constants: dict[str, Outcome] = described.get("constants", {})
        self._run = run
        self._outcomes: dict[str, Outcome] = {}
        self._characters = 0
        self._stops: dict[str, list[Outcome]] = {}
        self._cut_short: set[str] = set()  # these calls never had their full time

    def forgive(self) -> None:
        """Gives the functions that were stopped their full time again, for other arguments."""
        self._stops = {}

    def give_up_on(self, name: str) -> None:
        """The function is not called again until `forgive` is."""
        self._stops[name] = [{"error": "", "stopped": True}] * len(_SECONDS_AFTER_STOPS)

    def _outcome(self, recipe: Recipe) -> Outcome:
        key, name = json.dumps(recipe), _called(recipe)
        if key in self._outcomes:
            return self._outcomes[key]
        stops = self._stops.setdefault(name, [])
        if len(stops) == len(_SECONDS_AFTER_STOPS) or (stops and key in self._cut_short):
            return stops[0]
        outcome = self._run(recipe, name, _SECONDS_AFTER_STOPS[len(stops)])
        if outcome.get("stopped"):
            stops.append(outcome)
            if len(stops) > 1:
                self._cut_short.add(key)
                return stops[0]
        self._characters += len(key) + len(str(outcome.get("value")))
        if len(self._outcomes) >= _MOST_REMEMBERED or self._characters > _MOST_REMEMBERED_CHARACTERS:
            self._outcomes, self._characters = {}, 0
        self._outcomes[key] = outcome
        return outcome

    def value(self, recipe: Recipe) -> Any:
        """A number, text or `OpaqueValue`. Raises `CodeError`."""
        outcome = self._outcome(recipe)
        if "value" in outcome:
            return outcome["value"]
        if "kind" in outcome:
            return OpaqueValue(recipe, outcome["kind"])
        name = _called(recipe)
        if outcome.get("stopped"):
            cause = f"{name} did not return within {CALL_SECONDS} seconds, so it was stopped"
        else:
            cause = f"{name} failed with {outcome['error']}"
        raise CodeError(cause, outcome.get("file", ""), outcome.get("line", 0))

    def misfit(self, recipe: Recipe, cause: str) -> CodeError:
        """The error for a value of the wrong kind, at the function that gave it."""
        name = _called(recipe)
        place = self.functions.get(name, {}).get("place", {})
        return CodeError(f"{name} {cause}", place.get("file", ""), place.get("line", 0))
