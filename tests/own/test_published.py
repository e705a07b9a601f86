"""Only what a module imports or opens, or its author lists, is published. An import must work in the page."""

import base64
import gzip
import json
import re

import pytest

from shardwise import InputError
from shardwise_site.output.builder import build
from shardwise_site.output.preview import Preview
from shardwise_site.runtime import Runtime, archive, package_runtime
from shardwise_site.runtime.packages import PACKAGES, package_files
from shardwise_site.training import training_site
from shardwise_site.training.code import training_code

SECRET = "zebra"
BESIDE = {
    ".env": SECRET,
    "keys.py": f"KEY = '{SECRET}'",
    "customers.csv": SECRET,
    "data/.token": SECRET,
    "data/notes.md": f"---\ndraft: true\n---\n{SECRET}",
}
MODULE = """import csv, helper
from pathlib import Path

ROWS = list(csv.reader(open("data/rows.csv")))

def size(town):
    return len((Path(__file__).parent / "data" / f"{town}.txt").read_text())

def upload():
    import keys
    return open("customers.csv")

if __name__ == "__main__":
    import keys, matplotlib
"""
USED = {"helper.py": "", "data/rows.csv": "1,2", "data/oslo.txt": "abc", "data/rome.txt": "abcd"}
TOWN = "  town: {default: oslo, choices: {oslo: Oslo, rome: Rome}}\n"


def carried(script):
    """The files in the zip that a script of the runtime carries."""
    [piece] = json.loads(script.partition(b"]=")[2].rstrip(b";\n")).values()
    return archive.unpack(gzip.decompress(base64.b64decode(piece)))


def test_a_site_holds_what_the_module_uses_and_nothing_that_lies_beside_it(folder, tmp_path):
    folder.write(BESIDE | USED).page(MODULE, "{live}`size(town)`", variables=TOWN)
    notes = build(folder.path, training_site, tmp_path / "site", strict=True)
    [own] = (tmp_path / "site" / "assets").glob("own-*.js")
    assert carried(own.read_bytes()).keys() == {f"own-files/{name}" for name in ("model.py", *USED)}
    assert f"Published for anyone to read: {', '.join(sorted(['model.py', *USED]))}." in notes
    assert [note for note in notes if "model.py:10: the build never ran this import" in note]
    for path in (path for path in (tmp_path / "site").rglob("*") if path.is_file()):
        assert not re.search(f"{SECRET}|{re.escape(str(tmp_path))}".encode(), path.read_bytes()), path
    assert not list(folder.path.rglob("__pycache__"))


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (".env", "is hidden"),
        ("data/notes.md", "is Markdown"),
        ("../outside.txt", "is outside the folder"),
        ("to-outside.csv", "is outside the folder"),
        ("to-hidden.csv", "is hidden"),
    ],
)
def test_a_private_file_can_be_neither_read_nor_listed(folder, path, reason):
    folder.write(BESIDE | {"../outside.txt": SECRET})
    (folder.path / "to-outside.csv").symlink_to(folder.path.parent / "outside.txt")
    (folder.path / "to-hidden.csv").symlink_to(folder.path / ".env")
    with pytest.raises(InputError, match=f"model.py:1: .*{reason}, so it is not published"):
        folder.page(f"KEY = open('{path}').read()", "Text")
    with pytest.raises(InputError, match=f"index.md:4: .*{reason}, so it is not published"):
        folder.page("", "Text", f"files: [{path}]\n")
    folder.page(f"try: open('{path}')\nexcept OSError: pass", "Text", "files: ['*.csv']\n")
    assert folder.published == {"model.py", "customers.csv"}


def test_a_listed_folder_gives_neither_hidden_files_nor_markdown(folder):
    folder.write(BESIDE | USED).page("", "Text", "files: [data]\n")
    assert folder.published == {"model.py", *USED} - {"helper.py"}


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("**/*.csv", "data/rows.csv"), ("*", "data/rows.csv"), ("_drafts/*", "_drafts/next.csv")],
)
def test_a_pattern_enters_a_folder_of_drafts_only_by_name(folder, pattern, found):
    folder.write({"_drafts/next.csv": SECRET, "data/rows.csv": "1"}).page(
        "", "Text", f"files: ['{pattern}']\n"
    )
    assert folder.published == {"model.py", found}


