"""Follows a Python file's syntax tree. A call of anything from outside the file is noted, never made."""

import ast
import warnings
from typing import Any

from shardwise.inputs.python.scope import Namespace
from shardwise.inputs.python.statements import Walk
from shardwise.inputs.python.values import Call, calls_in, copied, finished

__all__ = ["Call", "Module", "calls_in", "list_expression", "tree_of"]


def tree_of(text: str) -> ast.Module | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


class Module:
    """Raises `RecursionError` for a file that takes too long to follow."""

    def __init__(self, tree: ast.Module) -> None:
        self._walk, self._scope = Walk(), Namespace({"__name__": "recipes"})
        self._walk.block(tree.body, self._scope)
        self.names = {name: finished(value) for name, value in self._scope.names.items()}
        self.lines = self._scope.lines

    def result(self, function: ast.FunctionDef, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """As the first call after the file is imported, so that one recipe cannot change another."""
        copies: dict[int, Any] = {}
        self._scope.names = {name: copied(value, copies) for name, value in self.names.items()}
        self._walk.spend(len(copies))
        return finished(self._walk.called(function, arguments, keywords))


def list_expression(text: str) -> list[Any] | None:
    """Such as `[0]*3+[1]*58`."""
    tree = tree_of(f"value = {text[:20_000]}")
    try:
        value = Module(tree).names.get("value") if tree else None
    except RecursionError:
        return None
    return value if isinstance(value, list) else None
