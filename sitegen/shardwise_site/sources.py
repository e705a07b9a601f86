"""Finds and reads the files of a content folder, in reading order."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shardwise.catalog.documents import decode_text
from shardwise.errors import InputError
from shardwise_site.front_matter import Source, split_source
from shardwise_site.publish import RECORD

MARKDOWN = (".md", ".markdown")
_OPENING_FILES = ("index", "readme")


def _is_content(folder: Path) -> bool:
    """Not a tool's folder, a virtual environment or a built site."""
    named_so = not folder.name.startswith((".", "_")) and folder.name != "node_modules"
    return named_so and not any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", RECORD))


def content_files(folder: Path) -> Iterator[Path]:
    """Every file that an author put there. Editors' lock and backup files start with a dot or a tilde."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _is_content(Path(parent, name))]
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~")))


def _reading_order(path: Path) -> tuple[object, ...]:
    """By name, with 2 before 10, and a folder's index or README first."""
    names = [*path.parent.parts, "" if path.stem.casefold() in _OPENING_FILES else path.stem]
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) for name in names], path.name


def markdown_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        hint = "; name the folder that holds it" if folder.is_file() else ""
        raise InputError(f"{folder} is not a folder{hint}")
    found = [path for path in content_files(folder) if path.suffix.lower() in MARKDOWN]
    if not found:
        raise InputError(f"{folder} holds no Markdown (.md) files")
    return sorted(found, key=_reading_order)


def _read(path: Path) -> Source:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return split_source(decode_text(data, str(path)), path)


def read_sources(folder: Path) -> list[Source]:
    return [_read(path) for path in markdown_files(folder)]
