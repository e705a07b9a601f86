"""The textbook execution, for other software and for what-ifs. It runs every layout, and has no export."""

from shardwise.frameworks.common import zero
from shardwise.frameworks.common.framework import Framework
from shardwise.frameworks.generic import activations, choices
from shardwise.job.job import OPTIMIZERS
from shardwise.job.objectives import OBJECTIVES
from shardwise.parallel.layout import GENERIC

FRAMEWORK = Framework(
    key=GENERIC,
    title="a generic framework",
    release="",
    cluster_refusal=lambda job: None,
    model_refusal=lambda job: None,
    finetune_refusal=None,
    objectives=OBJECTIVES,
    optimizers=OPTIMIZERS,
    rules=(),
    menu=choices.menu,
    defaults=choices.defaults,
    export=None,
    shards_over_cp=True,
    layers=activations.layers,
    states=zero.states,
    buffers=lambda job, layout: (*activations.buffers(job, layout), *zero.buffers(job, layout)),
    transfers=zero.transfers,
    reserve=choices.reserve,
)
