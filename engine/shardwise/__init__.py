"""Rooflines and run estimates for parallel Transformer training. `__all__` lists the public names."""

from shardwise.errors import InputError
from shardwise.live.bounds import bounds

__all__ = ["InputError", "bounds"]
