"""What TRL's traces and tiny runs cover. test_records.py holds each export to the one that was judged."""

import json
from pathlib import Path

import pytest
import yaml

from shardwise import estimate
from shardwise_site.training.measured.records import records_of

RECORDS = records_of("transformers")
KERNEL_TRACES = json.loads(Path(__file__).with_name("kernel_traces.json").read_text("utf-8"))
# Each is a line that only one kind of export has.
KINDS = (
    *("load_in_4bit: true", "load_in_8bit: true", "use_peft: true", "lora_modules_to_save:"),
    *("lora_target_parameters:", "packing: true", "fp16: true", "dtype: float32", "selective: true"),
    *("version: 1", "version: 2", "reshard_after_forward: false", "cpu_offload: true"),
    *("stage: 1", "stage: 2", "stage: 3", "offload_optimizer:", "offload_param:", "autotp_size:"),
    *("tp_size:", "fsdp_size:", "_CP_SIZE:", "_SP_SIZE:", "_DP_REPLICATE_SIZE:"),
    *("trl dpo", "precompute_ref_log_probs: true", "optim: adamw_8bit", "optim: adafactor"),
)


def test_a_quarter_of_the_cases_are_set_aside():
    cases = [record for record in RECORDS if not record.best_plan]
    assert len(cases) >= 50 and sum(record.set_aside for record in cases) == len(cases) // 4


def test_every_export_for_a_few_gpus_really_trained_a_tiny_model():
    for record in RECORDS:
        if record.job["chips"] <= 4:
            first, last = record.tiny_losses
            assert 0 <= last < 0.95 * first, record.id


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_export_was_trained(kind):
    assert any(kind in record.exported for record in RECORDS if record.tiny_losses)


def test_each_export_is_plain_yaml_that_lacks_only_the_data():
    for record in RECORDS:
        table = yaml.safe_load(record.exported)
        assert "model_name_or_path" in table and "dataset_name" not in table


@pytest.mark.parametrize("name", KERNEL_TRACES)
def test_other_packages_kernels_hold_what_their_traces_do(name):
    trace = KERNEL_TRACES[name]
    assert estimate(trace["job"]).peak_memory_bytes == pytest.approx(trace["peak_memory_bytes"], rel=0.02)
