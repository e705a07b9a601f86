"""`shardwise.bounds` and `shardwise bounds`, used as a reader would."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shardwise import InputError, bounds
from shardwise_site.cli import main

CONFIG = {
    "model_type": "llama",
    "hidden_size": 1024,
    "intermediate_size": 5100,
    "num_hidden_layers": 12,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "vocab_size": 32_000,
    "tie_word_embeddings": False,
}
# 12 layers of attention, a gated MLP and two norms; the last norm; two tables.
CONFIG_PARAMS = 12 * (2 * 1024 * (1024 + 256) + 3 * 1024 * 5100 + 2 * 1024) + 1024 + 2 * 32_000 * 1024


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["bounds", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def rows(table):
    """Each line's cells, by its first cell."""
    cells = [re.split(r" {2,}", line) for line in table.splitlines()]
    return {first: rest for first, *rest in cells}


def test_the_library_returns_floats_flags_and_none():
    values = bounds()
    assert (values["fsdp.floor"], values["fsdp.compute_bound"], values["ep.floor"]) == (2550, True, None)
    assert {type(value) for value in values.values()} == {float, bool, type(None)}


@pytest.mark.parametrize("batch", [4e6, 4_000_000, "4M", "4m", "4e6", "4,000,000", "4 000 000"])
def test_a_value_is_a_number_or_text_as_typed(batch):
    assert bounds(B=batch, DP=1000)["dp.tokens"] == 4000


def test_the_library_takes_a_path_a_config_or_a_shape(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    shape = {"layers": 12, "hidden": 1024, "ffn": 5100, "heads": 16, "kv_heads": 4, "vocab": 32_000}
    for model in (tmp_path / "config.json", tmp_path, CONFIG, shape):
        values = bounds(model)
        assert (values["tp.max_degree"], values["cp.kv_share"]) == pytest.approx((2, 1 / 4))


@pytest.mark.parametrize(
    "variables", [{"DP": 0}, {"DP": 2.5}, {"B": float("nan")}, {"B": None}, {"TP": True}]
)
def test_the_library_refuses_what_is_not_a_count(variables):
    with pytest.raises(InputError, match=next(iter(variables))):
        bounds(**variables)


def test_the_table(run):
    status, out, err = run("--hardware", "h100", "--set", "B=1M", "DP=1024")
    table = rows(out)
    assert (status, err) == (0, "")
    assert out.startswith("LLaMA-3 70B on H100, spec numbers\nB 1M, T 8,192, DP 1,024, TP 8,")
    # 4 · 10⁶ · 8,192 · 28,672 / (1,024 · 990 TFLOP/s), and 4 · 8,192 · 28,672 / 400 GB/s
    assert table["FSDP"] == ["927 µs", "2.35 ms", "communication-bound"]
    assert table["Tensor parallelism"][-1] == "compute-bound"
    assert table["Expert parallelism"][-1] == "A dense model has no experts to spread."
    assert table["fsdp.floor"][0] == "2,475"


def test_the_table_marks_a_changed_preset(run):
    assert run("--set", "F=32768")[1].startswith("LLaMA-3 70B (custom) on TPU v5p,")


def test_json_stands_alone_and_equals_the_library(run):
    status, out, err = run("--model", "gpt-oss-120b", "--hardware", "h100", "--set", "DP=1024", "--json")
    assert (status, err) == (0, "")
    assert json.loads(out) == bounds("gpt-oss-120b", "h100", DP=1024)
    assert '"fsdp.floor": 79200.0' in out


def test_a_quantity_without_meaning_is_null(run):
    values = json.loads(run("--json")[1])
    assert values.pop("ep.divides") is False
    assert {value for name, value in values.items() if name.startswith("ep.")} == {None}


def test_a_degree_that_voids_one_scheme_is_explained_beside_the_json(run):
    status, out, err = run("--model", "mixtral-8x7b", "--set", "EP=16", "--json")
    assert (status, json.loads(out)["ep.comms_time"], json.loads(out)["fsdp.floor"]) == (0, None, 10_200)
    assert "only 8 routed experts" in err


@pytest.mark.parametrize(
    "arguments",
    [
        ["--set", "W_ici=90 GB/s", "--hardware", "tpu-v5p"],
        ["--set", "W_ici=9e10", "hardware=tpu-v5p"],
        ["--set", "W_ici=3e10", "--set", "axes=3"],
    ],
)
def test_a_value_overrides_its_preset_in_any_order(run, arguments):
    assert json.loads(run(*arguments, "--json")[1])["fsdp.floor"] == pytest.approx(5100)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_the_model(run, tmp_path, encoding):
    path = tmp_path / "my model" / "config.json"
    path.parent.mkdir()
    path.write_text(json.dumps(CONFIG, indent=2), encoding=encoding, newline="\r\n")
    values = json.loads(run("--model", path, "--json")[1])
    assert (values["model.params"], values["tp.max_degree"]) == (CONFIG_PARAMS, pytest.approx(2))
    assert values["layer.weight_bytes"] == 4 * 1024 * 5100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "llama-3-70"], "llama-3-70b"),
        (["--model", "missing/config.json"], "missing/config.json"),
        (["--hardware", "h10"], "h100"),
        (["--set", "microbatch=4"], "microbatches"),
        (["--set", "DP"], "NAME=VALUE"),
        (["--set", "DP=0"], "DP"),
        (["--set", "DP=2.5"], "whole"),
        (["--set", "B=lots"], "lots"),
        (["--set", "B=nan"], "nan"),
        (["--set", "numbers=real"], "measured"),
        (["--set", "k=2"], "only E = 1"),
        (["--hardware", "tpu-v5e", "--set", "axes=3"], "only 2 axes"),
        (["--batch", "4M"], "--batch"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_bad_input_exits_2_with_one_line(run, arguments, cause, flags):
    status, out, err = run(*arguments, *flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("shardwise: ")
    assert cause in err


def test_a_broken_config_is_named(run, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG)[:-20])
    status, out, err = run("--model", tmp_path)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "config.json" in err


def test_the_installed_command():
    command = [Path(sys.executable).with_name("shardwise"), "bounds", "--json", "--set"]
    good, bad = (subprocess.run([*command, axes], capture_output=True) for axes in ("axes=3", "axes=4"))
    assert (good.returncode, json.loads(good.stdout)["fsdp.floor"]) == (0, 850)
    assert (bad.returncode, bad.stdout) == (2, b"")
