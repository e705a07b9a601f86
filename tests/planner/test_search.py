"""The search against brute force, and the bounds that its pruning rests on."""

import random
from itertools import product
from math import ceil

import pytest
from planner.sample_jobs import TINY, TINY_MOE, job

from shardwise import plan
from shardwise.estimator import fitted
from shardwise.estimator.job import load_job
from shardwise.estimator.memory import peak_memory
from shardwise.estimator.step_time import step_time
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.parallel.layout import Layout
from shardwise.planner.search import floors
from shardwise.planner.search.shortlist import effort, techniques

MODELS = (
    TINY,
    {**TINY, "layers": 5, "heads": 12, "kv_heads": 2, "hidden": 1536, "vocab": 60_000},
    {**TINY, "layers": 6, "sliding_window": 256, "sliding_layers": 3, "tied_embeddings": True},
    {**TINY_MOE, "experts": 4},
    {**TINY_MOE, "layers": 7, "experts": 6, "dense_layers": 2, "shared_experts": 1, "expert_ffn": 3072},
)
PINS = (
    *({},) * 6,
    {"tp": 2}, {"pp": 2}, {"cp": 2}, {"dp": 2}, {"ep": 2}, {"expert_tp": 2}, {"zero": 0}, {"zero": 2},
    {"zero": 3}, {"replicas": 2}, {"microbatch": 2}, {"schedule": "interleaved"}, {"schedule": "zero-bubble"},
    {"schedule": "1f1b"}, {"virtual_stages": 3}, {"recompute": "none"}, {"recompute": "full"},
    {"overlap": False}, {"flash_attention": False}, {"sequence_parallel": False}, {"precision": "fp8"},
    {"grad_dtype": "bf16"},
)  # fmt: skip


def factors(n):
    return [d for d in range(1, n + 1) if n % d == 0]


def every_layout(work):
    """All that the estimator accepts, less the three kinds that docs/planner.md leaves out."""
    task, pins = work.job, work.job.layout
    chips, model = task.chips, task.model
    schedules = [("1f1b", 1), ("zero-bubble", 1), *(("interleaved", v) for v in range(2, model.layers + 1))]
    for tp, pp, cp in product(factors(chips), repeat=3):
        dp = chips // (tp * pp * cp)
        if tp * pp * cp * dp != chips or task.global_batch % dp:
            continue
        for ep, expert_tp, zero, replicas, microbatch, (schedule, v), recompute in product(
            factors(model.experts or 1),
            {1, tp, pins.get("expert_tp", 1)} if model.is_moe else [1],
            range(4),
            factors(dp),
            factors(task.global_batch // dp),
            schedules if pp > 1 else schedules[:1],
            ("none", "selective", "full"),
        ):
            chosen = Layout(tp, pp, dp, cp, ep, expert_tp, zero, replicas, microbatch, schedule, v, recompute)
            layout = chosen._replace(**{key: pins[key] for key in Layout._fields[12:] if key in pins})
            if any(getattr(layout, key) != value for key, value in pins.items()) or problem(task, layout):
                continue
            uneven = "virtual_stages" not in pins and ceil(model.layers / pp) % v
            unsharded = "replicas" not in pins and zero > 1 and replicas > 1 and layout.dense_shards == 1
            if not (uneven or unsharded or (v > 1 and work.microbatches(layout) % pp)):
                yield layout


def random_job(seed):
    draw = random.Random(seed)
    hardware = {
        "base": draw.choice(["h100", "tpu-v5e", "tpu-v5p", "gb200"]),
        "domain": draw.choice([2, 4, 6, 16]),
        "HBM": draw.choice([0.4e9, 0.8e9, 1.5e9, 3e9, 80e9]),
        "W_dcn": draw.choice([1e9, 5e10]),
        "W_ici": draw.choice([2e10, 4e11]),
    }
    sizes = draw.choice([4, 6, 8, 12, 16]), draw.choice([256, 1536, 8192]), draw.choice([2, 6, 8, 12])
    return job(draw.choice(MODELS), hardware, *sizes, **draw.choice(PINS) | draw.choice(PINS))


@pytest.mark.parametrize("seed", range(80))
def test_the_list_is_what_brute_force_gives(seed):
    spec = random_job(seed)
    work, found = Workload(load_job(spec)), plan(spec, top=4)
    memory = {layout: peak_memory(work, layout).total for layout in every_layout(work)}
    fitting = [layout for layout in memory if memory[layout] <= 0.95 * work.job.hardware.HBM]
    if not fitting:
        assert not found.plans
        least = found.closest and found.closest.peak_memory_bytes
        assert least == (pytest.approx(min(memory.values())) if memory else None)
        return

    timed = [(step_time(work, layout).total, techniques(work, layout), layout.tp) for layout in fitting]
    timed.sort(key=lambda entry: (entry[0], effort(entry[1])))
    best_s, distinct = timed[0][0], []
    for step_s, used, tp in timed:
        if step_s <= 1.5 * best_s and not any(tp == other and needs <= used for _, needs, other in distinct):
            distinct.append((step_s, used, tp))
    assert [result.step_time_s for result in found.plans[:4]] == [entry[0] for entry in distinct[:4]]
    assert all(result.layout in fitting for result in found.plans)
    close = [
        (effort(used), step_s) for step_s, used, _ in timed if step_s <= (1 + fitted.TIME_ERROR) * best_s
    ]
    assert (effort(techniques(work, found.simplest.layout)), found.simplest.step_time_s) == min(close)


@pytest.mark.parametrize("seed", range(100, 130))
def test_no_floor_is_above_a_step_time(seed):
    spec = random_job(seed)
    spec["layout"] = {key: value for key, value in spec["layout"].items() if key in Layout._fields[12:]}
    work = Workload(load_job(spec))
    layouts = list(every_layout(work))
    for layout in random.Random(seed).sample(layouts, min(300, len(layouts))):
        lighter = layout._replace(recompute="none")
        bounds = (
            floors.any_layout_s(work),
            floors.any_experts_s(work, layout),
            floors.any_microbatch(work, lighter).least(work.job.global_batch // layout.dp),
            floors.any_microbatch(work, layout).at(layout.microbatch),
            floors.any_schedule_s(work, layout),
        )
        assert max(bounds) <= step_time(work, layout).total * (1 + 1e-10), layout
