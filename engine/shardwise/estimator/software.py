"""What the software's age costs. Hardware stays as it is, but kernels fuse and traffic hides better each year."""

from math import exp
from typing import NamedTuple

from shardwise.estimator.constants import Constants

# The dates of the measured runs. Software from outside this span is priced as at its nearer end.
OLDEST, NEWEST = "2021-04", "2026-08"
_EXPERTS_OLDEST = "2025-04"  # no older run of a mixture of experts was measured
# Before these dates, which are approximate, a layout that does not state the key does not get it.
ARRIVALS = {"dispatcher": "2025-06", "expert_overlap": "2025-09"}
_FLAT_PARAMETERS = "2022-01"


class Software(NamedTuple):
    """Multiples of what holds for the newest software."""

    attention: float  # the time of fused attention
    fusion: float  # the memory traffic of norms, gates, sums and casts
    experts: float  # the traffic and the launches that route tokens
    overlap: float  # the share of traffic that hides
    gathers_by_tensor: bool  # ZeRO-3 gathers each tensor on its own, and not a layer at once


def _years(month: str) -> float:
    return int(month[:4]) + int(month[5:]) / 12


def age_years(date: str | None, oldest: str = OLDEST) -> float:
    return _years(NEWEST) - _years(min(max(date or NEWEST, oldest), NEWEST))


def has_arrived(key: str, date: str | None) -> bool:
    return (date or NEWEST) >= ARRIVALS.get(key, "")


def software_of(date: str | None, constants: Constants) -> Software:
    age = age_years(date)
    return Software(
        attention=1 + constants.attention_ageing * age,
        fusion=1 + constants.fusion_ageing * age,
        experts=1 + constants.expert_ageing * age_years(date, _EXPERTS_OLDEST),
        overlap=exp(-constants.overlap_ageing * age),
        gathers_by_tensor=(date or NEWEST) < _FLAT_PARAMETERS,
    )
