import json

import pytest

from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.shape import model_from_shape
from shardwise_site.cli import main


def test_json_stands_alone(capsys):
    assert main(["model", "LLAMA-3-70B", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    shape = answer.pop("shape")
    assert answer.pop("not_understood") == []
    assert answer == {"total_params": 70_553_706_496, "active_params": 70_553_706_496, "warnings": []}
    assert shape["head_dim"] == 128
    assert model_from_shape(shape) == MODELS["llama-3-70b"]


@pytest.mark.parametrize(
    ("preset", "phrases"),
    [
        ("gemma-7b", ["8.54B (8,537,680,896)", "256,000, tied", "full in 28 layers"]),
        (
            "gpt-oss-120b",
            ["5.13B without the input table", "a window of 128 in 18 layers", "4 of 128 routed"],
        ),
        ("deepseek-v3", ["671B", "published: 685B", "18,432 wide, gated, in 3 layers", "Warning"]),
        ("kimi-k3", ["linear in 69 layers; full in 24 layers"]),
    ],
)
def test_the_summary(preset, phrases, capsys):
    assert main(["model", preset]) == 0
    summary = capsys.readouterr().out
    assert [phrase for phrase in phrases if phrase not in summary] == []


def test_a_refusal_is_one_line(tmp_path, capsys):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}', encoding="utf-16")
    assert main(["model", str(tmp_path), "--json"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "encoder" in printed.err
