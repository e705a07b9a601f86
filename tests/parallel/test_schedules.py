"""The simulator's timelines are valid, and confirm each schedule's closed forms and the published ones."""

import random
from itertools import pairwise, product

import pytest
from pytest import approx

from shardwise.chapter.resolve import setup_of
from shardwise.chapter.rooflines.parallelism import pipeline as chapter
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.state import State
from shardwise.parallel.schedules import SCHEDULES, PassTimes, Pipeline
from shardwise.parallel.schedules.simulator import simulate

VARIANTS = [
    (key, chunks)
    for key, schedule in SCHEDULES.items()
    for chunks in range(schedule.fewest_chunks, (schedule.most_chunks or 3) + 1)
]
# Fewer microbatches than stages, multiples of the stages, and every remainder.
SIZES = [*product((1, 2, 3, 4, 5), range(1, 13)), (8, 5), (8, 11), (8, 19), (16, 47)]

each_variant = pytest.mark.parametrize(("key", "chunks"), VARIANTS)


def pipelines(key, chunks):
    every = [Pipeline(key, stages, microbatches, chunks) for stages, microbatches in SIZES]
    return [pipeline for pipeline in every if not SCHEDULES[key].problem(pipeline)]


def simulated_idle(pipeline, passes):
    return simulate(pipeline, passes).duration - pipeline.microbatches * sum(passes)


@each_variant
def test_every_pass_runs_once_after_its_input_and_alone_on_its_rank(key, chunks):
    lengths = {"forward": 1, "backward": 2, "input_gradient": 1, "weight_gradient": 1}
    for pipeline in pipelines(key, chunks):
        rows = simulate(pipeline).actions
        assert all(before.end <= after.start for row in rows for before, after in pairwise(row))
        places = range(pipeline.stages * chunks)
        ranks = [SCHEDULES[key].rank_of(place, pipeline.stages) for place in places]
        on = {}
        for rank, row in enumerate(rows):
            own = [place for place in places if ranks[place] == rank]
            for action in row:
                assert action.end - action.start == lengths[action.kind]
                in_reverse = SCHEDULES[key].runs_in_reverse(pipeline, action.microbatch)
                place = places[-1 - rank] if in_reverse else own[action.chunk]
                on.setdefault((action.microbatch, place), []).append(action)
        assert set(on) == set(product(range(pipeline.microbatches), places))
        for actions in on.values():
            kinds = [action.kind for action in actions]
            assert kinds in (["forward", "backward"], ["forward", "input_gradient", "weight_gradient"])
        for microbatch in range(pipeline.microbatches):
            chain = [on[microbatch, place][0] for place in places]
            chain += [on[microbatch, place][1] for place in reversed(places)]
            assert all(before.end <= after.start for before, after in pairwise(chain)), pipeline


def is_exact(pipeline, passes):
    P, M = pipeline.stages, pipeline.microbatches
    if pipeline.schedule == "interleaved-zero-bubble" and M < P:
        return passes.weight_gradient <= passes.input_gradient
    return not (pipeline.schedule == "zbv" and P < M < 2 * P - 1)


@each_variant
def test_idle_time_is_the_simulators(key, chunks):
    draw = random.Random(0)
    for pipeline in pipelines(key, chunks):
        # Equal passes, a Transformer's with and without recomputation, and then anything.
        usual = [PassTimes(1, 1, 1), PassTimes(1, 1.2, 0.8), PassTimes(1, 2.2, 0.8)]
        for passes in [*usual, *(PassTimes(*(draw.uniform(0.1, 3) for _ in range(3))) for _ in range(3))]:
            idle, expected = SCHEDULES[key].idle(pipeline, passes), simulated_idle(pipeline, passes)
            if is_exact(pipeline, passes):
                assert idle == approx(expected, abs=1e-9), (pipeline, passes)
            elif passes in usual:
                assert idle == approx(expected, abs=0.01 * simulate(pipeline, passes).duration), pipeline


