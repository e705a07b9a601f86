"""The checklist's answer: the layout that the bounds favour, among those that exist and that fit.

The bounds rank the layouts, and the planner's own rules and estimate decide which of them can be had.
"""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from math import gcd
from typing import NamedTuple

from shardwise.chapter.estimated.fit import in_parts
from shardwise.chapter.estimated.jobs import LEANEST, TEXTBOOK, memory_limit, mesh, workload
from shardwise.chapter.estimated.pricing import (
    Price,
    TrafficRatios,
    in_words,
    price_of,
    ring_ratio,
    traffic_of,
)
from shardwise.chapter.rooflines.parallelism import cp as ring
from shardwise.chapter.rooflines.parallelism import pipeline
from shardwise.chapter.rooflines.setup import Setup
from shardwise.estimator.memory.peak import Memory, peak_memory, stage_bytes
from shardwise.estimator.validity import problem
from shardwise.estimator.workload import Workload
from shardwise.explorable.explaining.term import looked_up
from shardwise.explorable.quantity import NotApplicable
from shardwise.notation import count, percent, size
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors
from shardwise.planner.headroom import headroom

_MOST_ROUNDING = 0.15  # the share by which the batch may change, so that the ranks share it evenly
_FEWEST_TOKENS = 512  # of a sequence on one chip; a ring that leaves fewer is not even a last resort
# The bounds are blind to thin matmuls, so a layout that cuts F or a sequence finer than this comes last.
_THICK_COLUMNS, _THICK_TOKENS = 512, 2048
_LARGEST_MICROBATCH = 2**18  # tokens on one chip; no chip holds the activations of more


class Candidate(NamedTuple):
    rank: tuple[float, ...]  # the fewest thin cuts come first, then the faster, then the simpler
    layout: Layout
    sequences: int
    traffic: TrafficRatios
    price: Price

    @property
    def microbatches(self) -> int:
        return self.sequences // (self.layout.dp * self.layout.microbatch)


