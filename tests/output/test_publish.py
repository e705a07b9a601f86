"""A failed build leaves the last site whole, and nothing that a build did not make is lost."""

import errno
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from shardwise.errors import InputError
from shardwise_site.cli import main
from shardwise_site.output.publish import RECORD, publish

FIRST = {"index.html": b"one", "assets/a-1.js": b"a", "embed/x.html": b"x"}
SECOND = {"index.html": b"two", "assets/a-2.js": b"b", "extra/y.html": b"y"}


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def out(tmp_path):
    publish(FIRST, tmp_path / "out")
    return tmp_path / "out"


def test_a_new_build_replaces_the_last_and_keeps_what_the_user_added(out):
    (out / "CNAME").write_bytes(b"mine")
    (out / "assets" / "mine.png").write_bytes(b"mine")
    publish(SECOND, out)
    assert contents(out) == SECOND | {"CNAME": b"mine", "assets/mine.png": b"mine"}
    assert not (out / "embed").exists()


def test_a_folder_that_no_build_made_is_refused_untouched(tmp_path):
    (tmp_path / "thesis.tex").write_bytes(b"years")
    with pytest.raises(InputError, match=r"holds thesis\.tex, which no build made"):
        publish(FIRST, tmp_path)
    with pytest.raises(InputError, match="is a file, not a folder"):
        publish(FIRST, tmp_path / "thesis.tex")
    with pytest.raises(InputError, match="cannot write"):
        publish(FIRST, tmp_path / "thesis.tex" / "out")
    assert contents(tmp_path) == {"thesis.tex": b"years"}


def test_a_folder_with_only_hidden_files_is_used_and_they_stay(tmp_path):
    (tmp_path / ".gitignore").write_bytes(b"*")
    publish(FIRST, tmp_path)
    assert contents(tmp_path) == FIRST | {".gitignore": b"*"}


@pytest.mark.parametrize("name", ["extra/y.html", "extra", "extra/y.html/inside"])
def test_a_users_file_in_the_way_stops_the_build_before_it_changes_anything(out, name):
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_bytes(b"mine")
    with pytest.raises(InputError, match="was not made by a build"):
        publish(SECOND, out)
    assert contents(out) == FIRST | {name: b"mine"}


def test_a_full_disk_leaves_the_last_site_whole(out, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, data):
        if data == b"y":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(InputError, match="No space left"):
        publish(SECOND, out)
    assert contents(out) == FIRST


def test_an_interrupted_build_is_cleared_up_by_the_next(out, monkeypatch):
    replace = Path.replace

    def interrupt(path, target):
        if target.suffix == ".html":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt)
        publish(SECOND, out)
    assert FIRST.items() <= contents(out).items()
    publish(FIRST, out)
    assert contents(out) == FIRST


def test_a_record_cannot_name_files_outside_the_folder(out):
    (out.parent / "mine.txt").write_bytes(b"mine")
    (out / RECORD).write_text(json.dumps([*FIRST, "../mine.txt", str(out.parent / "mine.txt")]))
    publish(SECOND, out)
    assert (out.parent / "mine.txt").read_bytes() == b"mine"


def test_a_mistake_in_the_markdown_leaves_the_last_site_whole(out, notes, capsys):
    assert main(["build", str(notes({"a.md": "\n{live}`fsdp.flor`"})), "--out", str(out)]) == 2
    assert "a.md:2: unknown" in capsys.readouterr().err
    assert contents(out) == FIRST


def test_the_next_build_removes_the_staging_of_one_that_was_killed(out):
    for name in (".staging-k2_x9abc/0", ".staging-k2_x9abc/1", ".staging-my_notes/a.md", ".staging-old/1"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(b"left")
    publish(FIRST, out)
    assert contents(out) == FIRST | {".staging-my_notes/a.md": b"left", ".staging-old/1": b"left"}
    assert not (out / ".staging-k2_x9abc").exists()


def test_a_warning_stops_only_a_strict_build(out, notes, runtime, capsys, monkeypatch):
    monkeypatch.setattr("shardwise_site.runtime.package_runtime", lambda code: runtime)
    command = ["build", str(notes({"a.md": "\n[data](runs.csv)"})), "--out", str(out)]
    assert main([*command, "--strict"]) == 2
    assert contents(out) == FIRST
    assert main(command) == 0
    assert b'href="runs.csv"' in (out / "index.html").read_bytes()
    said = [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning: ")]
    assert ["a.md:2: the link to “runs.csv”" in line for line in said] == [True, True]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_copy_of_the_projects_dist_folder_can_be_committed(tmp_path):
    """A rule that ignores the built site must stand outside it, or it travels with the copy."""
    dist = Path(__file__).parents[2] / "dist"
    for hidden in dist.glob(".git*"):
        shutil.copy(hidden, tmp_path)
    publish({"index.html": b"page"}, tmp_path)
    for command in (["init"], ["add", "-A"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True, capture_output=True)
    assert b"index.html" in subprocess.check_output(["git", "ls-files"], cwd=tmp_path).split()
