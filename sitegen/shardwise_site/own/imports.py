"""What an author's files import, so that the page has it, or the build stops at the line."""

import ast
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shardwise.errors import quoted
from shardwise_site.place import Place
from shardwise_site.runtime.engine import Needs, imported_by
from shardwise_site.runtime.packages import PACKAGES
from shardwise_site.runtime.trim import words_that_matter

_NEVER_TRUE = ("__name__ == '__main__'", "'__main__' == __name__", "TYPE_CHECKING", "typing.TYPE_CHECKING")
_CATCH_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_NO_DATE = "the build's date is not the reader's; write the date out, or make it a variable"


class Imports(NamedTuple):
    needs: Needs  # of the standard library
    unpublished: dict[str, Place]  # the neighbours that a line imports, though the build never ran it


def _catches_import_errors(handler: ast.ExceptHandler) -> bool:
    names = (node.id for node in ast.walk(handler.type or handler) if isinstance(node, ast.Name))
    return handler.type is None or not _CATCH_IMPORT_ERRORS.isdisjoint(names)


def _nodes(tree: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Each node that may run in the page, and whether the code goes on if an import there fails."""
    pending = [(tree, False)]
    while pending:
        yield (found := pending.pop())
        node, is_optional = found
        never_runs = isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE
        children = (
            node.orelse if never_runs and isinstance(node, ast.If) else list(ast.iter_child_nodes(node))
        )
        tried = (
            node.body if isinstance(node, ast.Try) and any(map(_catches_import_errors, node.handlers)) else []
        )
        pending += [(child, is_optional or child in tried) for child in reversed(children)]


def _refusal(name: str) -> str:
    if name in PACKAGES:
        return f"to import {name}, add “packages: [{name}]” to the page's front matter"
    return (
        f"the page's Python has no module {quoted(name)}; a module can import its neighbours, "
        f"the standard library and {', '.join(PACKAGES)}"
    )


def _is_a_date(node: ast.expr) -> bool:
    return ast.unparse(node).rpartition(".")[2] in ("date", "datetime", "dt")


def _readers_own(node: ast.AST) -> str | None:
    """Why this call would give a reader another answer. Running it again cannot show that."""
    match node:
        case ast.Call(func=ast.Attribute(owner, "today" | "now" | "utcnow")) if _is_a_date(owner):
            return _NO_DATE
        case ast.Call(args=[ast.Constant("today" | "now"), *_]) if "datetime64" in ast.unparse(node.func):
            return _NO_DATE
        case ast.Call(func=ast.Attribute(attr="setlocale") | ast.Name(id="setlocale")):
            return "the page's Python has no locales; format with f-strings, as in f'{x:,.2f}'"
    return None


def imports_of(files: Mapping[str, bytes], folder: Path, module: str, packages: Collection[str]) -> Imports:
    """`files` and `module` are paths within `folder`."""
    imports, words = Imports(Needs(), {}), set[str]()
    home = folder / PurePosixPath(module).parent
    published = {part.removesuffix(".py") for path in files for part in PurePosixPath(path).parts}
    for path in (path for path in files if path.endswith(".py")):
        try:
            tree = ast.parse(files[path])
        except (SyntaxError, ValueError) as error:
            raise Place(folder / path, getattr(error, "lineno", None) or 1).error(error.args[0]) from None
        for node, is_optional in _nodes(tree):
            place = Place(folder / path, getattr(node, "lineno", 1))
            if reason := _readers_own(node):
                raise place.error(reason)
            words |= {
                word
                for field in ("attr", "name", "value")
                if isinstance(word := getattr(node, field, 0), str)
            }
            for imported in imported_by(node):
                name = imported.partition(".")[0]
                neighbour = home / f"{name}.py"
                if name in sys.stdlib_module_names:
                    if neighbour.is_file() and neighbour != place.file:
                        raise place.error(
                            f"{name} is a module of the standard library; rename your {name}.py"
                        )
                    members = node.names if isinstance(node, ast.ImportFrom) else []
                    imports.needs.members |= {imported, *(f"{imported}.{one.name}" for one in members)}
                    if not is_optional:
                        imports.needs.modules.setdefault(imported, str(place))
                elif not name or name in published or name in packages:
                    continue
                elif neighbour.is_file() or any((home / name).glob("*.py")):
                    imports.unpublished.setdefault(name, place)
                elif not is_optional:
                    raise place.error(_refusal(name))
    imports.needs.words |= words_that_matter(words)
    return imports
