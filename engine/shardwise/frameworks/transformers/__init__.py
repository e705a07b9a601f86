"""Hugging Face's Trainer and TRL, with Accelerate, PEFT and DeepSpeed."""

from shardwise.frameworks.common.framework import Framework
from shardwise.frameworks.transformers import cautions, choices, rules, timing
from shardwise.frameworks.transformers.execution.activations import layers
from shardwise.frameworks.transformers.execution.buffers import buffers
from shardwise.frameworks.transformers.execution.states import states
from shardwise.frameworks.transformers.export import EXPORT
from shardwise.job.job import OPTIMIZERS
from shardwise.job.objectives import DPO, LM
from shardwise.parallel.layout import TRANSFORMERS

FRAMEWORK = Framework(
    key=TRANSFORMERS,
    title="Transformers",
    release="Transformers 5.27.1, TRL 1.21.0, PEFT 0.22.0, Accelerate 1.16.0 and DeepSpeed 0.20.4",
    cluster_refusal=rules.cluster_refusal,
    model_refusal=rules.model_refusal,
    finetune_refusal=None,
    objectives=(LM, DPO),
    optimizers=tuple(name for name in OPTIMIZERS if name != "muon"),
    rules=rules.RULES,
    variants=choices.variants,
    menu=choices.menu,
    defaults=choices.defaults,
    export=EXPORT,
    memory_is_unchecked=cautions.memory_is_unchecked,
    cautions=cautions.cautions,
    layers=layers,
    states=states,
    buffers=buffers,
    transfers=timing.transfers,
    reserve=choices.reserve,
)
