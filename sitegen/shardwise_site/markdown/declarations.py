"""Gathers what front matter declares for one page or for the whole site, and blames an error on its line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from shardwise.errors import unknown_name, unknown_variable_behind
from shardwise.explorable.declaration import DECLARING_KEYS, scope_of
from shardwise.explorable.formula import DeclarationError
from shardwise.explorable.scope import Scope
from shardwise.explorable.subject import Subject
from shardwise_site.markdown.front_matter import FrontMatter
from shardwise_site.markdown.front_matter.keys import SUBJECT_KEYS
from shardwise_site.place import Place

SITE_KEY = "site"


@dataclass
class Declarations:
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For each table and each entry, its front matter and the keys above the table.
    origins: dict[tuple[str, ...], tuple[FrontMatter, tuple[str, ...]]] = field(default_factory=dict)

    def _origin(self, keys: tuple[str, ...]) -> tuple[FrontMatter, tuple[str, ...]]:
        return self.origins.get(keys[:2]) or self.origins[keys[:1]]

    def place(self, keys: tuple[str, ...]) -> Place:
        matter, above = self._origin(keys)
        return matter.place(*above, *keys)

    def add(self, matter: FrontMatter, *above: str) -> None:
        values = matter.values[above[0]] if above else matter.values
        for key in filter(values.get, DECLARING_KEYS):
            if not isinstance(values[key], dict):
                place, cause = matter.place(*above, key), f"{key} must be names with values"
                # Pages from before formulas may hold another tool's key of that name.
                if key != "formulas" or above:
                    raise place.error(cause)
                place.warn(f"{cause}, such as “cost: price * DP”; these are passed over")
                continue
            self.origins[key,] = matter, above
            for name, entry in values[key].items():
                if (key, name) in self.origins:
                    owner, first = "the site's" if above else "this page's", self.place((key, name))
                    raise matter.place(*above, key, name).error(
                        f"{name} is already among {owner} {key}, at {first}"
                    )
                self.tables.setdefault(key, {})[name] = entry
                self.origins[key, name] = matter, above

    def add_site(self, matter: FrontMatter) -> None:
        """Other tools have a key of this name too, which holds none of ours."""
        values = matter.values.get(SITE_KEY)
        if not isinstance(values, dict):
            if values == "" and matter.values.keys() & {*DECLARING_KEYS}:
                matter.place(SITE_KEY).warn("nothing is under site; indent what the site's pages share")
            return
        is_ours = bool(values.keys() & {*DECLARING_KEYS})
        for key in (key for key in values if key not in (*DECLARING_KEYS, *SUBJECT_KEYS)):
            place, cause = matter.place(SITE_KEY, key), unknown_name("key under site", key, DECLARING_KEYS)
            if is_ours:
                raise place.error(cause)
            if isinstance(values[key], dict):
                place.warn(cause)
        self.add(matter, SITE_KEY)

    def with_page(self, page: Self, subject: Subject) -> Self:
        """The site's, and on top of them a page's own."""
        for key, table in page.tables.items():
            for name in table if key != "defaults" else ():
                if (key, name) in self.origins:
                    advice = (
                        "give it this page's value under `defaults`" if key == "variables" else "rename one"
                    )
                    cause = (
                        f"{name} is already among the site's {key}, at {self.place((key, name))}; {advice}"
                    )
                    raise page.place((key, name)).error(cause)
        # The site's changes to a preset belong to that preset, not to one that the page chose.
        chosen = page.tables.get("defaults", {})
        replaced = {
            name for preset, names in subject.supplied_by.items() if preset in chosen for name in names
        }
        defaults = {
            name: text for name, text in self.tables.get("defaults", {}).items() if name not in replaced
        }
        shared = self.tables | {"defaults": defaults}
        tables = {key: shared.get(key, {}) | page.tables.get(key, {}) for key in DECLARING_KEYS}
        return type(self)({key: table for key, table in tables.items() if table}, self.origins | page.origins)

    def by_subject(self, subjects: Sequence[Subject]) -> dict[Subject, Self]:
        """Each subject takes those of the site's entries that make sense on it. Each must on some subject."""
        usable = {subject: self._usable_on(subject) if subjects[1:] else self for subject in subjects}
        for key, table in self.tables.items():
            if any(all(name not in one.tables[key] for one in usable.values()) for name in table):
                self.check(subjects[0])
        for subject, declarations in usable.items():
            declarations.check(subject)
        return usable

    def _usable_on(self, subject: Subject) -> Self:
        tables = {key: dict(table) for key, table in self.tables.items()}
        while True:
            try:
                scope_of(subject, tables)
                return type(self)(tables, self.origins)
            except DeclarationError as error:
                if len(error.keys) < 2 or tables[error.keys[0]].pop(error.keys[1], None) is None:
                    return self

    def names_in_links(self, scope: Scope, site: Self) -> list[str]:
        """The variables and cases that this page alone has, be they its author's or a hook's."""
        brought = map(scope.name_of, scope.subject.hook_variables)
        names = dict.fromkeys([*brought, *self.tables.get("variables", ()), *self.tables.get("cases", ())])
        return [name for name in names if name not in site.tables.get("variables", ())]

    def check(self, subject: Subject, page: str = "") -> Scope:
        """Without a page, these are the site's alone."""
        try:
            return scope_of(subject, self.tables)
        except DeclarationError as error:
            cause, (_, above) = str(error), self._origin(error.keys)
            if above and page:
                cause += f" (on the page {page})"
            elif above and unknown_variable_behind(error):
                cause += " (what is under `site` cannot use one page's names)"
            raise self.place(error.keys).error(cause) from None
