"""Assignments, and the builtins that declare and unset variables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.expansion import Expander
from shardwise.inputs.shell.parameters import NAME
from shardwise.inputs.shell.shell import Shell
from shardwise.inputs.shell.tokens import Token
from shardwise.inputs.shell.variables import ARGUMENTS, MAYBE_LOCAL, ShellVariable
from shardwise.inputs.shell.words import MANY, UNSET, bare, known

DECLARATIONS = ("export", "declare", "local", "readonly", "typeset")
ASSIGNMENT = re.compile(rf"({NAME.pattern})(?:\[(.*?)\])?(\+?)=", re.DOTALL)
_ENTRY = re.compile(r"\[(.+?)\]=", re.DOTALL)


class Assignment(NamedTuple):
    """Its value is expanded, but it is not yet made."""

    name: str
    subscript: str | None = None
    adds: bool = False
    text: str | None = None
    entries: list[tuple[str | None, str]] | None = None  # of an array, each with its index if it has one


def expanded_assignment(token: Token, items: list[Token] | None, expander: Expander) -> Assignment:
    found = ASSIGNMENT.match(token.text)
    assert found
    target, value = Assignment(found[1], found[2], bool(found[3])), token.text[found.end() :]
    if items is None:
        text = expander.text(Token(value, token.line))
        # `ARGS="$ARGS --more"` starts a list, and does not ask the caller for one.
        starts_list = re.match(rf'"?\$\{{?{target.name}\}}?"?"?[\s\\]', value)
        return target._replace(text=text.removeprefix(UNSET) if starts_list else text)
    entries: list[tuple[str | None, str]] = []
    for item in items:
        if entry := _ENTRY.match(item.text):
            entries.append((entry[1], expander.text(Token(item.text[entry.end() :], item.line))))
        else:
            entries += [(None, field) for field in expander.items([item])]
    return target._replace(entries=entries)


def _array(one: Assignment, entries: list[tuple[str | None, str]], expander: Expander) -> ShellVariable:
    held = expander.shell.state.get(one.name) or ShellVariable()
    keys = None if held.keys is None else held.keys if one.adds else ()
    array = held._replace(items=held.elements if one.adds else (), keys=keys, is_array=True)
    is_indexed = [index is not None for index, _ in entries]
    if held.is_integer is not False or len(set(is_indexed)) > 1:
        return array.unknown()
    if not any(is_indexed):
        listed = array._replace(items=(*array.items, *(text for _, text in entries)))
        return array.unknown() if keys is not None and entries else listed
    for index, text in entries:
        array = array.with_item(expander.key(one.name, index or ""), text)
    return array


def make(one: Assignment, expander: Expander) -> bool | None:
    """Whether it could be made."""
    shell = expander.shell
    if one.entries is not None:
        return shell.store(one.name, _array(one, one.entries, expander))
    if one.text is None:
        return True
    key = 0 if one.subscript is None else expander.key(one.name, one.subscript)
    if (
        one.subscript is not None
        and (held := shell.state.get(one.name) or ShellVariable()).is_readonly is False
    ):
        shell.state.put(one.name, held._replace(items=held.elements, is_array=True))
    return shell.assign(one.name, one.text, key, adds=one.adds)


def _make_local(name: str, shell: Shell, frame: int) -> None:
    state = shell.state
    held = state.get(name) or ShellVariable()
    if held.is_readonly or state.frames[frame].get(name, MAYBE_LOCAL) is not MAYBE_LOCAL:
        return
    # It keeps its value if it may be local already, or if it was given in front of the call.
    may_keep = any(name in one for one in state.frames[frame:]) or (
        held.is_exported and name in state.variables
    )
    fresh = ShellVariable(is_exported=held.is_exported, is_readonly=held.is_readonly)
    is_known = held.is_readonly is False and not (may_keep and any(name in one for one in state.frames))
    state.hide(name, frame)
    state.put(name, fresh if is_known else fresh.unknown())


def _with_kind(held: ShellVariable, on: str, off: str) -> ShellVariable:
    """The attributes that bear on how a value is taken."""
    if "A" in on and held.keys is None:
        held = (
            ShellVariable((), (), True, *held[3:])
            if not held.items
            else held._replace(keys=(), is_array=True).unknown()
        )
    if "a" in on:
        held = held._replace(items=held.elements, is_array=True)
    if "i" in on or "i" in off:
        held = held._replace(is_integer="i" in on)
    return held._replace(is_integer=None) if set(on) & set("luc") else held


def _declare_one(builtin: str, one: Assignment, on: str, off: str, expander: Expander) -> None:
    shell, frame = expander.shell, expander.shell.function_frame
    state = shell.state
    if "g" in on and (outermost := next((saved for saved in state.frames if one.name in saved), None)):
        is_surely_hidden = outermost[one.name] is not MAYBE_LOCAL
        outermost[one.name] = MAYBE_LOCAL
        if not is_surely_hidden:
            state.put(one.name, MAYBE_LOCAL)
        return
    if frame is not None and "g" not in on and builtin not in ("export", "readonly"):
        _make_local(one.name, shell, frame)
    for saved in state.frames if set(on) & set("xr") else ():
        if one.name in saved and ARGUMENTS not in saved:
            saved[one.name] = MAYBE_LOCAL  # Exporting a prefix of a call makes it last.
    is_valued = one.text is not None or one.entries is not None
    # Exporting a name says nothing of a value that the caller may have given it.
    held = state.get(one.name) or ShellVariable(() if is_valued or set(on) & set("aA") else (UNSET,))
    state.put(one.name, held if held.is_readonly else _with_kind(held, on, off))
    if not make(one, expander):
        shell.may_fail()
    held = shell.state.variables[one.name]
    exported = True if "x" in on else False if "x" in off else held.is_exported
    shell.state.put(one.name, held._replace(is_exported=exported, is_readonly="r" in on or held.is_readonly))


def declare(builtin: str, arguments: Sequence[Assignment | str], expander: Expander) -> bool | None:
    shell = expander.shell
    options = [bare(one) for one in arguments if isinstance(one, str) and one.startswith(("-", "+"))]
    on, off = ("".join(one for one in options if one[0] == sign) for sign in "-+")
    if builtin == "export":
        on, off = ("", "x") if "n" in on else (f"{on}x", off)
    on += "r" if builtin == "readonly" else ""
    if set(on) & set("pfF") or (builtin == "local" and shell.function_frame is None):
        shell.print(UNKNOWN)
        return None
    if "n" in on:
        shell.state.is_lost = True  # Another name for a variable would change it unseen.
    for one in arguments:
        if isinstance(one, Assignment):
            _declare_one(builtin, one, on, off, expander)
        elif found := re.match(rf"({NAME.pattern})(?:(\+?)=|$)", bare(one)):
            text = one.partition("=")[2].replace(MANY, UNKNOWN) if "=" in one else None
            is_listed = text is not None and text.startswith("(")
            named = Assignment(found[1], adds=bool(found[2]), text=text)
            _declare_one(
                builtin, named._replace(entries=[(None, MANY)]) if is_listed else named, on, off, expander
            )
        elif known(one) is None or "[" in one:
            shell.state.after_unseen_code()
    names = [one.name for one in arguments if isinstance(one, Assignment)]
    may_have_failed = len(names) + len(options) < len(arguments) or any(
        (shell.state.get(name) or ShellVariable()).is_readonly is not False for name in names
    )
    return None if may_have_failed else True


def unset(words: list[str], shell: Shell) -> bool | None:
    state, options = shell.state, "".join(word for word in words if word.startswith("-"))
    for word in (word for word in words if not word.startswith("-")):
        name, bracket, _ = bare(word).partition("[")
        held = state.get(name)
        if known(name) is None:
            state.after_unseen_code()
        elif "f" in options:
            state.functions.pop(name, None)
        elif held is None and name in state.functions and "v" not in options:
            del state.functions[name]
        elif held and (bracket or held.is_readonly is None):
            shell.store(name, held._replace(is_array=held.is_array or bool(bracket)).unknown())
        elif not (held and held.is_readonly):
            hiders = [at for at, frame in enumerate(state.frames) if name in frame]
            is_own = (
                hiders[-1:] == [shell.function_frame] and state.frames[hiders[-1]][name] is not MAYBE_LOCAL
            )
            if hiders and not is_own:
                # Unsetting a caller's local uncovers the variable that it hid.
                for at in hiders:
                    state.frames[at][name] = MAYBE_LOCAL
            exported = None if hiders and held and held.is_exported is not False else False
            state.put(name, ShellVariable(is_exported=exported) if is_own or not hiders else MAYBE_LOCAL)
    return None
