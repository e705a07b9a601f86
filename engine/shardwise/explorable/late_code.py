"""A page starts without the planner's modules. What imports them waits until the page has fetched them."""

from typing import Self


def _planner_is_here() -> bool:
    try:
        import shardwise.planner  # noqa: F401
    except ModuleNotFoundError:
        return False
    return True


class Waiting:
    """The slots of the values, or of the figures, that could not be worked out yet."""

    def __init__(self) -> None:
        self.slots: list[int] = []
        self._attempted = 0

    def attempt(self, slot: int) -> Self:
        """For a `with` block that works out this slot. If the planner is missing, the slot waits."""
        self._attempted = slot
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        waits = isinstance(error, ModuleNotFoundError) and not _planner_is_here()
        if self._attempted in self.slots:
            self.slots = [slot for slot in self.slots if slot != self._attempted]
        if waits:
            self.slots = [*self.slots, self._attempted]
        return waits

    def take_ready(self) -> set[int]:
        """Ends the wait if the planner has arrived, and returns the slots that had waited."""
        if not self.slots or not _planner_is_here():
            return set()
        ready, self.slots = set(self.slots), []
        return ready
