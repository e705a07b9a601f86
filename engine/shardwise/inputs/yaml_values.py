"""What YAML's nodes mean to the programs that load them, which all follow YAML 1.1."""

import re
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from shardwise.inputs.settings import UNKNOWN

_TAG = "tag:yaml.org,2002:"
# OmegaConf, Primus and the shell each have a way to give an environment variable a default.
# `${NAME:-1}` is left unknown, since it means −1 to Primus and 1 to the shell.
_ENVIRONMENT = re.compile(r"\$\{(?:oc\.env:\w+, *|[A-Z_][A-Z0-9_]*:(?:-(?![\d.])|(?!-)))([^{}$]*)\}")
_OMEGACONF_MISSING = "???"
_LONGEST_NUMBER = 40

Entries = dict[str, tuple[yaml.Node, yaml.Node]]


def is_mapping(node: yaml.Node) -> bool:
    """Braces inside braces are a template's placeholder, which YAML takes for a key that is a mapping."""
    is_plain = isinstance(node, yaml.MappingNode) and node.tag == f"{_TAG}map"
    return is_plain and all(isinstance(key, yaml.ScalarNode) for key, _ in node.value)


def entries_of(mapping: yaml.Node) -> Entries:
    """Each key's node and its value's. Own keys win over merged ones, and earlier merges over later."""
    merged: Entries = {}
    own: Entries = {}
    for key, value in mapping.value:
        parts = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if key.tag == f"{_TAG}merge" and all(map(is_mapping, parts)):
            for part in reversed(parts):
                merged |= entries_of(part)
        else:
            own[key.value] = (key, value)
    return merged | own


def _text(written: str) -> str | None:
    text = _ENVIRONMENT.sub(lambda found: found[1].strip("\"'"), written.strip())
    if "$" in text or "{{" in text or text == _OMEGACONF_MISSING:
        return UNKNOWN
    # MaxText reads the word None as no value.
    return None if text == "None" or (text == "null" and text != written) else text


def _whole_number(node: yaml.ScalarNode) -> str:
    try:
        return (
            str(SafeConstructor().construct_yaml_int(node)) if len(node.value) <= _LONGEST_NUMBER else UNKNOWN
        )
    except (ValueError, IndexError):
        return UNKNOWN


def value_of(node: yaml.Node) -> Any:
    """Text, None or a list of them, as from a command line: `no` is "false", and `010` is "8".

    `1e-5` is a number to OmegaConf and a text to PyYAML, so whoever reads a key says which it wants.
    """
    kind = node.tag.removeprefix(_TAG)
    if isinstance(node, yaml.SequenceNode) and kind == "seq":
        return [value_of(item) for item in node.value]
    if not isinstance(node, yaml.ScalarNode):
        return UNKNOWN
    match kind:
        case "null":
            return None
        case "bool" if node.value.lower() in SafeConstructor.bool_values:
            return str(SafeConstructor.bool_values[node.value.lower()]).lower()
        case "int":
            return _whole_number(node)
        case "float":
            return node.value.replace("_", "")
        case "str" | "timestamp" | "value":
            return _text(node.value)
    return UNKNOWN  # A tag such as !include needs its own program.
