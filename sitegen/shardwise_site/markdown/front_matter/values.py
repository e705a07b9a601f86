"""Front matter's YAML as plain values, with the line of each key."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import yaml

from shardwise.errors import quoted
from shardwise.inputs.yaml_nodes import yaml_fault
from shardwise_site.markdown import limits
from shardwise_site.place import Place, PlacedError

Keys = tuple[str, ...]

_NULLS = ("~", "null", "Null", "NULL")
_TIGHT_COMMENT = re.compile(r"[ \t]++(#[^\s#]\S*+)")
_UNSPACED_KEY = re.compile(r" *+(\w++:)[^\s/:]")
_QUOTE_IT = "put the value in quotes"


@dataclass(frozen=True)
class FrontMatter:
    """Every value is text, a list or a table, so `4e6`, `no` and `1f1b` reach the engine as written."""

    start: Place
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[Keys, Place] = field(default_factory=dict)

    def place(self, *keys: str) -> Place:
        """Where a nested key stands, or else the nearest key around it."""
        while keys and keys not in self.places:
            keys = keys[:-1]
        return self.places.get(keys, self.start)


class _Loader(yaml.BaseLoader):
    """Stops at the limit on values before the rest is parsed."""

    nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.nodes += 1
        limits.MATTER_VALUES.check(self.nodes)
        return super().compose_node(parent, index)


class _Reader:
    """Turns PyYAML's nodes into values. An alias counts toward the limits each time that it is used."""

    def __init__(self, source: str, start: Place, own_keys: Collection[str]) -> None:
        self.source, self.start, self.own_keys = source, start, own_keys
        self.places: dict[Keys, Place] = {}
        self.nodes = self.characters = 0

    def place(self, node: yaml.Node) -> Place:
        return self.start.below(node.start_mark.line)

    def value(self, node: yaml.Node, keys: Keys = ()) -> Any:
        self.nodes += 1
        limits.MATTER_VALUES.check(self.nodes)
        limits.MATTER_NESTING.check(len(keys))
        if isinstance(node, yaml.MappingNode):
            return self.table(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*keys, str(at))) for at, item in enumerate(node.value)]
        self.characters += len(node.value)
        limits.MATTER_CHARACTERS.check(self.characters)
        return node.value

    def table(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        table: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key, place = str(self.value(key_node, (*keys, ""))), self.place(key_node)
            path = (*keys, key)
            value, is_own = self.value(value_node, path), path[0] in self.own_keys
            self.places.setdefault(path, place)
            if is_own and isinstance(value_node, yaml.ScalarNode) and not value_node.style:
                self.check_unquoted(key_node, value_node, path)
                if value in _NULLS and not keys and key != "page":
                    value = ""
            if key == "<<" and not isinstance(value, str):
                for part in value if isinstance(value, list) else [value]:
                    merged = (part if isinstance(part, dict) else {}) | merged
                continue
            if key in table:
                cause = f"{quoted(key)} is given twice, here and on line {lines[key]}; keep only one"
                if is_own and table[key] and table[key] != value:
                    raise place.error(cause)
                place.warn(cause)
            # A table such as `default: &default` is there only for its aliases, so its key is no misspelling.
            is_anchored = isinstance(value, dict) and self.source[value_node.start_mark.index] == "&"
            if keys or is_own or not is_anchored:
                table[key], lines[key] = value, place.line
        return merged | table

    def check_unquoted(self, key: yaml.Node, value: yaml.Node, path: Keys) -> None:
        """Without quotes, YAML may take a part of a value for something else."""
        written = self.source[value.start_mark.index : value.end_mark.index]
        if not written and ":" not in self.source[key.end_mark.index : value.end_mark.index]:
            raise self.place(key).error(
                f"{quoted(path[-1])} has no value; a name needs a colon and a space after it, "
                "and between braces a value that holds a comma needs quotes"
            )
        comment = _TIGHT_COMMENT.match(self.source, value.end_mark.index)
        if comment and (path[0] == path[-1] != "page" or comment[1][1].isdigit()):
            self.place(value).warn(f"YAML drops {quoted(comment[1])} from this value; {_QUOTE_IT}")
        mark = re.match(r"![^!\s]+|&(\S+)", written)
        if mark and f"*{mark[1]}" not in self.source:
            self.place(value).warn(f"YAML drops {quoted(mark[0])} from this value; {_QUOTE_IT}")


def _titles_as_written(source: str, text_keys: Collection[str]) -> str:
    """Quotes each one-line title, label or the like that YAML cannot read, such as `Run 2: bigger`."""
    title = re.compile(rf"^({'|'.join(text_keys)}): ++(\S.{{0,999}}+)$(?!\n[ \t]+\S)", re.MULTILINE)

    def readable(line: re.Match[str]) -> str:
        try:
            if not line[2].startswith("*"):
                list(yaml.parse(line[0], Loader=yaml.BaseLoader))
                return line[0]
            if f"&{line[2][1:].strip()}" in source:
                return line[0]
        except yaml.YAMLError:
            # In quotes that were meant as such, a backslash or an apostrophe is the fault.
            if re.fullmatch(r"""(["'])(?:.*\1|(?!.*\1).*)""", line[2].strip()):
                return line[0]
        return f"{line[1]}: {json.dumps(line[2].strip(), ensure_ascii=False)}"

    return title.sub(readable, source, count=len(text_keys))


def _explained(error: yaml.YAMLError, source: str, start: Place) -> PlacedError:
    line, remedy = yaml_fault(error, source)
    above = source.split("\n")[: line - 1]
    # YAML takes `title:Mine` for a word that runs on, and so fails only on the next line.
    if above and (unspaced := _UNSPACED_KEY.match(above[-1])):
        line, remedy = line - 1, f"put a space after {quoted(unspaced[1])}"
    elif "" in above:
        remedy += "; if this is text, end the front matter with a line of --- above it"
    return start.below(line - 1).error(f"front matter: {remedy}")


def read_values(
    source: str, start: Place, text_keys: Collection[str], table_keys: Collection[str]
) -> FrontMatter:
    with start.blamed():
        limits.MATTER_CHARACTERS.check(len(source))
        source = _titles_as_written(source, text_keys)
        try:
            root = yaml.compose(source, _Loader)
        except yaml.YAMLError as error:
            raise _explained(error, source, start) from None
        except RecursionError:
            raise limits.MATTER_NESTING.error() from None
        reader = _Reader(source, start, (*text_keys, *table_keys))
        values = (reader.value(root) if root else None) or {}
    if not isinstance(values, dict):
        raise start.error("front matter must be keys with values, each as “key: value” with a space")
    if not values and re.search(r"^#+ [A-Z][^:\n]*+$", source, re.MULTILINE):
        start.warn("text between the first two lines of --- is front matter, so this heading is not shown")
    return FrontMatter(start, values, reader.places)
