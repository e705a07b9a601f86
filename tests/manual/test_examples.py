"""The planner's commands and the Python that the docs show are run, on the files in docs/examples/."""

import re
import shutil

import pytest
from manual.pages import (
    COMMAND,
    PAGES,
    ROOT,
    arguments_of,
    code_blocks,
    prints_as_shown,
    sessions,
    text_of,
)

from shardwise_site.cli import main

EXAMPLES = ROOT / "docs" / "examples"


def _commands():
    """Each with the output that the page shows for it, if any."""
    for page in PAGES:
        for block in code_blocks(page, "sh"):
            yield from ((page, command, "") for command in re.findall(f"(?m)^{COMMAND}", block))
        yield from ((page, command, shown) for command, shown in sessions(page))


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
    status, printed = main(arguments_of(command)), capsys.readouterr()
    assert status == 0, printed.err
    assert prints_as_shown(printed.out, shown or "..."), f"It prints:\n{printed.out}"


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


def test_the_readme_shows_the_whole_verdict_of_a_small_job_and_of_a_large_one():
    answers = [shown for page, _, shown in _commands() if page.name == "README.md" and shown]
    frameworks = [re.search(r"^Use .*, in (.*)\.$", shown, re.MULTILINE)[1] for shown in answers]
    assert frameworks == ["Transformers", "Megatron-LM"]
    assert all(shown.startswith("It fits") and shown.count("...") == 1 for shown in answers)


def test_the_guide_shows_the_job_file_as_it_is():
    assert text_of(EXAMPLES / "job.toml") in code_blocks(ROOT / "docs" / "plan-a-run.md", "toml")
