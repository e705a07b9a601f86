"""The example additions in docs/examples/extending/ work, in a copy of the code."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from manual.pages import ROOT, prints_as_shown

PATCHES = sorted((ROOT / "docs" / "examples" / "extending").glob("*.patch"))
PACKAGES = ("engine", "sitegen")
POOLED = "plan --model pooled.toml --hardware h100 --chips 8 --seq-len 4k --global-batch 64"
STEP = "--chips 16 --seq-len 4k --global-batch 64"
ANSWERS = {
    f"plan --model llama-3-8b --hardware x100 {STEP}": "on 16 × X100...none has the X100",
    "model pooled.toml": "pooling in 12 layers; full in 12 layers",
    f"{POOLED} --framework generic": "Use DP 8",
    f"{POOLED} --framework megatron": "does not cover these keys of the model's shape: pooling_width",
    f"plan --model llama-3-8b --hardware h100 {STEP} --export tiny": "follow tiny 1.0...tiny-train --tp",
    f"plan --model mixtral-8x7b --hardware h100 {STEP} --framework tiny": "in Tiny: It has no experts",
}

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in the changed copy."""
    folder = tmp_path_factory.mktemp("extended")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "apply", *PATCHES], cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(PACKAGES), "PYTHONUTF8": "1"}

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("command", "shown"), ANSWERS.items())
def test_a_command_knows_the_addition(python, command, shown):
    printed = python("from shardwise_site.cli import main; raise SystemExit(main())", *command.split())
    assert prints_as_shown(printed, f"...{shown}..."), f"It prints:\n{printed}"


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
