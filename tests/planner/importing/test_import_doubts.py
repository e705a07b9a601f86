"""A setting that is not understood withholds every verdict, until the user dismisses it."""

import json

import pytest
from planner.importing.run_files import MEGATRON_LOG, RECIPE, SCRIPT, imported
from planner_page.page_states import Visit, words

import shardwise
from shardwise import InputError
from shardwise_site.cli import main

FLAG, NAME = "--fp32-residual-connection", "fp32-residual-connection"
JOB = [
    "--model",
    "llama-3-8b",
    "--hardware",
    "h100",
    "--chips",
    "8",
    "--seq-len",
    "4k",
    "--global-batch",
    "8",
]


@pytest.fixture
def files(tmp_path):
    for name, text in (("run.sh", SCRIPT), ("run.log", MEGATRON_LOG)):
        (tmp_path / name).write_text(text, encoding="utf-8")
    return [str(tmp_path / "run.sh"), str(tmp_path / "run.log")]


@pytest.mark.parametrize("answer", [shardwise.estimate, shardwise.review, shardwise.plan])
def test_the_library_gives_no_verdict_even_on_a_saved_job(answer):
    saved = json.loads(json.dumps(imported(SCRIPT).job))
    with pytest.raises(InputError, match=f"^Shardwise does not understand {FLAG}"):
        answer(saved)


@pytest.mark.parametrize("name", [FLAG, NAME, "fp32_residual_connection"])
def test_a_dismissed_setting_stays_with_the_job_and_its_exports(name):
    run = imported(SCRIPT).ignoring(name).filled({"chips": 32})
    assert (run.not_understood, run.ignored, run.job["ignore"]) == ([], [FLAG], [FLAG])
    result = shardwise.estimate(run.job)
    assert any(FLAG in warning for warning in result.warnings)
    for form in ("job", "megatron"):
        assert imported(shardwise.export(form, [result])).job["ignore"] == [FLAG]


def test_each_setting_is_dismissed_by_its_own_name():
    run = imported(SCRIPT.replace("--lr 3e-4", "--odd-kernel"))
    assert run.ignoring("odd-kernel", "other").not_understood == [FLAG]
    assert run.ignoring("odd-kernel").ignoring(NAME).not_understood == []


def test_a_job_file_keeps_its_doubt_through_import():
    assert imported(json.dumps(imported(SCRIPT).job)).not_understood == [FLAG]


def test_import_leads_with_it(files, capsys):
    assert main(["import", *files]) == 0
    assert capsys.readouterr().out.startswith(f"Shardwise does not understand {FLAG}")
    assert main(["import", *files, "--ignore", NAME]) == 0
    assert "does not understand" not in capsys.readouterr().out


@pytest.mark.parametrize("command", [["review"], ["estimate", *JOB, "--calibration"]], ids=lambda one: one[0])
def test_a_command_gives_no_verdict_until_it_is_told(command, files, capsys):
    assert main([*command, *files]) == 2
    printed = capsys.readouterr()
    assert (printed.out, f"--ignore {NAME}" in printed.err) == ("", True)
    assert main([*command, *files, "--ignore", NAME]) == 0
    assert NAME in capsys.readouterr().out


def test_the_page_takes_nothing_until_the_button_is_pressed():
    page = Visit()
    report = page.drop(("run.sh", SCRIPT))
    assert (words(report).startswith("No verdict yet"), page.link) == (True, {})
    button = report.find(".//button[@name='ignore']")
    page.answer({"ignore": button.get("value")})
    assert page.link["mode"] == "check"
    assert NAME in Visit(**page.link).text("answer")
    assert "No verdict" not in words(page.drop(("run.log", MEGATRON_LOG)))


def test_the_page_offers_a_files_recipes():
    page = Visit()
    menu = page.drop(("recipes.py", RECIPE)).find(".//select[@name='recipe']")
    assert [option.get("value") for option in menu] == ["qwen3_32b", "qwen3_debugmodel"]
    menu = page.answer({"recipe": "qwen3_debugmodel"}).find(".//select[@name='recipe']")
    assert menu[0].get("value") == "qwen3_debugmodel"
