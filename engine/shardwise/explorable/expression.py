"""Expressions: a small subset of Python's syntax, turned into closures and never passed to `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from shardwise import notation
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.explaining.term import call
from shardwise.explorable.functions import ARGUMENTS, FUNCTIONS
from shardwise.explorable.plurals import plural_of
from shardwise.explorable.quantity import NotApplicable, Value
from shardwise.explorable.text import Text, equality

Lookup = Callable[[str], Value]
Compiled = Callable[[Lookup], Any]
Functions = Mapping[str, Callable[..., float]]

_MAX_LENGTH = 500
_COMMON_MISTAKES = (
    (r"(?<![\w.])[\d.]+ ?[kKMGTP]i?B\b", "write a size in bytes, as 80e9, or name it under `formulas`"),
    (
        r"(?<![\w.])[\d.]+ ?[kKMBGT]\b|\$|\d%(?! ?[\w(])",
        "write numbers bare, as 4e6, 0.4 or 2.5, and products with *",
    ),
    (r"[×·÷−–≤≥≠]", "write the signs * / - <= >= !="),
    (r"[‘’“”]", "write text between straight quotes"),
    (r"\d,\d{3}\b", "write a number without commas, as 1024"),
    (r"(?<![=!<>])=(?!=)", "write == to compare"),
    (r"&&|\|\||!(?!=)", "write and, or, not"),
    (r"(?<![\w.])[\d.]++(?![eE][+-]?\d) ?(?!(if|else|and|or)\b)[^\W\d]", "write a product with *, as 2 * L"),
)
_PYTHONS_OWN = {"int": "floor, round or trunc", "float": "the number as it is", "ln": "log", "sum": "+"}


def _power(base: float, exponent: float) -> Any:
    math.pow(base, exponent)  # raises where ** would give a complex number
    return base**exponent


_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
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


def _chain(sides: list[Compiled], tests: list[Callable[[Any, Any], bool]], get: Lookup) -> bool:
    """a < b < c, with b worked out once: twice would double the time at each level of nesting."""
    left = sides[0](get)
    for test, side in zip(tests, sides[1:], strict=True):
        right = side(get)
        if not test(left, right):
            return False
        left = right
    return True


class Compiler:
    """`any` returns the closure and the text that it can give, if any, so that a mix-up fails the build."""

    def __init__(
        self, source: str, names: Collection[str], text_of: Callable[[str], Text | None], functions: Functions
    ) -> None:
        self.source, self.names, self.text_of, self.functions = source, names, text_of, functions

    def refuse(self, node: ast.AST, why: str = "is not allowed in an expression") -> InputError:
        return InputError(f"{quoted(ast.get_source_segment(self.source, node))} {why}")

    def number(self, node: ast.expr) -> Compiled:
        compiled, text = self.any(node)
        if text:
            raise self.refuse(node, "is text, where a number is needed")
        return compiled

    def any(self, node: ast.expr) -> tuple[Compiled, Text | None]:
        match node:
            case ast.Constant(value=str() | int() | float() as literal):
                value = literal if isinstance(literal, str | bool) else float(literal)
                return (lambda _: value), Text(written=frozenset([value])) if isinstance(value, str) else None
            case ast.Name() | ast.Attribute():
                name = self.dotted(node)
                if name not in self.names:
                    if name in self.functions or name in FUNCTIONS:
                        raise self.refuse(node, f"is a function, so call it, as in {name}(…)")
                    raise unknown_name("name", name, self.names)
                return (lambda get: get(name)), self.text_of(name)
            case ast.IfExp():
                test, (yes, text) = self.number(node.test), self.any(node.body)
                no, other_text = self.any(node.orelse)
                return (lambda get: yes(get) if test(get) else no(get)), self.either(node, text, other_text)
            case ast.Call(func=ast.Name(id=function), keywords=[]):
                gives_text = function in ("why", "plural") and function not in self.functions
                return self.call(node, function), Text(is_open=True) if gives_text else None
            case ast.Call(func=ast.Attribute(value=ast.Name(id="math" | "np"), attr=function)):
                raise self.refuse(node, f"names a module; write {function}(…) alone")
            case ast.Call(func=ast.Constant() | ast.BinOp()):
                raise self.refuse(node, "lacks a sign; write a product with *, as 2 * (a + b)")
        return self.operation(node), None

    def either(self, node: ast.expr, text: Text | None, other: Text | None) -> Text | None:
        if bool(text) != bool(other):
            raise self.refuse(node, "gives text in one case and a number in the other")
        return text.union(other) if text and other else None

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
                return lambda get: apply(_as_float(left(get)), right(get))
            case ast.UnaryOp(op=ast.USub()):
                operand = self.number(node.operand)
                return lambda get: -1 * operand(get)
            case ast.UnaryOp(op=ast.Not()):
                operand = self.number(node.operand)
                return lambda get: not operand(get)
            case ast.BoolOp(op=op):
                parts = [self.number(part) for part in node.values]
                join = all if isinstance(op, ast.And) else any
                return lambda get: join(part(get) for part in parts)
            case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                raise self.refuse(node, "uses in; write a == b or a == c")
            case ast.Compare():
                typed = [self.any(side) for side in (node.left, *node.comparators)]
                sides, texts = [side for side, _ in typed], pairwise(text for _, text in typed)
                tests = [self.comparison(node, op, *pair) for op, pair in zip(node.ops, texts, strict=True)]
                return lambda get: _chain(sides, tests, get)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.number(node.operand)
            case ast.BinOp(op=ast.FloorDiv()):
                raise self.refuse(node, "uses //; write floor(a / b)")
            case ast.Tuple():
                raise self.refuse(node, "has a stray comma; write a number as 1000 or 1e3")
            case ast.BinOp(op=ast.BitXor()):
                raise self.refuse(node, "uses ^; write ** for a power")
        raise self.refuse(node)

    def comparison(
        self, node: ast.expr, op: ast.cmpop, left: Text | None, right: Text | None
    ) -> Callable[[Any, Any], bool]:
        if type(op) not in _COMPARISONS:
            raise self.refuse(node)
        if not left and not right:
            return _COMPARISONS[type(op)]
        if not left or not right:
            raise self.refuse(node, "compares text with a number")
        if not isinstance(op, ast.Eq | ast.NotEq):
            raise self.refuse(node, "puts text in order; text can only be compared with == or !=")
        same = equality(left, right)
        return same if isinstance(op, ast.Eq) else lambda first, second: not same(first, second)

    def call(self, node: ast.Call, name: str) -> Compiled:
        if name in self.functions:
            function, operands = self.functions[name], [self.number(operand) for operand in node.args]
            return lambda get: call(function, *(operand(get) for operand in operands))
        if name in _PYTHONS_OWN:
            raise self.refuse(node, f"calls {name}, which expressions lack; write {_PYTHONS_OWN[name]}")
        if name not in (known := (*self.functions, *FUNCTIONS, "defined", "why", "plural")):
            if name in self.names:
                raise self.refuse(node, f"calls {name}, which is a value; write a product with *")
            raise unknown_name("function", name, known)
        fewest, most = ARGUMENTS.get(name, (1, 1))
        if not fewest <= len(node.args) <= most:
            words = {1: "one", 2: "two", 3: "three", math.inf: "more"}
            counts = " or ".join(dict.fromkeys((words[fewest], words[most])))
            raise self.refuse(node, f"needs {counts} argument{'' if most == 1 else 's'}")
        if name == "plural":
            return self.plural(node)
        if name in ("why", "defined"):
            tried = self.any(node.args[0])[0]
            return lambda get: _reason(tried, get) if name == "why" else not _reason(tried, get)
        arguments = [self.number(argument) for argument in node.args]
        return lambda get: call(FUNCTIONS[name], *(argument(get) for argument in arguments))

    def plural(self, node: ast.Call) -> Compiled:
        """The word agrees with the count as it is shown, so 1.001 takes the singular."""
        count, typed = self.number(node.args[0]), [self.any(word) for word in node.args[1:]]
        if not all(text for _, text in typed):
            raise self.refuse(node, "needs its words in quotes, as in plural(n, 'foot', 'feet')")
        one, *many = [word for word, _ in typed]

        def agreeing(get: Lookup) -> Any:
            if notation.count(abs(count(get))) == "1":
                return one(get)
            return many[0](get) if many else plural_of(str(one(get)))

        return agreeing


def _as_float(value: float) -> float:
    """Whole numbers would let a power grow without bound, where floats overflow at once."""
    return value if isinstance(value, float) else float(value)


def parse(source: str) -> ast.expr:
    if len(source) > _MAX_LENGTH:
        raise InputError(f"the expression {quoted(source)} is longer than {_MAX_LENGTH} characters")
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        advice = next((f"; {text}" for pattern, text in _COMMON_MISTAKES if re.search(pattern, source)), "")
        raise InputError(f"{quoted(source)} is not an expression{advice}") from None


def _is_dotted(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_dotted(node.value))


def names_in(source: str) -> list[str]:
    """The names that an expression reads, from left to right."""
    compiler, found = Compiler(source, (), lambda _: None, {}), []
    pending: list[ast.AST] = [parse(source)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute) and _is_dotted(node):
            found.append((node.col_offset, compiler.dotted(node)))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            pending += [*node.args, *node.keywords]
        else:
            pending += ast.iter_child_nodes(node)
    return list(dict.fromkeys(name for _, name in sorted(found)))


@contextmanager
def within_limits(source: str) -> Iterator[None]:
    """Turns a limit that is passed while the source is compiled into an `InputError`."""
    try:
        yield
    except OverflowError:
        raise InputError(f"{quoted(source)} holds a number that is too large") from None
    except RecursionError:
        raise InputError(f"{quoted(source)} is nested too deep; name its parts under `formulas`") from None
