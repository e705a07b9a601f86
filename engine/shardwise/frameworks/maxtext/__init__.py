"""MaxText: one JAX program for the whole step, which XLA partitions over a named mesh."""

from shardwise.frameworks.common.framework import Export, Framework
from shardwise.frameworks.maxtext import choices
from shardwise.frameworks.maxtext.execution import buffers, checked, remat, weights
from shardwise.frameworks.maxtext.export import script
from shardwise.frameworks.maxtext.model import shape
from shardwise.frameworks.maxtext.rules import layers, meshes

FRAMEWORK = Framework(
    key="maxtext",
    title="MaxText",
    release="maxtext 0.2.7",
    cluster_refusal=choices.cluster_refusal,
    model_refusal=shape.model_refusal,
    finetune_refusal="It has LoRA, but Shardwise neither prices nor exports that.",
    rules=(*meshes.RULES, *layers.RULES),
    menu=choices.menu,
    defaults=choices.defaults,
    export=Export(script.FILE_NAME, "application/yaml", script.write),
    memory_is_unchecked=checked.memory_is_unchecked,
    layers=remat.layers,
    states=weights.states,
    buffers=lambda job, layout: (*weights.buffers(job, layout), *buffers.buffers(job, layout)),
    transfers=weights.transfers,
    reserve=choices.reserve,
)
