"""Next-token prediction, as in pre-training and supervised fine-tuning."""

from shardwise.catalog.model import Model
from shardwise.job.finetune import Finetune
from shardwise.job.passes import Pass, training_pass


def passes(model: Model, finetune: Finetune | None, reference: str | None) -> tuple[Pass, ...]:
    return (training_pass(model, finetune),)
