"""An objective such as DPO, as its one file would be: a sample is a chosen and a rejected sequence."""

from shardwise.job.passes import forward_pass, training_pass


def passes(model, finetune):
    # Under LoRA the reference model is the base without its adapters, and needs no weights of its own.
    reference = forward_pass(model, finetune, sequences=2, resident=finetune is None)
    return reference, training_pass(model, finetune, sequences=2)
