"""The TPU compiler's peaks stay evidence for just the layouts that it compiled."""

import json
import re
from pathlib import Path

import pytest
import yaml

from shardwise.catalog.count import count_model
from shardwise.frameworks.maxtext.devices import devices_per_chip
from shardwise.planner.memory_uncertainty import memory_error
from shardwise_site.training.measured.records import records_of, settings_key

FOLDER = Path(__file__).parents[2] / "tools/conformance/maxtext"
COMPILES = [json.loads(line) for line in (FOLDER / "compiles.jsonl").read_text(encoding="utf-8").splitlines()]
HYPERPARAMETERS = json.loads((FOLDER / "hyperparameters.json").read_bytes())
RECORDS = {record.id: record for record in records_of("maxtext")}
TRACED = [record for record in RECORDS.values() if "bytes of state" in record.message]


def figure(record, words):
    return int(re.search(rf"([\d,]+) {words}", record.message)[1].replace(",", ""))


@pytest.mark.parametrize("compiled", COMPILES, ids=lambda one: one["id"])
def test_a_peak_is_that_of_the_same_layout(compiled):
    text = "\n".join(f"{key}: {json.dumps(value)}" for key, value in compiled["settings"].items())
    assert settings_key(text) == compiled["digest"], "these are not the settings that were compiled"
    record = RECORDS[compiled["id"]]
    assert (record.outcome, record.peak_memory_bytes) == (compiled["outcome"], compiled["peak_memory_bytes"])
    now, then = yaml.safe_load(record.exported), compiled["settings"]
    assert {key for key in now | then if now.get(key) != then.get(key)} <= set(HYPERPARAMETERS)


def test_no_other_record_has_a_peak():
    assert {name for name, one in RECORDS.items() if one.peak_memory_bytes} <= {one["id"] for one in COMPILES}


def test_a_compiled_peak_is_over_its_stated_range_only_on_a_chip_that_xla_fills():
    """It keeps tensors that it could give up while there is room, and the range ends at the limit."""
    for record in (one for one in RECORDS.values() if one.peak_memory_bytes):
        result = record.estimate
        top = result.peak_memory_bytes / (1 - memory_error(result.job, result.layout))
        is_filled = top >= 0.999 * result.memory_limit_bytes
        assert record.peak_memory_bytes <= (result.job.hardware.HBM if is_filled else top), record.id


@pytest.mark.parametrize("record", TRACED, ids=lambda one: one.id)
def test_the_traced_model_and_its_state_are_as_large_as_estimated(record):
    """A weight and AdamW's two moments take 12 bytes. MaxText keeps an indexer in layers that reuse one."""
    job, layout = record.estimate.job, record.estimate.layout
    parameters = count_model(job.model)["total_params"]
    assert figure(record, "parameters") == pytest.approx(parameters, rel=0.001)
    if layout.pp == 1:
        devices = job.chips * devices_per_chip(job.hardware) // layout.replicas
        unsharded = job.model.layers * job.model.hidden * job.model.extra_width  # of hyper-connections
        state = 12 * (parameters / devices + unsharded)
        assert figure(record, "bytes of state") == pytest.approx(state, rel=0.03)
