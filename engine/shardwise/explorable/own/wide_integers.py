"""Makes NumPy's default integers 64 bits wide in an author's code, as they are in the build.

The page's NumPy is built for 32 bits, and its integers wrap in silence. No setting changes that. So as the
author's files are imported, each expression that could make such an integer is put inside `widened`.
"""

import ast
import builtins
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, cast

import numpy as np

# By a dtype's character, which tells C's long, the default, from its int of the same size.
_WIDER = {"l": "q", "L": "Q"}
_SPELLINGS = {"int": "q", "uint": "Q", "int32": "i", "uint32": "I", "i4": "i", "u4": "I"}
_ACCUMULATING = {"sum", "prod", "cumsum", "cumprod", "nansum", "nanprod", "trace"}
_PLAIN = {float, int, str, list, tuple}  # These are told at once, as they pass in every loop.
_NUMPYS = (np.ndarray, np.generic, np.ufunc, type(np.sum), type)


def _wider(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names and (fields := [(name, _wider(dtype[name])) for name in dtype.names]):
        return dtype if all(dtype[name] is wide for name, wide in fields) else np.dtype(fields)
    return np.dtype(_WIDER[dtype.char]) if dtype.char in _WIDER else dtype


def widened(value: Any) -> Any:
    if type(value) in _PLAIN or not isinstance(value, _NUMPYS):
        return value
    if isinstance(value, type):
        return np.int64 if value is np.long else np.uint64 if value is np.ulong else value
    if callable(value):
        return _Function(value)
    return value if (dtype := _wider(value.dtype)) is value.dtype else value.astype(dtype)


def narrow(value: Any) -> Any:
    """A type of 32 bits that the author names is given as C's int, which is never widened."""
    return np.intc if value is np.int32 else np.uintc if value is np.uint32 else value


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is list or isinstance(value, tuple):
        return getattr(value, "_make", type(value))([_each(change, item) for item in value])
    return change(value)


def _as_int64(value: Any) -> Any:
    if type(value) is range:
        return np.arange(value.start, value.stop, value.step, dtype=np.int64)
    return np.int64(value) if type(value) is int else value


def _needs_pythons_integers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return bool(value.dtype == object)
    is_huge = type(value) is int and value.bit_length() > 63
    return is_huge or value is object or (type(value) is str and value in ("O", "object"))


def _dtype(value: Any) -> Any:
    return _SPELLINGS.get(value.lstrip("<="), value) if type(value) is str else value


class _Function:
    """One of NumPy's. Its arguments are widened too, or it would overflow before it returned."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        function, name = self._function, getattr(self._function, "__name__", "")
        owner = getattr(function, "__self__", None)
        operands = [owner, *arguments] if isinstance(owner, np.ndarray) else [*arguments]
        given = [*operands, *keywords.values()]
        arrays = [one for one in given if isinstance(one, np.ndarray | np.generic) and one.dtype != bool]
        # Drawing at random does no arithmetic on its arguments, and some draws refuse 64 bits.
        is_left_alone = "random" in _home(function) or any(map(_needs_pythons_integers, _leaves(given)))

        def wide(value: Any) -> Any:
            if value is int:
                return np.int64
            # Beside an array, a lone int takes that array's type.
            return value if is_left_alone or (arrays and type(value) is int) else _each(_as_int64, value)

        if name in ("astype", "view"):
            arguments = tuple(map(_dtype, arguments))
        if "dtype" in keywords:
            keywords["dtype"] = _dtype(keywords["dtype"])
        elif name in _ACCUMULATING and len(operands) < 3 and arrays and arrays[0].dtype.kind in "iu":
            keywords["dtype"] = f"{arrays[0].dtype.kind}8"
        result = function(*map(wide, arguments), **{key: wide(value) for key, value in keywords.items()})
        return _each(widened, result)


def _home(function: Any) -> str:
    return getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__


def callee(function: Any) -> Any:
    is_numpys = type(function) is not _Function and _home(function).partition(".")[0] == "numpy"
    return _Function(function) if is_numpys else function


def _through(name: str, node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(f"__{name}__", ast.Load()), [node], []), node)


def _is_pythons(node: ast.expr) -> bool:
    """A name of `math`, or a built-in. One that NumPy has displaced is already inside `widened`."""
    match node:
        case ast.Attribute(ast.Name("math")):
            return True
    return isinstance(node, ast.Name) and hasattr(builtins, node.id)


class _Widening(ast.NodeTransformer):
    def __init__(self, tree: ast.AST) -> None:
        nodes = list(ast.walk(tree))
        imports = (node for node in nodes if isinstance(node, ast.ImportFrom) and "numpy" in str(node.module))
        self._imported = {alias.asname or alias.name for node in imports for alias in node.names}
        # These are not plain expressions, and must stay as they were written.
        fields = ("annotation", "returns", "pattern")
        self._kept = {getattr(node, field, None) for node in nodes for field in fields}

    def visit(self, node: ast.AST) -> Any:
        if node in self._kept or (isinstance(node, ast.Attribute) and _is_pythons(node)):
            return node
        match self.generic_visit(node):
            case (
                ast.BinOp(op=ast.Div())
                | ast.BinOp(ast.Constant(float()))
                | ast.BinOp(right=ast.Constant(float()))
            ):
                pass
            case ast.Call(func=function) as call if not _is_pythons(function):
                call.func = _through("callee", function)
            case ast.Name("int32" | "uint32", ast.Load()) | ast.Attribute(_, "int32" | "uint32", ast.Load()):
                return _through("narrow", cast(ast.expr, node))
            case ast.Name(id=name, ctx=ast.Load()) as found if not self._imported.isdisjoint((name, "*")):
                return _through("widened", found)
            case ast.BinOp() | ast.Attribute(ctx=ast.Load()) | ast.Subscript(ctx=ast.Load()) as found:
                return _through("widened", found)
            case ast.AugAssign(target=ast.Name(id=name) as target):
                again = ast.Assign(
                    [target], _through("widened", ast.copy_location(ast.Name(name, ast.Load()), node))
                )
                return [node, ast.copy_location(again, node)]
        return node


def widen_imports_from(root: str) -> None:
    """For the page's Python alone."""
    vars(builtins).update(__widened__=widened, __narrow__=narrow, __callee__=callee)

    def source_to_code(_: object, source: bytes, path: str, *__: object) -> Any:
        if not Path(path).is_relative_to(root):
            return compile(source, path, "exec", dont_inherit=True)
        tree = ast.parse(source, path)
        tree = ast.fix_missing_locations(_Widening(tree).visit(tree))
        return compile(tree, path, "exec", dont_inherit=True)

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment]
