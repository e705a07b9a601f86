"""The same job on other numbers of chips: fewer but faster, the fewest that fit, enough for a deadline."""

from dataclasses import replace
from functools import partial
from math import gcd, inf, lcm, prod

from shardwise.catalog.parameters import total_params
from shardwise.estimator.memory.peak import allocated_bytes
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.batch import odd_part
from shardwise.job.job import Job
from shardwise.job.passes import ALL_WEIGHTS
from shardwise.job.request import MAX_PLAN_CHIPS
from shardwise.parallel.layout import GENERIC, Layout
from shardwise.parallel.mesh import cluster_problem
from shardwise.planner.estimate import Estimate, estimate_layout
from shardwise.planner.search.best_first import any_within, fill
from shardwise.planner.search.candidates import candidates, runs_anywhere
from shardwise.planner.search.lower_bounds.step import any_layout_s
from shardwise.planner.search.ranking.safety import safest_tie
from shardwise.planner.search.ranking.shortlist import Shortlist
from shardwise.planner.steps import Steps

_ROUND_FACTORS = (1, 3, 5, 7, 9, 15)  # times a power of two
_COUNTS_TRIED = 12
_LIKELY_DOUBLINGS = 3
_WORTH_IDLING = 0.99  # of the step on all the chips
_WORTH_DOUBLING = 0.75


def whole_estimate(work: Workload, layout: Layout) -> Estimate:
    """An estimate whose job states the whole layout, so that the job alone reproduces it."""
    return replace(estimate_layout(work, layout), job=replace(work.job, layout=layout._asdict()))


def best_on(job: Job, chips: int, ceiling_s: float = inf) -> Steps[Estimate | None]:
    work = Workload(replace(job, chips=chips))
    if any_layout_s(work) > ceiling_s:
        return None
    spaces = candidates(work).spaces
    shortlist = yield from fill(spaces, Shortlist(1, with_simplest=False, ceiling_s=ceiling_s))
    if not shortlist.layouts:
        return None
    best = whole_estimate(work, safest_tie(spaces, shortlist.ties))
    return best if best.step_time_s <= ceiling_s else None


def _doublings(job: Job, factor: int, least: float, most: float = inf) -> list[int]:
    """`factor` times the pinned degrees times each power of two, within bounds, where that cluster exists."""
    pins = job.layout
    mesh = prod(pins.get(axis, 1) for axis in ("tp", "pp", "dp", "cp"))
    unit = factor * lcm(mesh, pins.get("pp", 1) * pins.get("ep", 1) * pins.get("replicas", 1))
    counts = (unit << power for power in range(MAX_PLAN_CHIPS.bit_length()))
    within = (chips for chips in counts if least <= chips <= min(most, MAX_PLAN_CHIPS))
    return [chips for chips in within if not cluster_problem(job.hardware, chips)]


def _round_counts(job: Job, least: float, most: float) -> list[int]:
    """The counts worth trying, in rising order."""
    factors = {*_ROUND_FACTORS, odd_part(job.global_batch)}
    return sorted({chips for factor in factors for chips in _doublings(job, factor, least, most)})


def faster_on_fewer(job: Job, best: Estimate | None) -> Steps[Estimate | None]:
    """The best plan that leaves up to half the chips idle, if it beats `best`, which uses them all."""
    found, ceiling_s = None, _WORTH_IDLING * best.step_time_s if best else inf
    # Where there is a plan, only a count that divides the batch better is tried. The best of those go first.
    shares = partial(gcd, job.global_batch * MAX_PLAN_CHIPS)
    counts = _round_counts(job, job.chips / 2, job.chips - 1)
    for chips in sorted(counts, key=shares, reverse=True):
        if best and shares(chips) <= shares(job.chips):
            break
        if faster := (yield from best_on(job, chips, ceiling_s)):
            found, ceiling_s = faster, _WORTH_IDLING * faster.step_time_s
    return found


def state_bytes(job: Job) -> float:
    """Weights, gradients and optimizer state, held once and at the textbook's widths."""
    generic = framework_named(GENERIC)
    states = generic.states(job, Layout(grad_dtype=Layout(**job.layout).grad_dtype))
    work = Workload(job)
    if not work.frozen:
        return total_params(job.model) * sum(state.bytes_each for state in states)
    return sum(size for _, size in allocated_bytes(work, Layout(), work.even_stages(1)[0], states))


def _fewest_for_weights(job: Job) -> float:
    """On fewer chips, not even 16-bit weights and gradients would fit, or frozen weights alone."""
    each = sum(4 if one.trains == ALL_WEIGHTS else one.layer_bytes for one in job.passes if one.resident)
    return each * total_params(job.model) / job.hardware.HBM


