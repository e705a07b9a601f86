"""`shardwise plan`, on five jobs whose answers an engineer can judge, and in each form of output."""

import csv
import json
from pathlib import Path

import pytest

from shardwise import estimate
from shardwise_site.cli import main

CONFIG = Path(__file__).parents[1] / "planner" / "dense_32b.json"
SMALL = "--model llama-3-8b --hardware h100 --chips 16 --seq-len 4k --global-batch 64"


def printed(capsys, flags, *more):
    assert main(["plan", *flags.split(), *map(str, more)]) == 0
    return capsys.readouterr().out


def planned(capsys, flags, *more):
    answer = json.loads(printed(capsys, flags, *more, "--json"))
    times = [plan["step_time_s"] for plan in answer["plans"]]
    # A tie within 1% goes to the safer layout.
    assert times[1:] == sorted(times[1:])
    assert all(times[0] <= 1.01 * time for time in times)
    for plan in answer["plans"]:
        layout = plan["layout"]
        assert layout["tp"] * layout["pp"] * layout["dp"] * layout["cp"] == answer["job"]["chips"]
        assert plan["fits"]
    return answer


def test_llama_3_70b_on_1024_h100(capsys):
    answer = planned(
        capsys, "--model llama-3-70b --hardware h100 --chips 1024 --seq-len 8k --batch-tokens 4M"
    )
    assert (answer["job"]["seq_len"], answer["job"]["global_batch"]) == (8192, 512)
    assert "512 whole sequences" in answer["notes"][0]
    for plan in answer["plans"]:
        assert plan["layout"]["tp"] <= 8
        assert plan["layout"]["recompute"] != "full" or plan["layout"]["recompute_layers"]
        assert plan["framework"] == plan["layout"]["framework"] != "generic"
        assert 0.35 < plan["mfu"] < 0.55
    assert sum(plan["simplest"] for plan in answer["plans"]) == 1


def test_deepseek_v3_on_eight_gb200_racks(capsys):
    answer = planned(
        capsys,
        "--model deepseek-v3 --hardware gb200 --chips 576 --seq-len 4k --global-batch 15360"
        " --routing-imbalance 1",
    )
    best, (idle,) = answer["plans"][0], answer["advice"]
    assert 8 <= best["layout"]["ep"] <= 64
    # 256 experts do not divide among a rack's 72 chips, and do among 64 of them.
    assert (idle["kind"], idle["plan"]["chips"], idle["plan"]["layout"]["ep"]) == ("fewer_chips", 512, 64)
    assert idle["plan"]["step_time_s"] < best["step_time_s"]


def test_a_32b_config_at_128k_on_256_h100(capsys):
    answer = planned(capsys, "--hardware h100 --chips 256 --seq-len 128k --batch-tokens 4M --model", CONFIG)
    layout = answer["plans"][0]["layout"]
    assert answer["job"]["global_batch"] == 32
    assert layout["cp"] > 1
    assert layout["tp"] <= 8
    assert 0.3 < answer["plans"][0]["mfu"] < 0.55


def test_llama_2_13b_on_4096_v5p(capsys):
    answer = planned(
        capsys, "--model llama-2-13b --hardware tpu-v5p --chips 4096 --seq-len 4k --batch-tokens 3M"
    )
    best = answer["plans"][0]
    # FSDP alone needs 3.48M tokens here, so it is mixed with TP; 40% MFU would be a step of 0.31 s.
    assert best["layout"]["tp"] in (4, 8)
    assert best["layout"]["pp"] == 1
    assert 0.22 < best["step_time_s"] < 0.36


def test_405b_on_one_node(capsys):
    flags = "--model llama-3-405b --hardware h100 --chips 8 --seq-len 8k --batch-tokens 4M"
    answer = planned(capsys, flags)
    assert answer["plans"] == []
    assert not answer["closest"]["fits"]
    # With the optimizer on the hosts, 6 bytes for each of 406B parameters still fill 29 chips of 85 GB.
    assert 32 <= answer["advice"][-1]["plan"]["chips"] <= 48
    text = printed(capsys, flags)
    assert "It does not fit: weights, gradients and optimizer state alone take 7.31 TB" in text
    assert main(["plan", *flags.split(), "--export", "job"]) == 2
    assert "nothing to export" in capsys.readouterr().err


