"""Splits a Markdown file into its settings and its text."""

import re
from pathlib import Path
from typing import NamedTuple

from shardwise_site.markdown.front_matter.keys import OWN_KEYS, TABLE_KEYS, TEXT_KEYS, check_keys
from shardwise_site.markdown.front_matter.values import FrontMatter, read_values
from shardwise_site.markdown.privacy import is_draft
from shardwise_site.place import Place

__all__ = ["TEXT_KEYS", "FrontMatter", "SourceFile", "check_keys", "split_source"]

_OPENING = re.compile(r"\s*+---[ \t\xa0]*+(?:#.*|yaml *)?\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t\xa0]*+$", re.MULTILINE)
_FIRST_KEY = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+([A-Za-z][\w-]*+):(?:\s|$)")
_OWN_KEY = re.compile(rf"^[ \t]*+(?:{'|'.join(OWN_KEYS)}):(?:\s|$)", re.MULTILINE)
_OTHER_FORMS = {
    "TOML between lines of +++": re.compile(r"\s*+\+\+\+[ \t]*\n"),
    "TOML": re.compile(r"\s*+---toml *\n"),
    "JSON": re.compile(r"""\s*+(?:;;;\s*+\{?|(?:---json\s*+)?\{)\s*+"\w+"\s*:"""),
}
# Too few dashes or too many, or those that a word processor made of three.
_NEARLY_A_RULE = re.compile(r"\s*+[-–—―−_*=]++[- \t]*+\n")
_HOOK = re.compile(r"\{\w++\}`[^`]*+`|^[ \t]*+:{3,}+\s?\{.*", re.MULTILINE)
_SPACE_IN_MARKUP = re.compile(r"^[ \xa0>]*+(?:(?:#{1,6}|[-*+]|\d{1,9}[.)])\xa0|:::[: \xa0]*+$)", re.MULTILINE)
_JOINED_MARK = re.compile("^[\ufeff\u200b]+", re.MULTILINE)


class SourceFile(NamedTuple):
    """One Markdown file."""

    matter: FrontMatter
    body: str
    body_start: Place
    is_draft: bool


def _plain_spaces(code: str) -> str:
    """Code copied from a web page has no-break spaces. Only between quotes are they meant."""
    if "\xa0" not in code:
        return code
    return re.sub(r"""'[^'\n]*+'|"[^"\n]*+"|(\xa0)""", lambda found: " " if found[1] else found[0], code)


def _check_bare_start(text: str, top: Place) -> None:
    """A file without front matter may still start with what was meant for it."""
    for form, pattern in _OTHER_FORMS.items():
        if pattern.match(text):
            raise top.error(f"front matter is YAML between lines of ---, not {form}")
    opening = _OPENING.match(text)
    rule = opening or _NEARLY_A_RULE.match(text)
    first = _FIRST_KEY.match(text, rule.end() if rule else 0)
    if not first:
        return
    has_own_key = _OWN_KEY.search(text[first.start(1) :].partition("\n\n")[0])
    if opening:
        place = top.below(opening[0].count("\n") - 1)
        cause = "the front matter is never closed; end it with a line of exactly ---, not indented"
        if has_own_key:
            raise place.error(cause)
        if first[1].islower():
            place.warn(cause)
    elif has_own_key:
        top.below(text.count("\n", 0, rule.end() - 1 if rule else first.start(1))).warn(
            "these settings are shown as text; front matter goes between two lines of exactly ---"
        )


def _loose_settings(text: str) -> dict[str, str]:
    """Front matter with wrong dashes is no front matter, but its author may have meant a draft."""
    rule = _OPENING.match(text) or _NEARLY_A_RULE.match(text)
    first = _FIRST_KEY.match(text, rule.end() if rule else 0)
    paragraph = text[first.start(1) :].partition("\n\n")[0] if first else ""
    return dict(re.findall(r"(?mi)^(\w+): *(true|false|yes|no) *$", paragraph))


def split_source(text: str, path: Path) -> SourceFile:
    top = Place(path, 1)
    text = _HOOK.sub(lambda hook: _plain_spaces(hook[0]), _JOINED_MARK.sub("", text))
    if "\xa0" in text:
        text = _SPACE_IN_MARKUP.sub(lambda mark: mark[0].replace("\xa0", " "), text)
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end())
    if not opening or not closing:
        _check_bare_start(text, top)
        return SourceFile(FrontMatter(top), text, top, is_draft(_loose_settings(text)))
    settings = _plain_spaces(text[opening.end() : closing.start()])
    matter = read_values(settings, top.below(opening[0].count("\n")), TEXT_KEYS, TABLE_KEYS)
    body_start = top.below(text.count("\n", 0, closing.end()))
    return SourceFile(matter, text[closing.end() :], body_start, is_draft(matter.values))
