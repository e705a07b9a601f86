"""What a plan says beyond its list: the batch, the simplest layout, other chips, and why there is none."""

import subprocess
import sys

import pytest
from planner.sample_jobs import TINY, TINY_MOE, job

import shardwise
from shardwise import InputError, count_model, estimate, plan
from shardwise.job.batch import workable_batch
from shardwise.reports.plan import alternatives


def advice(result, kind):
    return [item for item in result.advice if item.kind == kind]


@pytest.mark.parametrize(
    ("tokens", "seq_len", "chips", "sequences"),
    [
        (4e6, 8192, 1024, 512),
        (3e6, 4096, 4096, 768),
        (4e6, 131_072, 256, 32),
        (4e6, 8192, 1000, 500),
        (15_360 * 4096, 4096, 2048, 15_360),  # exact and smooth, so as asked
        (509 * 8192, 8192, 509, 512),  # exact, but prime
        (600 * 4096, 4096, 64, 600),
        (601 * 4096, 4096, 128, 640),
        (601 * 4096, 4096, 576, 576),
        (11 * 4096, 4096, 8, 12),
        (1, 8192, 8, 1),
    ],
)
def test_a_batch_in_tokens_becomes_a_workable_count(tokens, seq_len, chips, sequences):
    assert workable_batch(tokens, seq_len, chips) == sequences


def test_a_doubtful_count_of_sequences_is_kept_and_remarked_on():
    prime = plan(job(TINY, chips=8, batch=509))
    assert prime.job.global_batch == 509
    assert "512 would do better" in prime.notes[0]
    assert "counts sequences" in plan(job(TINY, chips=8, batch=2**22)).notes[0]
    assert plan(job(TINY, chips=8, batch=512)).notes == ()


def test_each_plan_is_a_job_that_estimates_the_same():
    for result in plan(job(TINY_MOE, chips=24, batch=48)).plans:
        again = estimate(result.job.to_dict())
        assert (again.layout, again.time, again.memory) == (result.layout, result.time, result.memory)


def test_a_zero_bubble_winner_is_listed_with_a_schedule_that_runs_have_measured():
    close = plan(job("llama-3-70b", chips=128, batch=200, tp=8, pp=16, framework="generic"))
    assert (close.plans[0].layout.schedule, close.plans[-1].layout.schedule) == ("zero-bubble", "1f1b")
    assert close.simplest.layout.schedule == "1f1b"
    sentence = alternatives(close)[0]
    assert "the 1F1B schedule" in sentence
    starved = plan(
        job("llama-3-8b", chips=16, batch=16, tp=1, cp=1, pp=16, virtual_stages=1, framework="generic")
    )
    assert starved.simplest.layout.schedule == starved.best.layout.schedule == "zero-bubble"
    assert alternatives(starved)[0].startswith("No measured run has a zero-bubble schedule. Without it")


def test_a_winner_that_offloads_its_optimizer_says_that_no_measured_run_does():
    result = plan(job(chips=8, seq_len=8192, batch=512, framework="megatron"))
    assert result.best.layout.offload == ("optimizer",)  # 1.27 TB of state does not fit 8 chips
    assert "offloaded optimizer state" in result.answer
    assert "none has weights or optimizer state offloaded" in " ".join(result.best.warnings)


def test_an_offloaded_optimizer_does_not_come_first_for_a_small_gain():
    spec = job(chips=512, seq_len=8192, batch=512, pp=4, tp=4, framework="megatron") | {"headroom": 0}
    result, offloaded = plan(spec), plan({**spec, "layout": spec["layout"] | {"offload": ["optimizer"]}})
    assert result.best.step_time_s / 1.04 < offloaded.best.step_time_s
    assert result.best.layout.offload == ()


def test_a_prime_count_is_explained_and_a_smaller_one_offered():
    result = plan(job("llama-3-8b", chips=67))
    assert (result.plans, result.closest) == ((), None)
    assert "No layout runs on 67 chips" in result.answer
    (offer,) = result.advice
    assert (offer.kind, offer.plan.job.chips) == ("fewer_chips", 64)
    assert offer.plan.step_time_s == plan(job("llama-3-8b", chips=64)).best.step_time_s


def test_idle_chips_are_offered_only_when_that_is_faster():
    # 17 stages hold 2 of the 32 layers at most, as 16 would, so the 17th adds nothing.
    awkward = plan(job("llama-3-8b", chips=68))
    (offer,) = advice(awkward, "fewer_chips")
    assert offer.plan.job.chips == 64
    assert offer.plan.step_time_s < awkward.best.step_time_s
    assert plan(job("llama-3-8b", chips=96, batch=384)).advice == ()


def test_too_few_chips_are_told_how_many_would_do():
    result = plan(job("llama-3-70b", chips=8, framework="generic") | {"headroom": 0})
    assert not result.plans
    assert "1.27 TB" in result.answer.replace("\xa0", " ")  # 18 bytes for each of 70.6B parameters
    assert not result.closest.fits
    # 16 chips have 1.36 TB, of which tensors can use under 93%; the next whole node is the third.
    (more,) = advice(result, "more_chips")
    assert more.plan.job.chips == 24
    assert not plan(job("llama-3-70b", chips=16, framework="generic")).plans


