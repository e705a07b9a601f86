"""Finds the imports in a module of Pyodide's standard library.

It reads lines, not a syntax tree, because the host's Python may be too old to parse that library.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_STRING_OR_COMMENT = re.compile(
    r"""\#[^\n]*
      | \"\"\"(?:[^"\\]+|\\[\s\S]|"(?!""))*+\"\"\" | '''(?:[^'\\]+|\\[\s\S]|'(?!''))*+'''
      | "(?:[^"\\\n]|\\[\s\S])*" | '(?:[^'\\\n]|\\[\s\S])*'""",
    re.VERBOSE,
)
_CONTINUED_IMPORT = re.compile(r"\bimport\s*\([^)]*\)|\\\n")
_STATEMENT = re.compile(r"(?:^|[:;]\s*)(?:from\s+(\.*)([\w.]*)\s+)?import\b([^;]+)")
_FUNCTION = re.compile(r"(?:async\s+)?def\s")
# A module's own command line and self-test run only when it is the main program.
_MAIN_PROGRAM = re.compile(r"if\s+__name__\s*==|def\s+_?(?:main|test|test_generator|parse_args)\(")


class Import(NamedTuple):
    module: str
    lazy: bool
    """Inside a function, so that importing the module does not run it."""


def _named(statement: re.Match[str], package: str) -> list[str]:
    dots, origin, listed = statement.groups()
    names = [item.split()[0] for item in re.split(r"[,()]", listed) if item.strip()]
    if dots is None:
        return names
    if dots:
        origin = f"{package.rsplit('.', len(dots) - 1)[0]}.{origin}".rstrip(".")
    return [origin, *(f"{origin}.{name}" for name in names)]


def imports_in(source: str, package: str) -> Iterator[Import]:
    """Every name that may be a module; `from a import b` gives both `a` and `a.b`."""
    code = _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else "''", source)
    code = _CONTINUED_IMPORT.sub(lambda found: re.sub(r"[\\\n]", " ", found[0]), code)
    function_indent: int | None = None
    in_main_program = False
    for line in code.split("\n"):
        text = line.lstrip()
        if not text or text[0] == ")":
            continue
        indent = len(line) - len(text)
        if indent == 0:
            in_main_program = bool(_MAIN_PROGRAM.match(text))
        if function_indent is None or indent <= function_indent:
            function_indent = indent if _FUNCTION.match(text) else None
        if "import" in text and not in_main_program:
            for statement in _STATEMENT.finditer(text):
                yield from (Import(name, function_indent is not None) for name in _named(statement, package))
