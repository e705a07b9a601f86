"""Reads `subject`, `packages` and `files` from front matter. Other tools have keys of these names too."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from shardwise.errors import quoted
from shardwise_site.markdown.front_matter import FrontMatter
from shardwise_site.markdown.front_matter.keys import listed
from shardwise_site.markdown.privacy import normal_path
from shardwise_site.place import Place
from shardwise_site.runtime.packages import PACKAGES

BUILT_IN, NONE = "training", "none"


class Listed(NamedTuple):
    text: str
    place: Place


class SubjectChoice(NamedTuple):
    """A page's subject. `module` is None for the two that are named by a word."""

    word: str = ""
    module: Path | None = None
    place: Place | None = None
    packages: tuple[Listed, ...] = ()
    files: tuple[Listed, ...] = ()


def _named(matter: FrontMatter, folder: Path, *above: str) -> SubjectChoice | None:
    table = matter.values.get(above[0]) if above else matter.values
    given, place = table.get("subject") if isinstance(table, dict) else None, matter.place(*above, "subject")
    if isinstance(given, list) and any(str(one).endswith(".py") for one in given):
        raise place.error("a page has one module as its subject; let that one import the others")
    if not isinstance(given, str):
        return None
    text = given.strip().replace("\\", "/").replace("\0", "\ufffd")
    if text.lower() in (BUILT_IN, NONE):
        return SubjectChoice(text.lower(), place=place)
    if text.endswith(".py"):
        module = folder / text.lstrip("/") if text.startswith("/") else place.file.parent / text
        return SubjectChoice(module=normal_path(module), place=place)
    near = get_close_matches(text[:80].lower(), (BUILT_IN, NONE), cutoff=0.85)
    if re.fullmatch(r"\w{1,80}", text) and (place.file.parent / f"{text}.py").is_file():
        near = [f"{text}.py"]
    if near:
        place.warn(f"the subject {quoted(text)} is passed over; the nearest is “{near[0]}”")
    return None


def _only(matters: Sequence[FrontMatter], folder: Path, *above: str) -> SubjectChoice | None:
    named = [one for matter in matters if (one := _named(matter, folder, *above))]
    first = next(iter(named), None)
    for other in named:
        if first and other.place and other[:2] != first[:2]:
            raise other.place.error(
                f"the {'site' if above else 'page'} already has another subject, at {first.place}; "
                "give this file a page of its own with “page: NAME” and its own “subject”"
            )
    return first


def _lists(matters: Sequence[FrontMatter], key: str, *above: str) -> list[Listed]:
    return [
        Listed(text, matter.place(*above, key)) for matter in matters for text in listed(matter, *above, key)
    ]


def site_choice(matters: Sequence[FrontMatter], folder: Path) -> SubjectChoice:
    """The subject of the pages that name none."""
    choice = _only(matters, folder, "site") or SubjectChoice()
    packages, files = (tuple(_lists(matters, key, "site")) for key in ("packages", "files"))
    return choice._replace(packages=packages, files=files)


def page_choice(matters: Sequence[FrontMatter], folder: Path, site: SubjectChoice) -> SubjectChoice:
    choice = _only(matters, folder) or site
    if choice.module:
        packages, files = _lists(matters, "packages"), _lists(matters, "files")
        return choice._replace(packages=(*site.packages, *packages), files=(*site.files, *files))
    for matter in matters:
        if any(name in str(matter.values.get("packages")) for name in PACKAGES):
            matter.place("packages").warn("packages are for a module, so add one with “subject: model.py”")
    return choice