def for_any_count(job: Job) -> Job:
    """Its framework is settled once for all numbers of chips, so that none of them falls back alone."""
    return runs_anywhere(job, _doublings(job, 1, 1)[:_COUNTS_TRIED])


def fewest_that_fit(
    job: Job, least: float, most: float = inf, batch_per_chip: int | None = None
) -> Steps[Estimate | None]:
    """The best plan on the smallest round count within bounds on which anything leaves the headroom."""

    def best(chips: int) -> Steps[Estimate | None]:
        batch = job.global_batch if batch_per_chip is None else batch_per_chip * chips
        return best_on(replace(job, global_batch=batch), chips)

    if job.layout.get("offload") == ():
        least = max(least, _fewest_for_weights(job))
    for enough in _doublings(job, 1, least, 2 * most):
        if found := (yield from best(enough)):
            for chips in _round_counts(job, max(least, enough / 2 + 1), min(most, enough - 1)):
                if fewer := (yield from best(chips)):
                    return fewer
            return found if enough <= most else None
    return None


def more_that_fit(job: Job) -> Steps[Estimate | None]:
    return fewest_that_fit(job, max(job.chips + 1, _fewest_for_weights(job)))


def without_offloading(job: Job) -> Job:
    """Unless the job asks for it. Nearly anything fits a card or two with it, and then crawls."""
    return job if "offload" in job.layout else job.pinned(offload=())


def fewest_needed(job: Job, most: float = inf, batch_per_chip: int | None = None) -> Steps[Estimate | None]:
    """For a job that names neither its chips nor a deadline."""
    return fewest_that_fit(without_offloading(for_any_count(job)), 1, most, batch_per_chip)


def _first_counts(job: Job, least: float) -> list[int]:
    """On powers of two, a batch of 500 would leave data parallelism just 4 ways."""
    odd = odd_part(job.global_batch)
    return _doublings(job, odd if max(_ROUND_FACTORS) < odd <= least else 1, least)


def _doubled_until(job: Job, step_s: float, least: float) -> Steps[Estimate | None]:
    """Doubles the chips until a step is that short. If it never is, the last doubling that was worth it."""
    best, misses = None, 0
    for chips in _first_counts(job, least):
        worth_s = inf if best is None else _WORTH_DOUBLING * best.step_time_s if misses == 0 else 0.0
        faster = yield from best_on(job, chips, max(step_s, worth_s))
        best, misses = (faster, 0) if faster else (best, misses + 1)
        if best and best.step_time_s <= step_s:
            break
    return best


def _first_in_time(job: Job, counts: list[int], step_s: float) -> Steps[Estimate | None]:
    for chips in counts:
        if in_time := (yield from best_on(job, chips, step_s)):
            return in_time
    return None


def fewest_in_time(job: Job, days: float) -> Steps[Estimate | None]:
    """The best plan on the smallest round count that ends the run in time, or else the fastest."""
    step_s = days * 86_400 * job.trained_tokens / (job.run_tokens or job.trained_tokens)
    least = max(_fewest_for_weights(job), any_layout_s(Workload(replace(job, chips=1))) / max(step_s, 1e-30))
    # An impossible deadline starts where the batch still gives each chip work, to find how near one can get.
    start = max(_fewest_for_weights(job), min(least, job.global_batch, MAX_PLAN_CHIPS / 2))
    # A search with a ceiling ends early where the chips are too few, so the likely counts are tried that way.
    # A power of two only says where to look, so its best layout is not needed unless all below it fail.
    for enough in _first_counts(job, least)[:_LIKELY_DOUBLINGS]:
        if (yield from any_within(candidates(Workload(replace(job, chips=enough))).spaces, step_s)):
            counts = [*_round_counts(job, max(least, enough / 2 + 1), enough - 1), enough]
            if in_time := (yield from _first_in_time(job, counts, step_s)):
                return in_time
    best = yield from _doubled_until(job, step_s, start)
    if best is None:
        return None
    most = best.job.chips - 1 if best.step_time_s <= step_s else 4 * best.job.chips
    counts = _round_counts(job, max(least, best.job.chips / 2 + 1), most)
    return (yield from _first_in_time(job, counts, step_s)) or best


def counts_around(job: Job, runs: bool) -> list[int]:
    """For a scaling curve: eight doublings, through the job's own count if that one `runs`."""
    least = max(job.chips / 8, _fewest_for_weights(job) / 2)
    counts = _doublings(replace(job, layout={}), odd_part(job.chips), least) if runs else []
    return (counts or _doublings(job, 1, least))[:8] or [MAX_PLAN_CHIPS]
