"""The timeline of a step, and its export for Perfetto."""

import json
from collections import Counter
from itertools import pairwise

import pytest
from planner.sample_jobs import job

from shardwise import estimate, export
from shardwise.planner.timeline import timeline

JOBS = {
    "one chip": {**job("llama-3-8b", "h100", 1, 2048, 8, recompute="full"), "finetune": "lora"},
    "sharded": job("llama-3-70b", "a100", 64, 4096, 256, tp=2, cp=2, zero=3, microbatch=1),
    "offloaded": job("llama-3-8b", "h100", 8, 8192, 32, zero=3, offload=["optimizer", "activations"]),
    "1f1b": job("llama-3-70b", "h100", 64, 4096, 64, tp=4, pp=4, schedule="1f1b", microbatch=1),
    "uneven": job("llama-3-8b", "h100", 4, 2048, 8, pp=4, stage_layers=[4, 12, 13, 3], microbatch=1),
    "interleaved": job("llama-3-70b", "h100", 64, 4096, 64, tp=4, pp=4, virtual_stages=5, microbatch=1),
    "zero bubble": job("llama-3-70b", "h100", 64, 4096, 64, tp=4, pp=8, schedule="zbv", microbatch=1),
    "experts": job("deepseek-v3", "h800", 1024, 4096, 8192, pp=8, ep=32, schedule="dualpipev", microbatch=1),
    "a long step": job("llama-3-8b", "h100", 8, 1024, 2**22, pp=4, microbatch=1),
    "real data": {**job("llama-3-8b", "h100", 8, 4096, 64, zero=3), "mean_seq_len": 500},
}


def spans_of(phases):
    return [span for phase in phases for span in phase.spans]


@pytest.mark.parametrize("most_passes", [20_000, 50])
@pytest.mark.parametrize("name", JOBS)
def test_every_stage_fills_the_step_and_the_slowest_spends_it_as_the_estimate_says(name, most_passes):
    result = estimate(JOBS[name])
    step, close = timeline(result, most_passes), 1e-6 * result.step_time_s
    assert len(step.stages) == result.layout.pp
    for spans in map(spans_of, step.stages):
        assert (spans[0].start_s, spans[-1].end_s) == pytest.approx((0, result.step_time_s), abs=close)
        assert all(abs(one.end_s - later.start_s) < close for one, later in pairwise(spans))
    spent = Counter()
    for span in spans_of(step.stages[step.slowest]):
        spent[span.kind] += span.end_s - span.start_s
    assert {kind: spent[kind] for kind in result.time._fields} == pytest.approx(
        result.time._asdict(), abs=close
    )


def test_1f1b_warms_up_with_one_forward_pass_for_each_later_stage():
    step = timeline(estimate(JOBS["1f1b"]))
    passes = [[phase for phase in phases if phase.microbatch is not None] for phases in step.stages]
    assert [[phase.name for phase in stage].index("backward") for stage in passes] == [4, 3, 2, 1]
    starts = [stage[0].spans[0].start_s for stage in passes]
    assert starts[0] == 0 < starts[1] < starts[2] < starts[3]


def test_a_long_step_is_folded_and_keeps_the_numbers_of_its_last_microbatches():
    result = estimate(JOBS["a long step"])
    step = timeline(result, 200)
    numbers = {phase.microbatch for phase in step.stages[0]} - {None}
    assert len(numbers) + step.folded == result.microbatches == max(numbers) + 1
    assert len(numbers) < 40


@pytest.mark.parametrize("name", ["one chip", "interleaved"])
def test_the_trace_has_a_track_for_each_stage_that_ends_at_the_step_time(name):
    result = estimate(JOBS[name])
    events = json.loads(export("trace", [result]))["traceEvents"]
    tracks = [event["tid"] for event in events if event["name"] == "thread_name"]
    assert len(tracks) == result.layout.pp
    for track in tracks:
        slices = [one for one in events if one["ph"] == "X" and one["tid"] == track and one["cat"] != "phase"]
        assert all(one["ts"] + one["dur"] == later["ts"] for one, later in pairwise(slices))
        assert slices[-1]["ts"] + slices[-1]["dur"] == pytest.approx(1e6 * result.step_time_s, abs=1)
