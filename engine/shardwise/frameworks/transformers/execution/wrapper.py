"""What DDP, FSDP or DeepSpeed holds beside the layers, and the parts of it that they have in common."""

from typing import NamedTuple

from shardwise.catalog.parameters import head_params
from shardwise.frameworks.common.number_formats import FP32
from shardwise.frameworks.transformers import features
from shardwise.frameworks.transformers.execution.states import NF4_BYTES
from shardwise.frameworks.transformers.execution.weights import WeightCounts, Weights
from shardwise.job.job import Job


class WrapperBytes(NamedTuple):
    gradients: float
    buffers: float = 0.0

    def beside(self, buffers: float) -> "WrapperBytes":
        return WrapperBytes(self.gradients, self.buffers + buffers)


class Wrapper(NamedTuple):
    """Bytes at each part of a step. The backward pass goes from the last layer to the embedding."""

    forward_loss: WrapperBytes
    backward_loss: WrapperBytes
    last_layer: WrapperBytes
    next_layer: WrapperBytes  # the one before the last
    first_layer: WrapperBytes
    embedding: WrapperBytes
    update: float
    # The bytes of a gradient in the layer at work: of each that it has made, or only of the newest.
    so_far: float = 0.0
    newest: float = 0.0


def gathered_bytes(unit: WeightCounts, size: float) -> float:
    return size * (unit.trained + unit.frozen) + NF4_BYTES * unit.packed


def update_bytes(job: Job, count: float, size: float, largest: float) -> float:
    """Unfused, AdamW takes the root of all second moments at once. Adafactor works on a tensor in fp32."""
    name = features.optimizer(job)
    if name == "adafactor":
        return largest * (4 * FP32 if size < FP32 else 2 * FP32)
    return count * size if name == "adamw-foreach" else 0.0


def table_gradient_bytes(job: Job, weights: Weights, size: float) -> float:
    """What the embedding's backward pass makes, whole even under TP. If it is tied, a sum follows."""
    if weights.tied:
        return 2 * size * head_params(job.model)
    return size * head_params(job.model) if weights.embedding.trained else 0.0
