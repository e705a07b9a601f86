"""The engine's files, and what they ask of Python's library."""

import ast
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

import shardwise
from shardwise.errors import InputError
from shardwise_site.runtime.packages import PACKAGES

PACKAGE = "shardwise"
ENGINE = Path(shardwise.__file__).parent
# What a page on any subject starts with.
CORE_PATHS = (
    "__init__.py",
    "errors.py",
    "notation.py",
    "explorable/",
    "inputs/__init__.py",
    "inputs/documents.py",
    "inputs/numbers.py",
)


OWN_PATH = "explorable/own/"  # what only a page on its author's subject needs


class OwnCode(NamedTuple):
    """An author's module. It stays source, since its errors and its docstrings are shown."""

    files: Mapping[str, bytes]  # with its neighbours and its data
    needs: "Needs"
    packages: tuple[str, ...] = ()


class Code(NamedTuple):
    """The Python that a site ships, by its path from a folder on the import path."""

    start: Mapping[str, bytes]
    late: Mapping[str, bytes] = {}  # a page fetches this only when it needs it
    own: OwnCode | None = None


def yaml_files() -> dict[str, bytes]:
    """The installed PyYAML, without the binding to its C library, which it does not need."""
    paths = sorted(Path(yaml.__file__).parent.glob("*.py"))
    return {f"yaml/{path.name}": path.read_bytes() for path in paths if path.name != "cyaml.py"}


def source_paths(folder: Path) -> dict[str, Path]:
    """The files in `folder` by their path from it, in order, without what Python and editors leave there."""

    def is_source(name: str) -> bool:
        return not name.startswith(".") and not name.endswith(("__pycache__", "~"))

    paths: dict[str, Path] = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = filter(is_source, folders)
        within = Path(parent).relative_to(folder)
        paths |= {(within / name).as_posix(): Path(parent, name) for name in files if is_source(name)}
    return dict(sorted(paths.items()))


def engine_files(folder: Path) -> dict[str, bytes]:
    """The modules and data of the package in `folder`, by their path from the package's parent."""
    return {f"{PACKAGE}/{name}": path.read_bytes() for name, path in source_paths(folder).items()}


def files_under(files: Mapping[str, bytes], paths: tuple[str, ...]) -> dict[str, bytes]:
    """Those of the engine's files that are at these paths within its package."""
    return {path: files[path] for path in files if path.removeprefix(f"{PACKAGE}/").startswith(paths)}


def without_own(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: files[path] for path in files if not path.startswith(f"{PACKAGE}/{OWN_PATH}")}


def core_code() -> Code:
    return Code(files_under(without_own(engine_files(ENGINE)), CORE_PATHS))


def _signature_types(tree: ast.AST) -> Iterator[tuple[ast.expr, bytes]]:
    """Each annotation of a parameter or a result, with the mark that comes before it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and node.annotation:
            yield node.annotation, b": "
        elif isinstance(node, ast.FunctionDef) and node.returns:
            yield node.returns, b" -> "


def without_signature_types(source: bytes) -> bytes:
    """Python 3.14 compiles a second function for each annotated one, and the page never calls it.

    Spaces take the annotations' place, so a traceback's line numbers still hold.
    """
    lines = [bytearray(line) for line in source.splitlines(keepends=True)]
    for annotation, mark in _signature_types(ast.parse(source)):
        line, start, end = lines[annotation.lineno - 1], annotation.col_offset, annotation.end_col_offset
        if end and annotation.end_lineno == annotation.lineno and line[:start].endswith(mark):
            line[start - len(mark) : end] = b" " * (end - start + len(mark))
    return b"".join(lines)


@dataclass
class Needs:
    modules: dict[str, str] = field(default_factory=dict)
    """Each module imported from outside the engine, with a file and line that import it."""
    members: set[str] = field(default_factory=set)
    """`a.b` for each `from a import b`, since b may be a module."""
    words: set[str] = field(default_factory=set)
    """Every string literal, attribute and imported name: these show which codecs and features it uses."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.modules | other.modules, self.members | other.members, self.words | other.words)


def _nodes_that_run(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        for_type_checkers = isinstance(node, ast.If) and _last_name(node.test) == "TYPE_CHECKING"
        pending += (
            node.orelse if for_type_checkers and isinstance(node, ast.If) else ast.iter_child_nodes(node)
        )


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def imported_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=str(module), level=0):
            return [module]
        case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
            return [module] if _last_name(function) in ("import_module", "__import__") else []
    return []


def needs_of(files: Mapping[str, bytes]) -> Needs:
    """What the engine imports anywhere, inside functions too."""
    needs = Needs()
    shipped = {path.partition("/")[0] for path in files}
    for path in (path for path in files if path.endswith(".py")):
        # Only a page on its author's subject can have a package such as NumPy.
        packages = shipped.union(PACKAGES) if path.startswith(f"{PACKAGE}/{OWN_PATH}") else shipped
        try:
            tree = ast.parse(files[path], path)
        except SyntaxError as error:
            raise InputError(f"{path}:{error.lineno}: {error.msg}") from error
        for node in _nodes_that_run(tree):
            for module in imported_by(node):
                if module.partition(".")[0] not in (*packages, ""):
                    needs.modules.setdefault(module, f"{path}:{getattr(node, 'lineno', 1)}")
            if not path.startswith(f"{PACKAGE}/"):
                continue  # PyYAML names base64, which would be taken for a codec.
            if isinstance(node, ast.ImportFrom) and not node.level:
                needs.words.update(str(node.module).split("."))
                needs.members |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.alias):
                needs.words.update(node.name.split("."))
            elif isinstance(node, ast.Attribute):
                needs.words.add(node.attr)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                needs.words.add(node.value)
    return needs
