"""The plain record of one state that a subject's quantities and figures read."""

from collections.abc import Callable
from typing import Self, TypeVar

Result = TypeVar("Result")


class Givens:
    """Each value is an attribute. A subject may subclass this, to type its fields and to derive others."""

    def but(self, **changes: object) -> Self:
        """A copy with other values. Sweeps make thousands, and `dataclasses.replace` is far slower."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy

    def once(self, search: Callable[[Self], Result]) -> Result:
        """`search(self)`. On a page, the quantities that need the same search share its result."""
        return search(self)


_mixed: dict[tuple[type, type], type[Givens]] = {}


def mixed_into(mixin: type[Givens], kind: type[Givens]) -> type[Givens]:
    """A subject's own class of givens, with the behaviour of `mixin` on top."""
    if (mixin, kind) not in _mixed:
        _mixed[mixin, kind] = type(mixin.__name__, (mixin, kind), {})
    return _mixed[mixin, kind]
