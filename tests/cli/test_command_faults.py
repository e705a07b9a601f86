"""The command in awkward places: advice that is followed, narrow consoles, full disks and Ctrl-C."""

import io
import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from shardwise.catalog.hardware_presets import HARDWARE_NAMES
from shardwise_site.cli import main
from shardwise_site.cli.commands import _text, plan

JOB = "--model llama-3-8b --hardware h100 --chips 8 --seq-len 8k"


def answer(capsys, line):
    assert main([*line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_advice_names_the_batch_that_other_chips_would_round_differently(capsys):
    asked = "plan --model llama-3-8b --hardware h100 --seq-len 8k --framework generic --tp 2 --cp 2"
    first = answer(capsys, f"{asked} --chips 5 --batch-tokens 2M")
    advice, batch = first["advice"][-1], first["job"]["global_batch"]
    chips = advice["plan"]["chips"]
    assert answer(capsys, f"{asked} --chips {chips} --batch-tokens 2M")["job"]["global_batch"] != batch
    assert f"{batch} sequences" in advice["sentence"]
    followed = answer(capsys, f"{asked} --chips {chips} --global-batch {batch}")
    assert followed["plans"][0]["layout"] == advice["plan"]["layout"]


@pytest.mark.parametrize("command", ["estimate", "plan"])
@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_an_export_is_utf_8_on_any_console(monkeypatch, command, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    monkeypatch.setattr(sys, "stdout", console)
    flags = f"{command} {JOB} --global-batch 8 --set name=集群 --export torchtitan"
    assert main(flags.split()) == 0
    assert "8 × 集群" in console.buffer.getvalue().decode("utf-8")


def test_two_tpus_that_cannot_be_joined_get_an_answer(capsys):
    flags = "plan --model mixtral-8x7b --hardware tpu-v5p --chips 2 --seq-len 8k --batch-tokens 4M"
    result = answer(capsys, f"{flags} --framework generic")
    assert result["answer"].startswith("It does not fit")
    assert result["advice"]


def test_plan_prints_the_cost(capsys):
    assert main(f"plan {JOB} --global-batch 8 --tokens 1B --price-per-chip-hour 2".split()) == 0
    assert "at 2 a chip-hour" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["estimate", "plan", "review", "compare"])
def test_help_lists_the_presets(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text = "".join(capsys.readouterr().out.split())
    assert all(name in text for name in (*HARDWARE_NAMES, "llama-3-8b"))


def test_estimate_takes_a_batch_in_tokens_and_says_how_it_was_rounded(capsys):
    assert main(f"estimate {JOB} --batch-tokens 4M".split()) == 0
    assert "taken as 512 whole sequences" in capsys.readouterr().out


def test_a_size_may_have_its_unit(capsys):
    assert answer(capsys, f"estimate {JOB} --global-batch 8 --set HBM=94GB") == answer(
        capsys, f"estimate {JOB} --global-batch 8 --set HBM=94e9"
    )


def test_a_long_search_shows_progress_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(_text, "monotonic", count().__next__)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(f"plan {JOB} --global-batch 8".split()) == 0
    assert "Searching, 1 s" in capsys.readouterr().err


def test_ctrl_c_stops_quietly(monkeypatch, capsys):
    def interrupted(*_):
        yield
        raise KeyboardInterrupt

    monkeypatch.setattr(plan, "planned", interrupted)
    assert main(f"plan {JOB} --global-batch 8".split()) == 130
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_full_disk_is_one_line_and_exit_2():
    script = "import sys; from shardwise_site.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, *f"estimate {JOB} --global-batch 8 --export job".split()]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_deadline_of_no_time_is_met_by_no_number_of_chips(capsys):
    flags = "plan --model llama-3-8b --hardware h100 --seq-len 1k --global-batch 4 --tokens 15T --days 5e-324"
    assert "no number of chips" in answer(capsys, f"{flags} --framework generic")["advice"][0]["sentence"]
