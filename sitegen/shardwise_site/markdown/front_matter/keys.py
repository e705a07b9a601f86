"""Which keys of front matter are ours, and which of the others are likely slips."""

import re
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

from shardwise.chapter.variables import VARIABLES
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.declaration import DECLARING_KEYS
from shardwise_site.markdown.front_matter.values import FrontMatter, Keys

TEXT_KEYS = ("page", "title", "subtitle", "description", "label")
TABLE_KEYS = (*DECLARING_KEYS, "site")
OWN_KEYS = (*TEXT_KEYS, *TABLE_KEYS)
# A near miss of these has always stopped the build. One of a later key may be on a page that builds.
_FIRST_KEYS = (*TEXT_KEYS, "variables", "defaults", "cases")
# Other tools' keys that only look like slips: for one of ours, or for an entry that lost its indent.
_FOREIGN_KEYS = (
    *("classes", "labels", "pager", "pages", "format"),
    *("aliases", "author", "authors", "categories", "date", "draft", "layout", "permalink", "slug", "tags"),
)
_WORDS = ("label", "meaning", "unset")


def _is_setting(key: str, value: object) -> bool:
    try:
        return key in VARIABLES and isinstance(value, str) and VARIABLES[key].read(value) is not None
    except InputError:
        return False


def _home_of(key: str, value: Any, values: dict[str, Any]) -> str:
    """The table in which an entry would make sense, if there is one."""
    own = values.get("variables")
    if _is_setting(key, value) or (isinstance(own, dict) and key in own and isinstance(value, str)):
        return "defaults"
    if not isinstance(value, dict):
        return ""
    if "default" in value and ("choices" in value or "max" in value):
        return "variables"
    if "value" in value and ("unit" in value or "label" in value):
        return "formulas"
    return "cases" if any(_is_setting(*entry) for entry in value.items()) else ""


def _check_foreign(matter: FrontMatter, key: str, above: str) -> None:
    """`above` is the table of ours that this key comes straight after."""
    value, place = matter.values[key], matter.place(key)
    if key in _FOREIGN_KEYS:
        return
    if get_close_matches(key[:80].lower(), _FIRST_KEYS, cutoff=0.8):
        raise unknown_name("front matter key", key, OWN_KEYS)
    home, table = _home_of(key, value, matter.values), matter.values.get(above)
    if above == "defaults" and not table and key in VARIABLES:
        home = above
    if above and home == above and not (isinstance(table, dict) and key in table):
        raise InputError(f"indent {quoted(key)} under {quoted(above)}")
    buried = [name for name in DECLARING_KEYS if isinstance(value, dict) and value.get(name)]
    later_key = "site" if buried else "formulas"
    if isinstance(value, dict) and get_close_matches(key[:80].lower(), [later_key], cutoff=0.75):
        place.warn(unknown_name("front matter key", key, OWN_KEYS))
    elif above and not table:
        place.warn(f"{quoted(above)} is empty; if {quoted(key)} is one of its entries, indent it")
    elif buried:
        matter.place(key, buried[0]).warn(
            f"{quoted(buried[0])} is passed over under {quoted(key)}; unindent it"
        )
    elif home:
        where = "“defaults” or “cases”" if home == "cases" else quoted(home)
        place.warn(f"{quoted(key)} is passed over here; to use it, put it under {where}")
    elif re.match(r"[A-Z]", key) and re.fullmatch(r".* .*[.?!]", str(value)[-200:]):
        place.warn(
            f"{quoted(key)} is passed over as a key; if it is text, end the front matter above it with ---"
        )


def _check_own(matter: FrontMatter, key: str) -> None:
    value = matter.values[key]
    if key in TEXT_KEYS and not isinstance(value, str):
        raise InputError(f"{key} must be text; put it in quotes")
    if key in TEXT_KEYS and re.search(r"\{\w+\}`", value):
        matter.place(key).warn(f"a hook in the {key} is shown as typed; hooks work only in the text")
    if key in TABLE_KEYS and key in _FIRST_KEYS and value and not isinstance(value, dict):
        raise InputError(f"{key} must be names with values, each as “name: value” with a space and no dash")


def _check_entries(matter: FrontMatter, tables: dict[str, Any], *above: str) -> None:
    """The engine reads every entry as text, so it would show a list in Python's spelling."""
    for name, value in _entries(tables.get("defaults")):
        if value == "" and not above:
            matter.place("defaults", name).warn(f"{quoted(name)} has no value, so it keeps its usual one")
    for table in ("variables", "formulas"):
        for name, definition in _entries(tables.get(table)):
            texts: list[tuple[Keys, Any]] = [
                ((key,), value) for key, value in _entries(definition) if key in _WORDS
            ]
            choices = definition.get("choices") if isinstance(definition, dict) else None
            texts += [(("choices", key), value) for key, value in _entries(choices)]
            for keys, value in texts:
                if not isinstance(value, str):
                    place = matter.place(*above, table, name, *keys)
                    raise place.error(f"{quoted(keys[-1])} must be text; put it in quotes")


def _entries(table: object) -> list[tuple[str, Any]]:
    return list(table.items()) if isinstance(table, dict) else []


def _check_site(matter: FrontMatter, site: dict[str, Any]) -> None:
    _check_entries(matter, site, "site")
    for above, key in pairwise(site):
        if above in DECLARING_KEYS and key not in DECLARING_KEYS and _home_of(key, site[key], site) == above:
            raise matter.place("site", key).error(f"indent {quoted(key)} under {quoted(above)}")


def check_keys(matter: FrontMatter) -> None:
    """Keys of other tools pass, unless one looks meant for us."""
    above = ""
    for key in matter.values:
        with matter.place(key).blamed():
            if key in OWN_KEYS:
                _check_own(matter, key)
            else:
                _check_foreign(matter, key, above)
        above = key if key in TABLE_KEYS else ""
    _check_entries(matter, matter.values)
    _check_site(matter, dict(_entries(matter.values.get("site"))))
