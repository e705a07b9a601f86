"""A pipeline whose chunks differ takes as long as its longest chain of passes that wait for each other."""

import random
from functools import cache

import pytest
from pytest import approx

from shardwise.parallel.schedules import SCHEDULES, PassTimes, Pipeline
from shardwise.parallel.schedules.replay import duration, replay
from shardwise.parallel.schedules.simulator import chunks_by_rank, simulate

CHUNKED = [key for key, schedule in SCHEDULES.items() if schedule.most_chunks != 1]


def drawn(key, seed, rounds):
    draw, schedule = random.Random(seed), SCHEDULES[key]
    stages, chunks = draw.choice((2, 3, 4)), schedule.most_chunks or draw.choice((2, 3, 4))
    layers = [draw.choice((2, 2, 3)) for _ in range(stages * chunks - 1)] + [draw.uniform(0.5, 4)]
    return Pipeline(key, stages, rounds * stages, chunks), [
        PassTimes(one, 1.2 * one, 0.8 * one) for one in layers
    ]


def megatron_step(pipeline, chunks):
    """In the order of get_schedule_table and get_pp_rank_microbatches, in megatron-core 0.21."""
    P, M, V = pipeline.stages, pipeline.microbatches, pipeline.chunks
    table = [(first + one, chunk) for first in range(0, M, P) for chunk in range(V) for one in range(P)]
    turns, turn_of = [], {}
    for rank in range(P):
        warm_up = min(M * V, 2 * (P - rank - 1) + (V - 1) * P + pipeline.paired)
        # A pass is its microbatch and its place in the chain that goes through the model and back.
        forward = [(one, chunk * P + rank) for one, chunk in table]
        backward = [(one, P * V + chunk * P + P - 1 - rank) for one, chunk in table]
        steady = list(zip(forward[warm_up:], backward, strict=False))
        middle = steady if pipeline.paired else [(one,) for pair in steady for one in pair]
        turns.append([*zip(forward[:warm_up]), *middle, *zip(backward[len(steady) :])])
        turn_of |= {one: (rank, turn) for turn, passes in enumerate(turns[rank]) for one in passes}
    lengths = [one.forward for one in chunks] + [sum(one) - one.forward for one in reversed(chunks)]

    @cache
    def end(rank, turn):
        inputs = [end(*turn_of[one, link - 1]) for one, link in turns[rank][turn] if link]
        start = max([end(rank, turn - 1) if turn else 0, *inputs])
        return start + sum(lengths[link] for _, link in turns[rank][turn])

    return max(end(rank, turn) for turn in range(2 * M * V) for rank in range(P) if turn < len(turns[rank]))


def test_two_stages_by_hand():
    """Each rank holds 3 layers. In a round of forward passes, both wait for the one with 2 in that chunk."""
    chunks = [PassTimes(layers, layers, layers) for layers in (2, 1, 1, 2)]
    # The four microbatches leave the chunks at 8, 9, 12 and 17, and on the way back at 33, 35, 41 and 51.
    # By the stages' totals the step would take 4 × 9 + 9 / 2.
    assert replay(Pipeline("gpipe", 2, 4, 2), chunks) == 51


@pytest.mark.parametrize("paired", [False, True])
def test_interleaving_is_replayed_in_megatrons_order(paired):
    for seed in range(12):
        pipeline, chunks = drawn("interleaved", seed, rounds=1 + seed % 4)
        pipeline = pipeline._replace(paired=paired)
        assert replay(pipeline, chunks) == approx(megatron_step(pipeline, chunks)), pipeline


@pytest.mark.parametrize("key", CHUNKED)
def test_equal_chunks_take_as_long_as_in_the_simulator(key):
    pipeline, chunks = Pipeline(key, 4, 48, 2), (PassTimes(1, 1.5, 0.5),) * 8
    assert duration(pipeline, chunks) == approx(simulate(pipeline, PassTimes(2, 3, 1)).duration)


@pytest.mark.parametrize("key", CHUNKED)
def test_a_long_step_follows_from_its_first_rounds(key):
    for seed in range(8):
        pipeline, chunks = drawn(key, seed, rounds=20)
        assert duration(pipeline, tuple(chunks)) == approx(replay(pipeline, chunks), rel=0.01), pipeline


@pytest.mark.parametrize("key", ["gpipe", "1f1b", "zero-bubble"])
def test_with_one_chunk_a_stage_the_stages_totals_are_enough(key):
    for seed in range(12):
        pipeline, chunks = drawn("1f1b", seed, rounds=1 + seed % 4)
        pipeline = pipeline._replace(schedule=key)
        *others, slowest = sorted(chunks[places[0]] for places in chunks_by_rank(pipeline))
        mean = PassTimes(*(sum(times) / len(others) for times in zip(*others, strict=True)))
        by_totals = pipeline.microbatches * sum(slowest) + SCHEDULES[key].idle(pipeline, mean)
        assert replay(pipeline, chunks) <= 1.02 * by_totals, pipeline
