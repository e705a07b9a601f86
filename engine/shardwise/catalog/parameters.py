"""Parameter counts of a whole model."""

from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import Model


def embedding_params(model: Model) -> int:
    """The input table, which is looked up and costs no FLOPs."""
    return model.vocab * model.hidden


def head_params(model: Model) -> int:
    """The output matrix, which costs FLOPs whether or not it is tied to the input table."""
    return model.vocab * model.hidden


def _outside_layers(model: Model) -> int:
    final_norm = model.hidden
    return embedding_params(model) + (0 if model.tied_embeddings else head_params(model)) + final_norm


def total_params(model: Model) -> int:
    return _outside_layers(model) + sum(layer.total_params for layer in layer_stack(model))


def active_params(model: Model) -> int:
    """All parameters but those of the routed experts that a token does not visit."""
    return _outside_layers(model) + sum(layer.active_params for layer in layer_stack(model))
