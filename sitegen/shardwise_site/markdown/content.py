"""Reads a folder of Markdown files, and sorts them into pages by their front matter."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from shardwise.errors import InputError, quoted, unknown_variable_behind
from shardwise.explorable.scope import Scope
from shardwise.explorable.subject import Subject
from shardwise_site.markdown.apps import app_in
from shardwise_site.markdown.declarations import Declarations
from shardwise_site.markdown.front_matter import TEXT_KEYS, FrontMatter, check_keys
from shardwise_site.markdown.front_matter.keys import check_text_keys, listed
from shardwise_site.markdown.sources import read_sources
from shardwise_site.own.choice import page_choice, site_choice
from shardwise_site.own.subjects import Subjects
from shardwise_site.paths import OFFLINE_FILE
from shardwise_site.place import Place, PlacedError
from shardwise_site.subject import App, SiteSubject, SubjectLoader

_SYMBOL = re.compile(r"\$?\\?[^\W\d_]{1,30}(_\{?[^\W_]{1,30}\}?)?\$?")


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
    address: str  # as typed


@dataclass
class PageSource:
    """One page before rendering: its files in name order, and their front matter merged."""

    name: str
    subject: SiteSubject
    folder: Path = field(default_factory=Path)
    about: dict[str, str] = field(default_factory=dict)
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)
    own_names: list[str] = field(default_factory=list)  # the variables and cases of this page alone
    sections: list[Section] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)  # images and the like, by path in the site
    anchors: dict[Path, list[Anchor]] = field(default_factory=dict)  # each file's headings
    links: list[Link] = field(default_factory=list)  # those that wait for every page
    left_out: dict[Path, str] = field(default_factory=dict)  # the site's unpublished files, and why
    unpublished_names: dict[str, Path] = field(default_factory=dict)  # what only those files declare
    app: App | None = None  # what one of its hooks makes of it
    names_subject: bool = False  # whether its front matter does, or the subject is only the default
    bar: list[str] | None = None  # the variables that its author lists for the bar
    symbols: dict[str, str] = field(default_factory=dict)  # the meanings that its author gives them

    @property
    def engine(self) -> Subject:
        return self.app.engine if self.app else self.subject.engine


def _page_name(matter: FrontMatter) -> str:
    name = str(matter.values.get("page", "index"))
    with matter.place("page").blamed():
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", name):
            raise InputError(f"the page {quoted(name)} needs a name of small letters, digits and hyphens")
        if f"{name}.html" == OFFLINE_FILE:
            raise InputError(f"the name {quoted(name)} is taken; give the page another")
    return name


@contextmanager
def pointing_to_site(sources: Sequence[PageSource]) -> Iterator[None]:
    """Where a page lacks a name that another page declares, the nearest name is not the one meant."""
    try:
        yield
    except PlacedError as error:
        if not (unknown := unknown_variable_behind(error)):
            raise
        cause = f"unknown {unknown.kind} {quoted(unknown.name)}"
        for source in sources:
            if unknown.name in _names(source.declared):
                advice = (
                    f"the page {source.name} has it, so declare it under `site` for every page to have it"
                )
                raise error.place.error(f"{cause}; {advice}") from None
        if file := sources[0].unpublished_names.get(unknown.name):
            advice = f"{file.name} declares it but is a draft, so move it to a file that is published"
            raise error.place.error(f"{cause}; {advice}") from None
        raise


def _names(matter: object) -> Iterator[str]:
    """The variables and formulas that front matter declares, which nothing has checked."""
    if isinstance(matter, dict):
        yield from _names(matter.get("site"))
        for key in ("variables", "formulas"):
            if isinstance(matter.get(key), dict):
                yield from matter[key]


def _bar(matters: Sequence[FrontMatter], scope: Scope) -> list[str] | None:
    for matter in matters:
        names = listed(matter, "bar")
        if names == ["none"] or matter.values.get("bar") == []:
            return []
        # Another tool's key of this name holds none of the page's names.
        if isinstance(matter.values.get("bar"), list) or any(name in scope.names for name in names):
            try:
                return [name for name in dict.fromkeys(names) if scope.variable(name)]
            except InputError as error:
                if any(name in scope.names for name in names):
                    raise matter.place("bar").error(error) from None
                matter.place("bar").warn(f"this list is passed over: {error}")
    return None


def _symbols(matter: FrontMatter) -> dict[str, str]:
    table = matter.values.get("symbols")
    entries = table.items() if isinstance(table, dict) else ()
    return {name: text for name, text in entries if isinstance(text, str) and _SYMBOL.fullmatch(name)}


def read_page_sources(
    folder: Path, load_subject: SubjectLoader, with_drafts: bool = False
) -> list[PageSource]:
    """In the menu's order: the index, the subject's first pages, then the rest as their files come."""
    sources: dict[str, PageSource] = {}
    site, own = Declarations(), defaultdict[str, Declarations](Declarations)
    files = read_sources(folder, with_drafts)
    matters = defaultdict[str, list[FrontMatter]](list)
    for file in files.shown:
        check_text_keys(file.matter)
        matters[_page_name(file.matter)].append(file.matter)
    subjects = Subjects(folder, load_subject)
    shared_choice = site_choice([file.matter for file in files.shown], folder)
    for name in matters:
        choice = page_choice(matters[name], folder, shared_choice)
        sources[name] = PageSource(name, subjects.chosen_by(choice), folder, names_subject=bool(choice.place))
    for file in files.shown:
        name, values = _page_name(file.matter), file.matter.values
        source = sources[name]
        check_keys(file.matter, source.subject.engine.variables)
        source.symbols |= _symbols(file.matter)
        if values.get("title") and source.about.get("title", values["title"]) != values["title"]:
            file.matter.place("title").warn(
                f"this title is not shown, as the file joins the page {quoted(source.about['title'])}; "
                "make it a heading, or give the file a page of its own with “page: NAME”"
            )
        source.about = {key: values[key] for key in TEXT_KEYS if values.get(key)} | source.about
        source.sections.append(Section(file.body, file.body_start))
        site.add_site(file.matter)
        own[name].add(file.matter)
    shared = site.by_subject([*dict.fromkeys(source.subject.engine for source in sources.values())])
    unpublished = {name: one.body_start.file for one in files.drafts for name in _names(one.matter.values)}
    for name, source in sources.items():
        source.app = app_in([section.text for section in source.sections], source.subject)
        declarations = shared[source.subject.engine].with_page(own[name], source.engine)
        scope = declarations.check(source.engine, name)
        source.declared = declarations.tables
        source.left_out, source.unpublished_names = files.left_out, unpublished
        source.own_names = own[name].names_in_links(scope, site)
        source.bar = _bar(matters[name], scope)
    first_pages = [name for source in sources.values() for name in source.subject.first_pages]
    return [
        *(sources.pop(name) for name in ("index", *first_pages) if name in sources),
        *sources.values(),
    ]
