"""Replays what the real frameworks said of our exports. tools/conformance/record.py renews the records."""

from statistics import fmean

import pytest

from shardwise.frameworks import REAL_FRAMEWORKS, framework_named
from shardwise_site.training.measured.records import ACCEPTED, OUT_OF_MEMORY, records_of, settings_key

RECORDS = [
    pytest.param(record, id=f"{key}-{record.id}") for key in REAL_FRAMEWORKS for record in records_of(key)
]


@pytest.mark.parametrize("record", RECORDS)
def test_the_export_is_the_one_that_was_judged_and_the_estimate_agrees(record):
    result, exported = record.estimate, record.exported
    assert result.framework == record.job["framework"]
    assert result.defaulted == (), "a record pins its whole layout"
    judged = framework_named(result.framework).release, settings_key(exported)
    assert judged == (record.release, record.settings), "these settings need a new record"
    assert "ONLY NEARLY" not in exported
    assert record.outcome in (ACCEPTED, OUT_OF_MEMORY), record.message
    if result.fits or record.best_plan:
        assert record.outcome == ACCEPTED
        assert (record.peak_memory_bytes or 0) <= result.job.hardware.HBM


@pytest.mark.parametrize(
    ("framework", "target"), [("maxtext", 0.08), ("torchtitan", 0.04), ("transformers", 0.04)]
)
def test_peak_memory_on_the_records_set_aside(framework, target):
    errors = [one.memory_error for one in records_of(framework) if one.set_aside and one.peak_memory_bytes]
    assert len(errors) >= 8
    assert fmean(map(abs, errors)) <= target


def test_a_record_outlives_a_change_of_comments_but_not_of_settings():
    exported = "# 3.9 s a step\n\ntp: 2\n  # why\npp: 4\n"
    assert settings_key(exported) == settings_key("# 4.1 s a step\ntp: 2\npp: 4")
    assert settings_key(exported) != settings_key(exported.replace("tp: 2", "tp: 4"))
