"""The builtins that set variables or print, and the few programs whose output follows from their words."""

import re
from collections.abc import Callable

from shardwise.inputs.settings import UNKNOWN
from shardwise.inputs.shell.assignments import unset
from shardwise.inputs.shell.conditions import test_holds
from shardwise.inputs.shell.expansion import unescaped
from shardwise.inputs.shell.fields import EXPANDED, Piece, fields_of
from shardwise.inputs.shell.parameters import NAME
from shardwise.inputs.shell.shell import Shell
from shardwise.inputs.shell.variables import ARGUMENTS, BLANKS, ShellVariable
from shardwise.inputs.shell.words import CALLERS, MANY, bare, known

# Each takes the words after its name and its standard input, and gives whether it succeeds.
Builtin = Callable[[list[str], str, Shell], bool | None]
_MOST_NUMBERS = 2000
_WHOLE = re.compile(r"-?[1-9][0-9]{0,17}|0")
_CHANGES_THE_RULES = ("lastpipe", "nocasematch", "localvar_inherit", "localvar_unset", "posix")


def _options(words: list[str], valued: str = "") -> tuple[dict[str, str], list[str]]:
    """The letters in front, with a value for each of `valued`, and the other words."""
    options, rest = dict[str, str](), list(words)
    while rest and (
        found := re.fullmatch(rf"-([^{valued} ]*)(?:([{valued} ])(.*))?", bare(rest[0]), re.DOTALL)
    ):
        rest.pop(0)
        options |= dict.fromkeys(found[1], "")
        if found[2]:
            options[found[2]] = found[3] or (bare(rest.pop(0)) if rest else "")
    return options, rest


def _set_named(word: str, text: str, shell: Shell) -> None:
    name = known(word.partition("[")[0])
    if name is None:
        shell.state.after_unseen_code()
    elif NAME.fullmatch(name):
        shell.assign(name, text, None if "[" in word else 0)


def _set_array(name: str, items: list[str], shell: Shell) -> None:
    held = shell.state.get(name) or ShellVariable()
    array = held._replace(items=tuple(items), is_array=True)
    shell.store(name, array if held.keys is None and held.is_integer is False else array.unknown())


def _echo(words: list[str], _input: str, shell: Shell) -> bool:
    count = next((at for at, word in enumerate(words) if not re.fullmatch("-[neE]+", bare(word))), len(words))
    options, text = "".join(words[:count]), " ".join(words[count:]).replace(MANY, UNKNOWN)
    shell.print(UNKNOWN if "e" in options and "\\" in text else text if "n" in options else f"{text}\n")
    return True


def _formatted(template: str | None, values: list[str]) -> str:
    slots = re.findall("%.?", template or "")
    if template is None or set(slots) - {"%s", "%d"} or MANY in "".join(values):
        return UNKNOWN
    texts, parts, pending = list[str](), re.split("%.", template), values[::-1]
    while not texts or (pending and slots):
        texts.append(unescaped(parts[0]))
        for slot, part in zip(slots, parts[1:], strict=True):
            value = pending.pop() if pending else ""
            texts += [value if slot == "%s" or _WHOLE.fullmatch(bare(value)) else UNKNOWN, unescaped(part)]
    return "".join(texts)


def _printf(words: list[str], _input: str, shell: Shell) -> None:
    options, rest = _options(words, "v")
    shell.spend(len("".join(rest[:1])) * len(rest))
    text = _formatted(known(rest[0]), rest[1:]) if rest and options.keys() <= {"v", "-"} else UNKNOWN
    if "v" in options:
        _set_named(options["v"], text, shell)
    else:
        shell.print(text)


def _read(words: list[str], given: str, shell: Shell) -> bool | None:
    options, names = _options(words, "adinNptu")
    separators, delimiter = shell.separators, options.get("d", "\n")[:1]
    if delimiter == "" and len(names) == 1 and "r" in options and separators in (BLANKS, ""):
        _set_named(names[0], given.strip(separators), shell)  # the whole of a here-document
        return False
    text = known(given)
    is_followed = text is not None and options.keys() <= set("rad") and ("r" in options or "\\" not in text)
    line = (text or "").split(delimiter or "\0")[0] if is_followed else UNKNOWN
    fields = fields_of([Piece(line, EXPANDED)], separators)
    if "a" in options:
        _set_array(options["a"], fields, shell)
    elif not names:
        _set_named("REPLY", line, shell)
    is_split = MANY not in "".join(fields)
    for at, name in enumerate([] if "a" in options else names):
        value = "".join(fields[at : at + 1]) if is_split else UNKNOWN
        if at == len(names) - 1 and len(fields) > len(names):
            # The last name takes the rest of the line as it stands.
            value = (
                re.split(f"[{BLANKS}]+", line.strip(BLANKS), maxsplit=at)[-1]
                if separators == BLANKS
                else UNKNOWN
            )
        _set_named(name, value, shell)
    return None


