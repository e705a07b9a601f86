"""`shardwise review` and `--calibration`, on the files of a run."""

import json

import pytest
from pytest import approx

from shardwise_site.cli import main

SCRIPT = """\
#!/bin/bash
TP=8
torchrun --nnodes $(count_nodes) --nproc_per_node 8 pretrain_gpt.py \\
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 11008 --num-attention-heads 32 --swiglu \\
  --vocab-size 32000 --seq-length 4096 --micro-batch-size 1 --global-batch-size 64 --bf16 \\
  --position-embedding-type rope --tensor-model-parallel-size $TP --use-distributed-optimizer \\
  --recompute-granularity full --recompute-method uniform --recompute-num-layers 1
"""
STEP = " iteration {0:8}/ 100 | consumed samples: {1:12} | elapsed time per iteration (ms): {2:.1f} |\n"
CLUSTER = ("--hardware", "h100", "--chips", "16")


@pytest.fixture
def script(tmp_path):
    (tmp_path / "train.sh").write_text(SCRIPT)
    return tmp_path / "train.sh"


def answer(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def log_of(script, step_s):
    times = [60, *[step_s] * 9]
    path = script.with_name("train.log")
    path.write_text("".join(STEP.format(n, 64 * n, 1000 * time) for n, time in enumerate(times, 1)))
    return path


def test_review_asks_for_what_the_script_leaves_open(capsys, script):
    assert main(["review", str(script)]) == 2
    assert "hardware, chips" in capsys.readouterr().err


def test_review_gives_flags_for_a_script_beside_its_log(capsys, script):
    result = answer(capsys, "review", script, log_of(script, 4.0), *CLUSTER)
    assert result["measured"] == {"step_time_s": 4.0}
    assert "--recompute-granularity full" in [line for one in result["changes"] for line in one["remove"]]


def test_flags_and_set_win_over_the_script(capsys, script):
    more = ("--tp", 4, "--set", "model.vocab=64000", "--set", "HBM=94GB")
    job = answer(capsys, "review", script, *CLUSTER, *more)["job"]
    assert (job["layout"]["tp"], job["model"]["vocab"], job["hardware"]["HBM"]) == (4, 64000, 94e9)


def test_a_log_calibrates_an_estimate_and_so_does_its_import(capsys, script, tmp_path):
    job, imported = tmp_path / "job.json", tmp_path / "run.json"
    job.write_text(json.dumps(answer(capsys, "import", script, *CLUSTER)["job"]))
    step_s = 1.5 * answer(capsys, "estimate", job)["step_time_s"]
    files = script, log_of(script, step_s)
    imported.write_text(json.dumps(answer(capsys, "import", *files, *CLUSTER)))
    for given in (files, [imported]):
        assert answer(capsys, "estimate", job, "--calibration", *given)["step_time_s"] == approx(
            step_s, rel=0.07
        )
    assert main(["plan", str(job), "--calibration", str(imported)]) == 0
    assert "Calibrated on 1 measurement" in capsys.readouterr().out


def test_a_file_without_a_measurement_calibrates_nothing(capsys, script):
    assert main(["review", str(script), *CLUSTER, "--calibration", str(script)]) == 2
    assert "has no step time" in capsys.readouterr().err
