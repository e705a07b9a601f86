"""Parameter counts of a whole model."""

from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import Model


def _token_table(model: Model) -> int:
    return model.vocab * (model.embedding_width or model.hidden)


def embedding_params(model: Model) -> int:
    """The token and position tables, which are looked up and cost no FLOPs."""
    return _token_table(model) + model.positions * model.hidden


def head_params(model: Model) -> int:
    """The output matrix, which costs FLOPs whether or not it is tied to the input table."""
    return _token_table(model)


def _outside_layers(model: Model) -> int:
    head = 0 if model.tied_embeddings else head_params(model)
    projections = 2 * model.embedding_width * model.hidden
    vectors = model.outer_norms * model.hidden * (1 + model.norm_bias) + model.head_bias * model.vocab
    return embedding_params(model) + head + projections + vectors


def total_params(model: Model) -> int:
    return _outside_layers(model) + sum(layer.total_params for layer in layer_stack(model))


def active_params(model: Model) -> int:
    """All parameters but those of the routed experts that a token does not visit."""
    return _outside_layers(model) + sum(layer.active_params for layer in layer_stack(model))
