"""A checkpoint that was quantized before it was uploaded trains only as QLoRA's base."""

from shardwise.catalog.model import Model
from shardwise.errors import InputError
from shardwise.job.finetune import QLORA, Finetune


def finetune_on(model: Model, finetune: Finetune | None) -> Finetune | None:
    """The job's `finetune`, given the format in which its model is stored."""
    if not model.hub_id:
        return finetune
    # Only a job that names an id pays for reading their table.
    from shardwise.catalog.hub import stored_bits

    bits = stored_bits(model)
    if bits == 16:
        return finetune
    if not finetune:
        raise InputError(
            f"{model.hub_id} is stored in {bits} bits, so its weights cannot train; "
            f"set finetune to {QLORA}, or name the model that it was made from"
        )
    return finetune._replace(method=QLORA, bits=bits)
