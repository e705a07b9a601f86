"""Every layout of a small job, listed without the search's own code."""

import random
from itertools import product
from math import ceil

from planner.sample_jobs import TINY, TINY_MOE, job

from shardwise.estimator.memory.peak import capacity, peak_memory
from shardwise.estimator.stages import chunk_layers
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.load import load_job
from shardwise.parallel.layout import Layout
from shardwise.parallel.schedules import SCHEDULES
from shardwise.planner.memory_uncertainty import memory_error
from shardwise.planner.search.space import SEARCHED, Space

MODELS = (
    {**TINY, "layers": 4, "heads": 8, "vocab": 32_000},
    {**TINY, "layers": 5, "heads": 12, "kv_heads": 2, "hidden": 1536, "vocab": 61_440},
    {**TINY, "layers": 6, "heads": 8, "sliding_window": 256, "sliding_layers": 3, "tied_embeddings": True},
    {**TINY_MOE, "layers": 4, "heads": 8, "experts": 4, "vocab": 1024},
    {
        **TINY_MOE,
        "layers": 5,
        "heads": 8,
        "experts": 4,
        "dense_layers": 1,
        "shared_experts": 1,
        "vocab": 32_000,
    },
)
PINS = (
    *({},) * 12,
    {"tp": 2}, {"pp": 2}, {"cp": 2}, {"dp": 2}, {"ep": 2}, {"expert_tp": 2}, {"zero": 0}, {"zero": 2},
    {"zero": 3}, {"replicas": 2}, {"microbatch": 2}, {"schedule": "interleaved"}, {"schedule": "zero-bubble"},
    {"schedule": "1f1b"}, {"virtual_stages": 2}, {"recompute": "none"}, {"recompute": "full"},
    {"overlap": False}, {"flash_attention": False}, {"sequence_parallel": False}, {"precision": "fp8"},
    {"grad_dtype": "bf16"}, {"offload": ["activations"]}, {"dispatcher": "alltoall"}, {"chunked_loss": True},
)  # fmt: skip
CHIPS = {
    "generic": ("h100", "tpu-v5p"),
    "megatron": ("h100", "gb200"),
    "torchtitan": ("h100", "gb200"),
    "maxtext": ("tpu-v5e", "tpu-v5p", "h100"),
}
MEGATRON_FLAGS = [
    {},
    {"cross_entropy_fusion": "none", "attention_dropout": 0.1, "hidden_dropout": 0.1},
    {"tp_comm_overlap": False, "overlap_param_gather": False, "fp8_param_gather": True},
    {"tp_comm_overlap": True, "fp8_param_gather": False, "exp_avg_dtype": "fp8"},
]


def random_job(seed):
    """Memory and links are scaled down, so that a tiny model meets the trade-offs of a large one."""
    draw, framework = random.Random(seed), list(CHIPS)[seed % len(CHIPS)]
    hardware = {
        "base": draw.choice(CHIPS[framework]),
        "W_dcn": draw.choice([1e9, 5e10]),
        "W_ici": draw.choice([2e10, 4e11]),
    }
    if "tpu" not in hardware["base"]:
        hardware["domain"] = draw.choice([2, 4, 8])
    sizes = draw.choice([4, 4, 8]), draw.choice([1024, 2048, 8192]), draw.choice([4, 6, 8])
    spec = job(draw.choice(MODELS), hardware, *sizes, framework=framework, **draw.choice(PINS))
    runtime = framework_named(framework).reserve(load_job(spec)).runtime_bytes
    hardware["HBM"] = runtime + draw.choice([0.7e9, 1e9, 1.5e9, 2.5e9, 4e9, 80e9])
    spec |= draw.choice([{}, {}, {}, {"headroom": 0}, {"headroom": 0.25}])
    return spec | draw.choice(MEGATRON_FLAGS) if framework == "megatron" else spec


def random_finetuning_job(seed):
    """Only `generic` runs it. It has fewer bytes of state, so its chips get less memory."""
    draw, spec = random.Random(seed), random_job(seed * len(CHIPS))
    targets = draw.choice(["all-linear", ["q_proj", "v_proj"], ["o_proj", "down_proj"]])
    spec["finetune"] = {"method": draw.choice(["lora", "qlora"]), "rank": 64, "targets": targets}
    runtime = framework_named("generic").reserve(load_job(spec)).runtime_bytes
    spec["hardware"]["HBM"] = runtime + draw.choice([0.3e9, 0.6e9, 1.2e9])
    return spec