@pytest.mark.parametrize("pattern", ["absent.csv", "a**/b", "x" * 999])
def test_a_pattern_that_matches_nothing_stops_the_build(folder, pattern):
    with pytest.raises(InputError, match="no file that can be published matches"):
        folder.page("", "Text", f"files: ['{pattern}']\n")


def test_the_builds_environment_shapes_no_value(folder, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    assert folder.shown("import os\nSIZE = len(os.environ.get('API_KEY', ''))", "SIZE") == ["0"]


def test_the_module_of_a_draft_is_neither_run_nor_published(folder):
    folder.write({"b.md": "---\npage: b\ndraft: true\nsubject: b.py\n---\n", "b.py": "1 / 0"}).page(
        "", "Text"
    )
    assert (len(folder.pages), folder.published) == (1, {"model.py"})


@pytest.mark.parametrize(
    ("subject", "cause"),
    [
        ("../model.py", "is outside the folder"),
        (".model.py", "is hidden"),
        ("modle.py", "nearest is “model.py”"),
    ],
)
def test_the_subject_is_a_file_that_can_be_published(folder, subject, cause):
    modules = dict.fromkeys(("model.py", "../model.py", ".model.py"), "")
    with pytest.raises(InputError, match=f"index.md:2: .*{cause}"):
        folder.write({"index.md": f"---\nsubject: {subject}\n---\n", **modules}).read()


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("\nimport yaml", "model.py:2: the page's Python has no module “yaml”"),
        ("def f():\n    from scipy import stats", "model.py:2: the page's Python has no module “scipy”"),
        ("\nimport numpy as np", r"model.py:2: to import numpy, add “packages: \[numpy\]”"),
        ("import helper", "helper.py:3: the page's Python has no module “pandas”"),
        ("\nimport queue", "model.py:2: queue is a module of the standard library; rename your queue.py"),
        ("def f():\n    import tkinter", "model.py:2: the browser's Python has no module “tkinter”"),
        ("\nimport asyncio", "model.py:2: the browser's Python has no module “asyncio”"),
    ],
)
def test_an_import_that_the_page_cannot_satisfy_stops_the_build_at_its_line(folder, module, cause):
    folder.write({"helper.py": "\n\nimport pandas", "queue.py": ""})
    with pytest.raises(InputError, match=cause):
        package_runtime(folder.page(module, "Text").subject.code())


def test_an_import_inside_a_function_that_the_page_calls_gets_the_same_advice(folder):
    with pytest.raises(InputError, match=r"model.py:2: to import numpy, add"):
        folder.shown("def f():\n    import numpy", "f()")


def test_an_optional_import_fails_in_the_build_as_it_will_in_the_page(folder):
    module = "try:\n    import numpy\n    FAST = 1\nexcept ImportError:\n    FAST = 0"
    assert folder.shown(module, "FAST") == ["0"]
    assert folder.shown(module, "FAST", matter="packages: numpy\n") == ["1"]


def test_a_package_that_is_not_pinned_is_refused(folder):
    with pytest.raises(InputError, match=r"index.md:4: a page cannot have the package “scipy”"):
        folder.page("", "Text", "packages: [numpy, scipy]\n")


