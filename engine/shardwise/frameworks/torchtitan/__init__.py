"""torchtitan, on PyTorch's FSDP2, its pipeline schedules and torch_remat."""

from shardwise.frameworks.common.framework import Export, Framework, Reader
from shardwise.frameworks.torchtitan import activations, buffers, choices, export, fsdp, refusals, rules


def _reader() -> Reader:
    from shardwise.frameworks.torchtitan import read_files, read_job

    return Reader(read_files.settings_in, read_job.read)


FRAMEWORK = Framework(
    key="torchtitan",
    title="torchtitan",
    release="torchtitan 0.4.0",
    cluster_refusal=rules.cluster_refusal,
    model_refusal=refusals.model_refusal,
    finetune_refusal="It has LoRA, but Shardwise neither prices nor exports that.",
    rules=rules.RULES,
    menu=choices.menu,
    defaults=choices.defaults,
    export=Export(f"{export.MODULE}.py", "text/x-python", export.write),
    reader=_reader,
    memory_is_unchecked=choices.memory_is_unchecked,
    layers=activations.layers,
    states=fsdp.states,
    buffers=buffers.buffers,
    transfers=lambda job, layout: tuple(fsdp.transfers(job, layout)),
    reserve=choices.reserve,
)
