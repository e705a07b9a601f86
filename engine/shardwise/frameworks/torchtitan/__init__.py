"""torchtitan, on PyTorch's FSDP2, its pipeline schedules and torch_remat."""

from shardwise.frameworks.common.framework import Export, Framework
from shardwise.frameworks.torchtitan import choices
from shardwise.frameworks.torchtitan.execution import accumulation, activations, buffers, fsdp
from shardwise.frameworks.torchtitan.export import script
from shardwise.frameworks.torchtitan.rules import layouts, models

FRAMEWORK = Framework(
    key="torchtitan",
    title="torchtitan",
    release="torchtitan 0.4.0",
    cluster_refusal=layouts.cluster_refusal,
    model_refusal=models.model_refusal,
    finetune_refusal="It has LoRA, but Shardwise neither prices nor exports that.",
    rules=layouts.RULES,
    menu=choices.menu,
    defaults=choices.defaults,
    export=Export(f"{script.MODULE}.py", "text/x-python", script.write),
    memory_is_unchecked=choices.memory_is_unchecked,
    whole_gradient_bytes=accumulation.whole_gradient_bytes,
    shards_over_cp=True,
    layers=activations.layers,
    states=fsdp.states,
    buffers=buffers.buffers,
    transfers=lambda job, layout: tuple(fsdp.transfers(job, layout)),
    reserve=choices.reserve,
)
