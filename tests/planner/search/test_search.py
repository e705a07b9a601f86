"""The search against brute force, and the lower bounds that its pruning rests on."""

import random
from itertools import accumulate, product
from math import inf

import pytest
from planner.sample_jobs import job
from planner.search.brute_force import fitting_layouts, random_finetuning_job, random_job
from sweeps import sampled

from shardwise import estimate, plan
from shardwise.estimator.execution import BACKWARD, PARAMETERS
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import PRETRAINING_FRAMEWORKS, framework_named
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout
from shardwise.planner.search.best_first import any_within, fill
from shardwise.planner.search.candidates import candidates
from shardwise.planner.search.ranking.shortlist import Shortlist, effort, techniques
from shardwise.planner.search.tree import Tree
from shardwise.planner.steps import finish
from shardwise.planner.trust import added_time_error

ROUNDING = 1 + 1e-9


@pytest.mark.parametrize("seed", sampled(range(84), every=5))
def test_the_list_is_what_brute_force_gives(seed):
    spec = random_job(seed) if seed < 64 or seed >= 78 else random_finetuning_job(seed)
    if seed >= 72:
        spec |= {"mean_seq_len": spec["seq_len"] // (2 + seed % 5), "packing": seed % 3 == 0}
    work = Workload(load_job(spec))
    framework, fitting = framework_named(work.job.framework), set(fitting_layouts(work))
    found, result = finish(fill(candidates(work).spaces, Shortlist(4))), plan(spec, top=4)
    if not fitting:
        assert not found.layouts
        assert not any(one.leaves_headroom for one in (*result.plans, result.closest) if one)
        return

    times = {layout: step_time(work, framework, layout).total for layout in fitting}
    timed = [(step_s, techniques(work.mesh, layout), layout.tp) for layout, step_s in times.items()]
    timed.sort(key=lambda entry: (entry[0], effort(entry[1])))
    best_s, distinct = timed[0][0], []
    for step_s, used, tp in timed:
        if step_s <= 1.5 * best_s and not any(tp == other and needs <= used for _, needs, other in distinct):
            distinct.append((step_s, used, tp))
    assert [times[layout] for layout in found.layouts[:4]] == [entry[0] for entry in distinct[:4]]
    close = [(effort(used), step_s) for step_s, used, _ in timed if step_s <= found.close_s]
    assert (effort(techniques(work.mesh, found.simplest)), times[found.simplest]) == min(close)
    fastest = min(result.plans, key=lambda one: one.step_time_s)
    allowance = 0 if fastest.error.like_measured_runs else added_time_error(work.job)
    assert best_s <= result.best.step_time_s <= 1.01 * (1 + allowance) * best_s
    # The fastest is left out only where the first differs from it in nothing but its replicas.
    twin = found.layouts[0]._replace(replicas=result.best.layout.replicas)
    assert fastest.step_time_s == best_s or twin == result.best.layout != found.layouts[0]


def leaves_under(branch, draw, bound_s, width):
    """Each with the highest bound on the way to it."""
    if branch.grow is None:
        yield branch, bound_s
        return
    children = list(branch.grow())
    for child in draw.sample(children, min(width, len(children))):
        yield from leaves_under(child, draw, max(bound_s, branch.bound_s), width)


REAL_JOBS = [
    job("llama-3-70b", "h100", 256, 8192, 192),
    job("deepseek-v3", "gb200", 576, 4096, 1152),
    job("qwen3-235b", "h100", 512, 4096, 1024, precision="fp8"),
    job("gpt-oss-120b", "b200", 64, 4096, 64),
    job("glm-5.2", "h200", 512, 4096, 1024),
    job("mixtral-8x7b", "tpu-v5p", 128, 4096, 256),
    {**job("deepseek-v3", "h200", 1024, 4096, 512), "mtp_layers": 1, "routing_imbalance": 1.3},
    job("llama-3-8b", "a100", 16, 2048, 32, pp=4, stage_layers=[4, 12, 13, 3], flash_attention=False),
    {**job("llama-3-70b", "rtx-4090", 8, 2048, 16), "finetune": "qlora"},
    {**job("qwen3-235b", "b200", 16, 4096, 32, schedule="zero-bubble"), "finetune": "lora"},
    {**job("mixtral-8x7b", "h100", 32, 8192, 256), "mean_seq_len": 600},
]


@pytest.mark.parametrize("spec", REAL_JOBS, ids=lambda spec: f"{spec['model']}-{spec['hardware']}")
def test_no_bound_is_above_the_time_of_a_layout_under_it(spec):
    draw, checked = random.Random(0), 0
    for framework in (*PRETRAINING_FRAMEWORKS, "generic"):
        for space in candidates(Workload(load_job({**spec, "framework": framework}))).spaces:
            meshes = list(Tree(space).meshes())
            for mesh in draw.sample(meshes, min(6, len(meshes))):
                for _, (leaf, bound_s) in zip(range(40), leaves_under(mesh, draw, 0.0, 2), strict=False):
                    assert bound_s <= leaf.bound_s * ROUNDING, leaf.layout
                    checked += 1
    assert checked > 50


@pytest.mark.parametrize(
    "spec", [job("llama-3-8b", "h100", 16, 8192, 32), job("mixtral-8x7b", "b200", 16, 4096, 32)]
)
def test_without_a_framework_the_answer_is_the_best_of_the_real_ones(spec):
    def fastest_s(result):
        return min(one.step_time_s for one in result.plans)

    result = plan(spec)
    assert fastest_s(result) == min(
        fastest_s(plan({**spec, "framework": key})) for key in PRETRAINING_FRAMEWORKS
    )
    for one in result.plans:
        again = estimate({**spec, "layout": one.to_dict()["layout"]})
        assert again.framework == one.framework in PRETRAINING_FRAMEWORKS
        assert (again.step_time_s, again.memory, again.fits) == (one.step_time_s, one.memory, True)


def test_a_tie_goes_to_the_layout_whose_experts_stay_in_the_rack():
    result = plan(job("qwen3-235b", "gb300", 1024, 4096, 4096))
    fastest = min(result.plans, key=lambda one: one.step_time_s)
    assert result.best.layout.ep <= 64
    assert result.best.step_time_s <= 1.01 * fastest.step_time_s
    assert [one.step_time_s for one in result.plans[1:]] == sorted(
        one.step_time_s for one in result.plans[1:]
    )


def test_a_model_whose_layers_share_an_indexer_is_cut_only_where_one_starts():
    best = plan(job("glm-5.2", "h200", 512, 4096, 1024, pp=8, framework="megatron")).best
    cuts = list(accumulate(best.layout.stage_layers))[:-1]
    # Its config.json gives an indexer to the first three layers, and then to every fourth.
    assert cuts and all(cut < 3 or cut % 4 == 2 for cut in cuts)


@pytest.mark.parametrize("seed", sampled(range(24), every=3))
def test_a_dive_finds_a_layout_within_a_time_only_if_the_fastest_is(seed):
    work = Workload(load_job(random_job(seed)))
    framework, spaces = framework_named(work.job.framework), candidates(work).spaces
    best_s = min((step_time(work, framework, one).total for one in fitting_layouts(work)), default=inf)
    assert finish(any_within(spaces, ROUNDING * best_s)) == (best_s < inf)
    assert not finish(any_within(spaces, 0.999 * best_s))


@pytest.mark.parametrize("framework", [*PRETRAINING_FRAMEWORKS, "generic", "transformers"])
def test_transfers_read_only_whether_there_are_several_microbatches(framework):
    task, transfers = load_job(job("llama-3-8b", "h100", 8, 2048, 96)), framework_named(framework).transfers
    for zero, pp, offload in product(range(4), (1, 2), ((), ("optimizer",))):
        layout = Layout(pp=pp, dp=8 // pp, zero=zero, offload=offload, framework=framework)
        assert len({transfers(task, layout._replace(microbatch=size)) for size in (1, 2, 3, 6)}) == 1


@pytest.mark.parametrize("batch", [8, 64])
@pytest.mark.parametrize(("schedule", "chunks"), [("1f1b", 1), ("interleaved", 2), ("zbv", 2), ("gpipe", 1)])
def test_the_whole_gradients_that_the_bounds_count_are_among_the_buffers(batch, schedule, chunks):
    task, titan = load_job(job("llama-3-8b", "h100", 8, 2048, batch)), framework_named("torchtitan")
    layout = Layout(pp=4, dp=2, schedule=schedule, virtual_stages=chunks, framework="torchtitan")
    held = [
        one for one in titan.buffers(task, layout) if one.sized_by == PARAMETERS and BACKWARD in one.during
    ]
    assert titan.whole_gradient_bytes(task, layout) == sum(one.bytes_each for one in held)
