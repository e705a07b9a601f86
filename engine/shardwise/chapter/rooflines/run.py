"""How long training takes at an assumed MFU. MFU is a share of the spec peak, so `measured` leaves these."""

from shardwise.chapter.rooflines.parallelism import fsdp, mixed
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, named

_DAY_S = 86_400


@quantity("run.flops", "flops", "The whole run: six FLOPs for each active parameter and token.")
def flops(s: Setup) -> float:
    return 6 * s.active_params * s.tokens


@quantity("run.step_time", "seconds", "One step on N chips at the assumed MFU.")
def step_seconds(s: Setup) -> float:
    return 6 * s.active_params * s.B / (s.N * s.C_peak * s.MFU)


def _days_on(s: Setup, chips: float) -> float:
    return flops(s) / (chips * s.C_peak * s.MFU * _DAY_S)


@quantity("run.days", "days", "The whole run on N chips at the assumed MFU.")
def days(s: Setup) -> float:
    return _days_on(s, s.N)


@quantity("run.chip_years", "count", "The years that the run would take on one chip at the assumed MFU.")
def years_on_one_chip(s: Setup) -> float:
    return flops(s) / (s.C_peak * s.MFU * _DAY_S * 365.25)


@quantity("fsdp.days", "days", "The whole run on the most chips that FSDP keeps compute-bound.")
def fsdp_days(s: Setup) -> float:
    return _days_on(s, named("N_max", fsdp.max_chips(s)))


@quantity("alone.days", "days", "The whole run under FSDP alone on N chips, with its waits for the network.")
def days_under_fsdp(s: Setup) -> float:
    alone = fsdp.over_all_chips(s)
    ratio = named("t_comms", fsdp.comms_seconds(alone)) / named("t_math", fsdp.math_seconds(alone))
    return named("days", days(s)) * call(max, 1, ratio)


@quantity("mixed.days", "days", "The whole run under FSDP and TP together, with its waits for the network.")
def days_with_waiting(s: Setup) -> float:
    """Where one of the two has a degree of 1, the other takes every axis of a torus."""
    if s.TP == 1:
        return days_under_fsdp(s)
    times = mixed.layer_times(s.but(M_TP=s.torus_axes) if s.DP == 1 and s.is_torus else s)
    layer = named("t_layer", times.both_passes(like=s.B))
    return named("days", days(s)) * layer / (3 * named("t_math", times.math))
