"""Files as people save them, and files that are damaged."""

import contextlib
import json
import random
import re

import pytest
from planner.importing.run_files import MEGATRON_LOG, SAMPLES, imported

from shardwise import InputError, import_files
from shardwise.frameworks.common.read.run_file import MAX_BYTES

SPLINTERS = (
    *"\"'`$(){}[]\\\n#=:,;|&<-*0", "$((", "${", "<<EOF\n", "-1", "1e999", "nan", "9" * 30, "None", "[]",
    "true", "\0", "²", "if ", "case ", " fi", "0.5", "auto",
)  # fmt: skip


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_encodings_and_line_ends_change_nothing(encoding, line_end):
    for text in SAMPLES:
        assert import_files([("file0", text.replace("\n", line_end).encode(encoding))]) == imported(text)


def damaged(text, chance):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(pieces))
        pieces[at : at + chance.choice((0, 1, 1, 5))] = [chance.choice((*SPLINTERS, *pieces[:20], ""))]
    return "".join(pieces)


@pytest.mark.parametrize("seed", range(len(SAMPLES)))
def test_a_damaged_file_is_read_or_refused(seed):
    chance, read = random.Random(seed), 0
    for _ in range(60):
        with contextlib.suppress(InputError):
            result = imported(damaged(SAMPLES[seed], chance))
            json.dumps(result.to_dict(), allow_nan=False)
            read += 1
            result.filled({"hardware": "h100", "chips": 64})
    assert read


@pytest.mark.parametrize(
    "text",
    [
        "f() { f; f; }; f",
        "A=xx\n" + "A=$A$A\n" * 60,
        "(" * 5000,
        "${a:-" * 5000,
        "def f():\n    return f()\nf()",
    ],
    ids=["recursion", "doubling", "brackets", "defaults", "python"],
)
def test_what_would_never_end_is_refused(text):
    with pytest.raises(InputError):
        imported(text)


def test_a_log_with_stray_bytes_is_read_and_a_huge_one_is_refused():
    assert import_files([("log", b"\x81\xff\0\0\n" + MEGATRON_LOG.encode())]).measured["step_time_s"] == 2.5
    with pytest.raises(InputError, match="over 64 MB"):
        import_files([("log", bytes(MAX_BYTES + 1))])
