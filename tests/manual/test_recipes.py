"""The recipes of docs/extending.md work, in a copy of the code."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from manual.pages import ROOT, arguments_of, code_blocks, prints_as_shown, sessions

PAGE = ROOT / "docs" / "extending.md"
PACKAGES = ("engine", "sitegen")


def _apply_diff(folder, diff):
    """The page's diffs name a file after ---, and part its changes with @@."""
    for name, changes in re.findall(r"(?m)^--- (.*)\n((?:(?!--- ).*\n)*)", diff):
        text = (folder / name).read_text(encoding="utf-8")
        for lines in (change.splitlines(keepends=True) for change in changes.split("@@\n")):
            old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
            assert text.count(old) == 1, f"{name} must have this once:\n{old}"
            text = text.replace(old, new)
        (folder / name).write_text(text, encoding="utf-8")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in the changed copy."""
    folder = tmp_path_factory.mktemp("extended")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    for script in code_blocks(PAGE, "sh"):
        if script.startswith("cp "):
            subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    for content in code_blocks(PAGE, "python", "toml"):
        heading, _, rest = content.partition("\n")
        (folder / heading.removeprefix("# ")).write_text(rest, encoding="utf-8")
    for diff in code_blocks(PAGE, "diff"):
        _apply_diff(folder, diff)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(PACKAGES), "PYTHONUTF8": "1"}

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("command", "shown"), [pytest.param(*one, id=one[0][10:]) for one in sessions(PAGE)])
def test_a_command_prints_what_is_shown(python, command, shown):
    printed = python("from shardwise_site.cli import main; raise SystemExit(main())", *arguments_of(command))
    assert prints_as_shown(printed, shown), f"It prints:\n{printed}"


def test_the_block_has_the_weights_of_its_two_projections(python):
    counted = python("import shardwise; print(shardwise.count_model('pooled.toml')['total_params'])")
    mixers = 12 * 2 * 2048 * 1024 + 12 * 4 * 2048**2
    assert int(counted) == mixers + 24 * 3 * 2048 * 8192 + (2 * 24 + 1) * 2048 + 2 * 32_000 * 2048


def test_the_figure_is_drawn(python):
    drawn = python(
        "from shardwise.chapter.subject import TRAINING\n"
        "from shardwise.explorable.declaration import scope_of\n"
        "from shardwise.chapter.resolve import setup_of\n"
        "print(TRAINING.figures['least-batch'].svg(setup_of(scope_of(TRAINING, {}).states[''])))"
    )
    assert re.search(r"FSDP needs .* tokens.*>smallest batch<.*>your batch<", drawn)