@each_variant
def test_activations_held_are_the_simulators(key, chunks):
    for pipeline in pipelines(key, chunks):
        held = tuple(SCHEDULES[key].held(pipeline, rank) for rank in range(pipeline.stages))
        assert held == simulate(pipeline).held, pipeline


def test_two_stages_by_hand():
    def rows(*pipeline):
        timeline = simulate(Pipeline(*pipeline))
        return [" ".join(f"{a.kind[0]}{a.microbatch}@{a.start:g}" for a in row) for row in timeline.actions]

    assert rows("gpipe", 2, 3) == ["f0@0 f1@1 f2@2 b0@6 b1@8 b2@10", "f0@1 f1@2 f2@3 b0@4 b1@6 b2@8"]
    assert rows("1f1b", 2, 3) == ["f0@0 f1@1 b0@4 f2@6 b1@7 b2@10", "f0@1 b0@2 f1@4 b1@5 f2@7 b2@8"]
    assert rows("zero-bubble", 2, 3) == [
        "f0@0 f1@1 i0@3 w0@4 f2@5 i1@6 w1@7 i2@8 w2@9",
        "f0@1 i0@2 f1@3 i1@4 w0@5 f2@6 i2@7 w1@8 w2@9",
    ]
    # Down and back, twice. The second rank's weight gradient at 6 keeps the first rank waiting until 8.
    assert rows("zbv", 2, 1, 2) == ["f0@0 f0@3 i0@4 w0@5 i0@8 w0@9", "f0@1 f0@2 i0@5 w0@6 i0@7 w0@8"]


@pytest.mark.parametrize(("P", "M"), [(4, 8), (3, 9), (8, 32)])
def test_the_published_idle_times(P, M):
    """From the README of deepseek-ai/DualPipe, in the times of a chunk: B is the whole backward pass."""
    F, B, W = 1.0, 2.1, 0.8
    passes = PassTimes(F, B - W, W)
    assert SCHEDULES["1f1b"].idle(Pipeline("1f1b", P, M), passes) == approx((P - 1) * (F + B))
    assert SCHEDULES["zero-bubble"].idle(Pipeline("zero-bubble", P, M), passes) == approx(
        (P - 1) * (F + B - 2 * W)
    )
    # DualPipeV is half of a DualPipe of 2P stages, which holds 2P + 1 chunks. With equal passes F&B is 3.
    dual = Pipeline("dualpipev", P, M, 2)
    assert SCHEDULES["dualpipev"].idle(dual, PassTimes(2, 2, 2)) == (2 * P / 2 - 1) * (3 + 2 - 3)
    assert SCHEDULES["dualpipev"].held(dual, 0) == (2 * P + 1) / 2


@pytest.mark.parametrize(("P", "M"), [(2, 4), (4, 8), (8, 20), (16, 32)])
@pytest.mark.parametrize(("F", "B", "W"), [(1, 2, 1), (1, 1.7, 0.7)])
def test_dualpipe_idles_and_holds_what_its_readme_says(P, M, F, B, W):
    """(P/2 − 1)(F&B + B − 3W) and P + 1, where a pair F&B takes as long as its passes do apart."""
    pipeline = Pipeline("dualpipe", P, M)
    assert simulated_idle(pipeline, PassTimes(F, B - W, W)) == approx((P / 2 - 1) * (F + B + B - 3 * W))
    assert simulate(pipeline).held == (P + 1,) * P


def test_dualpipe_starts_at_both_ends_at_once():
    rows = simulate(Pipeline("dualpipe", 4, 8)).actions
    assert [(row[0].microbatch, row[0].start) for row in rows] == [(0, 0), (0, 1), (4, 1), (4, 0)]


