"""A page starts without its subject's late code. What imports that code waits until it has arrived."""

from importlib import import_module
from typing import Self


class Waiting:
    """The slots of the values, or of the figures, that could not be worked out yet."""

    def __init__(self, late_module: str) -> None:
        self._late_module = late_module
        self.slots: list[int] = []
        self._attempted = 0

    def _is_missing(self) -> bool:
        try:
            if self._late_module:
                import_module(self._late_module)
        except ModuleNotFoundError:
            return True
        return False

    def attempt(self, slot: int) -> Self:
        """Opens a `with` block that works out this slot. If the late code is missing, the slot waits."""
        self._attempted = slot
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        waits = isinstance(error, ModuleNotFoundError) and self._is_missing()
        if self._attempted in self.slots:
            self.slots = [slot for slot in self.slots if slot != self._attempted]
        if waits:
            self.slots = [*self.slots, self._attempted]
        return waits

    def take_ready(self) -> set[int]:
        """Ends the wait if the late code has arrived, and returns the slots that had waited."""
        if not self.slots or self._is_missing():
            return set()
        ready, self.slots = set(self.slots), []
        return ready
