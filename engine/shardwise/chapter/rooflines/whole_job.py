"""The mix as a job that could be launched, and the chapter's bound on its step.

Nothing here needs the estimator. `chapter/bridge/steps.py` goes on from this bound to the estimate.
"""

from math import gcd
from typing import NamedTuple

from shardwise.chapter.rooflines.limits import split_limits
from shardwise.chapter.rooflines.parallelism import ep, mixed
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import looked_up
from shardwise.explorable.quantity import NotApplicable
from shardwise.parallel.torus import divisors

# What the planner's page takes.
_MOST_CHIPS, _MOST_CP, _MOST_MICROBATCH, _MOST_SEQUENCES, _MOST_TOKENS = 2**21, 2**14, 2**16, 2**27, 1e11
_NEARLY_ONE = 0.75  # of a sequence: a rank with less shares one, and a rank with more gets a whole one
_ESCAPES = {ord(sign): f"%{ord(sign):02X}" for sign in '%&#+= "'}


class WholeJob(NamedTuple):
    """ZeRO-3 shards over dp·cp ranks, which are the chapter's DP."""

    tp: int
    cp: int
    dp: int
    ep: int
    expert_tp: int
    microbatch: int  # all of a rank's sequences, since the chapter gathers the weights for all at once

    @property
    def sequences(self) -> int:
        return self.dp * self.microbatch

    @property
    def choices(self) -> dict[str, int | str]:
        """The job's degrees and settings, by the keys of a layout."""
        return {**self._asdict(), "pp": 1, "zero": 3, "recompute": "none"}


@quantity("bridge.has_ep", "flag", "Whether the job spreads experts over EP chips, as it does when TP is 1.")
def has_ep(s: Setup) -> bool:
    return s.is_moe and s.TP == 1 and s.EP > 1


def _require_even_shares(s: Setup) -> None:
    tp = round(s.TP)
    for limit in split_limits(s.model):
        if not limit.allows(tp, 1):
            raise NotApplicable(
                f"TP is {tp:,}, which does not divide the model's {limit.number:,} {limit.things}."
            )
    if s.is_moe and s.F % tp:
        raise NotApplicable(f"TP is {tp:,}, which does not divide an expert's width of {s.F:,.0f}.")
    if has_ep(s) and (s.E_r % s.EP or s.DP % s.EP):
        raise NotApplicable(
            f"EP is {s.EP:,.0f}, but must divide both the {s.E_r:,.0f} routed experts and DP = {s.DP:,.0f}."
        )


def _ranks_to_a_sequence(s: Setup) -> int:
    sequences = float(s.B / s.T)
    if sequences < _NEARLY_ONE:
        raise NotApplicable(f"A batch of {s.B:,.0f} tokens holds no sequence of {s.T:,.0f}.")
    for cp in divisors(gcd(round(s.DP), round(s.T))):
        enough = sequences * cp >= _NEARLY_ONE * s.DP
        if enough and all(limit.allows(round(s.TP), cp) for limit in split_limits(s.model)):
            return cp
    raise NotApplicable(
        f"DP is {s.DP:,.0f}, but the batch has sequences for only {sequences:,.0f}, "
        "and no degree of context parallelism shares them out evenly."
    )


def require_planners_sizes(s: Setup, sequences: int, cp: int = 1, microbatch: int = 1) -> None:
    for size, most, things in (
        (s.N, _MOST_CHIPS, "chips"),
        (cp, _MOST_CP, "chips to a sequence"),
        (microbatch, _MOST_MICROBATCH, "sequences in a microbatch"),
        (sequences, _MOST_SEQUENCES, "sequences"),
        (sequences * s.T, _MOST_TOKENS, "tokens in a batch"),
    ):
        if size > most:
            raise NotApplicable(f"It has {size:,.0f} {things}, and the planner takes at most {most:,.0f}.")


def whole_job(s: Setup) -> WholeJob:
    """The mix on the same chips, with the batch rounded to whole sequences that the ranks share evenly."""
    _require_even_shares(s)
    tp, cp = round(s.TP), _ranks_to_a_sequence(s)
    dp = round(s.DP) // cp
    microbatch = max(1, round(s.B / (s.T * dp)))
    job = WholeJob(tp, cp, dp, round(s.EP) if has_ep(s) else 1, tp if s.is_moe else 1, microbatch)
    require_planners_sizes(s, job.sequences, cp, microbatch)
    return job


@quantity(
    "bridge.sequences", "count", "The batch as a whole number of sequences that the ranks share evenly."
)
def sequences(s: Setup) -> float:
    return looked_up("sequences", whole_job(s).sequences, like=s.B)


@quantity("bridge.cp", "number", "The data-parallel ranks that must share each sequence; 1 for none.")
def context_degree(s: Setup) -> float:
    return whole_job(s).cp


def layer_times(s: Setup) -> mixed.LayerTimes:
    if not has_ep(s):
        return mixed.layer_times(s)
    math = mixed.math_seconds(s)
    # On a torus, EP takes the axes that TP would have had.
    floor = ep.floor_tokens_per_chip(s.but(axes=s.M_DP))
    trip = ep.comms_seconds(s.but(axes=s.M_TP)) * s.EP / s.DP
    return mixed.LayerTimes(math, math * floor * s.DP / s.B, trip)


@quantity(
    "bridge.bound", "seconds", "A step of L two-matrix layers, in which each pass takes its slowest clock."
)
def bound_seconds(s: Setup) -> float:
    return s.L * layer_times(s).both_passes("t_EP" if has_ep(s) else "t_TP", like=s.B)


def job_fragment(s: Setup, sequences: int, more: dict[str, int | str]) -> str:
    """The part after # of the planner's address, for this model and these chips."""
    job = {"chips": round(s.N), "T": round(s.T), "B": sequences * round(s.T)}
    settings = {**dict(s.model_settings + s.hardware_settings), **job, **more}
    return "&".join(f"{name}={str(value).translate(_ESCAPES)}" for name, value in settings.items())


@quantity("bridge.link", "text", "The part after # of the address that opens this job in the planner.")
def planner_fragment(s: Setup) -> str:
    job = whole_job(s)
    pins = {f"pin_{key}": value for key, value in job.choices.items()}
    return job_fragment(s, job.sequences, {"mode": "check", "pick": "yours", "framework": "generic", **pins})
