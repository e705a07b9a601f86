"""Expressions that use an author's module.

Nothing says beforehand whether one of its functions gives a number, text or something else, so that is
checked as the expression runs.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from shardwise.errors import quoted
from shardwise.explorable.explaining.term import Term
from shardwise.explorable.expression import Compiled, Compiler, Lookup, parse
from shardwise.explorable.formula import Formula
from shardwise.explorable.own.module import LoadedModule, OpaqueValue
from shardwise.explorable.own.running import Recipe
from shardwise.explorable.quantity import CodeError
from shardwise.explorable.scope import Scope
from shardwise.explorable.text import ANYTHING, Text, equality
from shardwise.explorable.variable import Variable

_GIVE_WHOLE_NUMBERS = ("round", "floor", "ceil", "trunc", "factorial", "comb", "perm", "gcd", "lcm")

# Gives a recipe, and the same as a formula shows it.
Part = Callable[[Lookup], tuple[Recipe, float]]


def _word(text: str) -> Term:
    return Term(0, "word", name=text)


def _is_traced(shown: float) -> bool:
    return isinstance(shown, Term) and (shown.op == "symbol" or any(map(_is_traced, shown.operands)))


class OwnCompiler(Compiler):
    def __init__(self, scope: Scope, source: str, module: LoadedModule) -> None:
        super().__init__(source, scope.names, scope.text_of, module.functions)  # type: ignore[arg-type]
        self._scope, self._module = scope, module
        self._counted: dict[str, bool] = {}

    def shown(self, node: ast.expr) -> tuple[Compiled, Text | None]:
        """For a value that the page shows, which must be a number or text."""
        compiled, text = self.any(node)
        if text is not ANYTHING:
            return compiled, text
        return self._checked(node, compiled, (int, float, str), "a number or text"), None

    def number(self, node: ast.expr) -> Compiled:
        compiled, text = self.any(node)
        if text is ANYTHING:
            return self._checked(node, compiled, (int, float), "a number")
        if text:
            raise self.refuse(node, "is text, where a number is needed")
        return compiled

    def any(self, node: ast.expr) -> tuple[Compiled, Text | None]:
        if self._is_the_modules(node):
            return self._worked_out(self._part(node)), ANYTHING
        if isinstance(node, ast.IfExp):
            test, (yes, text), (no, other) = (
                self.number(node.test),
                self.any(node.body),
                self.any(node.orelse),
            )
            either = ANYTHING if ANYTHING in (text, other) else self.either(node, text, other)
            return (lambda get: yes(get) if test(get) else no(get)), either
        return super().any(node)

    def comparison(
        self, node: ast.expr, op: ast.cmpop, left: Text | None, right: Text | None
    ) -> Callable[[Any, Any], bool]:
        if ANYTHING not in (left, right):
            return super().comparison(node, op, left, right)
        compare, same_text = (
            super().comparison(node, op, None, None),
            equality(left or Text(), right or Text()),
        )

        def test(first: Any, second: Any) -> bool:
            if isinstance(first, int | float) and isinstance(second, int | float):
                return compare(first, second)
            if isinstance(first, str) and isinstance(second, str) and compare in (operator.eq, operator.ne):
                return compare(same_text(first, second), True)
            raise CodeError(
                f"{self._quoted(node)} needs two numbers, or text on both sides of == or !=", "", 0
            )

        return test

    def _quoted(self, node: ast.expr) -> str:
        return quoted(ast.get_source_segment(self.source, node))

    def _checked(self, node: ast.expr, compiled: Compiled, kinds: tuple[type, ...], wanted: str) -> Compiled:
        def checked(get: Lookup) -> Any:
            value = compiled(get)
            if isinstance(value, kinds):
                return value
            if isinstance(value, OpaqueValue):
                raise self._module.misfit(value.recipe, f"gave {value.kind}, where {wanted} is needed")
            raise CodeError(f"{self._quoted(node)} is text, where {wanted} is needed", "", 0)

        return checked

    def _is_the_modules(self, node: ast.expr) -> bool:
        """Whether this is a call of the module, or reaches into one of its values."""
        match node:
            case ast.Call(func=ast.Name(id=name)):
                return name in self._module.functions
            case ast.Call(func=function):
                return self._is_the_modules(function)
            case ast.Subscript(value=whole) | ast.Attribute(value=whole):
                return self._is_the_modules(whole) or self._holds_anything(whole)
        return False

    def _holds_anything(self, node: ast.expr) -> bool:
        name = ast.unparse(node)
        return name in self.names and self.text_of(name) is ANYTHING

    def _worked_out(self, part: Part) -> Compiled:
        def compiled(get: Lookup) -> Any:
            recipe, shown = part(get)
            value = self._module.value(recipe)
            if type(value) in (int, float) and isinstance(shown, Term) and _is_traced(shown):
                return Term(value, shown.op, shown.operands)
            return value

        return compiled

    def _part(self, node: ast.expr, annotation: str = "") -> Part:
        if not self._is_the_modules(node):
            return self._argument(node, annotation)
        if isinstance(node, ast.Call):
            return self._call(node)
        assert isinstance(node, ast.Subscript | ast.Attribute)
        whole = self._part(node.value)
        if isinstance(node, ast.Subscript):
            key = self._part(node.slice, "int")
            return lambda get: (["item", whole(get)[0], key(get)[0]], _word(ast.unparse(node)))
        if node.attr.startswith("_"):
            raise self.refuse(node, "is private, as its name starts with _")
        return lambda get: (["attribute", whole(get)[0], node.attr], _word(ast.unparse(node)))

    def _call(self, node: ast.Call) -> Part:
        name = ast.unparse(node.func)
        method = None if isinstance(node.func, ast.Name) else self._part(node.func)
        parameters = dict(self._module.functions.get(name, {}).get("parameters", ()))
        annotations = [*parameters.values(), *[""] * len(node.args)]
        arguments = [
            self._part(one, annotation) for one, annotation in zip(node.args, annotations, strict=False)
        ]
        if any(one.arg is None for one in node.keywords):
            raise self.refuse(node)
        keywords = {str(one.arg): self._part(one.value, parameters.get(one.arg, "")) for one in node.keywords}

        def part(get: Lookup) -> tuple[Recipe, float]:
            given = [argument(get) for argument in arguments]
            named = {key: argument(get) for key, argument in keywords.items()}
            recipe = [
                "call",
                method(get)[0] if method else ["name", name],
                [recipe for recipe, _ in given],
                {key: recipe for key, (recipe, _) in named.items()},
            ]
            return recipe, Term(0, name, tuple(shown for _, shown in (*given, *named.values())))

        return part

    def _argument(self, node: ast.expr, annotation: str) -> Part:
        """A page's numbers are all floats, but `range` and an index take only an int."""
        compiled, word = self.any(node)[0], _word(ast.unparse(node))
        counts = annotation == "int" or (annotation != "float" and self._counts(node))

        def part(get: Lookup) -> tuple[Recipe, float]:
            value = compiled(get)
            if isinstance(value, OpaqueValue):
                return value.recipe, word
            if isinstance(value, str | bool):
                return value, word
            number = float(value)
            return int(number) if counts and number.is_integer() and abs(number) < 2**53 else number, value

        return part

    def _counts(self, node: ast.expr) -> bool:
        """Whether this moves in whole steps. Then its type does not change as the reader drags."""
        match node:
            case ast.Constant(value=value):
                return isinstance(value, int)
            case ast.UnaryOp(operand=operand):
                return self._counts(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return not isinstance(op, ast.Div) and self._counts(left) and self._counts(right)
            case ast.IfExp(body=yes, orelse=no):
                return self._counts(yes) and self._counts(no)
            case ast.Call(func=ast.Name(id=name), args=arguments) if not self._is_the_modules(node):
                if name in ("min", "max", "abs"):
                    return all(map(self._counts, arguments))
                return name in _GIVE_WHOLE_NUMBERS
            case ast.Name() | ast.Attribute() if ast.unparse(node) in self.names:
                return self._name_counts(ast.unparse(node))
        return True

    def _name_counts(self, name: str) -> bool:
        definition = self._scope.definition(name)
        if isinstance(definition, Variable):
            return all(float(stop).is_integer() for stop in definition.stops)
        if isinstance(definition, Formula):
            if name not in self._counted:
                self._counted[name] = self._counts(parse(definition.source))
            return self._counted[name]
        return isinstance(self._module.constants.get(definition.name, {}).get("value"), int)


def compile_own(
    module: LoadedModule, scope: Scope, source: str, as_formula: bool
) -> tuple[Compiled, Text | None]:
    """A formula may hold any value, for another expression to pass on to the module."""
    compiler = OwnCompiler(scope, source, module)
    return compiler.any(parse(source)) if as_formula else compiler.shown(parse(source))


def meaning_of(module: LoadedModule, scope: Scope, source: str) -> str:
    """The docstring of the function that gives this value, or those of all that have a part in it."""
    if source in scope.names and isinstance(definition := scope.definition(source), Formula):
        source = definition.source
        if definition.meaning != definition.label:
            return f"{definition.meaning} {meaning_of(module, scope, source)}".strip()
    root = parse(source)
    calls = [node for node in ast.walk(root) if isinstance(node, ast.Call)]
    names = [ast.unparse(call.func) for call in calls]
    meanings: dict[str, str] = {name: module.functions.get(name, {}).get("meaning", "") for name in names}
    if calls and calls[0] is root and (own := meanings[names[0]]):
        return own
    return " ".join(f"{name}: {meaning}" for name, meaning in meanings.items() if meaning)