@pytest.mark.parametrize(("P", "M"), [(4, 8), (3, 10), (8, 32)])
def test_the_published_bubbles(P, M):
    assert simulate(Pipeline("gpipe", P, M)).bubble == approx((P - 1) / (M + P - 1))
    assert simulate(Pipeline("1f1b", P, M)).bubble == approx((P - 1) / (M + P - 1))
    assert simulate(Pipeline("zero-bubble", P, M)).bubble == approx((P - 1) / (3 * M + P - 1))
    for key in ("gpipe", "interleaved"):
        assert simulate(Pipeline(key, P, M, 3)).bubble == approx((P - 1) / (3 * M + P - 1))


def test_zbv_has_no_bubble_but_each_ranks_late_start():
    for row in simulate(Pipeline("zbv", 4, 8, 2)).actions:
        assert all(before.end == after.start for before, after in pairwise(row))


@pytest.mark.parametrize(
    ("pipeline", "held"),
    [
        (Pipeline("gpipe", 4, 8, 2), (8, 8, 8, 8)),
        (Pipeline("1f1b", 4, 8), (4, 3, 2, 1)),
        (Pipeline("1f1b", 4, 2), (2, 2, 2, 1)),
        # 2(P − 1 − rank) + (v − 1)P chunks of warm-up, and one more before any is freed.
        (Pipeline("interleaved", 4, 8, 2), (5.5, 4.5, 3.5, 2.5)),
        (Pipeline("zero-bubble", 4, 8), (4, 4, 4, 4)),
        (Pipeline("interleaved-zero-bubble", 4, 8, 2), (4, 4, 4, 4)),
        (Pipeline("zbv", 4, 8, 2), (4, 4, 4, 4)),
    ],
)
def test_activations_held_by_hand(pipeline, held):
    assert tuple(SCHEDULES[pipeline.schedule].held(pipeline, rank) for rank in range(4)) == held


@pytest.mark.parametrize(
    ("key", "chunks", "formula", "held"),
    [
        ("gpipe", 1, chapter.bubble, chapter.gpipe_held),
        ("1f1b", 1, chapter.bubble, chapter.microbatches_held),
        ("1f1b", 1, chapter.interleaved_bubble, chapter.interleaved_held),
        ("interleaved", 3, chapter.interleaved_bubble, chapter.interleaved_held),
        ("zero-bubble", 1, chapter.split_backward_bubble, chapter.microbatches_held),
        ("dualpipe", 1, chapter.dualpipe_bubble, chapter.dualpipe_held),
        ("dualpipev", 2, chapter.dualpipev_bubble, chapter.dualpipev_held),
    ],
)
def test_the_chapters_quantities_are_the_simulators(key, chunks, formula, held):
    default = setup_of(State.of(TRAINING))
    for pipeline in pipelines(key, chunks):
        setup = default.but(PP=pipeline.stages, microbatches=pipeline.microbatches, chunks=chunks)
        assert formula(setup) == approx(simulate(pipeline).bubble, abs=1e-12), pipeline
        assert held(setup) == approx(max(simulate(pipeline).held)), pipeline


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        (Pipeline("chimera", 4, 8), "a schedule of gpipe"),
        (Pipeline("dualpipe", 3, 8), "even number of stages, not 3"),
        (Pipeline("dualpipe", 4, 6), "8 or more, not 6"),
        (Pipeline("dualpipe", 4, 9), "even number of microbatches"),
        (Pipeline("1f1b", 0, 8), "counts of 1 or more"),
        (Pipeline("1f1b", 4, 8, 2), "one chunk on each stage, not 2"),
        (Pipeline("interleaved", 4, 8), "2 or more chunks on each stage, not 1"),
        (Pipeline("zbv", 4, 8, 3), "2 chunks on each stage, not 3"),
        (Pipeline("dualpipev", 4, 8, 1), "2 chunks on each stage, not 1"),
        (Pipeline("dualpipev", 4, 7, 2), "so 8, not 7"),
    ],
)
def test_a_pipeline_that_cannot_run_is_refused(pipeline, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(pipeline)
