"""The search for a better layout nearby: a few keys that belong together are let go, and the rest stay."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from shardwise.estimator.memory.peak import capacity
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.frameworks.common.framework import Framework
from shardwise.job.job import Job
from shardwise.parallel.layout import GENERIC, KEYS, TRANSFORMERS, Layout
from shardwise.planner.headroom import estimated_peak
from shardwise.planner.search.best_first import fill
from shardwise.planner.search.ranking.roomiest import roomiest
from shardwise.planner.search.ranking.shortlist import Shortlist
from shardwise.planner.search.space import SEARCHED, Headroom, Space
from shardwise.planner.steps import Steps

if TYPE_CHECKING:
    from shardwise.planner.review.stack_moves import StackMoves

_SAVINGS = ("recompute", "recompute_modules", "recompute_layers", "offload", "offload_layers", "chunked_loss")
_SCHEDULE = ("schedule", "virtual_stages", "stage_layers")
_SHARDING = ("zero", "replicas")
_EXPERTS = ("ep", "expert_tp", "dispatcher", "expert_overlap")
_MOVES = (
    _SAVINGS,
    ("microbatch",),
    _SCHEDULE,
    _SHARDING,
    _EXPERTS,
    ("microbatch", *_SHARDING, *_SAVINGS),
    ("tp", "dp", "expert_tp", "replicas", "microbatch"),
    ("cp", "dp", "replicas", "microbatch"),
    ("pp", "dp", "microbatch", *_SHARDING, *_SCHEDULE),
)
_SWITCHES = ("overlap", "flash_attention", "sequence_parallel")  # these leave the numerics as they are
# The job's keys that do so too. The default of each is its fastest value.
JOB_SWITCHES = ("cross_entropy_fusion", "tp_comm_overlap", "overlap_param_gather")
_PRICE_OF_A_KEY = 0.005  # of the step: between changes of much the same speed, the smaller one wins


class Found(NamedTuple):
    layout: Layout
    step_s: float


def changed_keys(before: Layout, after: Layout) -> dict[str, Any]:
    return {key: getattr(after, key) for key in KEYS if getattr(after, key) != getattr(before, key)}


def _framework_for(job: Job, layout: Layout) -> Framework:
    """The layout's framework. Where `generic` stands in, the real one's rules hold."""
    framework, named = framework_named(layout.framework), framework_named(job.framework or GENERIC)
    if named is framework or named.cluster_refusal(job):
        return framework
    met = tuple(rule for rule in named.rules if not rule.check(job, layout))
    return replace(framework, menu=named.menu, rules=met)


def is_on_the_stack(job: Job, layout: Layout) -> bool:
    """Hugging Face's, which a fine-tuning job has without naming it."""
    return TRANSFORMERS in (job.framework, layout.framework)


def _stack_moves(job: Job, layout: Layout, has_room: bool) -> "StackMoves":
    # Other reviews need not load this stack's tools.
    from shardwise.planner.review.stack_moves import StackMoves

    return StackMoves(job, layout, has_room)


