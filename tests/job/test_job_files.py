import json

import pytest
import write_reference
from planner.sample_jobs import TINY, job

from shardwise.catalog.hardware_presets import HARDWARE
from shardwise.catalog.hardware_spec import hardware_spec, load_hardware
from shardwise.errors import InputError
from shardwise.job.finetune import Finetune
from shardwise.job.job import JOB_KEYS
from shardwise.job.load import load_job
from shardwise.parallel.layout import KEYS

TOML = """\
Model = "LLaMA-3-70B"
hardware = "H100"
chips = "64"
seq_len = "4,096"
global_batch = 256.0

[layout]
TP = "8"
schedule = "Zero_Bubble"
overlap = "no"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    path = tmp_path / "job.toml"
    path.write_bytes(TOML.replace("\n", "\r\n").encode(encoding))
    assert load_job(path) == load_job(job(tp=8, schedule="zero-bubble", overlap=False))


def test_a_models_path_starts_from_the_job_file(tmp_path):
    (tmp_path / "shape.json").write_text(json.dumps(TINY))
    (tmp_path / "job.json").write_text(json.dumps(job("shape.json")))
    assert load_job(tmp_path / "job.json").model.hidden == 1024


def test_chips_follow_from_a_layout_that_states_dp():
    assert load_job(job(chips=None, tp=8, pp=2, dp=3)).chips == 48


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seq_length": 1}, "“seq_length”; the nearest is “seq_len”"),
        ({"layout": {"micro_batch": 1}}, "“micro_batch”; the nearest is “microbatch”"),
        ({"layout": {"pipeline": 4}}, "“pipeline”; the nearest is “pp”"),
        ({"hardware": {"base": "h100", "HMB": 1e9}}, "“HMB”; the nearest is"),
        ({"tp": 8}, "belongs inside “layout”"),
        ({"Chips": 8}, "gives chips twice"),
        ({"seq_len": None}, "needs seq_len"),
        ({"chips": 0}, "chips must be from 1"),
        ({"chips": 1e12}, "chips must be from 1 to 16,777,216"),
        ({"chips": True}, "chips must be a whole number"),
        ({"tokens": float("nan")}, "tokens must be a finite"),
        ({"price_per_chip_hour": -1}, "price_per_chip_hour must be from 0"),
        ({"layout": [8]}, "layout must be an object"),
        ({"layout": {"zero": 4}}, "zero must be from 0 to 3"),
        ({"layout": {"recompute": True}}, "one of none, selective, full"),
        ({"hardware": {"HBM": 8e10}}, "needs a base"),
        ({"hardware": {"base": "h100", "HBM": 80}}, "HBM must be from .* bytes"),
        ({"hardware": 100}, "hardware must be a preset"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        load_job({**job(), **change})


@pytest.mark.parametrize("model", ["deepseek-v3", TINY])
def test_a_job_survives_being_written_out(model):
    loaded = load_job({**job(model, {"base": "h200", "W_dcn": 1e11}, tp=2), "tokens": 1e12})
    assert load_job(json.loads(json.dumps(loaded.to_dict()))) == loaded


@pytest.mark.parametrize("key", HARDWARE)
def test_hardware_is_written_as_briefly_as_it_can_be(key):
    assert hardware_spec(load_hardware(key.upper())) == key
    spec = {"base": key, "C": 1.5e15, "HBM": 1e11}
    assert hardware_spec(load_hardware(spec)) == spec


def test_overriding_the_peak_scales_the_fp8_peak_and_drops_its_citation():
    hardware = load_hardware({"base": "h100", "c": "5e14"})
    assert hardware.C_fp8 == 1e15
    assert "C" not in hardware.sources


def test_the_reference_lists_every_key():
    page = write_reference.reference()
    assert [key for key in (*KEYS, *JOB_KEYS, *Finetune._fields) if f"`{key}`" not in page] == []
