"""Marks a reader's attempt at one of the problems, and finds each problem's par by the same rules."""

from collections.abc import Iterator
from typing import NamedTuple

from shardwise.chapter.estimated.fit import in_parts, recomputed
from shardwise.chapter.estimated.jobs import LEANEST, memory_limit, mesh, peak, workload
from shardwise.chapter.estimated.pricing import Price, in_words, price_of, ring_ratio, traffic_of
from shardwise.chapter.rooflines.parallelism import cp, ep, mixed, pipeline
from shardwise.chapter.rooflines.setup import Setup
from shardwise.estimator.memory.peak import Memory
from shardwise.estimator.validity import problem
from shardwise.explorable.explaining.term import call, looked_up
from shardwise.explorable.quantity import NotApplicable, at_least, round_up
from shardwise.notation import count, size
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors


def _with_tp(s: Setup) -> Layout:
    if s.N % s.guess or s.guess not in s.tp_degrees:
        raise NotApplicable(f"TP must divide both the {count(s.N)} chips and the {s.model.heads} heads.")
    return mesh(s, s.N / s.guess, s.guess).choosing(LEANEST)


def tp_ratio(s: Setup) -> float:
    return max(traffic_of(s, _with_tp(s)))


def tp_memory(s: Setup) -> float:
    layout = _with_tp(s)
    return in_parts(s, peak(s, layout, s.B / layout.dp))


def best_tp(s: Setup) -> float:
    tried = (s.but(guess=tp) for tp in s.tp_degrees if s.N % tp == 0)
    hiding = sorted((one for one in tried if at_least(1, tp_ratio(one))), key=tp_ratio)
    for one in hiding:
        if tp_memory(one) <= memory_limit(s):
            return one.guess
    if hiding:
        raise NotApplicable("With the batch in one piece, no split of these chips both hides and fits.")
    raise NotApplicable("No TP that divides the chips and the heads is compute-bound.")


def best_tp_ratio(s: Setup) -> float:
    return tp_ratio(s.but(guess=best_tp(s)))


def least_width(s: Setup) -> float:
    width = ep.min_expert_width(s)
    if not ep.divides_experts(s):
        raise NotApplicable(f"EP is {s.EP:,.0f}, which does not divide the {s.E_r:,.0f} routed experts.")
    return call(max, 1, call(round_up, width))


def _ring(s: Setup) -> int:
    if round(s.guess) not in cp.degrees(s):
        raise NotApplicable(
            f"CP must divide both the {count(s.N)} chips and a sequence, and leave a number of rings"
            f" that divides the batch’s sequences, which number {count(cp.sequences(s))}."
        )
    return round(s.guess)


def cp_ratio(s: Setup) -> float:
    return ring_ratio(s, _ring(s))


def cp_memory(s: Setup) -> float:
    """A ring takes its sequences one at a time, and FSDP shards the weights over all the chips."""
    return in_parts(s, peak(s, mesh(s, s.N).choosing(LEANEST), s.T / _ring(s)))


def least_cp(s: Setup) -> float:
    cp.degree_needed(s)
    for degree in cp.degrees(s):
        if cp_memory(s.but(guess=degree)) <= memory_limit(s):
            return degree
    raise NotApplicable("The model and its share of a sequence do not fit on these chips, whatever the CP.")


def least_cp_ratio(s: Setup) -> float:
    return ring_ratio(s, round(least_cp(s)))


def hidden_cp(s: Setup) -> float:
    """A wider ring only gives each chip less to hide it behind."""
    if not at_least(1, least_cp_ratio(s)):
        raise NotApplicable("Even the narrowest ring that exists and fits does not hide its traffic.")
    return least_cp(s)


def least_batch(s: Setup) -> float:
    batch = round_up(s.N * mixed.fsdp_alone_floor(s)) if s.N > 1 else 1
    if recomputed(s.but(B=batch)) > memory_limit(s):
        raise NotApplicable("At a batch that hides FSDP’s traffic, the model does not fit on these chips.")
    return batch


def stage_memory(s: Setup) -> float:
    """With the pipeline full, which is when 1F1B holds the most."""
    if not pipeline.is_nearly_even(s, s.PP):
        raise NotApplicable(f"{s.PP:,.0f} stages cannot share {s.L:,.0f} layers nearly evenly.")
    held = peak(s, mesh(s, s.DP, pp=s.PP).choosing({**LEANEST, "zero": 1}), s.T, round(s.PP))
    if held.total > memory_limit(s):
        raise NotApplicable(f"A stage would hold {size(held.total)}, which does not fit.")
    return in_parts(s, held)


class _Marked(NamedTuple):
    seconds: float
    layout: Layout
    price: Price
    microbatches: int


def _objection(s: Setup, layout: Layout) -> str | None:
    sequences = round(cp.sequences(s))
    if sequences % layout.dp:
        return f"DP must divide the batch’s sequences, which number {count(sequences)}."
    if layout.tp not in s.tp_degrees:
        return f"TP must divide the model’s {s.model.heads} heads."
    if layout.pp not in pipeline.stage_counts(s, layout.chips):
        return f"{layout.pp:,} stages cannot share {s.L:,.0f} layers nearly evenly."
    if problem(workload(s, layout.chips, s.T, sequences).job, layout):
        return "The planner cannot run this model with those degrees."
    return None


def _marked(s: Setup, layout: Layout) -> _Marked:
    sequences = round(cp.sequences(s))
    whole, microbatches = s.but(B=sequences * s.T), sequences // layout.dp
    price = price_of(whole, layout, traffic_of(whole, layout), microbatches)
    busy_s = float(6 * s.active_params * whole.B / (layout.chips * s.C))
    return _Marked(busy_s * price.slowdown, layout, price, microbatches)


def _as_set(s: Setup) -> _Marked:
    layout = mesh(s, s.DP, s.TP, s.PP)
    if objection := _objection(s, layout):
        raise NotApplicable(objection)
    return _marked(s, layout)


def _peak(s: Setup, one: _Marked) -> Memory:
    return peak(s, one.layout, s.T, one.microbatches)


def ratio(s: Setup) -> float:
    return _as_set(s).price.ratio


def memory(s: Setup) -> float:
    return in_parts(s, _peak(s, _as_set(s)))


def step(s: Setup) -> float:
    marked = _as_set(s)
    slowdown = marked.price.slowdown
    return looked_up("t_math", marked.seconds / slowdown, s.B) * looked_up("slowdown", slowdown, s.B)


def _within_the_budget(s: Setup) -> Iterator[Layout]:
    most = round(s.guess)
    for dp in divisors(round(cp.sequences(s))):
        for tp in s.tp_degrees:
            stages = range(1, min(most // (dp * tp), round(s.L)) + 1)
            yield from (mesh(s, dp, tp, pp) for pp in stages if pipeline.is_nearly_even(s, pp))


def _search(s: Setup) -> _Marked | None:
    marked = (_marked(s, layout) for layout in _within_the_budget(s))
    hiding = (one for one in marked if at_least(1, one.price.ratio))
    limit = memory_limit(s)
    return next(
        (one for one in sorted(hiding) if not _objection(s, one.layout) and _peak(s, one).total <= limit),
        None,
    )


def _best(s: Setup) -> _Marked:
    if found := s.once(_search):
        return found
    raise NotApplicable(f"On up to {count(s.guess)} chips, no such layout both hides its traffic and fits.")


def best_step(s: Setup) -> float:
    return _best(s).seconds


def best_words(s: Setup) -> str:
    best = _best(s)
    return in_words(best.layout, best.microbatches)
