import json

import pytest
from planner.sample_jobs import TINY, job

from shardwise.planner.estimate import estimate
from shardwise_site.cli import main

FLAGS = [
    "--model",
    "llama-3-70b",
    "--hardware",
    "h100",
    "--chips",
    "64",
    "--seq-len",
    "4096",
    "--global-batch",
    "256",
]


def printed(capsys, *arguments):
    assert main(["estimate", *arguments]) == 0
    return capsys.readouterr().out


def test_flags_stand_in_for_a_file(capsys):
    answer = json.loads(printed(capsys, *FLAGS, "--tp", "8", "--no-overlap", "--json"))
    assert answer == estimate(job(tp=8, overlap=False)).to_dict()
    assert sum(answer["time_s"].values()) == pytest.approx(answer["step_time_s"])
    assert sum(answer["memory_bytes"].values()) == pytest.approx(answer["peak_memory_bytes"])
    assert answer["tokens_per_s_per_chip"] == pytest.approx(256 * 4096 / 64 / answer["step_time_s"])


def test_flags_override_a_file(capsys, tmp_path):
    (tmp_path / "shape.json").write_text(json.dumps(TINY))
    (tmp_path / "job.json").write_text(
        json.dumps(job("shape.json", {"base": "h100", "HBM": 9e10}, TP=8, pp=2))
    )
    answer = printed(capsys, str(tmp_path / "job.json"), "--tp", "4", "--set", "hbm=1e8", "--json")
    assert json.loads(answer) == estimate(job(TINY, {"base": "h100", "HBM": 1e8}, tp=4, pp=2)).to_dict()


def test_the_report_reads_as_text(capsys):
    text = printed(capsys, *FLAGS, "--tokens", "15e12", "--price-per-chip-hour", "2")
    for expected in (
        "LLaMA-3 70B on 64 × H100",
        "does not fit",
        "Step time",
        "likely",
        "for 15T tokens",
        "Cost",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "the job needs model, hardware"),
        (["absent.toml"], "does not exist"),
        ([*FLAGS, "--tp", "7"], "nearest layout"),
        ([*FLAGS, "--set", "HBM"], "FIGURE=VALUE"),
    ],
)
def test_bad_input_exits_2_with_one_line(capsys, arguments, cause):
    assert main(["estimate", *arguments, "--json"]) == 2
    output = capsys.readouterr()
    assert not output.out
    assert cause in output.err
    assert output.err.count("\n") == 1
