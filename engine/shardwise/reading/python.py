"""Follows a Python file's syntax tree. A call of anything from outside the file is noted, never made."""

import ast
import operator
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from shardwise.reading.settings import UNKNOWN, is_unknown

_MOST_STEPS = 2_000_000
_MAX_DEPTH = 60
_LONGEST = 8192
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow, ast.Eq: operator.eq,
    ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}  # fmt: skip
Scope = ChainMap[str, Any]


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


def calls_in(value: object) -> Iterator[Call]:
    """Outermost first."""
    waiting, seen = [value], set()
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and isinstance(item, Call | list):
            seen.add(id(item))
            waiting += reversed(item if isinstance(item, list) else [*item.arguments, *item.fields.values()])
            if isinstance(item, Call):
                yield item


def tree_of(text: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _applied(sign: ast.AST, left: Any, right: Any) -> Any:
    """Numbers and short lists only, so that nothing can grow without bound."""
    if is_unknown(left) or is_unknown(right):
        return UNKNOWN
    if isinstance(sign, ast.Is | ast.IsNot):
        return (left is right) == isinstance(sign, ast.Is)
    if isinstance(sign, ast.In) and isinstance(right, list) and not isinstance(left, list):
        return left in right
    sizes = [len(one) if isinstance(one, list | str) else one for one in (left, right)]
    if type(sign) not in _OPERATORS or not all(isinstance(size, int | float) for size in sizes):
        return UNKNOWN
    is_sequence = sizes[0] is not left or sizes[1] is not right
    if is_sequence and (isinstance(sign, ast.Mod) or max(*sizes, abs(sizes[0] * sizes[1])) > _LONGEST):
        return UNKNOWN
    if isinstance(sign, ast.Pow) and abs(sizes[1]) > 64:
        return UNKNOWN
    try:
        value = _OPERATORS[type(sign)](left, right)
    except (TypeError, ArithmeticError):
        return UNKNOWN
    return UNKNOWN if isinstance(value, int | float | complex) and not abs(value) < 1e18 else value


class Module:
    """Raises `RecursionError` for a file that takes too long to follow."""

    def __init__(self, tree: ast.Module) -> None:
        self.names: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        self._steps = self._depth = 0
        self._block(tree.body, ChainMap(self.names))

    def result(self, function: ast.FunctionDef, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        scope, given = ChainMap({}, self.names), function.args
        names = [argument.arg for argument in given.args]
        defaults = [
            *zip(reversed(names), reversed(given.defaults), strict=False),
            *zip([argument.arg for argument in given.kwonlyargs], given.kw_defaults, strict=True),
        ]
        scope.update(dict.fromkeys(names, UNKNOWN) | {name: self.value(one, scope) for name, one in defaults})
        scope.update(dict(zip(names, arguments, strict=False)) | keywords)
        return next(iter(self._block(function.body, scope)), None)

    def _block(self, statements: list[ast.stmt], scope: Scope, *, certain: bool = True) -> list[Any]:
        """What it returns, in a list that is empty if it does not. Uncertain statements assign unknowns."""
        for statement in statements:
            self._steps += 1
            match statement:
                case ast.FunctionDef(name=name):
                    scope[name] = statement
                case ast.Return(value=value):
                    return [self.value(value, scope) if certain else UNKNOWN]
                case (
                    ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=value)
                ):
                    self._assign(target, self.value(value, scope) if certain else UNKNOWN, scope)
                case ast.AugAssign(target=target, op=sign, value=value):
                    changed = _applied(sign, self.value(target, scope), self.value(value, scope))
                    self._assign(target, changed if certain else UNKNOWN, scope)
                case ast.Expr(value=value) if certain:
                    self.value(value, scope)
                case ast.If(test=test, body=body, orelse=otherwise):
                    holds = self._truth(test, scope)
                    arms = body + otherwise if holds is None else body if holds else otherwise
                    if returned := self._block(arms, scope, certain=certain and holds is not None):
                        return returned
                case ast.For(body=body) | ast.While(body=body) | ast.With(body=body) | ast.Try(body=body):
                    self._block(body, scope, certain=False)
        return []

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id], self.lines[target.id] = value, target.lineno
        elif isinstance(target, ast.Attribute) and (owner := self._owner(target.value, scope)):
            owner.fields[target.attr], owner.lines[target.attr] = value, target.lineno

    def _owner(self, node: ast.expr, scope: Scope) -> Call | None:
        """`config.training.steps = 1` implies a `training`, though the call named none."""
        if isinstance(node, ast.Attribute):
            outer = self._owner(node.value, scope)
            owner = outer.fields.setdefault(node.attr, Call("", node.lineno)) if outer else None
        else:
            owner = self.value(node, scope)
        return owner if isinstance(owner, Call) else None

    def _truth(self, test: ast.expr, scope: Scope) -> bool | None:
        value = self.value(test, scope)
        return None if is_unknown(value) or isinstance(value, Call) else bool(value)

    def value(self, node: ast.expr | None, scope: Scope) -> Any:
        self._steps += 1
        if self._steps > _MOST_STEPS or self._depth > _MAX_DEPTH:
            raise RecursionError
        self._depth += 1
        value = self._value(node, scope)
        self._depth -= 1
        return value

    def _value(self, node: ast.expr | None, scope: Scope) -> Any:
        match node:
            case ast.Constant(value=value):
                return UNKNOWN if isinstance(value, int) and abs(value) > 1e18 else value
            case ast.Name(id=name):
                return scope.get(name, UNKNOWN + name)
            case ast.Call():
                return self._call(node, scope)
            case ast.Attribute(value=owner, attr=name):
                held = self.value(owner, scope)
                return held.fields.get(name, UNKNOWN) if isinstance(held, Call) else UNKNOWN
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item, scope) for item in items]
            case ast.Dict(keys=keys, values=values):
                named = {key.value: one for key, one in zip(keys, values, strict=True) if _is_text(key)}
                return self._noted(Call("dict", node.lineno), named, scope)
            case ast.BinOp(left=a, op=sign, right=b) | ast.Compare(left=a, ops=[sign], comparators=[b]):
                return _applied(sign, self.value(a, scope), self.value(b, scope))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return _applied(ast.Sub(), 0, self.value(operand, scope))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                holds = self._truth(test, scope)
                return UNKNOWN if holds is None else self.value(body if holds else otherwise, scope)
            case ast.ListComp(elt=item, generators=[ast.comprehension(target=ast.Name(), ifs=[]) as over]):
                items = self.value(over.iter, scope)
                if isinstance(items, list) and isinstance(over.target, ast.Name):
                    return [self.value(item, scope.new_child({over.target.id: one})) for one in items]
        return UNKNOWN

    def _noted(self, call: Call, named: dict[str, ast.expr], scope: Scope) -> Call:
        for name, node in named.items():
            call.fields[name], call.lines[name] = self.value(node, scope), node.lineno
        return call

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        names: list[str] = []
        callee = node.func
        while isinstance(callee, ast.Attribute):
            names, callee = [callee.attr, *names], callee.value
        name = ".".join([callee.id, *names] if isinstance(callee, ast.Name) else names)
        arguments = [self.value(argument, scope) for argument in node.args]
        if isinstance(callee, ast.Call):
            arguments.append(self.value(callee, scope))
        named = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
        call = self._noted(Call(name, node.lineno, arguments), named, scope)
        if isinstance(function := scope.get(name), ast.FunctionDef):
            return self.result(function, arguments, call.fields)
        if name == "range" and 0 < len(arguments) < 4 and all(type(one) is int for one in arguments):
            numbers = range(*arguments) if all(arguments[2:]) else range(0)
            self._steps += min(len(numbers), _LONGEST) // 16
            return list(numbers) if len(numbers) <= _LONGEST else UNKNOWN
        if name.endswith("replace") and arguments and isinstance(old := arguments[0], Call):
            return Call(old.name, old.line, old.arguments, old.fields | call.fields, old.lines | call.lines)
        return call


def _is_text(node: ast.expr | None) -> TypeGuard[Any]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def list_expression(text: str) -> list[Any] | None:
    """Such as `[0]*3+[1]*58`."""
    tree = tree_of(f"value = {text[:20_000]}")
    try:
        value = Module(tree).names.get("value") if tree else None
    except RecursionError:
        return None
    return value if isinstance(value, list) else None
