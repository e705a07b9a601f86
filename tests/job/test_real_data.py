"""A run that is given as samples and epochs, with a mean length, packed or padded."""

import random
from statistics import fmean

import pytest

from shardwise import InputError, estimate, plan
from shardwise.job.lengths import Lengths
from shardwise.job.load import load_job
from shardwise.notation import percent

JOB = {"model": "llama-3-8b", "hardware": "h100", "chips": 1, "seq_len": 4096, "global_batch": 16}


def run(layout=None, **keys):
    stated = {"microbatch": 1, "recompute": "full", **(layout or {})}
    return estimate({**JOB, "finetune": "lora", "framework": "generic", **keys, "layout": stated})


@pytest.mark.parametrize(("scale", "cap"), [(300, 8192), (1000, 1024), (4000, 2048)])
def test_the_lengths_agree_with_drawn_samples(scale, cap):
    draw = random.Random(0)
    drawn = [min(cap, draw.weibullvariate(scale, 2)) for _ in range(40_000)]
    lengths = Lengths(round(fmean(drawn)), cap)
    longest = fmean(max(drawn[at : at + 8]) for at in range(0, len(drawn), 8))
    assert lengths.longest_of(8) == pytest.approx(longest, rel=0.02)
    assert lengths.around_a_token == pytest.approx(sum(x * x for x in drawn) / sum(drawn), rel=0.02)


def test_memory_follows_the_longest_sample_and_time_the_mean():
    mixed, longest, mean = run(mean_seq_len=1024), run(), run(seq_len=1024)
    assert mixed.peak_memory_bytes == longest.peak_memory_bytes
    # Long samples pay more for attention than short ones save.
    assert mean.step_time_s < mixed.step_time_s < 1.03 * mean.step_time_s
    assert mixed.tokens_per_s == 16 * 1024 / mixed.step_time_s


def test_a_larger_microbatch_pays_for_its_padding():
    padded = run({"microbatch": 8}, mean_seq_len=1024)
    same_size = run({"microbatch": 8}, seq_len=round(Lengths(1024, 4096).longest_of(8)))
    assert padded.step_time_s == pytest.approx(same_size.step_time_s, rel=0.03)
    assert padded.tokens_per_s < 0.6 * same_size.tokens_per_s


def test_packed_sequences_are_full_and_attend_only_within_a_sample():
    packed, whole = run(mean_seq_len=256, packing=True), run()
    assert packed.tokens_per_s == 16 * 4096 / packed.step_time_s
    assert 0.8 * whole.step_time_s < packed.step_time_s < whole.step_time_s
    unfused = {"flash_attention": False}
    assert run(unfused, mean_seq_len=256, packing=True).step_time_s == run(unfused).step_time_s


def test_sharded_ranks_wait_for_the_longest_sample_of_every_microbatch():
    keys = {"chips": 8, "global_batch": 128, "mean_seq_len": 1024}
    sharded, replicated = run({"zero": 3}, **keys), run({"zero": 0}, **keys)
    # Sixteen independent microbatches leave a quarter of the spread of one.
    assert sharded.time.stragglers == pytest.approx(4 * replicated.time.stragglers)
    assert replicated.time.stragglers > 0 == run(mean_seq_len=1024).time.stragglers


def test_a_framework_of_fixed_shapes_pads_every_sample_to_the_full_length():
    job = {**JOB, "chips": 8, "framework": "megatron"}
    padded, full = estimate(job | {"mean_seq_len": 1024}), estimate(job)
    assert padded.step_time_s == full.step_time_s
    assert padded.tokens_per_s == full.tokens_per_s / 4


@pytest.mark.parametrize(("packing", "steps"), [(False, 3 * 3200 / 16), (True, 3 * 3200 / 8 / 16)])
def test_the_run_takes_as_many_steps_as_its_samples_fill(packing, steps):
    result = run(samples=3200, epochs=3, mean_seq_len=512, packing=packing)
    assert result.days * 86_400 == pytest.approx(steps * result.step_time_s)


def test_the_answer_speaks_of_samples_and_epochs():
    job = {**JOB, "finetune": "lora", "samples": "52k", "epochs": 3, "mean_seq_len": 300}
    assert "for 3 epochs of 52,000 samples" in plan(job).answer
    assert load_job(load_job(job).to_dict()) == load_job(job)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"samples": 10, "tokens": 1e6}, "not by both"),
        ({"mean_seq_len": 5000}, "cuts samples off at 4,096"),
        ({"samples": 0}, "samples"),
        ({"epochs": 0}, "epochs"),
    ],
)
def test_data_that_cannot_be_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        load_job(JOB | keys)


def test_the_bottleneck_names_what_uneven_lengths_cost():
    result = run({"microbatch": 8, "recompute": "none"}, seq_len=512, mean_seq_len=128)
    padding = 1 - 128 / Lengths(128, 512).longest_of(8)
    assert result.bottleneck.kind == "lengths"
    assert percent(padding * result.time.compute / result.step_time_s) in result.bottleneck.sentence
    packed = run({"microbatch": 8, "recompute": "none"}, seq_len=512, mean_seq_len=128, packing=True)
    assert packed.bottleneck.kind != "lengths"
