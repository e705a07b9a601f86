"""The one place that reads users' JSON and TOML files, and the words in them."""

import codecs
import json
import os
import re
from pathlib import Path
from typing import Any

from shardwise.errors import InputError, WrongValueError, quoted

MAX_BYTES = 5_000_000
MAX_DEPTH = 64

_STRINGS_AND_COMMENTS = r""""(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|#.*"""
_FLAGS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def _label(name: str) -> str:
    """A file's name for a message. The end of a long path says more than its start."""
    return quoted(name if len(name) <= 80 else f"…{name[-79:]}", 80)


def _tidy(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def decode_text(data: bytes) -> str:
    """The text of any user's file, without a byte-order mark and with LF line ends.

    What is not valid Unicode is Windows-1252. A statistical detector would misread short UTF-8 files.
    """
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return _tidy(text)


def _refuse_impostors(start: str, name: str) -> None:
    if not start:
        raise InputError(f"{_label(name)} is empty")
    if start.startswith("<"):
        raise InputError(f"{_label(name)} is a web page, not JSON or TOML; download the raw file")
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{_label(name)} is a Git LFS pointer; fetch the file with “git lfs pull”")


def _refuse_deep_nesting(text: str, name: str) -> None:
    """Checked before parsing, since both parsers recurse and a browser's stack is small."""
    bare = re.sub(_STRINGS_AND_COMMENTS, "", text)
    too_deep = InputError(f"{_label(name)} is nested more than {MAX_DEPTH} levels deep")
    depth = 0
    for bracket in re.sub(r"[^\[\]{}]+", "", bare):
        depth = depth + 1 if bracket in "[{" else max(0, depth - 1)
        if depth > MAX_DEPTH:
            raise too_deep
    # TOML nests with dotted keys too.
    if "." * MAX_DEPTH in re.sub(r"[^.,=\n]+", "", bare):
        raise too_deep


def _json_fault(error: json.JSONDecodeError) -> str:
    """The parser's message, or a plainer one for the usual mistakes."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "a comment"
    if rest.startswith("```"):
        return "a Markdown code fence"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "a comma before the closing bracket"
    return error.msg.removesuffix(" at") if rest else "an early end"


def _parse_json(text: str, name: str) -> object:
    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table and table[key] != value:
                raise InputError(f"{_label(name)} gives {quoted(key)} twice, with different values")
            table[key] = value
        return table

    try:
        return json.loads(text, object_pairs_hook=without_conflicts)
    except json.JSONDecodeError as error:
        cause = f"{_json_fault(error)} at line {error.lineno}, column {error.colno}"
        raise InputError(f"{_label(name)} is not valid JSON: {cause}") from None


def _parse_toml(text: str, name: str) -> object:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        kind = "TOML" if name.lower().endswith(".toml") else "JSON or TOML"
        raise InputError(f"{_label(name)} is not valid {kind}: {quoted(error, 120)[1:-1]}") from None


def parse_document(data: bytes | str, name: str) -> dict[str, Any]:
    """The table in a JSON or TOML file. `name` labels errors, and its suffix hints at the format.

    NaN and Infinity pass, since real configs hold them in keys that nobody reads; `real_number` refuses them.
    """
    if len(data) > MAX_BYTES:
        raise InputError(f"{_label(name)} is over {MAX_BYTES // 10**6} MB, too large for a job or a config")
    text = decode_text(data) if isinstance(data, bytes) else _tidy(data)
    if "\0" in text:
        raise InputError(f"{_label(name)} is not a text file; save it as UTF-8")
    start = text.lstrip()[:80]
    _refuse_impostors(start, name)
    _refuse_deep_nesting(text, name)
    is_json = start.startswith("{") or name.lower().endswith(".json")
    try:
        document = (_parse_json if is_json else _parse_toml)(text, name)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{_label(name)} holds a number with too many digits") from None
    except RecursionError:
        raise InputError(f"{_label(name)} is nested more than {MAX_DEPTH} levels deep") from None
    if not isinstance(document, dict):
        raise InputError(f"{_label(name)} must hold an object of keys and values, not {described(document)}")
    return document


def read_document(path: str | os.PathLike[str]) -> dict[str, Any]:
    name = os.fspath(path)
    try:
        if Path(name).is_dir():
            raise InputError(f"{_label(name)} is a folder, not a file")
        with Path(name).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{_label(name)} does not exist") from None
    except OSError as error:
        raise InputError(f"{_label(name)} cannot be read: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{_label(name)} is not a valid path") from None
    return parse_document(data, name)


def described(value: object) -> str:
    """A value from a file, as a message should show it."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, int) and value.bit_length() > 128:
        return "a number so large"
    return quoted(value)


def flag(value: object, key: str) -> bool:
    """From true or false, 1 or 0, or those, yes, no, on or off as text in any letter case."""
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.strip().lower() in _FLAGS:
        return _FLAGS[value.strip().lower()]
    raise WrongValueError(f"{key} must be true or false", described(value))


def plain_text(text: str, limit: int = 80) -> str:
    """A name from a file: one bounded line, without control or direction characters."""
    words = "".join(c if c.isprintable() else " " for c in text[: 4 * limit]).split()
    line = " ".join(words)
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
