"""From an unsharded model to one that fits, one remedy at a time, on the same DP × TP × PP chips."""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from shardwise.chapter.estimated.jobs import LEANEST, cheap_modules, hardware_of, memory_limit, peak, workload
from shardwise.chapter.rooflines.parallelism import pipeline
from shardwise.chapter.rooflines.setup import Setup
from shardwise.estimator.memory.peak import Memory
from shardwise.estimator.validity import most_stages
from shardwise.parallel.layout import Layout
from shardwise.parallel.torus import divisors


class AppliedRemedy(NamedTuple):
    key: str  # a choice of the variable `remedy`
    layout: Layout
    memory: Memory


def _held(s: Setup, layout: Layout) -> Memory:
    """A microbatch is one sequence, and there are enough of them to fill the pipeline."""
    return peak(s, layout, s.T, microbatches=layout.pp)


def _cut(s: Setup, layout: Layout, tp: int, pp: int) -> Layout:
    """The chips that TP and the pipeline take come from data parallelism."""
    return layout._replace(tp=tp, expert_tp=tp if s.is_moe else 1, pp=pp, dp=layout.chips // (tp * pp))


def _tps(s: Setup, layout: Layout) -> list[int]:
    spare = layout.dp * layout.tp // layout.ep
    return [tp for tp in s.tp_degrees if spare % tp == 0 and (not s.is_moe or s.F % tp == 0)]


def _eps(s: Setup, layout: Layout) -> tuple[int, ...]:
    return tuple(divisors(gcd(layout.dp, round(s.E_r)))) if s.is_moe else (1,)


def _pps(s: Setup, layout: Layout) -> list[int]:
    counts = pipeline.stage_counts(s, layout.dp * layout.pp // layout.ep)
    return [pp for pp in counts if pp <= most_stages(s.model)]


def _as_asked(s: Setup, zero1: Layout) -> Iterator[tuple[str, Layout]]:
    """Each degree is the widest, up to the reader's, that divides what it must."""
    sliced = _cut(s, zero1, max(tp for tp in _tps(s, zero1) if tp <= s.TP), 1)
    staged = _cut(s, sliced, sliced.tp, max(pp for pp in _pps(s, sliced) if pp <= s.PP))
    ep = max(ep for ep in _eps(s, staged) if ep <= s.EP)
    yield "tp", sliced
    yield "experts", sliced._replace(ep=ep)
    yield "pipeline", staged._replace(ep=ep)


def _wider(s: Setup, layout: Layout) -> Iterator[Layout]:
    """Each way to shard one notch further."""
    yield from [layout._replace(ep=ep) for ep in _eps(s, layout) if ep > layout.ep][:1]
    yield from [_cut(s, layout, layout.tp, pp) for pp in _pps(s, layout) if pp > layout.pp][:1]
    yield from [_cut(s, layout, tp, layout.pp) for tp in _tps(s, layout) if layout.tp < tp <= s.domain][:1]


def _until_it_fits(s: Setup, last: AppliedRemedy, limit: float) -> AppliedRemedy:
    step = last._replace(key="wider")
    while step.memory.total > limit:
        tried = [AppliedRemedy("wider", layout, _held(s, layout)) for layout in _wider(s, step.layout)]
        if not tried:
            break
        step = min(tried, key=lambda one: one.memory.total)
    if step.memory.total > limit:
        # With no pipeline, ZeRO-3 shards the gradients as well, which on few chips holds least of all.
        sharded = _cut(s, step.layout, step.layout.tp, 1)._replace(zero=3)
        options = (last._replace(key="wider"), step, AppliedRemedy("wider", sharded, _held(s, sharded)))
        return min(options, key=lambda one: one.memory.total)
    return step


def steps(s: Setup) -> list[AppliedRemedy]:
    """A remedy that does not apply leaves the layout as the step before had it."""
    whole, limit = Layout(dp=round(s.N * s.PP), zero=0), memory_limit(s)
    zero1 = whole._replace(zero=1) if whole.dp > 1 else whole
    layouts = {"none": whole, "zero": zero1, **dict(_as_asked(s, zero1))}
    eight_bits = {"precision": "fp8"} if hardware_of(s).C_fp8 else {}
    modules = cheap_modules(workload(s, whole.chips, s.T, whole.dp).job)
    lean = layouts["pipeline"]._replace(recompute="selective", recompute_modules=modules)
    if _held(s, lean.choosing(eight_bits)).total > limit:
        lean = layouts["pipeline"].choosing(LEANEST)
    layouts |= {"recompute": lean, "fp8": lean.choosing(eight_bits)}
    taken = [AppliedRemedy(key, layout, _held(s, layout)) for key, layout in layouts.items()]
    return [*taken, _until_it_fits(s, taken[-1], limit)]
