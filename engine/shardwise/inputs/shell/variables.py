"""What a shell holds at one point of a script, and what is still certain where two branches meet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.syntax import Node
from shardwise.inputs.shell.words import CALLERS, MANY, UNSET, bare, doubtful, either, either_list, known

ARGUMENTS = "@"
BLANKS = " \t\n"
LONGEST = 200_000
# Bash keeps these itself.
_ITS_OWN = re.compile(
    r"S?RANDOM|SECONDS|LINENO|EPOCH\w+|BASH\w*|(?:OLD)?PWD|HOSTNAME|PPID|E?UID|PIPESTATUS|FUNCNAME|OPTIND|[_0$!-]"
)


class ShellVariable(NamedTuple):
    """An attribute is None where only some branches gave it."""

    items: tuple[str, ...] = ()  # none if it is unset
    keys: tuple[str, ...] | None = None  # of an associative array
    is_array: bool = False
    is_exported: bool | None = False
    is_readonly: bool | None = False
    is_integer: bool | None = False

    @property
    def elements(self) -> tuple[str, ...]:
        """A plain variable whose text is in doubt may also be unset."""
        if self.items and not self.is_array and known(self.items[0]) is None:
            return tuple(doubtful(self.items, MANY) or [MANY])
        return self.items

    @property
    def length(self) -> int | None:
        return None if MANY in "".join(self.elements) else len(self.items)

    def item(self, key: int | str | None = 0) -> str | None:
        """None if it is not set. A key of None is one that is not known."""
        if key is None or (self.keys is not None and UNKNOWN in self.keys):
            return UNKNOWN
        if self.keys is not None:
            return dict(zip(self.keys, self.items, strict=True)).get(str(key))
        at = int(key)
        if not self.is_array:
            return UNKNOWN if at < 0 else next(iter(self.items[at:]), None)
        first_doubt = next((place for place, item in enumerate(self.items) if MANY in item), None)
        if first_doubt is not None and not 0 <= at < first_doubt:
            return UNSET if at >= 0 and set(self.items[first_doubt:]) == {CALLERS} else UNKNOWN
        return self.items[at] if -len(self.items) <= at < len(self.items) else None

    def with_item(self, key: int | str | None, text: str) -> "ShellVariable":
        if self.keys is not None:
            if key is None or UNKNOWN in self.keys:
                return self.unknown()
            entries = dict(zip(self.keys, self.items, strict=True)) | {str(key): text}
            return self._replace(keys=tuple(entries), items=tuple(entries.values()))
        if key == 0 and not self.is_array:
            return self._replace(items=(text,))
        if not isinstance(key, int) or self.length is None or not -self.length <= key <= self.length:
            return self._replace(is_array=True).unknown()  # Arrays with gaps are not followed.
        at = key % self.length if key < 0 else key
        return self._replace(items=(*self.items[:at], text, *self.items[at + 1 :]), is_array=True)

    def unknown(self) -> "ShellVariable":
        keys = None if self.keys is None else (UNKNOWN,)
        return self._replace(items=(MANY if self.is_array else UNKNOWN,), keys=keys)

    def is_like(self, other: "ShellVariable") -> bool:
        return self[1:] == other[1:] and list(map(bare, self.items)) == list(map(bare, other.items))


# What a function must put back, where only some branches made the variable local.
MAYBE_LOCAL = ShellVariable((MANY,), is_array=True, is_exported=None)
Frame = dict[str, ShellVariable | None]


class Definition(NamedTuple):
    body: Node
    offset: int | None  # of its file's lines


@dataclass
class ShellState:
    variables: dict[str, ShellVariable] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)  # for each call, the variables that its locals hide
    functions: dict[str, tuple[Definition | None, ...]] = field(default_factory=dict)  # each that it may be
    status: bool | None = True  # whether the last command succeeded
    output: str = ""
    exports_all: bool | None = False
    is_live: bool = True  # whether the script gets here
    has_unseen_code: bool = False  # which may have set any variable
    is_lost: bool = False  # the script has changed the shell's own rules, so no variable is known

    def copy(self) -> "ShellState":
        frames = [dict(frame) for frame in self.frames]
        return replace(self, variables=dict(self.variables), frames=frames, functions=dict(self.functions))

    def get(self, name: str) -> ShellVariable | None:
        """None for one that only the script's caller can have set."""
        if self.is_lost or _ITS_OWN.fullmatch(name):
            return ShellVariable((MANY,), is_array=True)
        unseen = ShellVariable((UNKNOWN,), is_exported=None) if self.has_unseen_code else None
        return self.variables.get(name, unseen)

    def put(self, name: str, variable: ShellVariable) -> None:
        is_long = sum(map(len, variable.items)) + len(variable.items) > LONGEST
        self.variables[name] = variable.unknown() if is_long else variable

    def hide(self, name: str, frame: int = -1) -> None:
        self.frames[frame].setdefault(name, self.variables.get(name))

    def leave_frame(self) -> None:
        for name, hidden in self.frames.pop().items():
            self.variables.pop(name, None)
            if hidden is not None:
                self.variables[name] = hidden

    def after_unseen_code(self) -> None:
        """Any variable may now be different. IFS, the arguments and those of Slurm are taken to stay."""
        self.has_unseen_code = True
        for name, held in self.variables.items():
            if name not in ("IFS", ARGUMENTS) and not name.startswith("SLURM_") and not held.is_readonly:
                self.variables[name] = _either_variable([held, held.unknown()])


