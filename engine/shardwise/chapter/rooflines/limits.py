"""What a model's blocks ask of tensor and context parallelism."""

from functools import lru_cache

from shardwise.catalog.blocks.operator import Limit
from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import Model


@lru_cache(maxsize=8)
def split_limits(model: Model) -> tuple[Limit, ...]:
    operators = (one for layer in dict.fromkeys(layer_stack(model)) for one in layer.operators.values())
    return tuple(dict.fromkeys(limit for operator in operators for limit in operator.limits))
