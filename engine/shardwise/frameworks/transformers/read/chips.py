"""How many processes the run starts, which is one for each GPU."""

import re
from math import prod

from shardwise.frameworks.common.read.cluster import CHIPS
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    ENV,
    LAUNCHER,
    LOGGED,
    OWN,
    PROGRAM,
)
from shardwise.frameworks.transformers.read.sharding import Sharding
from shardwise.frameworks.transformers.read.tools.trainer import NO_ADAPTERS, Trainer
from shardwise.inputs.settings import UnknownError
from shardwise.job.tools import SWIFT, TRAINER

_VISIBLE = tuple(f"{ENV}{vendor}_VISIBLE_DEVICES" for vendor in ("CUDA", "HIP", "ROCR"))


def _visible(tool: Trainer) -> int | None:
    stated = tool.settings.stated(f"{ACCELERATE}gpu_ids", *_VISIBLE)
    is_listed = stated and re.fullmatch(r"\d+(, ?\d+)*", str(stated.value))
    return str(stated.value).count(",") + 1 if stated and is_listed else None


def logged_dp(tool: Trainer) -> int | None:
    names = ("global_batch", "microbatch", "accumulation")
    whole, each, steps = (tool.stated_count(LOGGED + name) for name in names)
    return whole // (each * steps) if whole and each and steps and whole % (each * steps) == 0 else None


def _starts_one_process(tool: Trainer) -> bool:
    """A plain `python train.py` does, and so does ms-swift's command unless it is given a count."""
    table = tool.settings.table
    is_script = tool.key == TRAINER or (tool.program.endswith(".py") and tool.key != SWIFT)
    is_plain = is_script or (tool.key == SWIFT and f"{ENV}NNODES" not in table)
    return PROGRAM in table and LAUNCHER not in table and is_plain and not tool.processes()


def doubt_processes(tool: Trainer) -> None:
    """A process that sees several GPUs may spread its layers over them, and run them one after another."""
    values = tool.found.values
    is_launched = tool.is_stated_as(LAUNCHER, "torchrun") or tool.found.maybe(tool.processes) == 1
    is_whole = values.get("finetune.method") == NO_ADAPTERS and "layout.sharding" not in values
    if is_launched and is_whole and values.get("chips") == 1:
        tool.doubt("nproc_per_node", f"{ENV}NPROC_PER_NODE")
        tool.found.notes.append("Under torchrun, even one GPU keeps DDP’s second copy of the gradients.")
    visible = _visible(tool) or 1
    each = tool.found.maybe(lambda: tool.stated_count(f"{ENV}NPROC_PER_NODE")) if tool.key == SWIFT else None
    is_alone = CHIPS not in tool.settings.table and tool.found.maybe(lambda: _starts_one_process(tool))
    if (is_alone and visible > 1) or (each and visible >= 2 * each):
        tool.doubt(*_VISIBLE)
        tool.found.notes.append(
            "A process sees several GPUs, and Shardwise does not price a model spread over them."
        )


def chips(tool: Trainer, sharding: Sharding) -> int:
    settings = tool.settings
    if (dp := logged_dp(tool)) and tool.key != TRAINER:
        return dp * sharding.tp() * sharding.cp()
    launcher = settings.table.get(LAUNCHER)
    if not launcher or launcher.value == "accelerate":
        stated = tool.stated_count(f"{ACCELERATE}num_processes") or (None if launcher else tool.processes())
        if stated:
            return stated
        if ACCELERATE in settings.unseen:
            raise UnknownError
    if settings.stated(CHIPS):
        return settings.count(CHIPS)
    if dp and OWN not in settings.unseen:
        return dp * sharding.tp() * sharding.cp()
    if launcher and launcher.value not in ("accelerate", "deepspeed"):
        raise UnknownError
    if visible := _visible(tool):
        nodes = tool.stated_count(f"{ENV}NNODES", f"{ACCELERATE}num_machines") or 1
        return 1 if _starts_one_process(tool) else visible * nodes
    if shards := sharding.degree("dp_shard"):
        return shards * prod((sharding.degree("dp_replicate") or 1, sharding.tp(), sharding.cp()))
    raise UnknownError