def test_a_wheel_with_another_hash_is_refused(tmp_path, monkeypatch):
    (tmp_path / PACKAGES["numpy"].wheel).write_bytes(archive.pack({"numpy/__init__.py": b""}))
    monkeypatch.setenv("SHARDWISE_WHEELS_DIR", str(tmp_path))
    monkeypatch.setenv("SHARDWISE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="does not have the pinned hash"):
        package_files(PACKAGES["numpy"])


def test_the_chapter_and_an_authors_subject_ship_nothing_of_each_other(folder):
    code, chapter = folder.page("", "Text").subject.code(), training_code()
    assert not [path for path in (*chapter.start, *chapter.late) if "/own/" in path]
    assert not [path for path in (*code.start, *code.late) if re.search("chapter|planner|catalog", path)]


def test_the_preview_follows_the_module_its_neighbours_and_its_data(folder):
    folder.write({"helper.py": "A = 1", "_data/b.txt": "10"})
    folder.page("from helper import A\nB = int(open('_data/b.txt').read())", "{live}`A + B`")
    preview = Preview(folder.path, training_site, lambda code: Runtime({}, "", []), report=lambda _: None)
    for change, total in (({}, 11), ({"helper.py": "A = 22"}, 32), ({"_data/b.txt": "300"}, 322)):
        folder.write(change)
        preview.refresh()
        assert f">{total}<".encode() in preview.file("index.html")
    folder.write({"helper.py": "A = oops"})
    preview.refresh()
    assert "helper.py:1: NameError" in preview.build.error


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "len(os.listdir('data'))",
            "model.py:2: with only the published files, f fails with FileNotFoundError",
        ),
        ("os.path.exists('helper.py')", "model.py:2: with only the published files, f has another value"),
        ("len(open(WHOLE).read())", "model.py:2: with only the published files, f fails with .* is outside"),
    ],
)
def test_a_value_that_the_page_would_not_repeat_stops_the_build(folder, body, cause):
    module = f"import os; WHOLE = {str(folder.path / 'data/rows.csv')!r}\ndef f(): return {body}"
    with pytest.raises(InputError, match=cause):
        folder.write(USED).shown(module, "f()")


def test_a_listed_file_can_be_looked_for(folder):
    module = "import os\nCOUNT = len(os.listdir('data'))"
    assert folder.write(USED).shown(module, "COUNT", matter="files: data\n") == ["3"]


UNSTEADY = "import datetime, locale, random, time; SHARED = random.Random(1); CALLS = []\ndef f(): return "


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("random.random()", "asked the same again, f has another value"),
        ("SHARED.random()", "asked the same again, f has another value"),
        ("CALLS.append(1) or len(CALLS)", "asked the same again, f has another value"),
        ("', '.join({'oslo', 'rome', 'bern'})", "asked the same again, f has another value"),
        ("hash('oslo') % 1000", "asked the same again, f has another value"),
        ("time.time_ns() % 10**9", "asked the same again, f has another value"),
        ("datetime.datetime.fromtimestamp(10**9).hour", "asked the same again, f has another value"),
        ("datetime.datetime(2024, 1, 1).timestamp()", "asked the same again, f has another value"),
        ("datetime.date.today().year", "the build's date is not the reader's"),
        ("datetime.datetime.now(datetime.UTC).year", "the build's date is not the reader's"),
        ("locale.setlocale(locale.LC_ALL, '')", "the page's Python has no locales"),
    ],
)
def test_a_value_that_would_differ_from_reader_to_reader_stops_the_build(folder, body, cause):
    with pytest.raises(InputError, match=f"model.py:2: {cause}"):
        folder.page(UNSTEADY + body, "{text}`f()`" if "join" in body or "locale" in body else "{live}`f()`")


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("random.Random(1).random() == random.Random(1).random()", "yes"),
        ("sum(len(town) / 10 for town in {'oslo', 'bergen', 'rio', 'lyons'})", "1.8"),
        ("datetime.datetime.fromtimestamp(7200, datetime.UTC).hour", "2"),
    ],
)
def test_chance_sets_and_dates_that_every_reader_repeats_are_allowed(folder, body, shown):
    assert folder.shown(UNSTEADY + body, "f()") == [shown]


def test_a_module_may_extend_its_path_within_the_folder(folder):
    module = (
        "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parent / 'lib'))\nfrom tool import A"
    )
    assert folder.write({"lib/tool.py": "A = 4"}).shown(module, "A") == ["4"]
    assert folder.published == {"model.py", "lib/tool.py"}
