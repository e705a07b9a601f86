"""The values of a Python file that is followed: constants, lists, noted calls, and unknowns."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from shardwise.inputs.settings import UNKNOWN, is_unknown

LONGEST = 8192
UNSEEN = "unseen-arguments"  # a field of a call that may have others, or that unseen code may have changed
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_LOST = UNKNOWN + "lost"  # the last item of a list whose length is no longer known


@dataclass(eq=False, repr=False)
class Call:
    """What a call would make. Its fields are its keyword arguments, and whatever is assigned to it later."""

    name: str
    line: int
    arguments: list[Any] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"{self.name}(…)"


def _holders_in(value: object) -> Iterator[Call | list[Any]]:
    waiting, met = [value], set()
    while waiting:
        item = waiting.pop()
        if id(item) not in met and isinstance(item, Call | list):
            met.add(id(item))
            waiting += reversed(item if isinstance(item, list) else [*item.arguments, *item.fields.values()])
            yield item


def calls_in(value: object) -> Iterator[Call]:
    """Outermost first."""
    return (one for one in _holders_in(value) if isinstance(one, Call))


class Tuple(list[Any]):
    """A list to those who read it, but `+=` makes a new one."""


class Unknown(str):
    """Any value, among them these objects. What is changed through it may be changed in each of them."""

    objects: list[Any]

    def __new__(cls, candidates: Iterable[Any] = ()) -> "Unknown":
        made = super().__new__(cls, UNKNOWN)
        made.objects = list({id(one): one for value in candidates for one in objects_of(value)}.values())
        return made


def objects_of(value: Any) -> list[Any]:
    """The calls, lists and functions that a value may be."""
    if isinstance(value, Unknown):
        return value.objects
    return [value] if isinstance(value, Call | list | ast.FunctionDef) else []


def parts_of(value: Any) -> Unknown:
    """Any item or field of it."""
    holders = [one for one in objects_of(value) if isinstance(one, Call | list)]
    return Unknown(
        part for one in holders for part in (one if isinstance(one, list) else one.fields.values())
    )


def lose(items: list[Any], *added: Any) -> None:
    """In place, since other names may hold the same list."""
    items[:] = [Unknown([*items, *added]), _LOST]


def seen(value: Any) -> Any:
    return Unknown([value]) if isinstance(value, list) and value and value[-1] is _LOST else value


def finished(value: Any) -> Any:
    """With no list left in it whose length would mislead."""
    for holder in list(_holders_in(value)):
        if isinstance(holder, list):
            holder[:] = map(seen, holder)
        else:
            holder.fields = {name: seen(held) for name, held in holder.fields.items()}
            holder.arguments = list(map(seen, holder.arguments))
    return seen(value)


def copied(value: Any, copies: dict[int, Any]) -> Any:
    """Copies as `copy.deepcopy` would. `copies` holds those made so far."""
    if id(value) in copies or not isinstance(value, Call | list | Unknown):
        return copies.get(id(value), value)
    if isinstance(value, Unknown):
        return Unknown(copied(one, copies) for one in value.objects)
    if isinstance(value, list):
        items = copies[id(value)] = type(value)()
        items += [copied(item, copies) for item in value]
        return items
    call = copies[id(value)] = replace(value, lines=dict(value.lines))
    call.arguments = [copied(one, copies) for one in value.arguments]
    call.fields = {name: copied(held, copies) for name, held in value.fields.items()}
    return call


def is_constant(value: Any) -> bool:
    """Whether it can be compared. Lists inside lists are not."""
    items = value if isinstance(value, list) else [value]
    return not any(is_unknown(item) or objects_of(item) for item in items)


def is_object(value: Any) -> bool:
    """Whether it is surely not None. A function from outside the file may return anything."""
    if isinstance(value, Call):
        return value.name == "dict" or value.name.rpartition(".")[2][:1].isupper()
    return isinstance(value, list | ast.FunctionDef)


def truth(value: Any) -> bool | None:
    return None if is_unknown(value) or isinstance(value, Call) else bool(value)


def applied(sign: ast.AST, left: Any, right: Any) -> Any:
    """Numbers and short lists only, so that nothing can grow without bound."""
    if is_unknown(left) or is_unknown(right):
        return Unknown([left, right])
    if isinstance(sign, ast.Is | ast.IsNot):
        is_known = (right is None or isinstance(right, bool)) and (is_object(left) or is_constant(left))
        return (left is right) == isinstance(sign, ast.Is) if is_known else UNKNOWN
    if isinstance(sign, ast.cmpop):
        if not (is_constant(left) and is_constant(right)) or isinstance(left, list):
            return UNKNOWN
        if isinstance(sign, ast.In | ast.NotIn):
            can_hold = isinstance(right, list) or (isinstance(left, str) and isinstance(right, str))
            return (left in right) == isinstance(sign, ast.In) if can_hold else UNKNOWN
        if isinstance(sign, ast.Eq | ast.NotEq):
            return (left == right) == isinstance(sign, ast.Eq)
    sizes = [len(one) if isinstance(one, list | str) else one for one in (left, right)]
    if type(sign) not in _OPERATORS or not all(isinstance(size, int | float) for size in sizes):
        return UNKNOWN
    is_sequence = sizes[0] is not left or sizes[1] is not right
    if is_sequence and (isinstance(sign, ast.Mod) or max(*sizes, abs(sizes[0] * sizes[1])) > LONGEST):
        return UNKNOWN
    if isinstance(sign, ast.Pow) and abs(sizes[1]) > 64:
        return UNKNOWN
    try:
        value = _OPERATORS[type(sign)](left, right)
    except (TypeError, ArithmeticError):
        return UNKNOWN
    if isinstance(value, list) and (isinstance(left, Tuple) or isinstance(right, Tuple)):
        return Tuple(value)
    return UNKNOWN if isinstance(value, int | float | complex) and not abs(value) < 1e18 else value