def _agreed(values: Sequence[bool | None]) -> bool | None:
    return values[0] if len(set(values)) == 1 else None


def _either_variable(held: Sequence[ShellVariable | None]) -> ShellVariable:
    arms = [one or ShellVariable() for one in held]
    first = arms[0]
    if None not in held and all(first.is_like(one) for one in arms):
        return first
    merged = ShellVariable(
        is_array=any(one.is_array for one in arms),
        is_exported=_agreed([one.is_exported for one in arms]),
        is_readonly=_agreed([one.is_readonly for one in arms]),
        is_integer=_agreed([one.is_integer for one in arms]),
    )
    if None not in held and all(first[:3] == one[:3] for one in arms):
        return merged._replace(items=first.items, keys=first.keys)
    if any(one.keys is not None for one in arms):
        return merged._replace(keys=()).unknown()
    if merged.is_array:
        return merged._replace(items=either_list([one.elements for one in arms]))
    return merged._replace(items=(either(["".join(one.items) for one in arms]),))


def _either_frame(frames: Sequence[Frame]) -> Frame:
    merged: Frame = {}
    for name in {name: None for frame in frames for name in frame}:
        hidden = [frame.get(name, MAYBE_LOCAL) for frame in frames]
        if MAYBE_LOCAL in hidden:
            merged[name] = MAYBE_LOCAL
        else:
            merged[name] = _either_variable(hidden) if any(hidden) else None
    return merged


def merged(states: Sequence[ShellState]) -> ShellState:
    """A branch that has left the script leaves nothing behind."""
    live = [state for state in states if state.is_live]
    if len(live) < 2:
        return (live or states)[0]
    outputs = [state.output for state in live]
    result = ShellState(
        frames=[_either_frame(frames) for frames in zip(*(state.frames for state in live), strict=True)],
        status=_agreed([state.status for state in live]),
        output=outputs[0] if len(set(map(bare, outputs))) == 1 else either(outputs),
        exports_all=_agreed([state.exports_all for state in live]),
        has_unseen_code=any(state.has_unseen_code for state in live),
        is_lost=any(state.is_lost for state in live),
    )
    for name in {name: None for state in live for name in state.variables}:
        held = [state.variables.get(name) or state.get(name) for state in live]
        is_untouched = all(one is held[0] for one in held)
        result.put(name, held[0] if is_untouched and held[0] else _either_variable(held))
    for name in {name: None for state in live for name in state.functions}:
        possible = {id(one): one for state in live for one in state.functions.get(name, (None,))}
        result.functions[name] = tuple(possible.values())
    return result
