import codecs
import math

import pytest

from shardwise.errors import InputError
from shardwise.inputs.documents import (
    MAX_BYTES,
    decode_text,
    flag,
    parse_document,
    plain_text,
    read_document,
)
from shardwise.inputs.numbers import real_number, whole_number

TEXTS = {"a.json": '{\n"name": "Café",\n"layers": 2\n}\n', "a.toml": '# [{\nname = "Café"\nlayers = 2\n'}
SAVERS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "two marks": lambda text: codecs.BOM_UTF8 + text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be with a mark": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "text with a mark": lambda text: "\ufeff" + text,
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("saver", SAVERS)
def test_a_file_reads_the_same_however_it_was_saved(name, saver):
    data = SAVERS[saver](TEXTS[name])
    assert parse_document(data, name) == parse_document(data, "job") == {"name": "Café", "layers": 2}


def test_decoded_text_has_plain_line_ends():
    assert decode_text("α\r\nβ".encode("utf-16")) == "α\nβ"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["a", "Zoë\n", "# 2 €\nchips = 8\n", "„groß“", "| µs | × |\n|---|---|\n"])
def test_a_short_file_is_not_taken_for_another_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


REFUSED = [
    ("a.json", b" \n", "is empty"),
    ("a.json", b"<!DOCTYPE html><html>", "web page"),
    ("a.json", b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS"),
    ("a.json", b"\x89PNG\0\0\0\0\x81", "not a text file"),
    ("a.json", b'{"a": 1,\n "b": }', "line 2"),
    ("a.json", b'{"a": 1, "a": 2}', "“a” twice"),
    ("a.json", b'{"a": 1,\n}', "comma"),
    ("a.json", b'// mine\n{"a": 1}', "a comment at line 1"),
    ("a.json", b'```json\n{"a": 1}\n```', "code fence"),
    ("a.json", b'{"a": 1', "an early end"),
    ("a.json", b"[1]", "not a list"),
    ("a.json", b'{"a": ' + b"9" * 5000 + b"}", "too many digits"),
    ("a.json", b'{"a": ' + b"[" * 1_000_000, "nested"),
    ("a.json", b" " * MAX_BYTES + b"{}", "over 5 MB"),
    ("a.toml", b"a = 1\na = 2\n", "line 2"),
    ("a.toml", b"a = " + b"[" * 100_000, "nested"),
    ("a.toml", b"a." * 100_000 + b"a = 1", "nested"),
]


@pytest.mark.parametrize(("name", "data", "cause"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_bad_file_is_named_with_its_cause(name, data, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse_document(data, name)
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_harmless_oddities_pass():
    document = parse_document('{"a": 1, "a": 1, "limit": Infinity, "text": "' + "[." * 100 + '"}', "a.json")
    assert document == {"a": 1, "limit": math.inf, "text": "[." * 100}


def test_paths_that_are_not_files(tmp_path):
    for path, cause in (
        (tmp_path, "folder"),
        (tmp_path / "no.json", "does not exist"),
        ("a\0b", "valid path"),
    ):
        with pytest.raises(InputError, match=cause):
            read_document(path)


@pytest.mark.parametrize(
    "written", [8192, 8192.0, "8192", " 8192 ", "8,192", "8_192", "8 192", "8.192e3", "8192.0"]
)
def test_whole_numbers_as_people_write_them(written):
    number = whole_number(written, "seq_len")
    assert (number, type(number)) == (8192, int)


@pytest.mark.parametrize(
    "written",
    [
        True,
        None,
        [1],
        1.5,
        "",
        "8k",
        "8,19",
        "0,192",
        "8.000",
        "1,000 000",
        "nan",
        math.nan,
        math.inf,
        "1e999",
    ],
)
def test_what_is_not_plainly_a_whole_number_is_refused(written):
    with pytest.raises(InputError, match=r"^seq_len "):
        whole_number(written, "seq_len")


def test_real_numbers():
    assert [real_number(value, "price") for value in ("2.50", "4e6", "1,250.5", 3)] == [2.5, 4e6, 1250.5, 3.0]
    for value in ("2,5", math.nan, 10**400):
        with pytest.raises(InputError, match=r"^price "):
            real_number(value, "price")


@pytest.mark.parametrize(
    ("read", "written", "unit", "value"),
    [
        (real_number, "94GB", "bytes", 94e9),
        (real_number, "400 Gbit/s", "bytes/s", 50e9),
        (real_number, "15T", "tokens", 15e12),
        (real_number, "73%", "percent", 0.73),
        (real_number, "73", "percent", 73),  # only the page guesses that a bare number is a percentage
        (whole_number, "8k", "length", 8192),
        (whole_number, "8k", "tokens", 8000),
        (whole_number, "9007199254740993", "tokens", 2**53 + 1),
    ],
)
def test_a_key_with_a_unit_takes_a_suffix(read, written, unit, value):
    assert read(written, "key", unit) == value


def test_a_suffix_of_another_unit_is_refused_with_the_key():
    with pytest.raises(InputError, match=r"^HBM: “GB/s” is not a unit"):
        real_number("94 GB/s", "HBM", "bytes")


def test_flags():
    assert [flag(value, "x") for value in (True, "False", " YES", 0, "1")] == [True, False, True, False, True]
    for value in (2, "maybe", None, []):
        with pytest.raises(InputError, match="true or false"):
            flag(value, "x")


def test_plain_text_is_one_short_printable_line():
    assert plain_text("a\x1b[31m\n\u202eb\ud800") == "a [31m b"
    assert len(plain_text("x" * 10_000)) == 80
