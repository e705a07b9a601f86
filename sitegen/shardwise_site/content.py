"""Reads a folder of Markdown files, and sorts them into pages by their front matter."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from shardwise.errors import InputError, quoted
from shardwise.live.declaration import scope_of
from shardwise_site.front_matter import TABLE_KEYS, TEXT_KEYS, FrontMatter, Source
from shardwise_site.paths import OFFLINE_FILE
from shardwise_site.place import Place
from shardwise_site.sources import read_sources

_FIRST_PAGES = ("index", "planner")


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


def _declare(draft: Draft, key: str, matter: FrontMatter) -> None:
    entries = matter.values[key]
    with matter.place(key).blamed():
        if not isinstance(entries, dict):
            raise InputError(f"{key} must be names with values")
        try:
            scope_of({**draft.declared, key: draft.declared.get(key, {}) | entries})
        except InputError as error:
            with matter.place(key, _first_bad(draft, key, entries, str(error))).blamed():
                raise
    for name in entries:
        if name in draft.declared.get(key, {}):
            with matter.place(key, name).blamed():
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


def _page_name(matter: FrontMatter) -> str:
    name = str(matter.values.get("page", "index"))
    with matter.place("page").blamed():
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", name):
            raise InputError(f"the page {quoted(name)} needs a name of small letters, digits and hyphens")
        if f"{name}.html" == OFFLINE_FILE:
            raise InputError(f"the name {quoted(name)} is taken; give the page another")
    return name


def _add(drafts: dict[str, Draft], folder: Path, source: Source) -> None:
    name, values = _page_name(source.matter), source.matter.values
    draft = drafts.setdefault(name, Draft(name, folder))
    draft.about = {key: values[key] for key in TEXT_KEYS if values.get(key)} | draft.about
    for key in TABLE_KEYS:
        if values.get(key):
            _declare(draft, key, source.matter)
    draft.sections.append(Section(source.body, source.body_start))


def read_drafts(folder: Path) -> list[Draft]:
    """In the order of the site's menu: the index, the planner, then the rest as their files come."""
    drafts: dict[str, Draft] = {}
    for source in read_sources(folder):
        _add(drafts, folder, source)
    return [*(drafts.pop(name) for name in _FIRST_PAGES if name in drafts), *drafts.values()]
