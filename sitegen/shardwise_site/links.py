"""What Markdown points at in its own folder: images and other files, and other Markdown files.

A file is copied into the site at once. A link to Markdown waits until every page has its headings.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from markdown_it.token import Token
from markupsafe import Markup

from shardwise.errors import InputError, quoted, unknown_name
from shardwise_site.assets import hashed_path
from shardwise_site.content import Anchor, Draft, Link
from shardwise_site.page import Page
from shardwise_site.place import Place
from shardwise_site.sources import MARKDOWN, content_files

_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]+:|//|#|\?|$", re.IGNORECASE)
_WAITING = re.compile(r'<a href="shardwise-link:(\d+)"')


def note_heading(draft: Draft, file: Path, opening: Token, inline: Token) -> None:
    text = "".join(child.content for child in inline.children or ())
    draft.anchors.setdefault(_normal(file), []).append(Anchor(str(opening.attrGet("id")), text))


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _missing(kind: str, file: Path, folder: Path, beside: Path) -> InputError:
    known = sorted(Path(os.path.relpath(path, beside)).as_posix() for path in content_files(folder))
    return unknown_name(kind, Path(os.path.relpath(file, beside)).as_posix(), known)


def _target(draft: Draft, address: str, is_image: bool, place: Place) -> str:
    if _ELSEWHERE.match(address):
        return address
    written, mark, heading = address.partition("#")
    # Windows editors write backslashes, and a leading slash means the content folder.
    name = unquote(written.partition("?")[0]).replace("\\", "/").replace("\0", "\ufffd")
    file = _normal(draft.folder / name.lstrip("/") if name.startswith("/") else place.file.parent / name)
    is_markdown = file.suffix.lower() in MARKDOWN and not is_image
    if not (is_image or is_markdown or os.path.isfile(file)):  # noqa: PTH113 (it takes any name without raising)
        return address
    # A copied file must really be inside, wherever a symbolic link leads.
    locate = _normal if is_markdown else _real
    if re.match(r"[A-Za-z]:/", name) or not locate(file).is_relative_to(locate(draft.folder)):
        raise InputError(f"{quoted(name)} is outside {draft.folder}; move it in, or give a web address")
    if is_markdown:
        draft.links.append(Link(file, unquote(heading), place))
        return f"shardwise-link:{len(draft.links) - 1}"
    try:
        data = file.read_bytes()
    except PermissionError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except OSError:
        raise _missing("image", file, draft.folder, place.file.parent) from None
    path = hashed_path(file.name, data)
    draft.attachments[path] = data
    return path + mark + heading


def place_targets(draft: Draft, inline: Token, place: Place) -> None:
    """Points the images and links of one run of text at their places in the site."""
    for child in inline.children or ():
        if child.type in ("softbreak", "hardbreak"):
            place = place._replace(line=place.line + 1)
        elif key := {"image": "src", "link_open": "href"}.get(child.type):
            with place.blamed():
                child.attrSet(key, _target(draft, str(child.attrGet(key)), key == "src", place))


def _letters(text: str) -> str:
    """Tools spell a heading's anchor in different ways, but agree on its letters and digits."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _file_anchor(draft: Draft, file: Path) -> str:
    """The id at which a file starts."""
    return "file-" + re.sub(r"\W+", "-", os.path.relpath(file, draft.folder).lower())


def _anchor(link: Link, draft: Draft) -> str:
    anchors = draft.anchors.get(link.file, [])
    if not link.heading:
        return _file_anchor(draft, link.file)
    wanted = _letters(link.heading)
    named = [anchor for anchor in anchors if _letters(anchor.text) == wanted]
    named = named or [anchor for anchor in anchors if _letters(anchor.id) == wanted]
    if not named:
        raise unknown_name(f"heading in {link.file.name}", link.heading, (anchor.id for anchor in anchors))
    return named[0].id


def resolve_links(pages: Sequence[Page]) -> None:
    """Finishes every link between Markdown files."""
    homes = {_normal(part.start.file): page for page in pages for part in page.draft.sections}
    opened: set[Path] = set()

    def opening_tag(link: Link, page: Page) -> str:
        if link.file not in homes:
            raise _missing("Markdown file", link.file, page.draft.folder, link.place.file.parent)
        home = homes[link.file]
        anchor = _anchor(link, home.draft)
        if not link.heading:
            opened.add(link.file)
        if home is page:
            return f'<a href="#{quote(anchor)}"'
        return Markup('<a href="{}.html#{}" data-carry="{}"').format(home.draft.name, quote(anchor), anchor)

    for page in pages:
        tags = []
        for link in page.draft.links:
            with link.place.blamed():
                tags.append(opening_tag(link, page))
        page.sections = [_with_tags(html, tags) for html in page.sections]
    for page in pages:
        files = [_normal(part.start.file) for part in page.draft.sections if part.text.strip()]
        for at, file in enumerate(files):
            if file in opened:
                marker = Markup('<div id="{}"></div>').format(_file_anchor(page.draft, file))
                page.sections[at] = marker + page.sections[at]


def _with_tags(html: Markup, tags: list[str]) -> Markup:
    return Markup(_WAITING.sub(lambda found: tags[int(found[1])], html))
