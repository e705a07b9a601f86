"""The names of a module, a call or a comprehension."""

from dataclasses import dataclass, field
from typing import Any

from shardwise.inputs.settings import UNKNOWN


@dataclass(eq=False)
class Namespace:
    names: dict[str, Any] = field(default_factory=dict)
    outer: "Namespace | None" = None
    lines: dict[str, int] = field(default_factory=dict)  # where each name was last assigned
    homes: dict[str, "Namespace"] = field(default_factory=dict)  # of the names that are global or nonlocal

    @property
    def module(self) -> "Namespace":
        return self.outer.module if self.outer else self

    def holder(self, name: str) -> "Namespace":
        if name in self.homes:
            return self.homes[name]
        return self if name in self.names or not self.outer else self.outer.holder(name)

    def get(self, name: str) -> Any:
        """One from outside the file is unknown, and keeps its name."""
        return self.holder(name).names.get(name, UNKNOWN + name)
