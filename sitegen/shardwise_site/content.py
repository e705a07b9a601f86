"""Reads a folder of Markdown files, and sorts them into pages by their front matter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from shardwise.catalog.documents import decode_text
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.live.declaration import scope_of

_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_TEXT_KEYS = ("page", "title", "subtitle", "description", "label")
_DECLARING_KEYS = ("variables", "defaults", "cases")


class PlacedError(InputError):
    """An error whose message already starts with a file and line."""


class Place(NamedTuple):
    file: Path
    line: int

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except PlacedError:
            raise
        except InputError as error:
            raise PlacedError(f"{self.file}:{self.line}: {error}") from None


class Section(NamedTuple):
    text: str
    start: Place


@dataclass
class Draft:
    """One page before rendering: its files in name order, and their front matter merged."""

    name: str
    about: dict[str, str] = field(default_factory=dict)
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)


def _front_matter(source: str, start: Place) -> dict[str, Any]:
    try:
        # BaseLoader leaves every value as text, so `4e6`, `no` and `1f1b` reach the engine as written.
        loaded = yaml.load(source, Loader=yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise PlacedError(
            f"{start.file}:{start.line + (mark.line if mark else 0)}: front matter: {problem}"
        ) from None
    if not isinstance(loaded, dict):
        raise PlacedError(f"{start.file}:{start.line}: front matter must be keys with values")
    return loaded


def _place_of(keys: list[str], source: str, start: Place) -> Place:
    """The line on which a nested key stands."""
    at = 0
    for key in keys:
        found = re.compile(rf"(?<![\w.]){re.escape(key)}[\"']?\s*:").search(source, at)
        at = found.start() if found else at
    return start._replace(line=start.line + source.count("\n", 0, at))


def _declare(draft: Draft, key: str, entries: object, source: str, start: Place) -> None:
    with _place_of([key], source, start).blamed():
        if not isinstance(entries, dict):
            raise InputError(f"{key} must be names with values")
        try:
            scope_of({**draft.declared, key: draft.declared.get(key, {}) | entries})
        except InputError as error:
            with _place_of([key, _first_bad(draft, key, entries, str(error))], source, start).blamed():
                raise
    for name in entries:
        if name in draft.declared.get(key, {}):
            with _place_of([key, name], source, start).blamed():
                raise InputError(f"{name} is already among this page's {key}")
    draft.declared[key] = draft.declared.get(key, {}) | entries


def _first_bad(draft: Draft, key: str, entries: dict[str, Any], message: str) -> str:
    """The entry that gives this error on its own, if one does."""
    for name, value in entries.items():
        try:
            scope_of({**draft.declared, key: draft.declared.get(key, {}) | {name: value}})
        except InputError as error:
            if str(error) == message:
                return name
    return key


def _add(drafts: dict[str, Draft], path: Path, text: str) -> None:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    match = _FRONT_MATTER.match(text)
    source = match[1] if match else ""
    start = Place(path, 1 + (text.count("\n", 0, match.start(1)) if match else 0))
    matter = _front_matter(source, start)
    for key, value in matter.items():
        with _place_of([key], source, start).blamed():
            if key not in (*_TEXT_KEYS, *_DECLARING_KEYS):
                raise unknown_name("front matter key", key, (*_TEXT_KEYS, *_DECLARING_KEYS))
            if key in _TEXT_KEYS and not isinstance(value, str):
                raise InputError(f"{key} must be text")
            if key == "page" and not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", value):
                raise InputError(
                    f"the page {quoted(value)} needs a name of small letters, digits and hyphens"
                )
    name = matter.get("page", "index")
    draft = drafts.setdefault(name, Draft(name))
    draft.about = {key: matter[key] for key in _TEXT_KEYS if key in matter} | draft.about
    for key in _DECLARING_KEYS:
        if matter.get(key):
            _declare(draft, key, matter[key], source, start)
    body_at = match.end() if match else 0
    draft.sections.append(Section(text[body_at:], Place(path, 1 + text.count("\n", 0, body_at))))


def read_drafts(folder: Path) -> list[Draft]:
    """The index page comes first."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    drafts: dict[str, Draft] = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold()):
        if path.suffix.lower() in (".md", ".markdown") and not path.name.startswith((".", "~")):
            try:
                data = path.read_bytes()
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from None
            _add(drafts, path, decode_text(data, str(path)))
    if not drafts:
        raise InputError(f"{folder} holds no Markdown (.md) files")
    return sorted(drafts.values(), key=lambda draft: draft.name != "index")
