"""Finds and reads the files of a content folder, in reading order."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from shardwise.errors import InputError
from shardwise.inputs.documents import decode_text
from shardwise_site.markdown import limits
from shardwise_site.markdown.front_matter import SourceFile, split_source
from shardwise_site.markdown.privacy import DRAFT, normal_path, privacy_of
from shardwise_site.output.publish import RECORD
from shardwise_site.place import Place

MARKDOWN = (".md", ".markdown")
_OPENING_FILES = ("index", "readme")
_NEARLY_MARKDOWN = (".md.txt", ".mdx", ".qmd", ".rmd", ".mdown", ".mkd")
# A terminal's codes, and what UTF-8's accents and quotation marks look like when read as Windows-1252.
_STRAY_CHARACTER = re.compile("[\x01-\x08\x0e-\x1f]|Ã[¡-¿]|â€")


class Sources(NamedTuple):
    shown: list[SourceFile]
    drafts: list[SourceFile]  # those that are not shown
    left_out: dict[Path, str]  # the Markdown files that are not shown, and why


def _is_content(folder: Path) -> bool:
    """A tool's folder, a virtual environment and a built site are not content."""
    named_so = not folder.name.startswith((".", "_")) and folder.name != "node_modules"
    return named_so and not any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", RECORD))


def content_files(folder: Path) -> Iterator[Path]:
    """Every file that an author put there. Editors' lock and backup files start with a dot or a tilde."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_content(Path(parent, name))]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~")))


def _reading_order(path: Path) -> tuple[object, ...]:
    """Files sort by name, with 2 before 10, and a folder's index or README comes first."""
    names = [*path.parent.parts, "" if path.stem.casefold() in _OPENING_FILES else path.stem]
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) for name in names], path.name


def markdown_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        hint = "; name the folder that holds it" if folder.is_file() else ""
        raise InputError(f"{folder} is not a folder{hint}")
    found = [path for path in content_files(folder) if path.suffix.lower() in MARKDOWN]
    if not found:
        raise InputError(f"{folder} holds no Markdown (.md) files")
    limits.FILES.check(len(found))
    return sorted(found, key=_reading_order)


def _check_characters(text: str, path: Path) -> None:
    remedy = "retype it, and save the whole file as UTF-8"
    if "\0" in text:
        place = Place(path, 1 + text.count("\n", 0, text.index("\0")))
        raise place.error(f"there is a zero byte here, so this is not a text file; {remedy}")
    if stray := _STRAY_CHARACTER.search(text):
        place = Place(path, 1 + text.count("\n", 0, stray.start()))
        place.warn(f"this line holds a control character, or text in a second encoding; {remedy}")


def _read(path: Path) -> SourceFile:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"cannot read {path}: it is not a plain file")
        with Place(path, 1).blamed():
            limits.FILE_BYTES.check(path.stat().st_size)
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    limits.check_text(text, Place(path, 1))
    _check_characters(text, path)
    return split_source(text, path)


def _warn_of_unread(folder: Path) -> None:
    for path in content_files(folder):
        if path.name.lower().endswith(_NEARLY_MARKDOWN) and not path.with_suffix(".md").exists():
            Place(path, 1).warn("this file is not read; for that, its name must end in .md")
    for post in sorted(folder.glob("_posts/*.md"))[:1]:
        Place(post, 1).warn("no folder that starts with _ is read; rename _posts to publish these")


def read_sources(folder: Path, with_drafts: bool = False) -> Sources:
    found = Sources([], [], {})
    for path in markdown_files(folder):
        if reason := privacy_of(path, folder):
            Place(path, 1).warn(f"this links to a file that {reason}, so it is left out; copy that file here")
            found.left_out[normal_path(path)] = reason
            continue
        source = _read(path)
        if source.is_draft and not with_drafts:
            found.drafts.append(source)
            found.left_out[normal_path(path)] = DRAFT
        else:
            found.shown.append(source)
    _warn_of_unread(folder)
    if not found.shown:
        path, reason = next(iter(found.left_out.items()))
        hint = "; `shardwise serve --drafts` shows drafts" if found.drafts else ""
        raise InputError(f"{folder} has nothing to publish, since {path.name} {reason}{hint}")
    return found
