"""Which layouts really differ, and which of them is the simplest to run."""

from math import inf

from shardwise.estimator import fitted
from shardwise.parallel.layout import DEEPSPEED, KEYS, Layout
from shardwise.parallel.mesh import Mesh
from shardwise.planner.trust import ZERO_BUBBLE

SLOWEST_LISTED = 1.5  # times the best step
# How much each technique adds to setting up and debugging a run. These are judgements, not measurements.
EFFORT = {
    "zero-3": 1, "tp": 2, "tp across domains": 4, "ep": 2, "ep across domains": 2, "cp": 3, "pp": 4,
    "over 16 stages": 3, "zero-bubble": 4, "offload": 3, "deepspeed": 2,
}  # fmt: skip


def techniques(mesh: Mesh, layout: Layout) -> frozenset[str]:
    """The keys of `EFFORT` that a layout uses."""
    used = (
        layout.zero == 3,
        layout.tp > 1,
        mesh.group(layout.tp, 1).domains > 1,
        layout.ep > 1,
        layout.ep > 1 and mesh.group(layout.ep, layout.expert_tp).domains > 1,
        layout.cp > 1,
        layout.pp > 1,
        layout.pp > 16,
        layout.schedule in ZERO_BUBBLE,
        layout.offload,
        layout.sharding == DEEPSPEED,
    )
    return frozenset([name for name, present in zip(EFFORT, used, strict=True) if present])


def effort(used: frozenset[str]) -> int:
    return sum(map(EFFORT.__getitem__, used))


def plainness(mesh: Mesh, layout: Layout) -> tuple[object, ...]:
    """Settles a tie between layouts of equal speed."""
    words = (KEYS[key].words.index(getattr(layout, key)) for key in ("framework", "recompute"))
    return effort(techniques(mesh, layout)), layout.zero, *words, layout


class Shortlist:
    """Offered layouts from the fastest down, it keeps the first `top` that differ, and the simplest.

    A layout does not differ if a faster one has the same `tp` and needs no technique that it lacks.
    """

    def __init__(self, top: int, with_simplest: bool = True, ceiling_s: float = inf) -> None:
        self.layouts: list[Layout] = []
        self.ties: list[Layout] = []  # for first place, fastest first
        self.simplest: Layout | None = None  # among those within the estimate's error of the best
        self.ceiling_s = ceiling_s  # nothing slower is of interest
        self.close: dict[Layout, float] = {}  # the step times of those that differ, within that error
        self._top, self._with_simplest = top, with_simplest
        self.close_s = self._least_effort = inf
        self._kept: dict[int, list[frozenset[str]]] = {}

    def wants(self, tp: int, used: frozenset[str]) -> bool:
        """False also for every layout that uses more."""
        if any(kept <= used for kept in self._kept.get(tp, ())):
            return False
        return len(self.layouts) < self._top or effort(used) < self._least_effort

    def add(self, layout: Layout, used: frozenset[str], step_s: float) -> None:
        if not self.layouts:
            self.ceiling_s = min(self.ceiling_s, SLOWEST_LISTED * step_s)
            self.close_s = (1 + min(fitted.TIME_ERRORS.values())) * step_s  # within any job's error
        if not self.wants(layout.tp, used):
            return
        if step_s <= self.close_s:
            self.close[layout] = step_s
            if effort(used) < self._least_effort:
                self.simplest, self._least_effort = layout, effort(used)
        self.layouts[self._top :] = []  # a simpler layout takes the place of the last one found
        self.layouts.append(layout)
        self._kept.setdefault(layout.tp, []).append(used)
        if len(self.layouts) >= self._top:
            self.ceiling_s = min(self.ceiling_s, self.close_s if self._with_simplest else 0.0)
