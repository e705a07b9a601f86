"""One GPU, or DistributedDataParallel, whose buckets are a second copy of the gradients."""

from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.states import Stored
from shardwise.frameworks.transformers.execution.weights import Weights
from shardwise.frameworks.transformers.execution.wrapper import (
    Wrapper,
    WrapperBytes,
    table_gradient_bytes,
    update_bytes,
)
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout


def ddp(job: Job, layout: Layout, weights: Weights, held: Stored) -> Wrapper:
    formats, count = features.formats(job, layout), weights.model.trained
    size = formats.adapters if job.finetune else formats.matrices
    buckets = held.gradients if layout.dp > 1 else 0.0
    head, embedding = (formats.tables * table.trained for table in (weights.head, weights.embedding))
    made = table_gradient_bytes(job, weights, formats.tables)
    # Under TP the embedding's whole gradient stays until the update, which takes the rank's share of it.
    update = buckets + (made if layout.tp > 1 and embedding else 0.0)
    update += update_bytes(job, count, held.gradients / max(1, count), weights.largest)
    if job.microbatches(layout) > 1:
        # Each new gradient joins the earlier microbatches' at once. A tied head's waits for the table's.
        summed = WrapperBytes(held.gradients, buckets)
        inside = summed.beside(head if weights.tied else 0.0)
        return Wrapper(summed, summed, inside, inside, inside, inside.beside(made), update, newest=size)
    none, started = WrapperBytes(0.0, buckets), WrapperBytes(head, buckets)
    return Wrapper(
        forward_loss=none,
        backward_loss=none,
        last_layer=started,
        next_layer=started,
        first_layer=WrapperBytes(held.gradients - embedding - size * weights.layer.trained, buckets),
        embedding=WrapperBytes(held.gradients - embedding, buckets + made),
        update=update,
        so_far=size,
    )
