"""The corrections that measured steps and peaks of memory call for."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import exp, log
from typing import Any, NamedTuple

from shardwise.estimator.memory.peak import peak_bytes
from shardwise.estimator.time.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.job.corrections import Corrections
from shardwise.job.job import Job
from shardwise.parallel.layout import Layout
from shardwise.planner.calibration.least_squares import fit
from shardwise.planner.steps import Steps


class CorrectionPrior(NamedTuple):
    words: str
    spread: float  # how far clusters differ in it, as a logarithm. These are judgements
    in_slowness: int  # 1 if it grows when a whole cluster is slower, -1 if it shrinks, and else 0


TIME_TERMS = {
    "kernel_rate": CorrectionPrior("the rate of matmuls and attention", 0.05, -1),
    "attention_rate": CorrectionPrior("the rate of attention alone", 0.12, 0),
    "memory_traffic": CorrectionPrior("the memory traffic of norms, gates and the like", 0.15, 1),
    "launch_time": CorrectionPrior("the host’s time to launch a kernel", 0.2, 1),
    "step_overhead": CorrectionPrior("the fixed overhead of a step", 0.4, 1),
    "fast_link": CorrectionPrior("the rate of the fast link", 0.2, -1),
    "scale_out": CorrectionPrior("the rate of the scale-out network", 0.4, -1),
    "latency": CorrectionPrior("the latency of collectives", 0.25, 1),
    "overlap": CorrectionPrior("the share of traffic that compute hides", 0.15, 0),
}
_SLOWNESS_SPREAD = 0.1  # of all those terms together
_TESTED_SPREAD = 0.1  # of a link's rate in a run, once nccl-tests has measured it
_TIME_NOISE, _MEMORY_NOISE = 0.05, 0.015  # what no correction explains
_ACTIVATIONS_SPREAD = 0.15
_EXTRA_SPREAD = 0.03  # of the chip's memory
_SLOW_LINK = -4.0  # spreads
_LARGEST_POWER = 3.0  # a trial step of the fit can land far out


class Seen(NamedTuple):
    """One figure of one run."""

    number: int  # of its entry in `calibration`
    job: Job
    layout: Layout
    value: float
    least_bytes: float = 0.0  # of a peak: what its calibrated estimate must come to at least

    def _work(self, corrections: Corrections) -> Workload:
        return Workload(replace(self.job, corrections=corrections))

    def estimated_s(self, corrections: Corrections) -> float:
        return step_time(self._work(corrections), framework_named(self.layout.framework), self.layout).total

    def estimated_bytes(self, corrections: Corrections) -> float:
        return peak_bytes(self._work(corrections), framework_named(self.layout.framework), self.layout)[0]


def _factor(power: float) -> float:
    return exp(max(-_LARGEST_POWER, min(_LARGEST_POWER, power)))


def with_steps(start: Corrections, steps: Sequence[Seen], tested: Collection[str]) -> Steps[Corrections]:
    def corrected(unknowns: Sequence[float]) -> Corrections:
        slowness, *own = unknowns
        factors: dict[str, Any] = {}
        for (name, term), unknown in zip(TIME_TERMS.items(), own, strict=True):
            power = term.spread * unknown + term.in_slowness * _SLOWNESS_SPREAD * slowness
            factors[name] = getattr(start, name) * _factor(
                _TESTED_SPREAD * unknown if name in tested else power
            )
        return start._replace(**factors)

    def errors(unknowns: Sequence[float]) -> list[float]:
        tried = corrected(unknowns)
        return [log(step.estimated_s(tried) / step.value) / _TIME_NOISE for step in steps]

    # Hidden traffic has no slope at the defaults, so the fit also starts from each link being slow.
    starts = [
        [0.0, *(_SLOW_LINK if name == link else 0.0 for name in TIME_TERMS)]
        for link in (None, "scale_out", "fast_link")
    ]
    return corrected((yield from fit(errors, starts)))


def with_peaks(start: Corrections, peaks: Sequence[Seen]) -> Steps[Corrections]:
    """A peak never lowers the estimate.

    A low one may be of another rank, of a first step or of short sequences, and believing it would make
    other layouts look sure to fit.
    """

    def corrected(unknowns: Sequence[float]) -> Corrections:
        activations, extra = unknowns
        extra_bytes = max(0.0, extra) * _EXTRA_SPREAD * peaks[0].job.hardware.HBM
        more_activations = _factor(_ACTIVATIONS_SPREAD * max(0.0, activations))
        return start._replace(activations=more_activations, extra_bytes=extra_bytes)

    def errors(unknowns: Sequence[float]) -> list[float]:
        tried = corrected(unknowns)
        return [log(peak.estimated_bytes(tried) / peak.value) / _MEMORY_NOISE for peak in peaks]

    return corrected((yield from fit(errors, [[0.0, 0.0]])))


def covering(found: Corrections, peaks: Sequence[Seen]) -> Corrections:
    """A fit gives little weight to a stray, but a plan must hold beside the worst that was seen."""
    short = max(peak.least_bytes - peak.estimated_bytes(found) for peak in peaks)
    return found._replace(extra_bytes=found.extra_bytes + max(0.0, short))