def test_the_report_leads_with_the_answer_and_lists_every_plan(capsys):
    answer, lines = planned(capsys, SMALL, "--top", 3), printed(capsys, SMALL, "--top", 3).splitlines()
    assert all(map(str.startswith, lines, ["It fits, with", "It takes about", "Use "]))
    assert lines[4] == "LLaMA-3 8B on 16 × H100, 64 × 4,096 tokens a step"
    assert " ".join(lines[:3]) == answer["answer"].replace("\xa0", " ")
    assert sum(line[:1].isdigit() for line in lines) == len(answer["plans"]) >= 3


def test_flags_pin_choices_and_override_a_file(capsys, tmp_path):
    file = tmp_path / "job.toml"
    file.write_text(
        'model = "llama-3-8b"\nhardware = "h100"\nchips = 16\nseq_len = 4096\n'
        "global_batch = 64\n[layout]\ntp = 2"
    )
    answer = planned(capsys, "--batch-tokens 1M --recompute full", file)
    assert answer["job"]["global_batch"] == 256
    assert {(plan["layout"]["tp"], plan["layout"]["recompute"]) for plan in answer["plans"]} == {(2, "full")}


def test_a_deadline_decides_the_chips(capsys):
    answer = planned(
        capsys, "--model llama-3-8b --hardware h100 --seq-len 4k --batch-tokens 4M --tokens 1T --days 30"
    )
    assert 20 < answer["plans"][0]["days"] <= 30
    assert answer["advice"][0]["kind"] == "deadline"


def test_an_exported_job_estimates_as_it_was_planned(capsys, tmp_path):
    plans, file = planned(capsys, SMALL)["plans"], tmp_path / "job.toml"
    simplest = next(plan for plan in plans if plan["simplest"])
    for pick, plan in (((), plans[0]), (("--pick", 2), plans[1]), (("--pick", "simplest"), simplest)):
        file.write_text(printed(capsys, SMALL, "--export", "job", *pick), encoding="utf-8")
        assert estimate(file).step_time_s == plan["step_time_s"]
    assert len(list(csv.DictReader(printed(capsys, SMALL, "--export", "CSV").splitlines()))) == len(plans)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--top 0", "--top must be from 1 to 100"),
        ("--pick 2", "--pick needs --export"),
        ("--export job --pick 99", "--pick must be from 1 to"),
        ("--export pdf", "invalid choice"),
        ("--seq-len 8q", "seq_len: “q” is not a unit"),
        ("--batch-tokens 4M", "one of global_batch (in sequences) and batch_tokens"),
        ("--global-batch 4M", "for tokens, use --batch-tokens"),
        ("--hardware a100 --precision fp8", "the A100 has no fp8"),
        ("--chips 3000000", "up to 2,097,152 chips"),
    ],
)
def test_bad_input_exits_2_with_one_line(capsys, flags, cause):
    assert main(["plan", *SMALL.split(), *flags.split()]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert cause in output.err


def test_picking_a_safer_layout_that_does_not_exist_says_so(capsys):
    flags = "plan --model llama-3-8b --hardware h200 --chips 8 --seq-len 2k --global-batch 8 --tp 1 --top 1"
    assert main([*flags.split(), "--export", "job", "--pick", "safer"]) == 0
    assert "No layout is much safer than the first" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["plan", "estimate"])
@pytest.mark.parametrize("output", [[], ["--json"]])
def test_the_exit_code_says_whether_the_job_fits_only_when_asked(capsys, command, output):
    small = [command, *SMALL.split(), "--framework", "megatron", "--tp", "4", *output]
    large = [*small, "--model", "llama-3-405b"]
    assert [main([*small, "--exit-code"]), main([*large, "--exit-code"]), main(large)] == [0, 1, 0]


def test_a_much_faster_precision_is_named_and_not_chosen(capsys):
    flags = "--model llama-3-70b --chips 64 --seq-len 4k --global-batch 256 --framework megatron --hardware"
    answer = planned(capsys, flags, "h100")
    best, faster = answer["plans"][0], answer["faster_precision"]
    assert (best["layout"]["precision"], faster["layout"]["precision"]) == ("bf16", "fp8")
    assert faster["step_time_s"] <= 0.85 * best["step_time_s"]
    assert "In fp8, a step would be" in printed(capsys, flags, "h100")
    assert planned(capsys, flags, "a100")["faster_precision"] is None
