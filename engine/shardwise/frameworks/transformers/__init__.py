"""Hugging Face's Trainer and TRL, with Accelerate, PEFT and DeepSpeed."""

from dataclasses import replace

from shardwise.frameworks import generic
from shardwise.frameworks.transformers import timing
from shardwise.frameworks.transformers.export import EXPORT
from shardwise.parallel.layout import TRANSFORMERS

FRAMEWORK = replace(
    generic.FRAMEWORK,
    key=TRANSFORMERS,
    title="Transformers",
    release="Transformers 5.27.1, TRL 1.21.0, PEFT 0.22.0, Accelerate 1.16.0 and DeepSpeed 0.20.4",
    export=EXPORT,
    layers=lambda job, layout: timing.timed(job, layout, generic.FRAMEWORK.layers(job, layout)),
    transfers=timing.transfers,
)