class Neighbourhood:
    """The layouts that can replace `layout`, and that leave the share of memory free that `free` asks."""

    def __init__(self, job: Job, layout: Layout, free: Headroom) -> None:
        self._job, self._layout, self._free = job, layout, free
        self._work, self._framework = Workload(job), _framework_for(job, layout)
        self._stack = None
        if is_on_the_stack(job, layout):
            self._stack = _stack_moves(job, layout, has_room=self.unchanged() is not None)
            self._framework = replace(self._framework, rules=self._stack.rules(self._framework))

    def _priced(self, layout: Layout) -> Found | None:
        job, work, framework = self._job, self._work, self._framework
        if problem(job, layout) or framework.objection(job, layout):
            return None
        limit = capacity(job, framework).less(self._free(layout))
        fits = limit.holds(*estimated_peak(work, framework, layout))
        return Found(layout, step_time(work, framework, layout).total) if fits else None

    def unchanged(self) -> Found | None:
        return self._priced(self._layout)

    def _space(self, start: Layout, free: tuple[str, ...]) -> Space:
        pins = {key: value for key, value in start._asdict().items() if key not in free}
        return Space(Workload(replace(self._job, layout=pins)), self._framework, self._free)

    def _without_idle_keys(self, found: Found, free: tuple[str, ...]) -> Found:
        """A tool may change the keys of a start only together, so under that stack they all stay."""
        for key in changed_keys(self._layout, found.layout):
            if self._stack and key not in free:
                continue
            plainer = found.layout._replace(**{key: getattr(self._layout, key)}).settled()
            if plainer.recompute == "selective" and not plainer.recompute_modules:
                continue
            priced = self._priced(plainer)
            if priced and priced.step_s <= (1 + _PRICE_OF_A_KEY) * found.step_s:
                found = priced
        return found

    def _best(self, start: Layout, free: tuple[str, ...], ceiling_s: float) -> Steps[Found | None]:
        space = self._space(start, free)
        shortlist = yield from fill([space], Shortlist(1, with_simplest=False, ceiling_s=ceiling_s))
        found = self._priced(shortlist.layouts[0]) if shortlist.layouts else None
        found = found and self._without_idle_keys(found, free)
        return found if found and found.step_s <= ceiling_s else None

    def _switched_on(self, *keys: str) -> Layout:
        switches: dict[str, Any] = dict.fromkeys(keys, True)
        return self._layout._replace(**switches)

    def _moves(self) -> Iterator[tuple[Layout, tuple[str, ...]]]:
        if self._stack:
            yield from self._stack.moves()
            return
        yield from ((self._switched_on(key), ()) for key in _SWITCHES if not getattr(self._layout, key))
        yield from ((self._layout, free) for free in _MOVES)

    def _whole_layouts(self) -> list[tuple[Layout, tuple[str, ...]]]:
        return (
            list(self._stack.whole_layouts()) if self._stack else [(self._switched_on(*_SWITCHES), SEARCHED)]
        )

    def _least_burden(
        self, moves: Iterable[tuple[Layout, tuple[str, ...]]], ceiling_s: float
    ) -> Steps[Found | None]:
        def burden(found: Found) -> float:
            return found.step_s * (1 + _PRICE_OF_A_KEY * len(changed_keys(self._layout, found.layout)))

        options: list[Found] = []
        for start, free in moves:
            if found := (yield from self._best(start, free, ceiling_s)):
                options.append(found)
                ceiling_s = min(ceiling_s, burden(found))
        return min(options, key=burden, default=None)

    def best_move(self, ceiling_s: float = inf) -> Steps[Found | None]:
        return (yield from self._least_burden(self._moves(), ceiling_s))

    def best_of_all(self, ceiling_s: float = inf) -> Steps[Found | None]:
        """Searches every key that a plan would search."""
        return (yield from self._least_burden(self._whole_layouts(), ceiling_s))

    def roomiest(self) -> Steps[Layout | None]:
        """Of all the layouts that a plan would search, if any leaves what `free` asks."""
        found = yield from self.best_of_all()
        if found is None:
            return None
        return (yield from roomiest([self._space(*move) for move in self._whole_layouts()], [found.layout]))


def with_switches_on(job: Job, layout: Layout, free: Headroom) -> Job | None:
    """With those of `JOB_SWITCHES` that the run lacks, that speed it up and for which it has room."""
    better, framework = job, _framework_for(job, layout)
    for key in JOB_SWITCHES:
        if getattr(job, key) != getattr(Job, key):
            trial = replace(better, **{key: getattr(Job, key)})
            found = Neighbourhood(trial, layout, free).unchanged()
            if found and found.step_s < step_time(Workload(better), framework, layout).total:
                better = trial
    return None if better is job else better


def switched_keys(before: Job, after: Job) -> dict[str, Any]:
    """With values that a job file can state, so an overlap that now follows the layout's is on."""
    changed = {
        key: getattr(after, key) for key in JOB_SWITCHES if getattr(after, key) != getattr(before, key)
    }
    return {key: True if value is None else value for key, value in changed.items()}
