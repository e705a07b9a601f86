"""A new objective is one file and one line: the estimator, the search and the door follow from its passes."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from estimator.round_chip import HOW, MODEL, MOE, workload
from planner.sample_jobs import job
from planner.search.brute_force import fitting_layouts, random_finetuning_job, random_job
from pytest import approx
from sweeps import sampled

from shardwise import estimate, export, plan
from shardwise.estimator.execution import Checkpoint
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.load import load_job
from shardwise.job.request import read_request
from shardwise.parallel.layout import Layout
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.tree import Tree

PAIRS = {"objective": "dpo"}
# For one sequence's forward pass on the round chip: 12e6 weights and 500 keys a layer, and a head of 2e6.
LAYER_S, HEAD_S = (24e9 + 2e9) / 1e14, 4e9 / 1e14
MATRICES, HEAD, PARAMS = 4 * 12e6, 2e6, 4 * (12e6 + 2000) + 2 * 2e6 + 1000
KEEPS_ALL = Checkpoint({}, {}, {}, frozenset())


def step(keys, checkpoint=KEEPS_ALL, **layout):
    how = HOW._replace(checkpoints=(checkpoint,), other_checkpoints=(KEEPS_ALL,))
    executor = SimpleNamespace(layers=lambda job, layout: how, transfers=lambda job, layout: ())
    return step_time(workload(**keys), executor, Layout(**layout))


def run(keys, chips=1, **layout):
    return estimate(
        job(MODEL, "a100", chips, 1000, 8, **{"framework": "generic", "microbatch": 1, **layout}) | keys
    )


def test_a_pair_costs_eight_flops_for_each_weight_and_token_of_both_sequences():
    scores = 4 * 500 * 2000
    assert run(PAIRS).flops_per_step == 8 * 2 * 1000 * (6 + 2) * (MATRICES + HEAD + scores)


def test_under_lora_the_reference_runs_without_the_adapters():
    tuned = {"finetune": {"method": "lora", "rank": 8, "targets": ["o_proj"]}}
    adapters, scores = 4 * 8 * 2000, 4 * 500 * 2000
    each_token = (4 + 2) * (MATRICES + HEAD) + 6 * adapters + (6 + 2) * scores
    assert run(PAIRS | tuned).flops_per_step == 8 * 2 * 1000 * each_token


def test_the_reference_adds_a_forward_pass_and_is_never_recomputed():
    again = replace(KEEPS_ALL, recomputed=frozenset({"mlp_up", "mlp_down"}))
    time = step(PAIRS, again, dp=8)
    assert time.compute == approx(2 * (3 + 1) * (4 * LAYER_S + HEAD_S))
    assert time.recompute == approx(2 * 4 * 16e9 / 1e14)


def test_activations_travel_in_three_directions_and_for_two_sequences():
    sizes = {"chips": 2, "global_batch": 1}
    # Each of 4 layers has two blocks, with a gather and a scatter. The head has one collective.
    assert step(PAIRS | sizes, tp=2).tp == approx(3 * (4 * 4 + 1) * 2 * 1e6 / 1e11)
    assert step(PAIRS | sizes, pp=2).pp == approx(3 * 2 * 2e6 / 1e11)
    routed = {"model": MOE, "routing_imbalance": 1}
    assert step(PAIRS | routed, dp=8, ep=8).ep == approx(3 / 2 * 2 * step(routed, dp=8, ep=8).ep)


def test_a_resident_reference_adds_its_weights_and_a_pair_doubles_the_activations():
    plain, pairs = run({}).memory, run(PAIRS).memory
    assert pairs.weights == (2 + 2) * PARAMS
    assert (pairs.gradients, pairs.optimizer) == (4 * PARAMS, 12 * PARAMS)
    assert (pairs.activations, pairs.logits) == (2 * plain.activations, 2 * plain.logits)
    assert run(PAIRS, chips=4, zero=3).memory.weights == PARAMS


@pytest.mark.parametrize("method", ["lora", "qlora"])
def test_the_base_under_its_adapters_is_held_once(method):
    assert run(PAIRS | {"finetune": method}).memory.weights == run({"finetune": method}).memory.weights


def test_zero_3_gathers_the_reference_once_beside_two_gathers_and_a_scatter():
    plain, pairs = (run(keys, chips=4, zero=3, overlap=False).time.dp for keys in ({}, PAIRS))
    assert pairs == approx(4 / 3 * plain)


def test_a_batch_in_tokens_counts_both_sequences_and_the_job_file_keeps_the_objective():
    spec = {"model": MODEL, "hardware": "h100", "chips": 8, "seq_len": 1000, "batch_tokens": 64_000, **PAIRS}
    asked = read_request(spec).job
    assert (asked.global_batch, asked.batch_tokens) == (32, 64_000)
    assert load_job(asked.to_dict()) == asked


def test_a_framework_that_does_not_describe_the_objective_refuses_it():
    result = plan(job("llama-3-8b", "tpu-v5p", 8, 2048, 8) | PAIRS)
    assert result.best.framework == "generic"
    assert "objective dpo" in result.notes[0]
    assert "CANNOT EXPRESS" in export("maxtext", [result.best])


def leaves(branch, bound_s=0.0):
    """Each with the highest bound on the way to it."""
    if branch.grow is None:
        yield branch, bound_s
    else:
        for child in branch.grow():
            yield from leaves(child, max(bound_s, branch.bound_s))


@pytest.mark.parametrize("seed", sampled(range(16), every=3))
def test_the_search_finds_what_brute_force_does(seed):
    spec = (random_finetuning_job(seed) if seed % 2 else random_job(4 * seed)) | PAIRS
    spec["hardware"]["HBM"] += 1e9
    work, generic = Workload(load_job(spec)), framework_named("generic")
    times = [step_time(work, generic, layout).total for layout in fitting_layouts(work)]
    assert min(one.step_time_s for one in plan(spec).plans) == min(times)
    (space,) = candidates(work).spaces
    for mesh in Tree(space).meshes():
        assert all(bound_s <= leaf.bound_s * (1 + 1e-9) for leaf, bound_s in leaves(mesh))
