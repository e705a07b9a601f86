"""A config's hyperparameters, which each family spells its own way and reads only some of."""

from collections.abc import Mapping
from typing import Any

from shardwise.catalog.huggingface.keys import Keys
from shardwise.inputs.documents import flag
from shardwise.inputs.numbers import real_number


class Stated:
    """A family reads a setting only if it has a default for one of its names. An unknown one reads all."""

    def __init__(self, config: Mapping[str, Any], defaults: Mapping[str, Any] | None) -> None:
        self.keys = Keys(config, {})
        self.defaults = defaults

    def find(self, *names: str) -> tuple[str, Any]:
        """The family's own name wins over the others. A null cap means none, and any other the default."""
        defaults = self.defaults or {}
        own = [name for name in names if name in defaults]
        if self.defaults is not None and not own:
            return names[0], None
        for name in (*own, *names):
            if self.keys.states(name) or (name.endswith("capping") and name in self.keys.config):
                return self.keys.find(name)
        return (own[0], defaults[own[0]]) if own else (names[0], None)

    def number(self, *names: str, otherwise: float = 0.0) -> float:
        name, value = self.find(*names)
        return otherwise if value is None else real_number(value, name)

    def flag(self, *names: str, otherwise: bool = False) -> bool:
        name, value = self.find(*names)
        return otherwise if value is None else flag(value, name)

    def word(self, *names: str) -> str:
        value = self.find(*names)[1]
        return value.strip().lower() if isinstance(value, str) else ""
