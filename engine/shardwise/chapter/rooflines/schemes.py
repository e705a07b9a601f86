"""Every scheme as two clocks, listed in one place, and the table of all quantities."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.chapter.rooflines import (
    batch,
    checklist,
    estimated,
    fp8,
    memory,
    preset_figures,
    run,
    whole_job,
    words,
)
from shardwise.chapter.rooflines.parallelism import cp, dp, ep, fsdp, mixed, pipeline, pods, tp
from shardwise.chapter.rooflines.quantities import DEFINED, quantity
from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import named
from shardwise.explorable.quantity import at_least

# Importing a module defines its quantities.
__all__ = [
    "QUANTITIES",
    "SCHEMES",
    "VERDICTS",
    "Scheme",
    "batch",
    "checklist",
    "estimated",
    "fp8",
    "memory",
    "preset_figures",
    "run",
    "whole_job",
    "words",
]


class Scheme(NamedTuple):
    """The methods raise `NotApplicable` where the scheme has no meaning."""

    title: str
    math_seconds: Callable[[Setup], float]
    comms_seconds: Callable[[Setup], float]

    def ratio(self, s: Setup) -> float:
        return named("t_comms", self.comms_seconds(s)) / named("t_math", self.math_seconds(s))

    def compute_bound(self, s: Setup) -> bool:
        return at_least(self.math_seconds(s), self.comms_seconds(s))


SCHEMES: dict[str, Scheme] = {
    "dp": Scheme("Data parallelism", dp.math_seconds, dp.comms_seconds),
    "fsdp": Scheme("FSDP", fsdp.math_seconds, fsdp.comms_seconds),
    "tp": Scheme("Tensor parallelism", tp.math_seconds, tp.comms_seconds),
    "mixed": Scheme("FSDP + TP", mixed.math_seconds, mixed.comms_seconds),
    "ep": Scheme("Expert parallelism", ep.math_seconds, ep.comms_seconds),
    "pipeline": Scheme("Pipeline", pipeline.math_seconds, pipeline.comms_seconds),
    "cp": Scheme("Context parallelism", cp.math_seconds, cp.comms_seconds),
    "pods": Scheme("Scale-out", pods.math_seconds, pods.comms_seconds),
}

_ALONE = Scheme(
    "FSDP alone on all N chips",
    lambda s: fsdp.math_seconds(fsdp.over_all_chips(s)),
    lambda s: fsdp.comms_seconds(fsdp.over_all_chips(s)),
)
VERDICTS = {**SCHEMES, "alone": _ALONE}

for _name, _scheme in VERDICTS.items():
    quantity(f"{_name}.ratio", "times", "Communication time over compute time; up to 1 it hides.")(
        _scheme.ratio
    )
    quantity(f"{_name}.compute_bound", "flag", "Whether compute hides the traffic.")(_scheme.compute_bound)

QUANTITIES = DEFINED
