"""What `$name` and `${name...}` come to."""

import re
from typing import TYPE_CHECKING, NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.fields import BOUNDARY, EXPANDED, LITERAL, QUOTED, Piece, unquoted_places
from shardwise.inputs.shell.patterns import replaced, trimmed
from shardwise.inputs.shell.tokens import Token, end_of
from shardwise.inputs.shell.variables import ARGUMENTS, ShellVariable
from shardwise.inputs.shell.words import CALLERS, MANY, UNSET, doubtful, either, known

if TYPE_CHECKING:
    from shardwise.inputs.shell.expansion import Expander

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEAD = re.compile(rf"([#!](?=.))?({NAME.pattern}|[0-9]+|[@*#?!$-])")
_SIGN = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|")


class _Value(NamedTuple):
    items: tuple[str, ...]  # none if it is unset
    joins: str = ""  # @ or *, for a whole array


class Parameter:
    """One expansion, such as the text between `${` and `}`."""

    def __init__(self, expander: "Expander", line: int, quoted: bool) -> None:
        self._expander, self._shell, self._line, self._quoted = expander, expander.shell, line, quoted

    def _token(self, text: str) -> Token:
        return Token(text, self._line - (self._shell.offset or 0))

    def _value(self, name: str, index: str | None) -> _Value:
        state = self._shell.state
        if name in ("@", "*"):
            given = (state.get(ARGUMENTS) or ShellVariable()).items
            return _Value(() if given == (CALLERS,) else given, name)
        if name == "#":
            count = (state.get(ARGUMENTS) or ShellVariable()).length
            return _Value((UNKNOWN if count is None else str(count),))
        if name == "?":
            return _Value(("0" if state.status else UNKNOWN,))
        is_argument = name.isdecimal() and len(name) < 9 and int(name) > 0
        variable = state.get(ARGUMENTS if is_argument else name)
        if index in ("@", "*"):
            is_ordered = variable is None or variable.keys is None or len(variable.keys) < 2
            items = (CALLERS,) if variable is None else variable.elements
            return _Value(items if is_ordered else tuple(doubtful(items, MANY) or [MANY]), index)
        key = int(name) - 1 if is_argument else self._expander.key(name, index) if index else 0
        item = UNSET if variable is None else variable.item(key)
        return _Value(() if item is None else (item,))

    def _pieces(self, value: _Value) -> list[Piece]:
        kind, separators = QUOTED if self._quoted else EXPANDED, self._shell.separators
        if not value.joins:
            return [Piece("".join(value.items), kind)]
        joint = " " if value.joins == "@" else UNKNOWN if separators is None else separators[:1]
        if value.joins == "*" and self._quoted:
            return [Piece(joint.join(value.items).replace(MANY, UNKNOWN), QUOTED)]
        if not self._quoted and len(value.items) > 1 and (separators is None or separators.strip()):
            return [Piece(UNKNOWN, EXPANDED)]  # Empty items are then split by rules of their own.
        pieces = [piece for item in value.items for piece in (Piece(joint, BOUNDARY), Piece(item, kind))]
        return pieces[1:]

    def _word(self, text: str) -> list[Piece]:
        if self._quoted and re.search(r"\$['\"]|\\[}']", text):
            return [Piece(UNKNOWN, QUOTED)]  # These quotes have rules of their own here.
        pieces = self._expander.pieces(text, self._line, quoted=self._quoted)
        words = [piece._replace(kind=EXPANDED) if piece.kind == LITERAL else piece for piece in pieces]
        return words or self._pieces(_Value(()))

    def _defaulted(self, name: str, index: str | None, value: _Value, sign: str, word: str) -> list[Piece]:
        """What only the caller could have set is taken to be unset."""
        text = " ".join(value.items).replace(CALLERS, "").replace(UNSET, "")
        is_callers = not text.strip() and known("".join(value.items)) is None
        was_assigned = name in self._shell.state.variables and name != ARGUMENTS
        if known(text) is None or (is_callers and was_assigned and not sign.startswith(":")):
            is_absent = None
        else:
            is_absent = not value.items or (is_callers and not text) or (sign.startswith(":") and not text)
        if sign.endswith("?"):
            return self._pieces(value if is_absent is False else _Value((UNKNOWN,)))
        takes_word = is_absent if not sign.endswith("+") or is_absent is None else not is_absent
        otherwise = _Value((), value.joins) if sign.endswith("+") else value
        if takes_word is False:
            return self._pieces(otherwise)
        if takes_word:
            pieces = self._word(word)
        else:
            with self._shell.perhaps():
                arms = [" ".join(otherwise.items), self._expander.joined(self._word(word))]
            many = value.joins or "@" in word
            pieces = self._pieces(
                _Value(tuple(doubtful(arms, MANY) or [MANY]), "@") if many else _Value((either(arms),))
            )
        if sign.endswith("="):
            key = self._expander.key(name, index) if index and not value.joins else 0
            if not NAME.fullmatch(name) or not self._shell.assign(name, self._expander.joined(pieces), key):
                self._shell.may_fail()
            return self._pieces(_Value((self._shell.text_of(name, key),)))
        return pieces

    def _sliced(self, name: str, value: _Value, bounds: str) -> _Value:
        numbers = [self._expander.number(self._token(part)) for part in bounds.split(":", 1)]
        text = known("".join(value.items))
        start, length = numbers[0], numbers[-1] if len(numbers) > 1 else 2**31
        if start is None or length is None or "?" in bounds:
            return _Value((MANY,), value.joins) if value.joins else _Value((UNKNOWN,))
        if value.joins:
            items = (UNKNOWN, *value.items) if name in ("@", "*") else value.items
            if length < 0:
                self._shell.may_fail()
            if length < 0 or MANY in "".join(items):
                return _Value((MANY,), value.joins)
            return _Value(items[start:][:length] if start >= -len(items) else (), value.joins)
        if length < 0 and (text is None or len(text[start:]) < -length):
            self._shell.may_fail()
        if text is None or not text.isascii():
            return _Value((UNKNOWN,))
        return _Value((text[start:][:length] if start >= -len(text) else "",))

    def _edited(self, items: tuple[str, ...], sign: str, rest: str) -> list[str]:
        if sign[0] in "#%":
            pattern = self._expander.pattern(self._token(rest))
            return [trimmed(item, sign, pattern) for item in items]
        if sign[0] == "/":
            cut = next(
                (at for at in unquoted_places(rest) if rest[at] == "/" and (at or sign != "//")), len(rest)
            )
            pattern, new = self._expander.pattern(self._token(rest[:cut])), self._token(rest[cut + 1 :])
            text = known(self._expander.text(new))
            return [UNKNOWN if text is None else replaced(item, sign, pattern, text) for item in items]
        change = str.upper if sign[0] == "^" else str.lower
        texts = [None if rest or known(item) is None else known(item) for item in items]
        return [
            UNKNOWN if t is None else change(t) if len(sign) > 1 else change(t[:1]) + t[1:] for t in texts
        ]

    def _counted(self, name: str, value: _Value) -> str:
        if value.joins:
            count = (
                self._shell.state.get(ARGUMENTS if name in "@*" else name) or ShellVariable((UNSET,))
            ).length
            return UNKNOWN if count is None else str(count)
        text = known("".join(value.items))
        return UNKNOWN if text is None or not text.isascii() else str(len(text))

    def _indirect(self, name: str, index: str | None) -> tuple[str, _Value]:
        """The name that `${!name}` leads to and its value, or the indices of an array."""
        if index in ("@", "*"):
            variable = self._shell.state.get(name)
            count = variable.length if variable and variable.keys is None else None
            return name, _Value((MANY,) if count is None else tuple(map(str, range(count))), index)
        target = known("".join(self._value(name, index).items)) or ""
        if NAME.fullmatch(target) or target.isdecimal():
            return target, self._value(target, None)
        self._shell.may_fail()
        return name, _Value((MANY,), "@")

    def expanded(self, text: str) -> list[Piece]:
        head = _HEAD.match(text)
        if not head:
            self._shell.may_fail()
            return self._pieces(_Value((UNKNOWN,)))
        (prefix, name), at, index = head.groups(), head.end(), None
        if text.startswith("[", at):
            at, index = end_of(text, at), text[at + 1 : end_of(text, at) - 1]
        found = _SIGN.match(text, at)
        sign, rest = (found[0], text[found.end() :]) if found else ("", "")
        name, value = self._indirect(name, index) if prefix == "!" else (name, self._value(name, index))
        self._shell.spend(sum(map(len, value.items)) * (30 if sign[:1] in ("#", "%", "/") else 1))
        if (rest and not sign) or (prefix == "#" and sign):
            self._shell.may_fail()
            value = _Value((MANY,), "@")
        elif prefix == "#":
            value = _Value((self._shell.lines.marked(self._counted(name, value), self._line),))
        elif sign.lstrip(":") in ("-", "=", "+", "?"):
            return self._defaulted(name, index, value, sign, rest)
        elif sign == ":":
            value = self._sliced(name, value, rest)
        elif sign:
            edited = self._edited(value.items, sign, rest)
            is_listed = not value.joins or MANY not in "".join(value.items)
            items = tuple(self._shell.lines.marked(item, self._line) for item in edited)
            value = value._replace(items=items if is_listed else (MANY,))
        return self._pieces(value)
