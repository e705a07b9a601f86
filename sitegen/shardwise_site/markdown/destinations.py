"""Finishes the links within a site, once every page has its headings, and warns of any that lead nowhere."""

import html
import os
import re
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from markupsafe import Markup

from shardwise.errors import InputError, quoted, unknown_name
from shardwise_site.markdown.content import Anchor, Link, PageSource
from shardwise_site.markdown.links import missing_file
from shardwise_site.markdown.privacy import normal_path
from shardwise_site.markdown.sources import MARKDOWN, content_files
from shardwise_site.page import Page
from shardwise_site.paths import NOTICES_FILE, OFFLINE_FILE

_WAITING = re.compile(r'<a href="shardwise-link:(\d+)"([^>]*)>(.*?)</a>', re.DOTALL)
_ID = re.compile(r' id="([^"]*)"')
# The links that an app writes itself. A sentence that only points elsewhere goes with its link.
_APPS_LINK = re.compile(
    r'(?P<sentence><span class="pointer">[^<]*)?<a href="(?P<address>[^"]*)"[^>]* data-carry[^>]*>'
    r"(?P<text>[^<]*)</a>(?(sentence)[^<]*</span>)"
)
_SHELL_IDS = ("", "top", "sw-main")
_MOST_HINTS = 20


def _letters(text: str) -> str:
    """Tools spell a heading's anchor in different ways, but agree on its letters and digits."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _file_anchor(source: PageSource, file: Path) -> str:
    """The id at which a file starts."""
    return "file-" + re.sub(r"\W+", "-", os.path.relpath(file, source.folder).lower())


def _by_letters(anchors: Sequence[Anchor]) -> dict[str, str]:
    """The first heading with each text, or else with each id. GitHub numbers repeated ones from 1."""
    repeats, seen = {}, Counter[str]()
    for anchor in anchors:
        text = _letters(anchor.text)
        repeats[f"{text}{seen[text] or ''}"] = anchor.id
        seen[text] += 1
    by_id = {_letters(anchor.id): anchor.id for anchor in reversed(anchors)}
    return repeats | by_id | {_letters(anchor.text): anchor.id for anchor in reversed(anchors)}


class _Site:
    """Every place that a link can lead to."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self.homes = {normal_path(part.start.file): page for page in pages for part in page.source.sections}
        self.pages = {"index.html": pages[0]} | {f"{page.source.name}.html": page for page in pages}
        self.ids = {
            name: {*_SHELL_IDS, *map(html.unescape, _ID.findall("".join(page.sections)))}
            | {_file_anchor(page.source, normal_path(part.start.file)) for part in page.source.sections}
            for name, page in self.pages.items()
        }
        embeds = {name for page in pages for name in page.scope.subject.figures}
        embeds |= {page.source.app.name for page in pages if page.source.app}
        self.others = {NOTICES_FILE, OFFLINE_FILE, "embed.js", *(f"embed/{name}.html" for name in embeds)}
        self.left_out = pages[0].source.left_out
        self.opened: set[Path] = set()
        self.hints = _MOST_HINTS

    @cached_property
    def headings(self) -> dict[Path | str, dict[str, str]]:
        """The headings of each file, and of each page."""
        found: dict[Path | str, dict[str, str]] = {}
        for name, page in self.pages.items():
            found |= {file: _by_letters(anchors) for file, anchors in page.source.anchors.items()}
            found[name] = _by_letters([anchor for part in page.source.anchors.values() for anchor in part])
        return found

    def to_file(self, link: Link, page: Page) -> tuple[str, str | None]:
        """The address, and the section if the reader's state must be carried there."""
        if link.file not in self.homes:
            raise missing_file("Markdown file", link.file, page.source.folder, link.place.file.parent)
        home, headings = self.homes[link.file], self.headings.get(link.file, {})
        if not link.heading:
            self.opened.add(link.file)
        anchor = (
            headings.get(_letters(link.heading)) if link.heading else _file_anchor(home.source, link.file)
        )
        if anchor is None:
            raise unknown_name(f"heading in {link.file.name}", link.heading, headings.values())
        if home is page:
            return f"#{quote(anchor)}", None
        return f"{home.source.name}.html#{quote(anchor)}", anchor

    def to_page(self, link: Link, name: str) -> str:
        """The fragment is a heading, or a state that may name one."""
        section = dict(parse_qsl(link.heading)).get("at", "") if "=" in link.heading else link.heading
        if section in self.ids[name]:
            return link.address
        own = {} if link.address[0] != "#" else self.headings.get(normal_path(link.place.file), {})
        found = own.get(_letters(section)) or self.headings[name].get(_letters(section))
        if found and section == link.heading:
            return f"{link.address.partition('#')[0]}#{quote(found)}"
        self.hints -= 1
        link.place.warn(
            unknown_name("heading", section, self.headings[name].values() if self.hints > 0 else ())
        )
        return link.address

    def source_of(self, file: Path, among: Container[Path]) -> Path | None:
        """Other tools publish costs.md as costs.html or costs/, and a folder as its index."""
        stem = str(file).removesuffix(".html")
        names = (stem, *(f"{stem}/{name}" for name in ("index", "_index", "README", "readme")))
        sources = (Path(name + suffix) for name in names for suffix in MARKDOWN)
        return next((source for source in sources if source in among), None)

    def warn_of_dead(self, link: Link, name: str, folder: Path) -> None:
        self.hints -= 1
        if re.match(r"www\.|[\w.-]+\.(?:com|org|net|io|edu|ai|dev)(?:/|$)", name[:200]):
            link.place.warn(f"{quoted(name)} is read as a file; a web address starts with https://")
            return
        beside = link.place.file.parent
        files = (os.path.relpath(path, beside) for path in content_files(folder)) if self.hints > 0 else ()
        near = get_close_matches(name[:80], [*files, *self.pages], n=1)
        hint = f"; the nearest is “{near[0]}”" if near else ""
        link.place.warn(f"the link to {quoted(name, 80)} leads nowhere, as the site has no such file{hint}")

    def unlinked(self, link: Link, file: Path) -> tuple[str, None]:
        link.place.warn(
            f"{quoted(file.name)} {self.left_out[file]} and is not published, so only this link’s text is"
        )
        return "", None

    def resolve(self, link: Link, page: Page) -> tuple[str, str | None]:
        """An empty address leaves the link's text alone."""
        name = unquote(link.address.partition("#")[0].partition("?")[0])
        if not name:
            return self.to_page(link, f"{page.source.name}.html"), None
        if link.file in self.left_out:
            return self.unlinked(link, link.file)
        if link.file.suffix.lower() in MARKDOWN:
            return self.to_file(link, page)
        published = "index.html" if name in (".", "./", "/") else name.removeprefix("./").removeprefix("/")
        if published in self.pages:
            return self.to_page(link, published), None
        if published in self.others:
            return link.address, None
        if page.source.app and published in page.source.app.optional_pages:
            return "", None
        if source := self.source_of(link.file, self.homes):
            with suppress(InputError):
                return self.to_file(link._replace(file=source), page)
        if f"{published.rstrip('/')}.html" in self.pages:
            typed = f"{published.rstrip('/')}.html{''.join(link.address.partition('#')[1:])}"
            return self.resolve(link._replace(address=typed), page)
        if source := self.source_of(link.file, self.left_out):
            return self.unlinked(link, source)
        self.warn_of_dead(link, name, page.source.folder)
        return link.address, None


