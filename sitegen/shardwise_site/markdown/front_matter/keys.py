"""Which keys of front matter are ours. Other tools' keys pass, unless a page would lose a setting."""

from collections.abc import Mapping
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

from shardwise.errors import InputError, quoted, unknown_name
from shardwise.explorable.declaration import DECLARING_KEYS
from shardwise.explorable.variable import Variable
from shardwise_site.markdown.front_matter.values import FrontMatter

TEXT_KEYS = ("page", "title", "subtitle", "description", "label")
TABLE_KEYS = (*DECLARING_KEYS, "site")
OWN_KEYS = (*TEXT_KEYS, *TABLE_KEYS)
# Other tools have these too, so each is ours only where its value makes sense to us.
SUBJECT_KEYS = ("subject", "packages", "files")
_SHARED_KEYS = (*SUBJECT_KEYS, "bar", "symbols")
# Other tools have keys like `formulas` and `site`, so only these are sure to be meant for us.
_UNSHARED_KEYS = (*TEXT_KEYS, "variables", "defaults", "cases")
# Other tools' keys that only look like a misspelling of ours, or like an entry that lost its indent.
_FOREIGN_KEYS = (
    *("classes", "labels", "pager", "pages", "format"),
    *("aliases", "author", "authors", "categories", "date", "draft", "layout", "permalink", "slug", "tags"),
)


def _entries(table: object) -> dict[str, Any]:
    return table if isinstance(table, dict) else {}


def listed(matter: FrontMatter, *keys: str) -> list[str]:
    """A list, or its entries on one line with commas between them."""
    value: object = matter.values
    for key in keys:
        value = _entries(value).get(key, "")
    entries = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else []
    return [entry.strip() for entry in entries if isinstance(entry, str) and entry.strip()]


def _is_setting(key: str, value: object, variables: Mapping[str, Variable]) -> bool:
    try:
        return key in variables and isinstance(value, str) and variables[key].read(value) is not None
    except InputError:
        return False


def _table_for(key: str, tables: dict[str, Any], variables: Mapping[str, Variable]) -> str:
    """The table of ours in which this key would be a valid entry, if there is one."""
    value, fields = tables[key], _entries(tables[key])
    is_declared = key in _entries(tables.get("variables")) and isinstance(value, str)
    if is_declared or _is_setting(key, value, variables):
        return "defaults"
    if "default" in fields and fields.keys() & {"choices", "max"}:
        return "variables"
    if "value" in fields and fields.keys() & {"unit", "label"}:
        return "formulas"
    return "cases" if any(_is_setting(*field, variables) for field in fields.items()) else ""


def _check_foreign(matter: FrontMatter, key: str, above: str, variables: Mapping[str, Variable]) -> None:
    """`above` is the key that this one comes straight after."""
    place, table = matter.place(key), _table_for(key, matter.values, variables)
    if get_close_matches(key[:80].lower(), _UNSHARED_KEYS, cutoff=0.8):
        raise place.error(unknown_name("front matter key", key, OWN_KEYS))
    if str(matter.values[key]).endswith(".py") and get_close_matches(
        key[:80].lower(), ["subject"], cutoff=0.7
    ):
        raise place.error(unknown_name("front matter key", key, SUBJECT_KEYS))
    if table and table == above and key not in _entries(matter.values[above]):
        raise place.error(f"indent {quoted(key)} under {quoted(above)}")
    if above in TABLE_KEYS and not matter.values[above]:
        place.warn(f"{quoted(above)} is empty; if {quoted(key)} is one of its entries, indent it")
    elif table:
        place.warn(f"{quoted(key)} is passed over here; to use it, put it under {quoted(table)}")
    for inner in filter(_entries(matter.values[key]).get, DECLARING_KEYS):
        matter.place(key, inner).warn(f"{quoted(inner)} is passed over under {quoted(key)}; unindent it")


def _check_own(matter: FrontMatter, key: str) -> None:
    value, place = matter.values[key], matter.place(key)
    if key in TEXT_KEYS:
        if not isinstance(value, str):
            raise place.error(f"{key} must be text; put it in quotes")
        if "}`" in value:
            place.warn(f"a hook in the {key} is shown as typed; hooks work only in the text")
    elif key in _UNSHARED_KEYS and value and not isinstance(value, dict):
        raise place.error(f"{key} must be names with values, each as “name: value” with a space and no dash")


def _check_labels(matter: FrontMatter, tables: dict[str, Any], *above: str) -> None:
    """The engine reads every label as text, so it would show a list in Python's spelling."""
    for table in ("variables", "formulas"):
        for name, definition in _entries(tables.get(table)).items():
            fields = _entries(definition)
            labels = [((key,), fields.get(key, "")) for key in ("label", "meaning", "unset")]
            choices = [(("choices", key), text) for key, text in _entries(fields.get("choices")).items()]
            for keys, text in (*labels, *choices):
                if not isinstance(text, str):
                    place = matter.place(*above, table, name, *keys)
                    raise place.error(f"{quoted(keys[-1])} must be text; put it in quotes")


def check_text_keys(matter: FrontMatter) -> None:
    """These need no subject, and one of them says which page's subject the others are checked against."""
    for key in TEXT_KEYS:
        if key in matter.values:
            _check_own(matter, key)


def check_keys(matter: FrontMatter, variables: Mapping[str, Variable]) -> None:
    """`variables` are the subject's."""
    for above, key in pairwise(["", *matter.values]):
        if key in TABLE_KEYS:
            _check_own(matter, key)
        elif key not in (*TEXT_KEYS, *_FOREIGN_KEYS, *_SHARED_KEYS):
            _check_foreign(matter, key, above, variables)
    for name, value in _entries(matter.values.get("defaults")).items():
        if value == "":
            matter.place("defaults", name).warn(f"{quoted(name)} has no value, so it keeps its usual one")
    site = _entries(matter.values.get("site"))
    for above, key in pairwise(site):
        if key not in DECLARING_KEYS and _table_for(key, site, variables) == above:
            raise matter.place("site", key).error(f"indent {quoted(key)} under {quoted(above)}")
    _check_labels(matter, matter.values)
    _check_labels(matter, site, "site")