def test_a_pin_that_stands_in_the_way_is_named():
    result = plan(job(chips=64, seq_len=32_768, batch=128, tp=8, cp=1, pp=1, recompute="none", offload=[]))
    assert "the leanest layout needs" in result.answer
    by_key = {next(iter(item.changes)): item.plan for item in advice(result, "unpin")}
    assert by_key["recompute"].layout.recompute != "none"
    assert "activations" in by_key["offload"].layout.offload
    assert by_key["recompute"].layout.tp == 8
    assert all(found.fits for found in by_key.values())


@pytest.mark.parametrize(
    ("pins", "cause"),
    [
        ({"tp": 3}, "tp 3 does not divide the model's 64 attention heads"),
        ({"pp": 81}, "more than the model's 80 layers"),
        ({"ep": 2}, "the model is dense"),
        ({"tp": 8, "pp": 16}, "tp·pp is 128, which does not divide the 64 chips"),
        ({"pp": 1, "schedule": "interleaved"}, "interleaving needs a pipeline"),
    ],
)
def test_pins_that_cannot_run_are_explained(pins, cause):
    result = plan(job(**pins))
    assert not result.plans
    assert cause in result.answer


def test_a_deadline_gets_the_fewest_chips_that_meet_it():
    asked = {**job("llama-3-8b", batch=1024), "tokens": 1e12, "days": 10}
    del asked["chips"]
    result = plan(asked)
    assert result.best.days <= 10
    # 6 FLOPs for each of 8B parameters and 1T tokens, at 990 TFLOP/s and 25% to 65% MFU.
    assert 0.25 < 6 * 8e9 * 1e12 / (990e12 * 10 * 86_400) / result.job.chips < 0.65
    for fewer in range(64, result.job.chips, 16):
        best = plan({**job("llama-3-8b", chips=fewer, batch=1024), "tokens": 1e12}, top=1).best
        assert best is None or best.days > 10


def test_an_impossible_deadline_says_so():
    result = plan({**job(TINY, chips=8, seq_len=64, batch=4), "tokens": 1e12, "days": 1})
    (item,) = advice(result, "deadline")
    assert item.plan.days > 1
    assert "no number of chips" in item.sentence


def test_a_million_chips_are_planned():
    assert plan(job("llama-3-405b", chips=2**20, seq_len=8192, batch=2**16), top=1).best.layout.chips == 2**20


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"chips": 2**21 + 1}, "up to 2,097,152 chips"),
        ({"global_batch": None}, "one of global_batch"),
        ({"batch_tokens": 4e6}, "one of global_batch"),
        ({"global_batch": None, "batch_tokens": 0}, "batch_tokens must be over 0"),
        ({"days": 3}, "days needs tokens"),
        ({"day": 3}, "the nearest is “days”"),
        (
            {"model": {**TINY, "layers": 1000, "heads": 720, "head_dim": 16}, "chips": 1_441_440,
             "seq_len": 1_441_440, "global_batch": 1_441_440},
            "pin tp, pp or cp",
        ),
    ],
)  # fmt: skip
def test_a_bad_request_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        plan(job() | change)


def test_the_library_is_a_few_names_and_loads_them_on_first_use():
    assert shardwise.__all__ == [
        "InputError",
        "bounds",
        "compare",
        "count_model",
        "estimate",
        "export",
        "fit",
        "import_files",
        "plan",
        "review",
    ]
    counted = count_model(TINY)
    assert counted["total_params"] == 8 * (4 * 1024**2 + 3 * 1024 * 4096 + 2 * 1024) + 2 * 1000 * 1024 + 1024
    assert plan(job(counted["shape"], chips=8)).best.layout.chips == 8
    probe = "import sys, shardwise; print(*sorted(name for name in sys.modules if 'shardwise.' in name))"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert [name for name in loaded.stdout.split() if name.startswith("shardwise.")] == ["shardwise.errors"]


@pytest.mark.parametrize("batch", [128, 512])
def test_a_refusal_quotes_what_stopped_the_layouts_that_got_furthest(batch):
    """Most meshes have a tp that MaxText refuses for one KV head, but those without it cannot run either."""
    asked = job("deepseek-v4-pro", "h100", chips=256, batch=batch) | {"framework": "maxtext"}
    assert plan(asked).answer == (
        "This job does not run in MaxText: Its sparse attention has no fused kernel on GPUs."
    )


def test_a_framework_that_refuses_only_the_widest_ep_still_gets_a_plan():
    """MaxText carves ep out of dp alone, which is 64 here, and the model has 128 experts."""
    asked = job("qwen3-235b", "h100", chips=256, batch=128, tp=1, pp=1, cp=4) | {"framework": "maxtext"}
    assert plan(asked, top=1).best.layout.ep <= 64