def _meshes(s: Setup) -> Iterator[Layout]:
    """Every split into stages and TP or EP groups. The chapter has no bound for TP and EP together."""
    chips = round(s.N)
    for pp in pipeline.stage_counts(s, chips):
        stage = chips // pp
        yield from (mesh(s, stage // tp, tp, pp) for tp in s.tp_degrees if stage % tp == 0)
        if s.is_moe:
            yield from (mesh(s, stage, 1, pp, ep) for ep in divisors(gcd(stage, round(s.E_r)))[1:])


def _candidate(s: Setup, layout: Layout, sequences: int, traffic: TrafficRatios) -> Candidate:
    price = price_of(s, layout, traffic, sequences // (layout.dp * layout.microbatch))
    simplicity = (layout.pp, layout.tp * layout.ep, layout.cp, -layout.zero, -layout.microbatch)
    thin_cuts = sum(
        degree > 1 and whole / degree < least
        for whole, degree, least in ((s.F, layout.tp, _THICK_COLUMNS), (s.T, layout.cp, _THICK_TOKENS))
    )
    return Candidate((thin_cuts, round(price.slowdown, 6), *simplicity), layout, sequences, traffic, price)


def _with_sequences(s: Setup, whole: Layout) -> list[Candidate]:
    """The mesh with each CP that leaves its ranks equally many whole sequences, at its fastest."""
    wanted, found = max(1, round(s.B / s.T)), []
    weights, tokens = traffic_of(s, whole)
    for cp in divisors(gcd(whole.dp, round(s.T))):
        dp = whole.dp // cp
        sequences = dp * max(1, round(wanted / dp))
        is_thin = cp > 1 and s.T / cp < _FEWEST_TOKENS
        if not is_thin and abs(sequences / wanted - 1) <= _MOST_ROUNDING:
            # Rounding the batch up earns a layout no credit, and rounding it down is charged.
            smaller = max(1.0, float(s.B / s.T) / sequences)
            traffic = TrafficRatios(weights * smaller, max(tokens, ring_ratio(s, cp, whole.tp)))
            layout = whole._replace(dp=dp, cp=cp, microbatch=sequences // dp if whole.pp == 1 else 1)
            found.append(_candidate(s, layout, sequences, traffic))
    return found


def _variants(s: Setup, fastest: Candidate) -> Iterator[Candidate]:
    """The same degrees with each way to save memory. None is faster than the one that they come from."""
    layouts = [fastest.layout._replace(zero=1, microbatch=1)]
    if fastest.layout.pp == 1:
        most = max(1, _LARGEST_MICROBATCH * fastest.layout.cp // round(s.T))
        sizes = [each for each in divisors(fastest.layout.microbatch) if each <= most]
        layouts += [fastest.layout._replace(microbatch=each) for each in sizes]
    for layout in layouts:
        for variant in (layout, layout.choosing(LEANEST)):
            yield _candidate(s, variant, fastest.sequences, fastest.traffic)


def _work(s: Setup, one: Candidate) -> Workload:
    return workload(s, one.layout.chips, s.T, one.sequences)


def _margin(s: Setup, one: Candidate) -> float:
    return headroom(_work(s, one).job, one.layout)


def _fits(s: Setup, one: Candidate, limit: float, surely: bool) -> bool:
    work = _work(s, one)
    if problem(work.job, one.layout):
        return False
    room = (1 - _margin(s, one)) * limit if surely else limit
    return all(chip <= room for chip, _ in stage_bytes(work, TEXTBOOK, one.layout))


def _leanest(one: Candidate) -> Candidate:
    return one._replace(layout=one.layout.choosing({**LEANEST, "microbatch": 1}))


def _first_that_fits(s: Setup, candidates: list[Candidate], surely: bool) -> Candidate | None:
    limit, queue = memory_limit(s), [(one, False) for one in candidates]
    # Weights in bf16 and Adam's moments are the least that any layout holds.
    if 10 * s.params > s.N * limit:
        return None
    heapify(queue)
    while queue:
        one, is_final = heappop(queue)
        if _fits(s, one if is_final else _leanest(one), limit, surely):
            if is_final:
                return one
            for variant in _variants(s, one):
                heappush(queue, (variant, True))
    return None


def _peak(s: Setup, one: Candidate) -> Memory:
    return peak_memory(_work(s, one), TEXTBOOK, one.layout).memory


def _search(s: Setup) -> Candidate | str:
    """Gives the reason where there is no layout, so that a page remembers that too."""
    chips, candidates = count(s.N), [one for whole in _meshes(s) for one in _with_sequences(s, whole)]
    if not candidates:
        return f"No layout of {chips} chips gives every rank an equal and useful share of this batch."
    if found := _first_that_fits(s, candidates, surely=True):
        return found
    if tight := _first_that_fits(s, candidates, surely=False):
        return (
            f"A chip would hold {size(_peak(s, tight).total)} of {size(memory_limit(s))} under"
            f" {in_words(tight.layout, tight.microbatches)}. But this count can be"
            f" {percent(_margin(s, tight))} too low, and no layout leaves that much free."
        )
    return f"No layout of ours fits on {chips} of these chips, at 18 bytes a parameter."


def best_layout(s: Setup) -> Candidate:
    ring.sequences(s)
    found = s.once(_search)
    if isinstance(found, str):
        raise NotApplicable(found)
    return found


def words(s: Setup) -> str:
    found = best_layout(s)
    return in_words(found.layout, found.microbatches)


def dp(s: Setup) -> float:
    return best_layout(s).layout.dp


def tp(s: Setup) -> float:
    return best_layout(s).layout.tp


def pp(s: Setup) -> float:
    return best_layout(s).layout.pp


def cp(s: Setup) -> float:
    return best_layout(s).layout.cp


def ep(s: Setup) -> float:
    return best_layout(s).layout.ep


def sequences(s: Setup) -> float:
    found = best_layout(s)
    ranks = looked_up("ranks", found.layout.dp, like=s.B)
    return ranks * looked_up("sequences a rank", found.sequences // found.layout.dp, like=s.B)


def memory(s: Setup) -> float:
    return in_parts(s, _peak(s, best_layout(s)))


def margin(s: Setup) -> float:
    return _margin(s, best_layout(s))


def ratio(s: Setup) -> float:
    return best_layout(s).price.ratio


def bubble(s: Setup) -> float:
    found = best_layout(s)
    stages, turns = looked_up("PP", found.layout.pp, s.B), looked_up("M", found.microbatches, s.B)
    return pipeline.bubble(s.but(PP=stages, microbatches=turns))
