"""A config with keys that may shape its model, and are not read, never gets a confident answer."""

import json

import pytest
from planner_page.page_states import Visit, words

from shardwise import estimate
from shardwise.catalog.load import load_model
from shardwise.catalog.shape import shape_of
from shardwise.chapter.presets import model_named
from shardwise.reports.export import FORMATS, export
from shardwise_site.cli import main

LLAMA = {
    "model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024, "num_attention_heads": 8,
    "intermediate_size": 4096, "vocab_size": 1024, "hidden_act": "silu",
}  # fmt: skip
STRANGE = LLAMA | {"model_type": "newt", "thinking_rounds": 3}
JOB = {"model": STRANGE, "hardware": "h100", "chips": 2, "seq_len": 1024, "global_batch": 4}
FLAGS = ["--hardware", "h100", "--chips", "2", "--seq-len", "1k", "--global-batch", "4"]


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(STRANGE))
    return str(tmp_path / "config.json")


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("newt", "total_ut_steps", 4),
        ("newt", "thinking_rounds", "3"),
        ("newt", "num_routed_experts", 64),
        ("newt", "stages", [2, 4]),
        ("newt", "use_output_gate", True),
        ("newt", "mlp_ratio", 2.5),
        ("llama", "total_ut_steps", 4),
        ("llama", "num_kv_shared_layers", 2),
        ("llama", "moe_layer_pattern", "DMDM"),
        ("llama", "ngram_vocab_size_ratio", 78),
    ],
)
def test_keys_that_may_shape_the_model(family, key, value):
    assert load_model(LLAMA | {"model_type": family, key: value}).not_understood == (key,)


@pytest.mark.parametrize("family", ["newt", "llama"])
def test_keys_that_do_not(family):
    idle = {
        "bos_token_id": 5, "eos_token_id": [2, 3], "rope_theta": 10000, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 4096, "rope_scaling": {"factor": 8}, "use_cache": True, "top_k": 50,
        "num_loops": 0, "pretraining_tp": 2, "quantization_config": {"bits": 4}, "torch_dtype": "bfloat16",
    }  # fmt: skip
    assert load_model(LLAMA | {"model_type": family} | idle).not_understood == ()


def test_a_hybrid_family_may_have_attention_alone():
    granite = {"model_type": "granitemoehybrid", "layer_types": ["attention"] * 4, "mamba_expand": 2}
    assert load_model(LLAMA | granite).not_understood == ()


@pytest.mark.parametrize("command", ["model", "estimate", "plan", "bounds"])
def test_each_command_leads_with_the_keys_and_gives_no_range(command, config, capsys):
    arguments = {"model": [config], "bounds": ["--model", config]}.get(command, ["--model", config, *FLAGS])
    assert main([command, *arguments]) == 0
    printed = capsys.readouterr().out
    first = " ".join(printed.split("\n\n")[0].split())
    assert "thinking_rounds" in first
    assert "write a shape" in first
    assert "likely" not in printed
    assert main([command, *arguments, "--json"]) == 0
    assert next(iter(json.loads(capsys.readouterr().out).items())) == ("not_understood", ["thinking_rounds"])


def test_json_has_no_range():
    result = estimate(JOB).to_dict()
    assert (result["error_range"]["step_time_s"], result["fits_is_sure"]) == (None, False)
    assert "thinking_rounds" in result["warnings"][0]


@pytest.mark.parametrize("kind", FORMATS)
def test_each_export_leads_with_the_keys(kind):
    text = export(kind, [estimate(JOB)]).replace("\\", "")
    assert "thinking_rounds" in " ".join(text.splitlines()[:2])
    assert "likely" not in text


def test_an_exported_job_stays_in_doubt_until_its_shape_is_vouched_for(tmp_path):
    (tmp_path / "job.toml").write_text(export("job", [estimate(JOB)]))
    model = estimate(tmp_path / "job.toml").job.model
    assert model.warnings == load_model(STRANGE).warnings
    shape = shape_of(model)
    del shape["not_understood"]
    assert estimate(JOB | {"model": shape}).to_dict()["error_range"]["step_time_s"]


def test_a_link_and_the_page_lead_with_the_keys():
    visit = Visit(hardware="h100", chips=8, T=1024, B=8192)
    assert "thinking_rounds" in words(visit.drop(("config.json", json.dumps(STRANGE))).find("p"))
    setting = visit.state["model"]
    assert setting.startswith('{"not_understood":["thinking_rounds"]')
    assert model_named(setting).warnings == load_model(STRANGE).warnings
    assert "thinking_rounds" in words(visit.part("answer").find("p"))
    shown = visit.text("answer")
    assert "likely" not in shown


def test_notes_in_a_shape_stay_short_plain_text():
    shape = shape_of(load_model(LLAMA)) | {"not_understood": ["a\nb" + "c" * 999] * 99}
    keys = load_model(shape).not_understood
    assert (len(keys), len(keys[0]), keys[0][:3]) == (24, 60, "a_b")
