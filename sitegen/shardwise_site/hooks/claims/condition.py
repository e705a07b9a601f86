"""A claim: the condition that a sentence rests on, which must hold wherever a reader can see the sentence."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from shardwise.errors import InputError, quoted
from shardwise.explorable.expression import Compiled
from shardwise.explorable.scope import Scope
from shardwise.explorable.session import value_or_none
from shardwise.explorable.units import exact
from shardwise_site.hooks.settings import Settings, read_settings
from shardwise_site.place import Place

_CLAUSES = re.compile(r"(?P<check>.+?)(?: where (?P<proviso>.+?))?(?: after (?P<settings>.+))?")
_RELATION = re.compile(r"(.+?) (equals|ignores|rises with|falls with) (.+)")
_SIGN_OF = {"ignores": 0, "rises with": 1, "falls with": -1}

Check = Callable[["Trial"], bool]


class Trial:
    """One state of a page, and the states near it that claims ask about."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._nearby: dict[tuple[tuple[str, str], ...], Trial | None] = {}

    def after(self, settings: Settings) -> "Trial | None":
        """None if the page would refuse one of the settings."""
        key = tuple(settings)
        if key not in self._nearby:
            moved = self.scope.fork()
            refused = any(remark.refused for remark in moved.change(settings))
            self._nearby[key] = None if refused else Trial(moved)
        return self._nearby[key]

    def holds(self, condition: Compiled) -> bool:
        return bool(value_or_none(self.scope, condition))

    def number(self, compiled: Compiled) -> float | None:
        value = value_or_none(self.scope, compiled)
        return None if value is None or isinstance(value, str) else float(value)


class Guard(NamedTuple):
    """The condition of a `when` block around a claim, or of the one before an `otherwise`."""

    condition: Compiled
    negated: bool


class Claim(NamedTuple):
    source: str
    place: Place
    guards: tuple[Guard, ...]
    settings: Settings
    applies: Check
    check: Check
    values: list[Compiled]  # what it compares

    def verdict(self, trial: Trial) -> bool | None:
        """None where the sentence is hidden, or its proviso is not met."""
        if any(trial.holds(guard.condition) == guard.negated for guard in self.guards):
            return None
        tried = trial.after(self.settings) if self.settings else trial
        if tried is None:
            return False
        return self.check(tried) if self.applies(tried) else None


def _sign(change_from: float, change_to: float) -> int:
    if math.isclose(change_from, change_to, rel_tol=1e-9):
        return 0
    return 1 if change_to > change_from else -1


def _number(scope: Scope, source: str) -> Compiled:
    compiled, is_text = scope.compile(source)
    if is_text:
        raise InputError(f"{quoted(source)} is text, where a claim needs a number or a condition")
    return compiled


def _equality(left: Compiled, right: Compiled) -> Check:
    def check(trial: Trial) -> bool:
        first, second = trial.number(left), trial.number(right)
        return first is not None and second is not None and _sign(first, second) == 0

    return check


def _trend(value: Compiled, variables: list[str], sign: int, applies: Check) -> Check:
    """Doubles each variable in turn. A state in which the value or the proviso is lost counts for nothing."""

    def follows(trial: Trial, variable: str) -> bool:
        doubled = trial.after([(variable, exact(2 * float(trial.scope.value(variable))))])
        if doubled is None or not applies(doubled):
            return True
        before, after = trial.number(value), doubled.number(value)
        return before is None or after is None or _sign(before, after) == sign

    return lambda trial: all(follows(trial, variable) for variable in variables)


def _check(scope: Scope, source: str, applies: Check) -> Check:
    relation = _RELATION.fullmatch(source)
    if not relation:
        condition = _number(scope, source)
        return lambda trial: trial.holds(condition)
    left, verb, right = relation.groups()
    if verb == "equals":
        return _equality(_number(scope, left), _number(scope, right))
    variables = [name.strip() for name in right.split(",")]
    for name in variables:
        if scope.variable(name).choices:
            raise InputError(f"{quoted(name)} is a menu, so nothing can rise or fall with it")
    return _trend(_number(scope, left), variables, _SIGN_OF[verb], applies)


def read_claim(scope: Scope, source: str, place: Place, guards: tuple[Guard, ...]) -> Claim:
    source = " ".join(source.split())
    clauses = _CLAUSES.fullmatch(source)
    if not clauses:
        raise InputError("a claim needs a condition, as in {claim}`B / DP > fsdp.floor`")
    proviso = _number(scope, clauses["proviso"] or "True")

    def applies(trial: Trial) -> bool:
        return trial.holds(proviso)

    relation = _RELATION.fullmatch(clauses["check"])
    sides = (
        [clauses["check"]] if not relation else relation.group(1, 3)[: 2 if relation[2] == "equals" else 1]
    )
    values = [_number(scope, side) for side in sides]
    settings = read_settings(scope, clauses["settings"] or "")
    return Claim(source, place, guards, settings, applies, _check(scope, clauses["check"], applies), values)
