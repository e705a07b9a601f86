"""Bash's patterns, as in `case` and `${name%pattern}`. None stands for a result that is not known."""

import re
from fnmatch import fnmatchcase

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.words import known

_LONGEST_SEARCHED = 120
_NOT_FOLLOWED = re.compile(r"[?*+@!]\(|\[[:=.]|\\")


def escaped(text: str) -> str:
    """Text that was in quotes matches only itself."""
    return re.sub(r"([*?[])", r"[\1]", text)


def _followed(pattern: str) -> str | None:
    text = known(pattern)
    return None if text is None or _NOT_FOLLOWED.search(text) else text.replace("[^", "[!")


def matches(word: str, pattern: str) -> bool | None:
    text, wanted = known(word), _followed(pattern)
    return wanted == "*" or (None if text is None or wanted is None else fnmatchcase(text, wanted))


def trimmed(word: str, sign: str, pattern: str) -> str:
    """Applies one of the signs #, ##, % and %%."""
    text, wanted = known(word), _followed(pattern)
    if text is None or wanted is None or len(text) > 10 * _LONGEST_SEARCHED:
        return UNKNOWN
    cuts = range(len(text) + 1)
    for cut in cuts if sign in ("#", "%%") else reversed(cuts):
        lost, kept = (text[:cut], text[cut:]) if sign[0] == "#" else (text[cut:], text[:cut])
        if fnmatchcase(lost, wanted):
            return kept
    return text


def replaced(word: str, sign: str, pattern: str, new: str) -> str:
    """Applies /, //, /# and /%. Releases of Bash differ on what & means in the new text."""
    text, wanted = known(word), _followed(pattern)
    if text is None or wanted is None or "&" in new:
        return UNKNOWN
    if sign in ("/", "//") and not re.search(r"[*?[]", wanted):
        return text.replace(wanted, new, -1 if sign == "//" else 1) if wanted else text
    if len(text) > _LONGEST_SEARCHED or not text:
        return UNKNOWN
    for start in range(1 if sign == "/#" else len(text) + 1):
        ends = [len(text)] if sign == "/%" else range(len(text), start - 1, -1)
        if (end := next((end for end in ends if fnmatchcase(text[start:end], wanted)), None)) is not None:
            rest = text[end:]
            return (
                text[:start] + new + (replaced(rest, sign, pattern, new) if sign == "//" and rest else rest)
            )
    return text
