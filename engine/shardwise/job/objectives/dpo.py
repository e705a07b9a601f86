"""Direct preference optimization (Rafailov et al., 2023). A sample is a chosen and a rejected sequence."""

from shardwise.catalog.model import Model
from shardwise.job.finetune import Finetune
from shardwise.job.passes import Pass, forward_pass, training_pass

# The reference is a second copy of the model, or its scores were stored before training, or it is the
# trained model with its adapters turned off.
RESIDENT, PRECOMPUTED, BASE = REFERENCES = ("resident", "precomputed", "adapters")
_PAIR = 2


def reference_of(finetune: Finetune | None, stated: str | None) -> str:
    return stated or (BASE if finetune else RESIDENT)


def passes(model: Model, finetune: Finetune | None, reference: str | None) -> tuple[Pass, ...]:
    kind, training = reference_of(finetune, reference), training_pass(model, finetune, _PAIR)
    if kind == PRECOMPUTED:
        return (training,)
    return (forward_pass(model, finetune, _PAIR, resident=kind == RESIDENT), training)
