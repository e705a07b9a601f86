"""MaxText: one JAX program for the whole step, which XLA partitions over a named mesh."""

from shardwise.frameworks.common.framework import Export, Framework, Reader
from shardwise.frameworks.maxtext import (
    buffers,
    choices,
    evidence,
    export,
    layer_rules,
    mesh_rules,
    model,
    remat,
    weights,
)


def _reader() -> Reader:
    from shardwise.frameworks.maxtext import read_files, read_job

    return Reader(read_files.settings_in, read_job.read)


FRAMEWORK = Framework(
    key="maxtext",
    title="MaxText",
    release="maxtext 0.2.7",
    cluster_refusal=choices.cluster_refusal,
    model_refusal=model.model_refusal,
    finetune_refusal="It has LoRA, but Shardwise neither prices nor exports that.",
    rules=(*mesh_rules.RULES, *layer_rules.RULES),
    menu=choices.menu,
    defaults=choices.defaults,
    export=Export(export.FILE_NAME, "application/yaml", export.write),
    reader=_reader,
    memory_is_unchecked=evidence.memory_is_unchecked,
    layers=remat.layers,
    states=weights.states,
    buffers=lambda job, layout: (*weights.buffers(job, layout), *buffers.buffers(job, layout)),
    transfers=weights.transfers,
    reserve=choices.reserve,
)
