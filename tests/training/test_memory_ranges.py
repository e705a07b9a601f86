"""Real peaks lie under the top of their stated range. If the first test fails, run tools/fit_constants.py."""

from collections import defaultdict

import pytest
from pytest import approx

from shardwise import estimate
from shardwise.estimator import fitted
from shardwise.planner.memory_uncertainty import ADAPTERS, OLD_SOFTWARE, UNCHECKED_MEMORY_ERROR
from shardwise_site.training.measured.memory_ranges import coverage, errors_from, memory_errors, real_peaks
from shardwise_site.training.measured.runs import measured_runs, transformers_runs
from shardwise_site.training.measured.validation import recorded_coverage

LLAMA = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 2048, "global_batch": 8}


def error(**keys):
    return estimate({**LLAMA, **keys}).error.peak_memory


def test_the_ranges_and_their_record_are_current():
    assert memory_errors() == approx(fitted.MEMORY_ERRORS, abs=0.005)
    assert recorded_coverage() == list(coverage(fitted.MEMORY_ERRORS))


@pytest.mark.parametrize(
    "key",
    [
        lambda peak: peak.layout.framework,
        lambda peak: (peak.job.software_date or "today")[:4],
        lambda peak: peak.source,
    ],
    ids=["framework", "year", "source"],
)
def test_eight_peaks_in_ten_are_covered_in_every_group(key):
    groups = defaultdict(list)
    for peak in real_peaks():
        groups[key(peak)].append(peak.is_covered(fitted.MEMORY_ERRORS))
    shares = {name: sum(covered) / len(covered) for name, covered in groups.items() if len(covered) >= 5}
    assert len(shares) >= 4 and min(shares.values()) >= 0.8, shares


def test_they_are_also_covered_by_ranges_that_never_saw_their_source():
    rows = [row for row in recorded_coverage() if row.published]
    assert sum(row.covered_unseen for row in rows) >= 0.8 * sum(row.peaks for row in rows)
    assert sum(row.covered_unseen / row.peaks for row in rows) >= 0.8 * len(rows)


def test_an_error_covers_most_of_each_source_however_many_others_are_exact():
    peak = next(peak for peak in real_peaks() if peak.kind == OLD_SOFTWARE)
    exact = [peak._replace(source=str(number), shortfall=0.0) for number in range(20)]
    poor = [peak._replace(source="poor", shortfall=step / 20) for step in range(1, 11)]
    assert errors_from(exact + poor) == approx({OLD_SOFTWARE: 0.45}, abs=0.002)


def test_no_run_that_ran_out_of_memory_is_sure_to_fit():
    failed = [run for run in (*measured_runs(), *transformers_runs()) if run.out_of_memory]
    assert len(failed) == 14
    assert not any(estimate(run.job).leaves_headroom for run in failed)


def test_older_software_is_never_surer_than_todays():
    today, last_year, old = (
        error(framework="megatron", software_date=date) for date in (None, "2025-06", "2024-06")
    )
    assert today < last_year == UNCHECKED_MEMORY_ERROR < old
    assert error() < error(software_date="2024-06") == old


def test_real_routing_is_less_sure_than_forced_routing():
    moe = {"model": "mixtral-8x7b", "framework": "megatron", "layout": {"ep": 8, "dispatcher": "alltoall"}}
    assert error(**moe, routing_imbalance=1) < error(**moe) == UNCHECKED_MEMORY_ERROR


def test_all_that_lora_adds_to_the_frozen_weights_can_double_under_the_top():
    """PEFT keeps 92 bytes with fp32 adapters and dropout where Shardwise counts 45."""
    assert fitted.MEMORY_ERRORS[ADAPTERS] >= 1 - 45 / 92
    for method, chip in (("lora", "rtx-4090"), ("qlora", "rtx-4090"), ("lora", "h100")):
        found = estimate({**LLAMA, "hardware": chip, "chips": 1, "finetune": method, "framework": "generic"})
        limit, frozen = found.capacity.chip, found.memory.weights
        largest_sure = limit * (1 - found.error.peak_memory)
        assert frozen < largest_sure and frozen + 2 * (largest_sure - frozen) <= limit
