"""YAML, TOML and JSON as flat tables, in which a nested key is written with dots."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from shardwise.inputs.settings import UNKNOWN, Setting, Source, Table
from shardwise.inputs.yaml_nodes import yaml_documents
from shardwise.inputs.yaml_values import entries_of, is_mapping, value_of

_YAML_KEY = re.compile(r""" *["']?[\w./<-]+["']? *:(?:[ \t].*)?""")
_KEY = re.compile(r"""(?:^|[{,\[.])[ \t]*["']?([\w-]+)["']?[ \t]*(?=[:=\].])""")


def looks_like_yaml(text: str) -> bool:
    """Whether most of its first outermost lines are keys. A value may take any number of lines."""
    lines = [line for line in text.split("\n") if not re.match(r"\s*(?:[#%\]}]|-(?!-\w[\w-]*:)|$)", line)]
    margin = len(lines[0]) - len(lines[0].lstrip()) if lines else 0
    outermost = [line.rstrip() for line in lines if not line[: margin + 1].isspace()][:12]
    keys = sum(bool(_YAML_KEY.fullmatch(line)) for line in outermost)
    writes_a_file = any(re.match(r"(?:cat|tee) .*<<", line) for line in outermost)
    return not text.startswith("#!") and not writes_a_file and keys > len(outermost) / 2


def _yaml_settings(file: str, node: yaml.Node, prefix: str = "") -> Iterator[tuple[str, Setting]]:
    """The mappings in a list all take the list's name."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    for mapping in filter(is_mapping, items):
        for key, (key_node, held) in entries_of(mapping).items():
            if is_mapping(held) or (isinstance(held, yaml.SequenceNode) and any(map(is_mapping, held.value))):
                yield from _yaml_settings(file, held, f"{prefix}{key}.")
            else:
                source = Source(file, key_node.start_mark.line + 1)
                yield prefix + key, Setting(value_of(held), source, prefix + key)


def yaml_tables(file: str, text: str) -> tuple[Table, Table]:
    """The keys that have a value, and those that are null.

    Where a file's documents, or the items of a list, disagree on a key, its value is unknown.
    """
    table: Table = {}
    nulls: Table = {}
    for root in yaml_documents(file, text):
        for name, setting in _yaml_settings(file, root):
            if setting.value is None:
                nulls[name] = setting
            elif table.setdefault(name, setting).value != setting.value:
                table[name] = table[name]._replace(value=UNKNOWN)
    return table, nulls


def yaml_table(file: str, text: str) -> Table:
    return yaml_tables(file, text)[0]


def leaves(content: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*path, key))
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
    for path, value in leaves(content):
        at = 0
        for key in path:
            at = next((place for place in places.get(key, [])[:200] if place >= at), at)
        name = ".".join(path)
        table[name] = Setting(value, Source(file, first_line + at), name)
    return table
