"""Reads a folder of Markdown files, and sorts them into pages by their front matter."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from shardwise.catalog.documents import decode_text
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.live.declaration import scope_of
from shardwise_site.paths import OFFLINE_FILE
from shardwise_site.sources import markdown_files

_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_HOOK = re.compile(r"\{\w+\}`[^`]*`|^[ \t]*:{3,}\s?\{.*", re.MULTILINE)
_TEXT_KEYS = ("page", "title", "subtitle", "description", "label")
_DECLARING_KEYS = ("variables", "defaults", "cases")
_OWN_KEYS = (*_TEXT_KEYS, *_DECLARING_KEYS)
# Other tools' keys that only look like slips for ours.
_FOREIGN_KEYS = ("classes", "labels", "pager", "pages")
_FIRST_PAGES = ("index", "planner")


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


class Anchor(NamedTuple):
    id: str
    text: str


class Link(NamedTuple):
    file: Path
    heading: str
    place: Place


@dataclass
class Draft:
    """One page before rendering: its files in name order, and their front matter merged."""

    name: str
    folder: Path = field(default_factory=Path)
    about: dict[str, str] = field(default_factory=dict)
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)  # images and the like, by path in the site
    anchors: dict[Path, list[Anchor]] = field(default_factory=dict)  # each file's headings
    links: list[Link] = field(default_factory=list)  # to other Markdown files


def _plain_spaces(code: str) -> str:
    """Code copied from a web page has no-break spaces. Only between quotes are they meant."""
    return re.sub(r"""'[^'\n]*'|"[^"\n]*"|(\xa0)""", lambda found: " " if found[1] else found[0], code)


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


def _check_entry(key: str, value: object) -> None:
    """Keys of other tools pass, unless one is so near to ours that it is likely a slip."""
    if key not in (*_OWN_KEYS, *_FOREIGN_KEYS) and get_close_matches(key.lower(), _OWN_KEYS, cutoff=0.8):
        raise unknown_name("front matter key", key, _OWN_KEYS)
    if key in _TEXT_KEYS and not isinstance(value, str):
        raise InputError(f"{key} must be text; put it in quotes")
    if key == "page" and not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", str(value)):
        raise InputError(f"the page {quoted(value)} needs a name of small letters, digits and hyphens")
    if key == "page" and f"{value}.html" == OFFLINE_FILE:
        raise InputError(f"the name {quoted(value)} is taken; give the page another")


def _add(drafts: dict[str, Draft], folder: Path, path: Path, text: str) -> None:
    if re.match(r"\s*\+\+\+[ \t]*\n", text):
        raise PlacedError(
            f"{path}:1: front matter is YAML between lines of ---, not TOML between lines of +++"
        )
    text = _HOOK.sub(lambda hook: _plain_spaces(hook[0]), text)
    match = _FRONT_MATTER.match(text)
    source = _plain_spaces(match[1]) if match else ""
    start = Place(path, 1 + (text.count("\n", 0, match.start(1)) if match else 0))
    matter = _front_matter(source, start)
    for key, value in matter.items():
        with _place_of([key], source, start).blamed():
            _check_entry(key, value)
    name = matter.get("page", "index")
    draft = drafts.setdefault(name, Draft(name, folder))
    draft.about = {key: matter[key] for key in _TEXT_KEYS if matter.get(key)} | draft.about
    for key in _DECLARING_KEYS:
        if matter.get(key):
            _declare(draft, key, matter[key], source, start)
    body_at = match.end() if match else 0
    draft.sections.append(Section(text[body_at:], Place(path, 1 + text.count("\n", 0, body_at))))


def read_drafts(folder: Path) -> list[Draft]:
    """In the order of the site's menu: the index, the planner, then the rest as their files come."""
    drafts: dict[str, Draft] = {}
    for path in markdown_files(folder):
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        _add(drafts, folder, path, decode_text(data, str(path)))
    return [*(drafts.pop(name) for name in _FIRST_PAGES if name in drafts), *drafts.values()]
