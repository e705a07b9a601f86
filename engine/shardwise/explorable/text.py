"""What is known of an expression's text before it runs, so that a comparison with a menu can be checked."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.errors import InputError, quoted, unknown_name

_MOST_WRITTEN = 64
_MOST_LISTED = 8


class Text(NamedTuple):
    menu: str = ""  # a menu whose value it may be
    keys: frozenset[str] = frozenset()  # that menu's, in lower case
    written: frozenset[str] = frozenset()  # what it may be of the text between quotes
    is_open: bool = False  # it may be anything else too
    may_be_number: bool = False

    def union(self, other: "Text") -> "Text":
        menu, keys, written = self.menu or other.menu, self.keys | other.keys, self.written | other.written
        if len(written) > _MOST_WRITTEN:
            return Text(menu, keys, is_open=True)
        return Text(menu, keys, written, self.is_open or other.is_open)


# What an author's module gives, and the unit of a name that holds it.
ANYTHING, ANY_UNIT = Text(is_open=True, may_be_number=True), "anything"


def _check(menu: Text, other: Text) -> None:
    if not menu.keys or menu.is_open:
        return
    for text in sorted(other.written - menu.written):
        if text.strip().lower() not in menu.keys:
            keys = sorted(menu.keys)
            if len(keys) > _MOST_LISTED:
                raise InputError(f"{menu.menu} is never that: {unknown_name('key', text, keys)}")
            raise InputError(f"{menu.menu} is never {quoted(text)}; its keys are {', '.join(keys)}")


def equality(left: Text, right: Text) -> Callable[[str, str], bool]:
    """A menu's keys match in any letter case, as they do in a link. Text that can never match is an error."""
    _check(left, right)
    _check(right, left)
    keys = left.keys | right.keys

    def as_key(text: str) -> str:
        key = text.strip().lower()
        return key if key in keys else text

    return lambda first, second: as_key(first) == as_key(second)
