"""A command loads only what it uses, since loading is most of a small job's wait."""

import pkgutil
import subprocess
import sys

import pytest

from shardwise_site.cli import commands

COMMAND = """
import atexit, sys
from shardwise_site.cli import main

atexit.register(lambda: print(*sys.modules, file=sys.stderr))
sys.exit(main())
"""


def loaded_by(words):
    command = [sys.executable, "-c", COMMAND, *words.split()]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_an_estimate_loads_no_real_framework_and_no_reader_of_files():
    loaded = loaded_by(
        "estimate --model llama-3-8b --hardware h100 --chips 8 --seq-len 8192 --global-batch 64"
    )
    assert "shardwise.planner.estimate" in loaded
    unused = {f"shardwise.frameworks.{key}" for key in ("megatron", "torchtitan", "maxtext")}
    assert loaded.isdisjoint({*unused, "shardwise.planner.importing", "yaml"})


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_the_version_load_no_command(flag):
    ours = {name for name in loaded_by(flag) if name.startswith("shardwise.") or ".commands." in name}
    assert ours == {"shardwise.errors"}


def test_every_command_is_listed():
    files = {module.name for module in pkgutil.iter_modules(commands.__path__) if module.name[0] != "_"}
    assert set(commands.SUMMARIES) == files
