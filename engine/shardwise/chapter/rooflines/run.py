"""How long training takes at an assumed MFU. MFU is a share of the spec peak, so `measured` leaves these."""

from shardwise.chapter.rooflines.parallelism import fsdp
from shardwise.chapter.rooflines.quantities import quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import named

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
