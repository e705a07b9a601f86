"""What an expression comes to, and what it changes on the way."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from shardwise.inputs.python.scope import Namespace
from shardwise.inputs.python.values import (
    LONGEST,
    UNSEEN,
    Call,
    Tuple,
    Unknown,
    applied,
    copied,
    is_constant,
    lose,
    objects_of,
    parts_of,
    seen,
    truth,
)
from shardwise.inputs.settings import UNKNOWN, is_unknown

_MOST_STEPS = 2_000_000
_MAX_DEPTH = 60
_OF_NUMBERS: dict[str, Callable[..., Any]] = {"int": int, "float": float, "min": min, "max": max, "sum": sum}
_CHANGING_METHODS = re.compile(r"append|extend|insert|pop\w*|remove|clear|sort|reverse|update|setdefault")
# Calls that are made for their effect, and yet leave their arguments as they are.
_HARMLESS = re.compile(r"p?print|(?:\w*log\w*|warnings)\.\w+|(?:.*\.)?(?:[A-Z]\w*|build|train|close)")


class Expressions(ABC):
    def __init__(self) -> None:
        self.is_certain = True  # that this code is run at all, and once
        self._steps = self._depth = 0

    @abstractmethod
    def called(self, function: ast.FunctionDef, arguments: list[Any], keywords: dict[str, Any]) -> Any: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, scope: Namespace) -> None: ...

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS or self._depth > _MAX_DEPTH:
            raise RecursionError

    @contextmanager
    def perhaps(self, is_in_doubt: bool = True) -> Iterator[None]:
        """Inside, every test is unknown, and whatever is assigned becomes unknown."""
        was_certain, self.is_certain = self.is_certain, self.is_certain and not is_in_doubt
        yield
        self.is_certain = was_certain

    def holds(self, test: ast.expr, scope: Namespace) -> bool | None:
        outcome = truth(self.value(test, scope))
        return outcome if self.is_certain else None

    def set_field(self, owner: Any, name: Any, value: Any, line: int) -> None:
        """A name that is not a known text may be that of any field."""
        for call in (one for one in objects_of(owner) if isinstance(one, Call)):
            is_named = isinstance(name, str) and not is_unknown(name)
            for key in [name] if is_named else [] if is_constant(name) else [*call.fields, UNSEEN]:
                is_sure = self.is_certain and call is owner and is_named
                call.fields[key] = value if is_sure else Unknown([call.fields.get(key), value])
                call.lines[key] = line

    def update(self, owner: Any, source: Any, line: int) -> None:
        """Adds entries as `**source` does."""
        if isinstance(source, Call) and source.name == "dict" and UNSEEN not in source.fields:
            for name, value in list(source.fields.items()):
                self.set_field(owner, name, value, source.lines.get(name, line))
        else:
            self.set_field(owner, UNKNOWN, parts_of(source), line)

    def owner(self, node: ast.expr, scope: Namespace) -> Any:
        """`config.training.steps = 1` implies a `training`, though the call named none."""
        if not isinstance(node, ast.Attribute):
            return self.value(node, scope)
        outer = self.owner(node.value, scope)
        calls = [one for one in objects_of(outer) if isinstance(one, Call)]
        held = [call.fields.setdefault(node.attr, Call("", node.lineno)) for call in calls]
        return held[0] if isinstance(outer, Call) else Unknown(held)

    def value(self, node: ast.expr | None, scope: Namespace) -> Any:
        self.spend(1)
        self._depth += 1
        value = self._value(node, scope) if node else None
        self._depth -= 1
        return seen(value)

    def _items(self, nodes: list[ast.expr], scope: Namespace) -> list[Any]:
        items: list[Any] = []
        is_counted = True
        for node in nodes:
            value = self.value(node.value if isinstance(node, ast.Starred) else node, scope)
            added = (
                [value] if not isinstance(node, ast.Starred) else value if isinstance(value, list) else None
            )
            is_counted &= added is not None and len(items) <= LONGEST
            items += added if added is not None and len(items) <= LONGEST else [parts_of(value)]
        if not is_counted:
            lose(items)
        return items

    def _value(self, node: ast.expr, scope: Namespace) -> Any:
        match node:
            case ast.Constant(value=value):
                return UNKNOWN if isinstance(value, int) and abs(value) > 1e18 else value
            case ast.Name(id=name):
                return scope.get(name)
            case ast.Call():
                return self.call(node, scope)
            case ast.Attribute(value=owner, attr=name):
                return _field(self.value(owner, scope), name)
            case ast.Subscript(value=owner, slice=index):
                return _item(self.value(owner, scope), self.value(index, scope))
            case ast.List(elts=items):
                return self._items(items, scope)
            case ast.Tuple(elts=items):
                return Tuple(self._items(items, scope))
            case ast.Dict(keys=keys, values=values):
                return self._dict(Call("dict", node.lineno), list(zip(keys, values, strict=True)), scope)
            case ast.BinOp(left=a, op=sign, right=b) | ast.Compare(left=a, ops=[sign], comparators=[b]):
                return applied(sign, self.value(a, scope), self.value(b, scope))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return applied(ast.Sub(), 0, self.value(operand, scope))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                outcome = truth(self.value(operand, scope))
                return UNKNOWN if outcome is None else not outcome
            case ast.BoolOp(op=sign, values=values):
                return self._first_deciding(values, isinstance(sign, ast.Or), scope)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                if (outcome := self.holds(test, scope)) is not None:
                    return self.value(body if outcome else otherwise, scope)
                return self._any_of([body, otherwise], scope)
            case ast.NamedExpr(target=target, value=value):
                self.assign(target, held := self.value(value, scope), scope)
                return held
            case ast.ListComp(elt=item, generators=[ast.comprehension() as over]):
                return self._comprehension(item, over, scope)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return self.value(value, scope)
            case ast.JoinedStr(values=values):
                texts = [self.value(part, scope) for part in values]
                text = "".join(str(one) if isinstance(one, str | int) else UNKNOWN for one in texts)
                return text if len(text) <= LONGEST else UNKNOWN
            case ast.Lambda():
                return UNKNOWN
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return self._any_of(parts, scope)

    def _any_of(self, nodes: list[ast.expr], scope: Namespace) -> Unknown:
        with self.perhaps():
            return Unknown([self.value(node, scope) for node in nodes])

    def _first_deciding(self, nodes: list[ast.expr], deciding: bool, scope: Namespace) -> Any:
        for at, node in enumerate(nodes[:-1]):
            value = self.value(node, scope)
            if not self.is_certain or truth(value) is None:
                return Unknown([value, self._any_of(nodes[at + 1 :], scope)])
            if truth(value) == deciding:
                return value
        return self.value(nodes[-1], scope)

    def _comprehension(self, item: ast.expr, over: ast.comprehension, scope: Namespace) -> list[Any]:
        source, made, inner = self.value(over.iter, scope), [], Namespace(outer=scope)
        is_counted = isinstance(source, list)
        for one in list(source) if is_counted else [parts_of(source)]:
            self.assign(over.target, one, inner)
            tests = [self.holds(test, inner) for test in over.ifs]
            is_counted &= None not in tests
            if False not in tests:
                with self.perhaps(not is_counted):
                    made.append(self.value(item, inner))
        if not is_counted:
            lose(made)
        return made

    def _dict(
        self, made: Call, entries: list[tuple[ast.expr | str | None, ast.expr]], scope: Namespace
    ) -> Call:
        """The entries of a dictionary or of a call's keywords. An entry without a key is spread."""
        for key, node in entries:
            name, value = (
                self.value(key, scope) if isinstance(key, ast.expr) else key,
                self.value(node, scope),
            )
            # The object is new, so what it holds is as sure as it is.
            was_certain, self.is_certain = self.is_certain, True
            if key is None:
                self.update(made, value, node.lineno)
            else:
                self.set_field(made, name, value, node.lineno)
            self.is_certain = was_certain
        return made

    def call(self, node: ast.Call, scope: Namespace, is_statement: bool = False) -> Any:
        names: list[str] = []
        callee = node.func
        while isinstance(callee, ast.Attribute):
            names, callee = [callee.attr, *names], callee.value
        name = ".".join([callee.id, *names] if isinstance(callee, ast.Name) else names)
        method = node.func if isinstance(node.func, ast.Attribute) else None
        is_changing = method is not None and (is_statement or _CHANGING_METHODS.fullmatch(method.attr))
        root = self.value(callee, scope)
        receiver = (
            self.owner(method.value, scope)
            if method and is_changing and isinstance(callee, ast.Name)
            else root
        )
        arguments = self._items(node.args, scope)
        keywords = self._dict(
            Call("dict", node.lineno), [(one.arg, one.value) for one in node.keywords], scope
        )
        if functions := [one for one in objects_of(root) if isinstance(one, ast.FunctionDef) and not method]:
            with self.perhaps(isinstance(root, Unknown)):
                results = [self.called(function, arguments, keywords.fields) for function in functions]
            return Unknown(results) if isinstance(root, Unknown) else results[0]
        if method and is_changing and objects_of(receiver) and not _HARMLESS.fullmatch(name):
            self._change(receiver, method.attr, arguments, keywords)
            return Unknown([parts_of(receiver), *arguments])
        if name == "setattr" and len(arguments) == 3:
            self.set_field(arguments[0], arguments[1], arguments[2], node.lineno)
            return None
        if is_statement and not _HARMLESS.fullmatch(name):
            self._hand_over([*arguments, *keywords.fields.values()], node.lineno)
        noted = replace(
            keywords, name=name, arguments=arguments + ([root] if isinstance(callee, ast.Call) else [])
        )
        return self._known_call(noted)

    def _hand_over(self, values: list[Any], line: int) -> None:
        """Code from outside the file may change them."""
        for one in (one for value in values for one in objects_of(value)):
            if isinstance(one, Call):
                self.set_field(one, UNSEEN, UNKNOWN, line)
            elif type(one) is list:
                lose(one)

    def _change(self, receiver: Any, method: str, arguments: list[Any], keywords: Call) -> None:
        for one in objects_of(receiver):
            if isinstance(one, list):
                is_sure = self.is_certain and one is receiver is seen(one) and seen(arguments) is arguments
                if not (is_sure and _grown(one, method, arguments)) or len(one) > LONGEST:
                    lose(one, *arguments, *map(parts_of, arguments))
            elif isinstance(one, Call) and one.name == "dict":
                for source in [*arguments, keywords] if method == "update" else [UNKNOWN]:
                    self.update(receiver, source, keywords.line)
            else:
                self._hand_over([one], keywords.line)

    def _known_call(self, call: Call) -> Any:
        """The few functions whose result follows from their arguments. Any other call is only noted."""
        name, arguments = call.name, call.arguments
        first = arguments[0] if arguments else None
        if name == "range" and 0 < len(arguments) < 4 and all(type(one) is int for one in arguments):
            numbers = range(*arguments) if all(arguments[2:]) else range(0)
            self.spend(min(len(numbers), LONGEST) // 16)
            return list(numbers) if len(numbers) <= LONGEST else UNKNOWN
        if name in ("deepcopy", "copy.deepcopy"):
            copies: dict[int, Any] = {}
            made = copied(first, copies)
            self.spend(len(copies))
            return made
        if (
            name in ("replace", "dataclasses.replace", "copy.replace", "copy", "copy.copy", "dict")
            and arguments
        ):
            if not isinstance(first, Call) or (name == "dict" and first.name != name):
                return Unknown(objects_of(first))
            changes = dict.fromkeys(first.fields, UNKNOWN) if UNSEEN in call.fields else {}
            return replace(first, fields=first.fields | changes | call.fields, lines=first.lines | call.lines)
        if isinstance(first, list) and len(arguments) == 1 and name in ("len", "list", "tuple"):
            return len(first) if name == "len" else list(first) if name == "list" else Tuple(first)
        numbers_only = first if isinstance(first, list) and len(arguments) == 1 else arguments
        if name in _OF_NUMBERS and not call.fields and all(type(one) in (int, float) for one in numbers_only):
            try:
                return _OF_NUMBERS[name](*arguments)
            except (TypeError, ValueError, OverflowError):
                return UNKNOWN
        return call


def _grown(items: list[Any], method: str, arguments: list[Any]) -> bool:
    """Whether the method is one that is followed."""
    match method, arguments:
        case "append", [item]:
            items.append(item)
        case "extend", [list(more)]:
            items.extend(more)
        case "insert", [int(at), item]:
            items.insert(at, item)
        case _:
            return False
    return True


def _field(owner: Any, name: str) -> Any:
    if isinstance(owner, Call):
        return owner.fields.get(name, UNKNOWN)
    return Unknown(one.fields.get(name) for one in objects_of(owner) if isinstance(one, Call))


def _item(owner: Any, index: Any) -> Any:
    if isinstance(owner, list) and type(index) is int and -len(owner) <= index < len(owner):
        return owner[index]
    if isinstance(owner, Call) and owner.name == "dict" and isinstance(index, str) and index in owner.fields:
        return owner.fields[index]
    return parts_of(owner)
