"""The checklist's answer: a layout that fits, from a quick pass of the planner's own search.

The bounds cannot rank layouts. They are blind to thin matmuls, attention and latency, and have no term for
TP with EP, for interleaving, or for sharding within groups.
"""

from functools import lru_cache
from math import ceil, floor, inf

from shardwise.chapter.estimated.fit import in_parts
from shardwise.chapter.estimated.jobs import LEANEST, TEXTBOOK, memory_limit, workload
from shardwise.chapter.estimated.pricing import in_words
from shardwise.chapter.rooflines import whole_job
from shardwise.chapter.rooflines.parallelism import cp as ring
from shardwise.chapter.rooflines.setup import Setup
from shardwise.errors import InputError
from shardwise.estimator.memory.peak import capacity
from shardwise.estimator.workload import Workload
from shardwise.explorable.explaining.term import looked_up
from shardwise.explorable.quantity import NotApplicable
from shardwise.job.job import Job
from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors
from shardwise.planner.estimate import Estimate, estimate_layout
from shardwise.planner.headroom import headroom
from shardwise.planner.search.best_first import first_within
from shardwise.planner.search.space import Space
from shardwise.planner.steps import collector_paused

_MOST_ROUNDING = 0.15  # the share by which the batch may change, so that the ranks share it evenly
# The exact search would hold up the page for seconds, to gain a few percent. These are tried in turn, each
# for so many pauses, and each is less careful than the last.
_DIVES, _STEEPEST = ((0.98, 130), (0.93, 100), (0.7, 200)), 0.5
_MANY_EXPERTS, _LONG_SEQUENCE = 32, 4096


def _even_batch(wanted: int, chips: int) -> int:
    """The nearby number of sequences that the most ranks can share."""
    fewest, most = ceil(wanted * (1 - _MOST_ROUNDING)), floor(wanted * (1 + _MOST_ROUNDING))
    nearest = (ranks * max(1, round(wanted / ranks)) for ranks in reversed(divisors(chips)))
    return next(sequences for sequences in nearest if fewest <= sequences <= most)


def _space(job: Job, limit: float, surely: bool = True) -> Space:
    share = limit / max(1.0, capacity(job, TEXTBOOK).chip)

    def free(layout: Layout) -> float:
        return 1 - share * (1 - headroom(job, layout) if surely else 1)

    return Space(Workload(job), TEXTBOOK, free)


def _dive(space: Space, dive: float, most_pauses: float = inf) -> Estimate | None:
    """It gives up after so much work, and not by the clock, so that every reader gets the same answer."""
    search, pauses = first_within([space], inf, dive), 0
    try:
        while (pauses := pauses + 1) <= most_pauses:
            next(search)
    except StopIteration as end:
        return estimate_layout(space.work, end.value) if end.value else None
    return None


def _narrowed(job: Job) -> Job:
    """Without two choices that seldom win, and that take half of the search."""
    if job.model.experts >= _MANY_EXPERTS:
        job = job.pinned(expert_tp=1)
    is_scarce = job.global_batch < job.chips and job.seq_len >= _LONG_SEQUENCE
    return job.pinned(microbatch=1) if is_scarce else job


@lru_cache(maxsize=16)
def _answer(work: Workload, limit: float) -> Estimate | str:
    """Gives the reason where there is no layout, so that it is remembered too."""
    job, chips = _narrowed(work.job), count(work.job.chips)
    # Whether anything fits is soon told from the leanest layouts.
    leanest, space = job.pinned(**LEANEST, microbatch=1), _space(job, limit)
    if not space.meshes():
        return f"No layout of {chips} chips gives every rank an equal share of this batch."
    if safe := _dive(_space(leanest, limit), _STEEPEST):
        return next(filter(None, (_dive(space, *one) for one in _DIVES)), safe)
    if tight := _dive(_space(leanest, limit, surely=False), _STEEPEST):
        return (
            f"A chip would hold {size(tight.memory.total)} of {size(limit)} under"
            f" {in_words(tight.layout, tight.microbatches)}. But this count can be"
            f" {percent(headroom(job, tight.layout))} too low, and no layout leaves that much free."
        )
    return f"No layout of ours fits on {chips} of these chips, at 18 bytes a parameter."


def _search(s: Setup) -> Estimate | str:
    chips = round(s.N)
    whole_job.require_planners_sizes(s, round(s.B / s.T))
    try:
        work = workload(s, chips, s.T, _even_batch(max(1, round(s.B / s.T)), chips))
        with collector_paused():
            return _answer(work, memory_limit(s))
    except InputError as error:
        return f"The planner refuses this job: {error}."


def best_estimate(s: Setup) -> Estimate:
    ring.sequences(s)
    found = s.once(_search)
    if isinstance(found, str):
        raise NotApplicable(found)
    return found


def words(s: Setup) -> str:
    found = best_estimate(s)
    return in_words(found.layout, found.microbatches)


def dp(s: Setup) -> float:
    return best_estimate(s).layout.dp


def tp(s: Setup) -> float:
    return best_estimate(s).layout.tp


def pp(s: Setup) -> float:
    return best_estimate(s).layout.pp


def cp(s: Setup) -> float:
    return best_estimate(s).layout.cp


def ep(s: Setup) -> float:
    return best_estimate(s).layout.ep


def sequences(s: Setup) -> float:
    found = best_estimate(s)
    ranks = looked_up("ranks", found.layout.dp, like=s.B)
    return ranks * looked_up("sequences a rank", found.job.global_batch // found.layout.dp, like=s.B)


def memory(s: Setup) -> float:
    return in_parts(s, best_estimate(s).memory)


def margin(s: Setup) -> float:
    found = best_estimate(s)
    return headroom(found.job, found.layout)


def mfu(s: Setup) -> float:
    return best_estimate(s).mfu


def link(s: Setup) -> str:
    return whole_job.job_fragment(s, best_estimate(s).job.global_batch, {"mode": "plan"})