def factors(n):
    return [d for d in range(1, n + 1) if n % d == 0]


def _meshes(task):
    for tp, pp, cp in product(factors(task.chips), repeat=3):
        dp = task.chips // (tp * pp * cp)
        if tp * pp * cp * dp == task.chips and task.global_batch % dp == 0 and pp <= task.model.layers:
            yield {"tp": tp, "pp": pp, "dp": dp, "cp": cp}


def _options(task, menu, mesh):
    """What `planner.search` says that it tries."""
    model, pp = task.model, mesh["pp"]
    return {
        "microbatch": factors(task.global_batch // mesh["dp"]),
        "ep": factors(model.experts or 1),
        "expert_tp": {1, mesh["tp"]} if model.is_moe else [1],
        "zero": menu.zero,
        "replicas": factors(mesh["dp"]),
        "schedule": menu.schedules if pp > 1 else ["1f1b"],
        "virtual_stages": range(1, model.layers + 1) if pp > 1 else [1],
        "offload": menu.offload,
    }


def _left_out(task, layout):
    pins, chunks = task.layout, layout.virtual_stages
    looped = chunks > 1 and "virtual_stages" not in pins and not SCHEDULES[layout.schedule].most_chunks
    uneven = ceil(task.model.layers / layout.pp) % chunks or task.microbatches(layout) % layout.pp
    unsharded = (
        "replicas" not in pins and layout.zero > 1 and layout.replicas > 1 and layout.dense_shards == 1
    )
    return (looped and uneven) or unsharded


def _refinements(task, space, layout):
    menu, pins, spread = space.menu, task.layout, layout.ep > 1
    splits = {
        one["stage_layers"]
        for one in space.pipelines(layout.pp, whole_rounds=True)
        if (one["schedule"], one["virtual_stages"]) == (layout.schedule, layout.virtual_stages)
    }
    options = {
        "stage_layers": splits,
        "dispatcher": menu.dispatcher if spread else ["alltoall"],
        "expert_overlap": menu.expert_overlap if spread else [False],
        "chunked_loss": menu.chunked_loss,
        "recompute": menu.recompute,
    }
    for values in product(*([pins[key]] if key in pins else options[key] for key in options)):
        chosen = layout._replace(**dict(zip(options, values, strict=True)))
        for modules in menu.recompute_modules if chosen.recompute == "selective" else [()]:
            yield chosen._replace(recompute_modules=modules)


def _counts(task, menu, layout):
    """From the fewest layers covered to all of them."""
    full, offloads, some = layout.recompute == "full", "activations" in layout.offload, []
    fewer = range(1, max(chunk_layers(task, layout)))
    if full and not offloads and menu.recompute_layers and "recompute" not in task.layout:
        some = [layout._replace(recompute_layers=layers) for layers in fewer]
    if offloads and not full and menu.offload_layers and "offload" not in task.layout:
        some = [layout._replace(offload_layers=layers) for layers in fewer]
    return [*some, layout]


def fitting_layouts(work: Workload):
    task, pins = work.job, work.job.layout
    framework = framework_named(task.framework)
    space, room = Space(work, framework), capacity(task, framework)
    start = Layout(**{key: value for key, value in pins.items() if key not in SEARCHED})

    def fits(layout):
        error = memory_error(task, layout)
        peak = peak_memory(work, framework, layout, error)
        free = error if task.headroom is None else task.headroom
        return room.holds(peak.memory.total / (1 - free), peak.host_bytes)

    for mesh in () if framework.refusal(task) else _meshes(task):
        if any(pins.get(key, value) != value for key, value in mesh.items()):
            continue
        options = _options(task, space.menu, mesh)
        for values in product(*([pins[key]] if key in pins else options[key] for key in options)):
            coarse = start._replace(**mesh, **dict(zip(options, values, strict=True)))
            if problem(task, coarse) or _left_out(task, coarse):
                continue
            for layout in _refinements(task, space, coarse):
                runs = (
                    one for one in _counts(task, space.menu, layout) if not framework.objection(task, one)
                )
                if fewest := next(filter(fits, runs), None):
                    yield fewest
