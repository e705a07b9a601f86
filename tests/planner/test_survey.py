"""The layouts round a plan's own, which the map of the choices shows."""

from dataclasses import replace

import pytest

import shardwise
from shardwise.planner.steps import finish
from shardwise.planner.survey import surveyed

NODE = {"model": "llama-3-8b", "hardware": "h100", "chips": 8, "seq_len": 4096, "global_batch": 32}
JOBS = {
    "dense": NODE,
    "experts": NODE | {"model": "mixtral-8x7b", "chips": 32, "framework": "megatron"},
    "LoRA": NODE | {"finetune": "lora", "chips": 4},
    "pinned": NODE | {"layout": {"tp": 2}},
}


@pytest.mark.parametrize("name", JOBS)
def test_each_is_new_and_runs_in_its_framework_as_priced(name):
    plan = shardwise.plan(JOBS[name])
    found = finish(surveyed(plan))
    layouts = [one.layout for one in (*found, *plan.plans)]
    assert len(set(layouts)) == len(layouts) > 20
    assert {one.fits for one in found} == {True, False}
    for one in found:
        again = shardwise.estimate(replace(plan.job, layout=one.layout._asdict()))
        assert (again.layout, again.time, again.memory) == (one.layout, one.time, one.memory)
        assert all(getattr(one.layout, key) == value for key, value in plan.job.layout.items())
