"""Parameter counts of a whole model."""

from shardwise.catalog.layers import layer_stack
from shardwise.catalog.model import Model


def _token_table(model: Model) -> int:
    return model.vocab * (model.embedding_width or model.hidden)


def further_table_params(model: Model) -> int:
    """The tables of each layer and of n-grams. Publishers do not count them as active."""
    own = model.layer_embedding
    return (model.layers * own.width * own.vocab if own else 0) + model.ngram_rows * model.hidden


def embedding_params(model: Model) -> int:
    """All the tables that are looked up, and so cost no FLOPs."""
    return _token_table(model) + model.positions * model.hidden + further_table_params(model)


def head_params(model: Model) -> int:
    """The output matrix, which costs FLOPs whether or not it is tied to the input table."""
    return _token_table(model)


def _outside_layers(model: Model) -> int:
    head = 0 if model.tied_embeddings else head_params(model)
    projections = 2 * model.embedding_width * model.hidden
    norms = model.outer_norms * model.hidden * (2 if model.norm_bias else 1)
    vectors = norms + (model.vocab if model.head_bias else 0)
    projections += model.hidden**2 if model.ngram_rows else 0
    vectors += model.layer_embedding.width if model.layer_embedding else 0
    return embedding_params(model) + head + projections + vectors


def total_params(model: Model) -> int:
    return _outside_layers(model) + sum(layer.total_params for layer in layer_stack(model))


def active_params(model: Model) -> int:
    """All parameters but those of the routed experts that a token does not visit, and further tables."""
    outside = _outside_layers(model) - further_table_params(model)
    return outside + sum(layer.active_params for layer in layer_stack(model))
