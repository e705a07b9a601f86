"""Walks statements. Code that may or may not run is walked once, and leaves unknown whatever it assigns."""

import ast
import copy
from typing import Any, NamedTuple

from shardwise.inputs.python.expressions import Expressions
from shardwise.inputs.python.scope import Namespace
from shardwise.inputs.python.values import (
    UNSEEN,
    Call,
    Tuple,
    Unknown,
    applied,
    lose,
    objects_of,
    parts_of,
    seen,
)
from shardwise.inputs.settings import UNKNOWN

RETURN, BREAK, CONTINUE = "return", "break", "continue"


class _Closure(NamedTuple):
    scope: Namespace
    defaults: dict[str, Any]


class _Exit(NamedTuple):
    kind: str
    is_certain: bool
    value: Any = None


def _only_raises(body: list[ast.stmt]) -> bool:
    return len(body) == 1 and isinstance(body[0], ast.Raise)


class Walk(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self._closures: dict[ast.FunctionDef, _Closure] = {}

    def _define(self, statement: ast.FunctionDef, scope: Namespace) -> None:
        given = statement.args
        names = [argument.arg for argument in (*given.posonlyargs, *given.args)]
        defaults = [
            *zip(reversed(names), reversed(given.defaults), strict=False),
            *zip([argument.arg for argument in given.kwonlyargs], given.kw_defaults, strict=True),
        ]
        function = copy.copy(statement)
        values = {name: self.value(node, scope) for name, node in defaults if node}
        self._closures[function] = _Closure(scope, values)
        self._bind(statement.name, function, statement.lineno, scope)

    def called(self, function: ast.FunctionDef, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        given, closure = function.args, self._closures[function]
        names = [argument.arg for argument in (*given.posonlyargs, *given.args)]
        named = [*names, *(argument.arg for argument in given.kwonlyargs)]
        is_spread = seen(arguments) is not arguments
        values = dict.fromkeys(named, UNKNOWN) | closure.defaults
        if is_spread or UNSEEN in keywords:
            values = {name: Unknown([values[name], *arguments, keywords.get(UNSEEN)]) for name in named}
        values |= {} if is_spread else dict(zip(names, arguments, strict=False))
        values |= {name: value for name, value in keywords.items() if name in named}
        if given.vararg:
            values[given.vararg.arg] = Tuple(arguments if is_spread else arguments[len(names) :])
        if given.kwarg:
            others = {name: value for name, value in keywords.items() if name not in named}
            values[given.kwarg.arg] = Call("dict", function.lineno, fields=others)
        exits = self.block(function.body, Namespace(values, closure.scope))
        if all(one.is_certain for one in exits):
            return exits[0].value if exits else None
        return Unknown(one.value for one in exits)

    def block(self, statements: list[ast.stmt], scope: Namespace) -> list[_Exit]:
        """The ways in which it may be left early. After one that is in doubt, so is all that follows."""
        exits: list[_Exit] = []
        for statement in statements:
            self.spend(1)
            with self.perhaps(bool(exits)):
                exits += self._statement(statement, scope)
            if any(one.is_certain for one in exits):
                break
        return exits

    def _any_blocks(self, blocks: list[list[ast.stmt]], scope: Namespace) -> list[_Exit]:
        with self.perhaps():
            return [one for body in blocks for one in self.block(body, scope)]

    def _statement(self, statement: ast.stmt, scope: Namespace) -> list[_Exit]:
        match statement:
            case ast.Return(value=value):
                return [_Exit(RETURN, self.is_certain, self.value(value, scope))]
            case ast.Break() | ast.Continue():
                return [_Exit(BREAK if isinstance(statement, ast.Break) else CONTINUE, self.is_certain)]
            case ast.If(test=test, body=body, orelse=otherwise):
                holds = self.holds(test, scope)
                if holds is None and not _only_raises(body) and not _only_raises(otherwise):
                    return self._any_blocks([body, otherwise], scope)
                takes_body = not _only_raises(body) if holds is None else holds
                return self.block(body if takes_body else otherwise, scope)
            case ast.For() | ast.While():
                return self._loop(statement, scope)
            case ast.With(items=items, body=body):
                for item in items:
                    entered = Unknown([self.value(item.context_expr, scope)])
                    if item.optional_vars:
                        self.assign(item.optional_vars, entered, scope)
                return self.block(body, scope)
            case ast.Try() | ast.TryStar():
                arms = [statement.body, *(handler.body for handler in statement.handlers), statement.orelse]
                exits = self._any_blocks(arms, scope)
                with self.perhaps(bool(exits)):
                    return exits + self.block(statement.finalbody, scope)
            case ast.Match(subject=subject, cases=cases):
                matched = Unknown([self.value(subject, scope)])
                for node in (node for case in cases for node in ast.walk(case.pattern)):
                    if name := getattr(node, "name", None):
                        self._bind(name, matched, statement.lineno, scope)
                return self._any_blocks([case.body for case in cases], scope)
        self._simple(statement, scope)
        return []

    def _simple(self, statement: ast.stmt, scope: Namespace) -> None:
        match statement:
            case ast.FunctionDef():
                self._define(statement, scope)
            case ast.ClassDef(name=name) | ast.AsyncFunctionDef(name=name):
                self._forget(name, scope)
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    for name in list(scope.names) if alias.name == "*" else [alias.asname or alias.name]:
                        self._forget(name, scope)
            case ast.Global(names=names):
                scope.homes |= dict.fromkeys(names, scope.module)
            case ast.Nonlocal(names=names):
                scope.homes |= {name: (scope.outer or scope).holder(name) for name in names}
            case ast.Assign(targets=targets, value=value):
                held = self.value(value, scope)
                for target in targets:
                    self.assign(target, held, scope)
            case ast.AnnAssign(target=target, value=value) if value:
                self.assign(target, self.value(value, scope), scope)
            case ast.AugAssign(target=target, op=sign, value=value):
                self._augment(target, sign, value, scope)
            case ast.Delete(targets=targets):
                for target in targets:
                    with self.perhaps():
                        self.assign(target, UNKNOWN, scope)
            case ast.Expr(value=ast.Call() as call):
                self.call(call, scope, is_statement=True)
            case ast.Expr(value=value):
                self.value(value, scope)

    def _augment(self, target: ast.expr, sign: ast.operator, node: ast.expr, scope: Namespace) -> None:
        """A list or a dictionary changes in place."""
        held, operand = self.value(target, scope), self.value(node, scope)
        changed = applied(sign, held, operand)
        if isinstance(sign, ast.BitOr):
            self.update(held, operand, target.lineno)
        for items in (one for one in objects_of(held) if type(one) is list):
            if self.is_certain and items is held and isinstance(changed, list):
                items[:] = changed
            else:
                lose(items, parts_of(operand))
        is_in_place = type(held) is list or (isinstance(held, Call) and isinstance(sign, ast.BitOr))
        self.assign(target, held if is_in_place else changed, scope)

    def _loop(self, loop: ast.For | ast.While, scope: Namespace) -> list[_Exit]:
        source = self.value(loop.iter if isinstance(loop, ast.For) else loop.test, scope)
        is_counted = isinstance(loop, ast.For) and isinstance(source, list) and self.is_certain
        # A second turn in doubt finds the objects that the first has bound to names.
        items, exits = list(source) if is_counted else [parts_of(source)] * 2, list[_Exit]()
        for item in items:
            with self.perhaps(bool(exits) or not is_counted):
                if isinstance(loop, ast.For):
                    self.assign(loop.target, item, scope)
                exits += [one for one in self.block(loop.body, scope) if one.kind != CONTINUE]
            if any(one.is_certain for one in exits):
                return [one for one in exits if one.kind == RETURN]
        if is_counted and list(map(id, source)) != list(map(id, items)):
            exits += self._any_blocks([loop.body], scope)  # The loop has changed its own list.
        with self.perhaps(bool(exits) or not is_counted):
            return [one for one in exits if one.kind == RETURN] + self.block(loop.orelse, scope)

    def _forget(self, name: str, scope: Namespace) -> None:
        if name in scope.holder(name).names and name != "__name__":
            self._bind(name, UNKNOWN + name, 0, scope)

    def _bind(self, name: str, value: Any, line: int, scope: Namespace) -> None:
        home = scope.homes.get(name, scope)
        home.names[name] = value if self.is_certain else Unknown([home.names.get(name), value])
        home.lines[name] = line or home.lines.get(name, 1)

    def assign(self, target: ast.expr, value: Any, scope: Namespace) -> None:
        match target:
            case ast.Name(id=name):
                self._bind(name, value, target.lineno, scope)
            case ast.Attribute(value=owner, attr=name):
                self.set_field(self.owner(owner, scope), name, value, target.lineno)
            case ast.Subscript(value=owner, slice=index):
                held, key = self.owner(owner, scope), self.value(index, scope)
                self.set_field(held, key, value, target.lineno)
                for items in (one for one in objects_of(held) if isinstance(one, list)):
                    is_listed = (
                        items is held is seen(held) and type(key) is int and -len(items) <= key < len(items)
                    )
                    if is_listed and self.is_certain:
                        items[key] = value
                    else:
                        lose(items, value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                is_matched = isinstance(seen(value), list) and len(value) == len(targets)
                is_matched &= not any(isinstance(one, ast.Starred) for one in targets)
                values = list(value) if is_matched else [parts_of(value)] * len(targets)
                for one, item in zip(targets, values, strict=True):
                    self.assign(one.value if isinstance(one, ast.Starred) else one, item, scope)
