"""The scheduler's timelines are valid, and they confirm the bubble formulas."""

from itertools import pairwise, product

import pytest

from shardwise.live.resolve import setup_of
from shardwise.live.state import State
from shardwise.parallel.schedule import Pipeline, most_held, simulate
from shardwise.roofline import pipeline as formulas

VARIANTS = [("gpipe", 1), ("1f1b", 1), ("zero-bubble", 1), *(("interleaved", v) for v in (1, 2, 3, 5))]
# Fewer microbatches than stages, multiples of the stages, and every remainder.
SIZES = [*product((1, 2, 3, 4, 5, 8), range(1, 20)), (16, 7), (16, 31), (16, 47), (16, 64)]
SETUP = setup_of(State())

each_variant = pytest.mark.parametrize(("schedule", "chunks"), VARIANTS)


def pipelines(schedule, chunks):
    return [Pipeline(schedule, stages, microbatches, chunks) for stages, microbatches in SIZES]


def setup_for(pipeline):
    return SETUP.but(PP=pipeline.stages, microbatches=pipeline.microbatches, chunks=pipeline.chunks)


@each_variant
def test_every_pass_runs_once_after_its_input_and_alone_on_its_stage(schedule, chunks):
    lengths = {"forward": 1, "backward": 2}
    if schedule == "zero-bubble":
        lengths = {"forward": 1, "backward": 1, "weights": 1}
    for pipeline in pipelines(schedule, chunks):
        rows = simulate(pipeline).passes
        depth = pipeline.stages * chunks
        at = {
            (one.kind, one.microbatch, one.chunk * pipeline.stages + stage): one
            for stage, row in enumerate(rows)
            for one in row
        }
        assert set(at) == set(product(lengths, range(pipeline.microbatches), range(depth)))
        assert len(at) == sum(map(len, rows))
        assert all(one.end - one.start == lengths[one.kind] for one in at.values())
        assert all(before.end <= after.start for row in rows for before, after in pairwise(row))
        for microbatch in range(pipeline.microbatches):
            chain = [at["forward", microbatch, place] for place in range(depth)]
            chain += [at["backward", microbatch, place] for place in reversed(range(depth))]
            assert all(before.end <= after.start for before, after in pairwise(chain)), pipeline
        for (kind, microbatch, place), one in at.items():
            assert kind != "weights" or at["backward", microbatch, place].end <= one.start


@each_variant
def test_the_measured_bubble_is_the_engines_formula(schedule, chunks):
    formula = {"interleaved": formulas.interleaved_bubble, "zero-bubble": formulas.split_backward_bubble}
    for pipeline in pipelines(schedule, chunks):
        expected = formula.get(schedule, formulas.bubble)(setup_for(pipeline))
        assert simulate(pipeline).bubble == pytest.approx(expected, abs=1e-12), pipeline


@pytest.mark.parametrize(("schedule", "chunks", "slots"), [("interleaved", 3, 3), ("zero-bubble", 1, 3)])
def test_the_papers_formulas_hold_only_once_microbatches_fill_the_stages(schedule, chunks, slots):
    for pipeline in pipelines(schedule, chunks):
        P, M = pipeline.stages, pipeline.microbatches
        published = (P - 1) / (slots * M + P - 1)
        if M >= P:
            assert simulate(pipeline).bubble == pytest.approx(published, abs=1e-12), pipeline
        else:
            assert simulate(pipeline).bubble > published + 1e-6, pipeline


def test_two_stages_by_hand():
    def rows(schedule):
        timeline = simulate(Pipeline(schedule, 2, 3))
        return [" ".join(f"{p.kind[0]}{p.microbatch}@{p.start}" for p in row) for row in timeline.passes]

    assert rows("gpipe") == ["f0@0 f1@1 f2@2 b0@6 b1@8 b2@10", "f0@1 f1@2 f2@3 b0@4 b1@6 b2@8"]
    assert rows("1f1b") == ["f0@0 f1@1 b0@4 f2@6 b1@7 b2@10", "f0@1 b0@2 f1@4 b1@5 f2@7 b2@8"]
    assert rows("zero-bubble") == [
        "f0@0 f1@1 b0@3 w0@4 f2@5 b1@6 w1@7 b2@8 w2@9",
        "f0@1 b0@2 f1@3 b1@4 w0@5 f2@6 b2@7 w1@8 w2@9",
    ]
    assert simulate(Pipeline("1f1b", 4, 8)).bubble == pytest.approx(3 / 11)


def test_activations_held():
    for P, M in SIZES:
        assert simulate(Pipeline("gpipe", P, M)).held == (M,) * P
        assert simulate(Pipeline("zero-bubble", P, M)).held == (min(P, M),) * P
        one_f_one_b = Pipeline("1f1b", P, M)
        assert simulate(one_f_one_b).held == tuple(min(P - stage, M) for stage in range(P))
        assert simulate(one_f_one_b).held[0] == formulas.microbatches_held(setup_for(one_f_one_b))


@pytest.mark.parametrize(("P", "v"), [(4, 2), (8, 3), (2, 4)])
def test_interleaving_holds_more_than_1f1b(P, v):
    # The first stage warms up with 2(P − 1) + (v − 1)P chunks and runs one more before it frees any.
    held = simulate(Pipeline("interleaved", P, 4 * P, v)).held
    assert held[0] == pytest.approx(P * (1 + (P - 1) / (P * v)))


@each_variant
def test_the_peak_of_a_pipeline_too_large_to_run_follows_the_same_rule(schedule, chunks):
    for pipeline in pipelines(schedule, chunks):
        assert most_held(pipeline) == max(simulate(pipeline).held), pipeline


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        (Pipeline("dualpipe", 4, 8), "a schedule of gpipe"),
        (Pipeline("1f1b", 0, 8), "counts of 1 or more"),
        (Pipeline("gpipe", 4, 8, 2), "one chunk a stage"),
    ],
)
def test_a_pipeline_that_cannot_run_is_refused(pipeline, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(pipeline)
