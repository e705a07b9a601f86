"""A model's size and shape, as a library call."""

from typing import Any

from shardwise.catalog.load import load_model
from shardwise.catalog.parameters import active_params, total_params
from shardwise.catalog.shape import explicit_shape_of


def count_model(model: object) -> dict[str, Any]:
    """Counts a preset, a Hub id, a config.json's path, or a mapping. A job accepts `shape`."""
    loaded = load_model(model)
    return {
        "not_understood": list(loaded.not_understood),
        "total_params": total_params(loaded),
        "active_params": active_params(loaded),
        "shape": explicit_shape_of(loaded),
        "warnings": list(loaded.warnings),
    }