def _unlink_missing_pages(page: Page, site: _Site) -> None:
    """The site may lack the pages that an app cites. Its script gets the list, for what it redraws."""
    headings = [anchor for part in site.pages["index.html"].source.anchors.values() for anchor in part]
    reachable = {*site.pages, *(f"index.html#{heading.id}" for heading in headings)}

    def checked(link: re.Match[str]) -> str:
        return link[0] if link["address"] in reachable else "" if link["sentence"] else link["text"]

    page.sections = [Markup(_APPS_LINK.sub(checked, section)) for section in page.sections]
    page.sections[-1] += Markup('<div hidden data-reachable="{}"></div>').format(" ".join(sorted(reachable)))


def _with_addresses(section: str, targets: list[tuple[str, str | None]]) -> Markup:
    def finished(link: re.Match[str]) -> str:
        address, carried = targets[int(link[1])]
        if not address:
            return link[3]
        carry = "" if carried is None else f' data-carry="{html.escape(carried)}"'
        return f'<a href="{html.escape(address)}"{carry}{link[2]}>{link[3]}</a>'

    return Markup(_WAITING.sub(finished, section))


def resolve_links(pages: Sequence[Page]) -> None:
    """Finishes every link that stays within the site."""
    site = _Site(pages)
    for page in pages:
        targets = []
        for link in page.source.links:
            with link.place.blamed():
                targets.append(site.resolve(link, page))
        if page.source.app:
            _unlink_missing_pages(page, site)
        page.sections = [_with_addresses(section, targets) for section in page.sections]
    for page in pages:
        files = [normal_path(part.start.file) for part in page.source.sections if part.text.strip()]
        for at, file in enumerate(files):
            if file in site.opened:
                marker = Markup('<div id="{}"></div>').format(_file_anchor(page.source, file))
                page.sections[at] = marker + page.sections[at]
