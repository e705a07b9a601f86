"""Reads the settings at the top of a Markdown file, and keeps the line of each key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from shardwise.errors import InputError, unknown_name
from shardwise_site.place import Place

TEXT_KEYS = ("page", "title", "subtitle", "description", "label")
TABLE_KEYS = ("variables", "defaults", "cases")
_OWN_KEYS = (*TEXT_KEYS, *TABLE_KEYS)
# Other tools' keys that only look like slips for ours.
_FOREIGN_KEYS = ("classes", "labels", "pager", "pages")
_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_HOOK = re.compile(r"\{\w+\}`[^`]*`|^[ \t]*:{3,}\s?\{.*", re.MULTILINE)


@dataclass(frozen=True)
class FrontMatter:
    """Every value is text, a list or a table, so `4e6`, `no` and `1f1b` reach the engine as written."""

    start: Place
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[tuple[str, ...], Place] = field(default_factory=dict)

    def place(self, *keys: str) -> Place:
        """Where a nested key stands, or else the nearest key around it."""
        while keys and keys not in self.places:
            keys = keys[:-1]
        return self.places.get(keys, self.start)


class Source(NamedTuple):
    """One Markdown file."""

    matter: FrontMatter
    body: str
    body_start: Place


def _plain_spaces(code: str) -> str:
    """Code copied from a web page has no-break spaces. Only between quotes are they meant."""
    return re.sub(r"""'[^'\n]*'|"[^"\n]*"|(\xa0)""", lambda found: " " if found[1] else found[0], code)


def _key_places(node: yaml.Node | None, start: Place, *keys: str) -> Iterator[tuple[tuple[str, ...], Place]]:
    if isinstance(node, yaml.MappingNode) and len(keys) < 8:
        for key, value in node.value:
            yield (*keys, key.value), start.below(key.start_mark.line)
            yield from _key_places(value, start, *keys, key.value)


def _read(source: str, start: Place) -> FrontMatter:
    try:
        loaded = yaml.load(source, Loader=yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise start.below(mark.line if mark else 0).error(f"front matter: {problem}") from None
    if not isinstance(loaded, dict):
        raise start.error("front matter must be keys with values")
    return FrontMatter(start, loaded, dict(_key_places(yaml.compose(source, yaml.BaseLoader), start)))


def _check_entry(key: str, value: object) -> None:
    """Keys of other tools pass, unless one is so near to ours that it is likely a slip."""
    if key not in (*_OWN_KEYS, *_FOREIGN_KEYS) and get_close_matches(key.lower(), _OWN_KEYS, cutoff=0.8):
        raise unknown_name("front matter key", key, _OWN_KEYS)
    if key in TEXT_KEYS and not isinstance(value, str):
        raise InputError(f"{key} must be text; put it in quotes")


def split_source(text: str, path: Path) -> Source:
    top = Place(path, 1)
    if re.match(r"\s*\+\+\+[ \t]*\n", text):
        raise top.error("front matter is YAML between lines of ---, not TOML between lines of +++")
    text = _HOOK.sub(lambda hook: _plain_spaces(hook[0]), text)
    match = _FRONT_MATTER.match(text)
    if not match:
        return Source(FrontMatter(top), text, top)
    matter = _read(_plain_spaces(match[1]), top.below(text.count("\n", 0, match.start(1))))
    for key, value in matter.values.items():
        with matter.place(key).blamed():
            _check_entry(key, value)
    return Source(matter, text[match.end() :], top.below(text.count("\n", 0, match.end())))
