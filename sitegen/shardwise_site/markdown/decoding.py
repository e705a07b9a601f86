"""A Markdown file's bytes as text. A file that is in two encodings at once is stopped at the seam."""

import codecs
import re
from pathlib import Path

from shardwise.catalog.documents import decode_text
from shardwise_site.place import Place

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WIDE_WORDS = re.compile(rb"(?:[ -~]\0){3}")
_NARROW_WORDS = re.compile(rb"[a-z]{2} [a-z]{2,20}[ .\r\n]|[A-Za-z]{2}[a-z]{2}[.!?]?\r?\n[\r\n]*\Z")
# Accented Latin, Greek, punctuation, emoji or a word of another script: Windows-1252 forms none by chance.
_SURELY_UTF8 = re.compile(
    "[\xa0-\u017f\u0391-\u03c9\u2000-\u2bff\ufeff\U0001f000-\U0001faff]|[\u0180-\ud7ff]{2}"
)
# How Cyrillic, Chinese and the old Macintosh encoding look when read as Windows-1252.
_GARBLED = re.compile(r"[^\0-\x7f\xa0–—…•]{5}|[a-z][ŽŠŒ‡ˆ]")
_CONTROL = re.compile("[\x01-\x08\x0e-\x1f]")
_SAVE_AGAIN = "retype that line, and save the whole file as UTF-8"


def _line_of(data: bytes, at: int, path: Path) -> Place:
    return Place(path, 1 + (data.count(b"\n", 0, at) or data.count(b"\r", 0, at)))


def _refuse_mixed_widths(data: bytes, path: Path) -> None:
    """PowerShell's >> adds UTF-16 to a file of any encoding, and other shells add UTF-8."""
    if not (narrow := _NARROW_WORDS.search(data)):
        return
    if _WIDE_WORDS.search(data):
        seam = _line_of(data, max(narrow.start(), data.find(b"\0")), path)
        raise seam.error(f"the file mixes UTF-16 with another encoding; {_SAVE_AGAIN}")
    if not data.startswith(_WIDE_MARKS):
        raise _line_of(data, data.find(b"\0"), path).error(f"there is a zero byte here; {_SAVE_AGAIN}")


def _decoded(data: bytes, path: Path) -> str:
    if b"\0" in data or data.startswith(_WIDE_MARKS):
        _refuse_mixed_widths(data, path)
        return decode_text(data, str(path))
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if _SURELY_UTF8.search(data.decode(errors="replace")):
            cause = f"the file is UTF-8, but the byte 0x{data[error.start]:02X} on this line is not"
            raise _line_of(data, error.start, path).error(f"{cause}; {_SAVE_AGAIN}") from None
        if garbled := _GARBLED.search(data.decode("cp1252", "replace")):
            _line_of(data, garbled.start(), path).warn(
                f"read as Windows-1252, this line holds “{garbled[0]}”; save the file as UTF-8"
            )
    return decode_text(data, str(path))


def decode_markdown(data: bytes, path: Path) -> str:
    text = _decoded(data, path)
    if control := _CONTROL.search(text):
        Place(path, 1 + text.count("\n", 0, control.start())).warn(
            "this line holds a control character, such as a terminal's colour code; remove it"
        )
    return text
