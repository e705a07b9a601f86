"""What Markdown points at in its own folder: images and other files, and other Markdown files.

A file is copied into the site at once. Any other link waits for destinations.py.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from markdown_it.token import Token

from shardwise.errors import InputError, quoted, unknown_name
from shardwise_site.markdown import limits
from shardwise_site.markdown.content import Anchor, Link, PageSource
from shardwise_site.markdown.privacy import HIDDEN, OUTSIDE, normal_path, privacy_of, real_path
from shardwise_site.markdown.sources import MARKDOWN, content_files
from shardwise_site.output.assets import hashed_path
from shardwise_site.output.media import media_type
from shardwise_site.place import Place

_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]+:|//|\?", re.IGNORECASE)


def note_heading(source: PageSource, file: Path, opening: Token, inline: Token) -> None:
    text = "".join(child.content for child in inline.children or ())
    source.anchors.setdefault(normal_path(file), []).append(Anchor(str(opening.attrGet("id")), text))


def missing_file(kind: str, file: Path, folder: Path, beside: Path) -> InputError:
    known = sorted(Path(os.path.relpath(path, beside)).as_posix() for path in content_files(folder))
    return unknown_name(kind, Path(os.path.relpath(file, beside)).as_posix(), known)


def _attach(source: PageSource, file: Path, beside: Path) -> str:
    try:
        if not file.is_file():
            raise FileNotFoundError
        limits.ATTACHMENT.check(file.stat().st_size)
        data = file.read_bytes()
    except PermissionError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except OSError:
        raise missing_file("image", file, source.folder, beside) from None
    path = hashed_path(file.name, data)
    source.attachments[path] = data
    return path


def _target(source: PageSource, address: str, is_image: bool, place: Place) -> str:
    if not address:
        place.warn("this link or image has no address")
    if not address or _ELSEWHERE.match(address) or (is_image and address.startswith("#")):
        return address
    written, mark, heading = address.partition("#")
    # Windows editors write backslashes, and a leading slash means the content folder.
    name = unquote(written.partition("?")[0]).replace("\\", "/").replace("\0", "\ufffd")
    file = normal_path(source.folder / name.lstrip("/") if name.startswith("/") else place.file.parent / name)
    is_markdown = file.suffix.lower() in MARKDOWN and not is_image and bool(name)
    is_copied = is_image or (not is_markdown and os.path.isfile(file))  # noqa: PTH113 (it never raises)
    is_picture = media_type(real_path(file).name).startswith("image/")
    reason = (
        OUTSIDE if re.match(r"[A-Za-z]:/", name) else privacy_of(file, source.folder, is_picture=is_picture)
    )
    if reason == OUTSIDE and (is_copied or is_markdown) and file not in source.left_out:
        raise InputError(f"{quoted(name)} is outside {source.folder}; move it in, or give a web address")
    if is_copied and real_path(file).suffix.lower() in MARKDOWN:
        raise InputError(f"{quoted(name)} is Markdown, which is never copied; link to it by its own name")
    if is_image and reason:
        raise InputError(
            f"{quoted(name)} {reason}, so it is not published; give it a name with no dot in front"
        )
    if is_copied and not reason:
        return _attach(source, file, place.file.parent) + mark + heading
    if is_copied:
        source.left_out[file] = HIDDEN
    source.links.append(Link(file, unquote(heading), place, address))
    return f"shardwise-link:{len(source.links) - 1}"


def place_targets(source: PageSource, inline: Token, place_of: Callable[[Token], Place]) -> None:
    """Points the images and links of one run of text at their places in the site."""
    for child in inline.children or ():
        if key := {"image": "src", "link_open": "href"}.get(child.type):
            with place_of(child).blamed():
                child.attrSet(key, _target(source, str(child.attrGet(key)), key == "src", place_of(child)))
