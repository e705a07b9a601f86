"""YAML, TOML and JSON as flat tables, in which a nested key is written with dots."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from shardwise.reading.settings import UNKNOWN, Setting, Table, shown, source_of

_YAML_KEY = re.compile(r"""( *)(- +)?["']?([\w./-]+)["']? *:(?:[ \t]+(.*))?""")
_YAML_VALUE = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s#]#*|\s(?!#))*""")
_ENVIRONMENT = re.compile(r"\$\{(?:oc\.env:)?[A-Z_][A-Z0-9_]*[:,]-?([^{}]*)\}")
_KEY = re.compile(r"""(?:^|[{,\[.])[ \t]*["']?([\w-]+)["']?[ \t]*(?=[:=\].])""")


def setting_at(file: str, line: int, text: str, name: str, value: Any) -> Setting:
    return Setting(value, source_of(file, line, text), shown(f"{name.rpartition('overrides.')[2]}={value}"))


def _scalar(text: str) -> Any:
    text = _ENVIRONMENT.sub(r"\1", re.sub(r"^&\S+\s*", "", text.strip()))
    if text.startswith("[") and text.endswith("]"):
        return [item.strip(" \"'") for item in text[1:-1].split(",") if item.strip()]
    if "$" in text or text.startswith("*"):
        return UNKNOWN
    return None if text in ("null", "Null", "~", "None") else text.strip("\"'")


def _uncommented(text: str) -> str:
    found = _YAML_VALUE.match(text)
    return found[0].strip() if found and not text.startswith("#") else ""


def looks_like_yaml(text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith(("#", "-"))][
        :12
    ]
    keys = sum(bool(_YAML_KEY.fullmatch(line)) for line in lines)
    return not text.startswith("#!") and keys > len(lines) / 2


def yaml_table(file: str, text: str) -> Table:
    """Block mappings, lists of scalars and one-line flow collections. `${NAME:default}` takes its default."""
    table: Table = {}
    parents: list[tuple[int, str]] = []
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        if found := _YAML_KEY.fullmatch(line.rstrip()):
            indent, value = len(found[1]) + len(found[2] or ""), _uncommented(found[4] or "")
            parents = [*(parent for parent in parents[:32] if parent[0] < indent), (indent, found[3])]
            name = ".".join(key for _, key in parents)
            pairs = re.findall(r"""\b(\w+)["']?: +([^,{}]+)""", value) if value.startswith("{") else []
            for key, item in [(f"{name}.{key}", item) for key, item in pairs] or [(name, value)]:
                if item and _scalar(item) is not None:
                    table[key] = setting_at(file, number, line, key, _scalar(item))
        elif line.lstrip().startswith("- ") and parents:
            name, item = ".".join(key for _, key in parents), _scalar(_uncommented(line.lstrip()[2:]))
            held = table.setdefault(name, setting_at(file, number, line, name, [])).value
            if isinstance(held, list):
                held.append(item)
    return table


def _leaves(content: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*path, key))
        elif value is not None:
            yield (*path, key), value


def parsed_table(file: str, text: str, content: Mapping[str, Any], first_line: int = 1) -> Table:
    """The parsers keep no lines, so each key is looked for after the key that holds it."""
    lines = text.split("\n")
    places: dict[str, list[int]] = {}
    for at, line in enumerate(lines):
        for key in [] if line.lstrip().startswith("#") else _KEY.findall(line):
            places.setdefault(key, []).append(at)
    table = {}
    for path, value in _leaves(content):
        at = 0
        for key in path:
            at = next((place for place in places.get(key, [])[:200] if place >= at), at)
        name = ".".join(path)
        table[name] = setting_at(file, first_line + at, lines[at], name, value)
    return table
