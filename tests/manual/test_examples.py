"""The planner's commands and the Python that the docs show are run, on the files in docs/examples/."""

import re
import shlex
import shutil
from doctest import ELLIPSIS, OutputChecker

import pytest
from manual.pages import PAGES, ROOT, code_blocks, text_of

from shardwise_site.cli import main

EXAMPLES = ROOT / "docs" / "examples"
# The commands that make a site have tests of their own.
COMMAND = r"shardwise (?:plan|estimate|review|import|compare|model|bounds) (?:.*\\\n)*.*"


def _commands():
    """Each with the output that the page shows for it, if any."""
    for page in PAGES:
        for block in code_blocks(page, "sh"):
            yield from ((page, command, "") for command in re.findall(f"(?m)^{COMMAND}", block))
        for block in code_blocks(page, "console"):
            yield from (
                (page, *found) for found in re.findall(rf"(?m)^\$ ({COMMAND})\n((?:(?!\$ ).*\n)*)", block)
            )


def _arguments(command):
    words = shlex.split(command.replace("\\\n", " "), comments=True)
    return words[1 : words.index(">") if ">" in words else None]


@pytest.fixture(autouse=True)
def _among_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        pytest.param(command, shown, id=f"{page.name}: {command[10:60]}")
        for page, command, shown in _commands()
    ],
)
def test_a_command_works_and_prints_what_is_shown(command, shown, capsys):
    status, printed = main(_arguments(command)), capsys.readouterr()
    assert status == 0, printed.err
    # In the page, three dots stand for any text.
    assert OutputChecker().check_output(shown or "...", printed.out, ELLIPSIS), f"It prints:\n{printed.out}"


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in code_blocks(page, "python")
        if "import shardwise\n" in code
    ],
)
def test_python_runs(code):
    exec(code, {})


def test_the_readme_shows_a_whole_answer():
    (shown,) = (shown for page, _, shown in _commands() if page.name == "README.md" and shown)
    assert "..." not in shown


def test_the_guide_shows_the_job_file_as_it_is():
    assert text_of(EXAMPLES / "job.toml") in code_blocks(ROOT / "docs" / "plan-a-run.md", "toml")
