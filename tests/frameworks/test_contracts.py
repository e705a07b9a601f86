"""Each framework reads only the keys that it says it does. The search's pruning rests on that."""

import random
from dataclasses import replace
from operator import le

import pytest
from planner.sample_jobs import job

from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.load import load_job
from shardwise.parallel.layout import KEYS, Layout
from shardwise.planner.headroom import estimated_peak
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.search.space import LEVELS, SEARCHED, spaces_of

JOBS = [
    job("llama-3-8b", "h100", 32, 4096, 64),
    job("mixtral-8x7b", "b200", 64, 4096, 128, precision="fp8"),
    job("qwen3-235b", "h100", 128, 4096, 256),
    job("mixtral-8x7b", "tpu-v5p", 64, 4096, 256),
]
COUNTS = {"recompute_layers", "offload_layers"}
RECOMPUTATION = {"recompute", "recompute_modules", *COUNTS}
PIPELINE = {"schedule", "virtual_stages", "stage_layers"}
UNREAD = {
    "layers": {"dp", "pp", "zero", "replicas", "microbatch", "chunked_loss", *PIPELINE, *COUNTS},
    "states": {"microbatch", "chunked_loss", "dispatcher", "expert_overlap", *PIPELINE, *RECOMPUTATION},
    "transfers": {"chunked_loss", "dispatcher", "expert_overlap", *PIPELINE, *RECOMPUTATION},
}


def keys_read(function, task, layout):
    read = set()

    class Watched(Layout):
        chips = task.chips  # No choice changes it.

        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    function(task, Watched(*layout))
    return read.intersection(SEARCHED)


def walks(framework, draws=40):
    """Random layouts that run, and those refused on the way to them."""
    draw = random.Random(0)
    for task in map(load_job, JOBS):
        spaces = [] if framework.refusal(task) else spaces_of(Workload(task), framework)
        meshes = [(space, mesh) for space in spaces for mesh in space.meshes()]
        for space, layout in draw.choices(meshes, k=draws) if meshes else ():
            for level in list(LEVELS)[1:]:
                if choices := getattr(space, level)(layout):
                    layout = layout._replace(**draw.choice(choices))
            yield task, layout


@pytest.mark.parametrize("key", KEYS["framework"].words)
def test_a_framework_reads_no_more_than_it_says(key):
    framework, walked = framework_named(key), 0
    for task, layout in walks(framework):
        for rule in framework.rules:
            assert keys_read(rule.check, task, layout) <= rule.keys, rule.check.__name__
        for name, unread in UNREAD.items():
            settled = set(framework.variants(task)[0]) if name == "layers" else set()
            assert not keys_read(getattr(framework, name), task, layout) & unread - settled, name
        walked += 1
    assert walked >= 40


@pytest.mark.parametrize(
    "key", [key for key in KEYS["framework"].words if framework_named(key).shards_over_cp]
)
def test_context_parallel_ranks_shard_as_data_parallel_ones_do(key):
    framework, split = framework_named(key), 0
    for task, layout in walks(framework):
        # The batch grows with the data-parallel ranks, so that each has as many microbatches.
        wider = replace(task, global_batch=task.global_batch * layout.cp)
        pooled = layout._replace(dp=layout.dp * layout.cp, cp=1)
        assert framework.states(task, layout) == framework.states(wider, pooled)
        assert framework.transfers(task, layout) == framework.transfers(wider, pooled)
        assert memory_error(task, layout) >= memory_error(task, pooled)
        split += layout.cp > 1
    assert split >= 10


@pytest.mark.parametrize("key", KEYS["framework"].words)
def test_ranks_that_could_take_whole_sequences_gain_nothing_by_splitting_them(key):
    framework, compared = framework_named(key), 0
    for task, whole in walks(framework, draws=200):
        work = Workload(task)
        for cp in (2, 4, 8) if whole.cp == 1 else ():
            split = whole._replace(cp=cp, dp=whole.dp // cp, microbatch=whole.microbatch * cp)
            if whole.dp % cp or problem(task, split) or framework.objection(task, split):
                continue
            assert not (problem(task, whole) or framework.objection(task, whole))
            # A wait for the host counts toward the stragglers, and a wait for CP in its place does not.
            whole_s, split_s = (
                step_time(work, framework, one, replays=False).total for one in (whole, split)
            )
            assert whole_s <= 1.001 * split_s
            assert all(
                map(le, estimated_peak(work, framework, whole), estimated_peak(work, framework, split))
            )
            compared += 1
    assert compared >= 10
