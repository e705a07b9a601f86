"""Megatron-LM, with Transformer Engine's layers. Comments name files of megatron-core unless they say so."""

from shardwise.frameworks.common.framework import Export, Framework
from shardwise.frameworks.megatron import choices
from shardwise.frameworks.megatron.execution import activations, traffic, weights
from shardwise.frameworks.megatron.export import script
from shardwise.frameworks.megatron.model import shape
from shardwise.frameworks.megatron.rules.shapes import SHAPE_RULES
from shardwise.frameworks.megatron.rules.sparse import SPARSE_RULES
from shardwise.frameworks.megatron.rules.unsupported import FEATURE_RULES

FRAMEWORK = Framework(
    key="megatron",
    title="Megatron-LM",
    release="megatron-core 0.21.0",
    cluster_refusal=choices.cluster_refusal,
    model_refusal=shape.refusal,
    finetune_refusal="Its training script has no LoRA, and Shardwise does not describe Megatron Bridge.",
    rules=(*SPARSE_RULES, *SHAPE_RULES, *FEATURE_RULES),
    menu=choices.menu,
    defaults=choices.defaults,
    export=Export("megatron_plan.sh", "text/x-shellscript", script.write),
    memory_is_unchecked=choices.memory_is_unchecked,
    shards_over_cp=True,
    layers=activations.layers,
    states=weights.states,
    buffers=lambda job, layout: (*activations.buffers(job, layout), *weights.buffers(job, layout)),
    transfers=traffic.transfers,
    reserve=choices.reserve,
)
