"""Joins ES modules into one classic script, since a page opened from disk cannot import modules.

It takes named imports by relative path, `export { … }`, and `export` before `const`, `function` or `class`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from shardwise.errors import InputError, unknown_name

_NAME = r"[A-Za-z_$][\w$]*"
_IMPORT = re.compile(r"""import\s*\{([^}]*)\}\s*from\s*(["'])([^"'\n]*)\2[ \t]*;?""")
_EXPORT_LIST = re.compile(r"export\s*\{([^}]*)\}(?!\s*from\b)[ \t]*;?")
_EXPORT_DECLARATION = re.compile(rf"export\s+(?=(?:const|class|(?:async\s+)?function\b\s*\*?)\s*({_NAME}))")
_BINDING = re.compile(rf"({_NAME})(?:\s+as\s+({_NAME}))?")
# Not a key named `import`, and not `import(url)` of a computed address, which a classic script can do.
_MODULE_SYNTAX = re.compile(
    r"(?<![\w$.])(?:import|export)(?![\w$]|\s*:|\(\w)|^(?:(?:const|let) [^=\n]+= )?await\b", re.MULTILINE
)
_SUPPORTED = (
    'the bundler takes only `import { … } from "./…"`, `export { … }` and `export const|function|class`, '
    "and no top-level await"
)

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*[\s\S]*?\*/)
      | (?P<string>"(?:\\[\s\S]|[^"\\\n])*"|'(?:\\[\s\S]|[^'\\\n])*')
      | (?P<space>\s+) | [\w$]+ | \+\+ | -- | .""",
    re.VERBOSE,
)
_TEMPLATE_TEXT = re.compile(r"[`}](?:\\[\s\S]|\$(?!\{)|[^`\\$])*(?:`|\$\{)")
_REGEX = re.compile(r"/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\[\n])+/")
_BEFORE_REGEX = {*"(,=:[!&|?{;+-*%<>~^", "", "return", "typeof", "case", "of", "in", "else", "yield"}


def _code_only(source: str) -> str:
    """The source with comments and literals blanked, so that their words are not taken for statements."""
    pieces: list[str] = []
    open_braces: list[str] = []
    position, previous = 0, ""
    while token := _TOKEN.match(source, position):
        text, blank = token[0], token.lastgroup is not None
        closed = open_braces.pop() if text == "}" and open_braces else ""
        if (text == "`" or closed == "${") and (literal := _TEMPLATE_TEXT.match(source, position)):
            text, blank = literal[0], True
            previous = "`" if text.endswith("`") else "{"
            open_braces += [] if text.endswith("`") else ["${"]
        elif text == "/" and previous in _BEFORE_REGEX and (literal := _REGEX.match(source, position)):
            text, blank, previous = literal[0], True, "/"
        elif token.lastgroup not in ("comment", "space"):
            previous = text
            open_braces += ["{"] if text == "{" else []
        pieces.append(re.sub(r"[^\n]", " ", text) if blank else text)
        position += len(text)
    return "".join(pieces)


def _bindings(listed: str, where: str) -> list[tuple[str, str]]:
    """`a, b as c` as [(a, a), (b, c)]."""
    matches = [_BINDING.fullmatch(item.strip()) for item in listed.split(",") if item.strip()]
    if not all(matches):
        raise InputError(f"{where}: {_SUPPORTED}")
    return [(match[1], match[2] or match[1]) for match in matches if match]


@dataclass(frozen=True)
class _LinkedModule:
    variable: str
    exports: dict[str, str]
    script: str


class _Linker:
    def __init__(self) -> None:
        self.modules: dict[Path, _LinkedModule] = {}
        self._importing: list[Path] = []

    def link(self, path: Path, where: str) -> _LinkedModule:
        if path in self._importing:
            cycle = [*self._importing[self._importing.index(path) :], path]
            raise InputError(f"{where}: circular import: {' → '.join(step.name for step in cycle)}")
        if path not in self.modules:
            if not path.is_file():
                raise InputError(f"{where}: there is no module {path}")
            self._importing.append(path)
            self.modules[path] = self._convert(path)
            self._importing.pop()
        return self.modules[path]

    def _convert(self, path: Path) -> _LinkedModule:
        source = path.read_text(encoding="utf-8-sig")
        code = _code_only(source)
        imports: list[str] = []
        exports: dict[str, str] = {}
        body: list[str] = []
        position = 0
        for keyword in _MODULE_SYNTAX.finditer(code):
            start = keyword.start()
            line = code.count("\n", 0, start) + 1
            where = f"{path}:{line}"
            # The names are read from the blanked code, and the path, a literal, from the source.
            names_end = code.find("}", start) + 1
            statement: re.Match[str] | None
            if statement := _IMPORT.match(code[:names_end] + source[names_end:], start):
                imports.append(self._import(path, statement[3], _bindings(statement[1], where), where))
            elif statement := _EXPORT_LIST.match(code, start):
                exports |= {public: local for local, public in _bindings(statement[1], where)}
            elif statement := _EXPORT_DECLARATION.match(code, start):
                exports[statement[1]] = statement[1]
            else:
                raise InputError(f"{where}: {_SUPPORTED}")
            body.append(source[position:start])
            position = statement.end()
        variable = f"$module{len(self.modules)}"
        lines = [
            f"// {path.name}",
            f"const {variable} = (() => {{",
            *imports,
            "".join([*body, source[position:]]).strip(),
            f"return {_object(exports)};",
            "})();",
        ]
        return _LinkedModule(variable, exports, "\n".join(lines))

    def _import(self, importer: Path, target: str, names: list[tuple[str, str]], where: str) -> str:
        if not target.startswith(("./", "../")):
            raise InputError(f"{where}: “{target}” is not a relative path")
        module = self.link((importer.parent / target).resolve(), where)
        for name, _ in names:
            if name not in module.exports:
                raise InputError(f"{where}: in {target}, {unknown_name('export', name, module.exports)}")
        return "\n".join(f"const {local} = {module.variable}.{name};" for name, local in names)


def _object(members: dict[str, str]) -> str:
    listed = (key if key == value else f"{key}: {value}" for key, value in members.items())
    return f"{{ {', '.join(listed)} }}"


def bundle(entry: Path) -> str:
    """`entry` and all that it imports, each module in a scope of its own. Safe inside a <script> element."""
    linker = _Linker()
    linker.link(entry.resolve(), str(entry))
    modules = "\n\n".join(module.script for module in linker.modules.values())
    script = f'(() => {{\n"use strict";\n\n{modules}\n}})();\n'
    return re.sub(r"<(?=/script|!--)", r"\\x3C", script, flags=re.IGNORECASE)
