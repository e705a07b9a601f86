"""The layouts that are too close to the fastest for their step times to decide among them."""

from math import inf

from shardwise.job.job import MAX_BATCH
from shardwise.parallel.layout import Layout
from shardwise.planner.search.space import Space
from shardwise.planner.trust import added_time_error, unmeasured_traits

TIE = 1.01  # a step within this factor of the fastest ties with it


class Ties:
    """Offered layouts from the fastest down, it keeps those that tie for first place.

    A layout that is unlike the measured runs ties only if it beats every other by more than `added_error`.
    """

    def __init__(self, space: Space) -> None:
        self._work, self._added_error = space.work, added_time_error(space.job)
        # What the job itself or its pins make unusual tells no layout from another.
        self._given = set(unmeasured_traits(space.work, Layout(**space.pins)))
        self._fastest: list[Layout] = []
        self._tried: list[Layout] = []
        self._fastest_s = self.tried_s = inf  # where each of the two lists ends

    @property
    def layouts(self) -> list[Layout]:
        return self._tried or self._fastest

    def _is_tried(self, layout: Layout) -> bool:
        return self._given.issuperset(unmeasured_traits(self._work, layout))

    def wants(self, partial: Layout, bound_s: float) -> bool:
        """Whether anything that follows from a partly chosen layout may tie."""
        if bound_s <= self._fastest_s and not self._tried:
            return True
        # Only a larger microbatch can make a layout more like the measured runs.
        return bound_s <= self.tried_s and self._is_tried(partial._replace(microbatch=MAX_BATCH))

    def add(self, layout: Layout, step_s: float) -> None:
        if not self._fastest:
            self._fastest_s, self.tried_s = TIE * step_s, (1 + self._added_error) * step_s
        if step_s <= self._fastest_s:
            self._fastest.append(layout)
        if step_s <= self.tried_s and self._is_tried(layout):
            if not self._tried:
                self.tried_s = TIE * step_s
            self._tried.append(layout)