def _mapfile(words: list[str], _input: str, shell: Shell) -> None:
    _set_array(bare("".join(_options(words, "dnOsuCc")[1][:1])) or "MAPFILE", [MANY], shell)


def _getopts(words: list[str], _input: str, shell: Shell) -> bool | None:
    has_options = len(words) > 2 or bool((shell.state.get(ARGUMENTS) or ShellVariable()).items)
    for name in [*words[1:2], "OPTARG"]:
        _set_named(name, UNKNOWN, shell)
    return None if has_options else False


def _let(words: list[str], _input: str, shell: Shell) -> bool | None:
    values = [shell.number(word) for word in words]
    return None if not values or values[-1] is None else values[-1] != 0


def _shift(words: list[str], _input: str, shell: Shell) -> bool | None:
    held = shell.state.get(ARGUMENTS) or ShellVariable()
    text = bare("".join(words)) or "1"
    count = int(text) if re.fullmatch("[0-9]{1,6}", text) else None
    if held.items == (CALLERS,):
        return None
    if count is None or MANY in "".join(held.items[:count]):
        shell.state.put(ARGUMENTS, held.unknown())
        return None
    if count <= len(held.items):
        shell.state.put(ARGUMENTS, held._replace(items=held.items[count:]))
    return count <= len(held.items)


def _set(words: list[str], _input: str, shell: Shell) -> bool:
    rest, state = list(words), shell.state
    while rest and re.fullmatch(r"[-+][A-Za-z]+", option := bare(rest[0])):
        rest.pop(0)
        named = bare(rest.pop(0)) if "o" in option and rest else ""
        if "a" in option or named == "allexport":
            state.exports_all = option[0] == "-"
        state.is_lost |= named in _CHANGES_THE_RULES or "k" in option
    if rest:
        given = rest[1:] if bare(rest[0]) in ("--", "-") else rest
        state.put(ARGUMENTS, ShellVariable(tuple(given), is_array=True))
    return True


def _shopt(words: list[str], _input: str, shell: Shell) -> None:
    shell.state.is_lost |= any(bare(word) in _CHANGES_THE_RULES for word in words)


def _trap(words: list[str], _input: str, shell: Shell) -> None:
    """One that runs between commands can change a variable at any time."""
    runs_between = any(bare(word) in ("DEBUG", "ERR", "RETURN") for word in words[1:])
    shell.state.is_lost |= runs_between and bool(re.search(r"(?:^|[\s;])\w+\+?=", bare(words[0])))


def _expr(words: list[str], _input: str, shell: Shell) -> None:
    texts = list(map(bare, words))
    is_arithmetic = (
        len(texts) % 2 and all(map(_WHOLE.fullmatch, texts[::2])) and set(texts[1::2]) <= set("+-*/%")
    )
    shell.print(f"{shell.calculated(' '.join(texts))}\n" if is_arithmetic else UNKNOWN)


def _seq(words: list[str], _input: str, shell: Shell) -> None:
    numbers = [int(bare(word)) for word in words if _WHOLE.fullmatch(bare(word))]
    if not 0 < len(numbers) == len(words) <= 3 or (len(numbers) == 3 and numbers[1] < 1):
        shell.print(UNKNOWN)
        return
    listed = range(
        numbers[0] if len(numbers) > 1 else 1, numbers[-1] + 1, numbers[1] if len(numbers) == 3 else 1
    )
    shell.print("".join(f"{number}\n" for number in listed) if len(listed) <= _MOST_NUMBERS else UNKNOWN)


def _bracket(words: list[str], _input: str, _shell: Shell) -> bool | None:
    return test_holds(words[:-1]) if words and bare(words[-1]) == "]" else None


BUILTINS: dict[str, Builtin] = {
    ":": lambda *_: True,
    "true": lambda *_: True,
    "false": lambda *_: False,
    "cd": lambda *_: None,
    "mkdir": lambda *_: None,
    "[": _bracket,
    "test": lambda words, *_: test_holds(words),
    "unset": lambda words, _, shell: unset(words, shell),
    "echo": _echo,
    "printf": _printf,
    "read": _read,
    "mapfile": _mapfile,
    "readarray": _mapfile,
    "getopts": _getopts,
    "let": _let,
    "shift": _shift,
    "set": _set,
    "shopt": _shopt,
    "trap": _trap,
    "expr": _expr,
    "seq": _seq,
}
