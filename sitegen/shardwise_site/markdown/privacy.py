"""Which of an author's files are not for the site: drafts, hidden files, and those outside its folder."""

import os
from collections.abc import Mapping
from pathlib import Path

DRAFT, HIDDEN, OUTSIDE = "is a draft", "is hidden", "is outside the folder"
_NO = ("false", "no", "off", "n", "0")


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def normal_path(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def is_draft(matter: Mapping[str, object]) -> bool:
    """The keys are Hugo's, Jekyll's and Obsidian's. Any `draft` but a clear "no" keeps a file back."""
    said = {key.lower(): str(value).strip().lower() for key, value in matter.items()}
    return said.get("draft", "") not in (*_NO, "") or any(
        said.get(key) in _NO for key in ("published", "publish")
    )


def privacy_of(file: Path, folder: Path, *, is_picture: bool = False) -> str | None:
    """Why the file's place keeps it out of the site, wherever a symbolic link leads.

    Tools such as GitBook keep a page's pictures in a hidden folder, so a picture may lie in one.
    """
    for locate in (normal_path, real_path):
        if not locate(file).is_relative_to(locate(folder)):
            return OUTSIDE
        names = locate(file).relative_to(locate(folder)).parts
        if any(name.startswith(".") for name in (names[-1:] if is_picture else names)):
            return HIDDEN
    return None


def privacy_of_data(file: Path, folder: Path) -> str | None:
    """Why an author's module may not read the file. Markdown may be a draft, or hold private comments."""
    is_markdown = any(path.suffix.lower() in (".md", ".markdown") for path in (file, real_path(file)))
    return privacy_of(file, folder) or ("is Markdown" if is_markdown else None)
