"""Hugging Face's Trainer and TRL, with Accelerate, PEFT and DeepSpeed."""

from dataclasses import replace

from shardwise.frameworks import generic
from shardwise.parallel.layout import TRANSFORMERS

FRAMEWORK = replace(
    generic.FRAMEWORK,
    key=TRANSFORMERS,
    title="Transformers",
    release="Transformers 5.27.1, TRL 1.21.0, PEFT 0.22.0, Accelerate 1.16.0 and DeepSpeed 0.20.4",
)
