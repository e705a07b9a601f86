"""Expressions: a small subset of Python's syntax, turned into closures and never passed to `eval`."""

import ast
import math
import operator
from collections.abc import Callable, Collection
from typing import Any

from shardwise.errors import InputError, quoted, unknown_name
from shardwise.roofline.quantity import NotApplicable, Value, round_down, round_up
from shardwise.roofline.term import call

Lookup = Callable[[str], Value]
Compiled = Callable[[Lookup], Any]

_MAX_LENGTH = 500
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_EQUALITIES = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_COMPARISONS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
FUNCTIONS: dict[str, Callable[..., float]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "sqrt": math.sqrt,
    "log2": math.log2,
    "ceil": round_up,
    "floor": round_down,
    "round": round,
}


def evaluate(compiled: Compiled, lookup: Lookup) -> Value:
    """Raises `NotApplicable`, and never returns an infinity or NaN."""
    try:
        value: Value = compiled(lookup)
    except (ArithmeticError, ValueError):
        raise NotApplicable("This has no finite value in the present state.") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise NotApplicable("This has no finite value in the present state.")
    return value


def _reason(compiled: Compiled, lookup: Lookup) -> str:
    try:
        evaluate(compiled, lookup)
    except NotApplicable as reason:
        return str(reason)
    return ""


def _real(value: Any) -> Any:
    if isinstance(value, complex):
        raise ValueError(value)
    return value


class _Compiler:
    """Each method returns the closure and whether it gives text, so that a mix-up fails the build."""

    def __init__(self, source: str, names: Collection[str], is_text: Callable[[str], bool]) -> None:
        self.source, self.names, self.is_text = source, names, is_text

    def refuse(self, node: ast.AST, why: str = "is not allowed in an expression") -> InputError:
        return InputError(f"{quoted(ast.get_source_segment(self.source, node))} {why}")

    def number(self, node: ast.expr) -> Compiled:
        compiled, text = self.any(node)
        if text:
            raise self.refuse(node, "is text, where a number is needed")
        return compiled

    def any(self, node: ast.expr) -> tuple[Compiled, bool]:
        match node:
            case ast.Constant(value=str() | int() | float() as literal):
                value = literal if isinstance(literal, str | bool) else float(literal)
                return (lambda _: value), isinstance(value, str)
            case ast.Name() | ast.Attribute():
                name = self.dotted(node)
                if name not in self.names:
                    raise unknown_name("name", name, self.names)
                return (lambda get: get(name)), self.is_text(name)
            case ast.IfExp():
                test, (yes, text) = self.number(node.test), self.any(node.body)
                no, other_text = self.any(node.orelse)
                if text != other_text:
                    raise self.refuse(node, "gives text in one case and a number in the other")
                return (lambda get: yes(get) if test(get) else no(get)), text
            case ast.Call(func=ast.Name(id=function), keywords=[]):
                return self.call(node, function), function == "why"
        return self.operation(node), False

    def dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        if not isinstance(node, ast.Name):
            raise self.refuse(node)
        return node.id

    def operation(self, node: ast.expr) -> Compiled:
        match node:
            case ast.BinOp(op=op) if type(op) in _ARITHMETIC:
                apply, left, right = _ARITHMETIC[type(op)], self.number(node.left), self.number(node.right)
                return lambda get: _real(apply(_as_float(left(get)), right(get)))
            case ast.UnaryOp(op=ast.USub()):
                operand = self.number(node.operand)
                return lambda get: -1 * operand(get)
            case ast.UnaryOp(op=ast.Not()):
                operand = self.number(node.operand)
                return lambda get: not operand(get)
            case ast.BoolOp(op=op):
                parts, join = (
                    [self.number(part) for part in node.values],
                    all if isinstance(op, ast.And) else any,
                )
                return lambda get: join(part(get) for part in parts)
            case ast.Compare():
                sides = [node.left, *node.comparators]
                tests = [
                    self.comparison(node, *triple) for triple in zip(sides, node.ops, sides[1:], strict=False)
                ]
                return lambda get: all(test(get) for test in tests)
            case ast.BinOp(op=ast.BitXor()):
                raise self.refuse(node, "uses ^; write ** for a power")
        raise self.refuse(node)

    def comparison(self, node: ast.expr, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Compiled:
        (first, text), (second, other_text) = self.any(left), self.any(right)
        compare = _EQUALITIES.get(type(op)) or (None if text else _COMPARISONS.get(type(op)))
        if compare is None:
            raise self.refuse(node)
        if text != other_text:
            raise self.refuse(node, "compares text with a number")
        return lambda get: compare(first(get), second(get))

    def call(self, node: ast.Call, name: str) -> Compiled:
        if name not in (*FUNCTIONS, "defined", "why"):
            raise unknown_name("function", name, (*FUNCTIONS, "defined", "why"))
        several = name in ("min", "max")
        if not node.args or (len(node.args) > 1) != several:
            raise self.refuse(node, f"needs {'two or more arguments' if several else 'one argument'}")
        arguments = [self.number(argument) for argument in node.args]
        if name == "why":
            return lambda get: _reason(arguments[0], get)
        if name == "defined":
            return lambda get: not _reason(arguments[0], get)
        return lambda get: call(FUNCTIONS[name], *(argument(get) for argument in arguments))


def _as_float(value: float) -> float:
    """Whole numbers would let a power grow without bound, where floats overflow at once."""
    return value if isinstance(value, float) else float(value)


def compile_expression(
    source: str, names: Collection[str], is_text: Callable[[str], bool]
) -> tuple[Compiled, bool]:
    """The closure, and whether it gives text."""
    if len(source) > _MAX_LENGTH:
        raise InputError(f"the expression {quoted(source)} is longer than {_MAX_LENGTH} characters")
    try:
        return _Compiler(source, names, is_text).any(ast.parse(source, mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(f"{quoted(source)} is not an expression") from None
