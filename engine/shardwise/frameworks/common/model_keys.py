"""Which keys of a model's shape are in use. A framework refuses a model with any that it cannot write."""

from collections.abc import Container
from dataclasses import MISSING, fields

from shardwise.catalog.model import HYPERPARAMETERS, Model

# Every framework can tie the embeddings, and each checks the hyperparameters apart. An export of a
# multimodal model builds its language model.
_OPTIONAL = [
    field
    for field in fields(Model)
    if field.compare
    and field.default is not MISSING
    and field.name not in ("tied_embeddings", "hub_id", "tower_params", *HYPERPARAMETERS)
]


def used_keys(model: Model, besides: Container[str] = ()) -> list[str]:
    """The optional keys that are not at their defaults."""
    return [
        field.name
        for field in _OPTIONAL
        if field.name not in besides and getattr(model, field.name) != field.default
    ]
