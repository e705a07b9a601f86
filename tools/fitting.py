"""The most probable constants, given their priors and some measured runs. fit_constants.py uses this."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from math import log

import numpy as np
from numpy.typing import NDArray

from shardwise.estimator.constants import STACK_CONSTANTS, Constants
from shardwise_site.training.measured.runs import Run

Array = NDArray[np.float64]

MOST_RUNS = 60  # of one source; more would only slow the fit
NOISE = 0.05  # how far two honest runs of one job differ, across frameworks and clusters
SOURCE_WORTH = 5  # a source counts as so many independent runs, or as its own if it has fewer
# One standard deviation of each prior, as a factor. For a share it applies to the odds, so it stays under 1.
SPREAD = {
    **dict.fromkeys(Constants._fields, 1.5),
    **dict.fromkeys(
        (
            "ampere_rate",
            "hopper_rate",
            "blackwell_rate",
            "small_tpu_rate",
            "large_tpu_rate",
            "quantized_rate",
        ),
        1.08,
    ),
    **dict.fromkeys(("attention_rate", "nvlink_rate", "scale_out_rate", "all_to_all_rate"), 1.1),
    "untuned_attention_tflops": 1.1,
    "hook_s": 1.25,
    "module_matmuls": 2.0,
}
SHARES = {
    "fused_experts",
    "rack_launches",
    "expert_overlap",
    "activation_overlap",
    "weight_overlap",
    "tpu_attention_rate",
    "tpu_grouped_rate",
}


PRIORS = Constants()
COMMON_CONSTANTS = tuple(name for name in Constants._fields if name not in STACK_CONSTANTS)


def constants_at(deviations: Array, names: Sequence[str], others: Constants) -> Constants:
    """Those that are named lie so many standard deviations from their priors."""
    values = {}
    for name, deviation in zip(names, deviations, strict=True):
        prior, factor = getattr(PRIORS, name), SPREAD[name] ** float(deviation)
        value = prior * factor / (1 - prior + prior * factor) if name in SHARES else prior * factor
        values[name] = float(f"{value:.5g}")
    return others._replace(**values)


def sample(runs: Sequence[Run]) -> list[Run]:
    """Of each source's timed runs, those that have a name and an even spread of the others."""
    timed = [run for run in runs if run.step_time_s]
    counts, seen, chosen = Counter(run.source for run in timed), Counter[object](), []
    for run in timed:
        before = seen[run.source] * MOST_RUNS // counts[run.source]
        seen[run.source] += 1
        if run.id or seen[run.source] * MOST_RUNS // counts[run.source] > before:
            chosen.append(run)
    return chosen


class RobustFit:
    """Gauss-Newton under a Huber loss, so that one odd run cannot drag the rest.

    The slopes are the costly part, so a fit that leaves some runs out uses those of the fit to them all.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        names: Sequence[str] = COMMON_CONSTANTS,
        others: Constants = PRIORS,
        rounds: int = 4,
    ) -> None:
        self.runs, self.point = runs, np.zeros(len(names))
        self._at = partial(constants_at, names=names, others=others)
        weights, nudge = self._weights(()), 0.05
        for _ in range(rounds):
            here = self._errors(self.point)
            nudged = [self._errors(self.point + nudge * axis) for axis in np.eye(len(names))]
            self._slopes = (np.column_stack(nudged) - here[:, None]) / nudge
            self.point = self._improved(self.point, weights)

    @property
    def constants(self) -> Constants:
        return self._at(self.point)

    def without(self, left_out: Collection[Run]) -> Constants:
        point, weights = self.point, self._weights(left_out)
        for _ in range(2):
            point = self._improved(point, weights)
        return self._at(point)

    def _weights(self, left_out: Collection[Run]) -> Array:
        counts = Counter(run.source for run in self.runs if run not in left_out)
        return np.array(
            [0 if run in left_out else min(1, SOURCE_WORTH / counts[run.source]) for run in self.runs]
        )

    def _errors(self, point: Array) -> Array:
        constants = self._at(point)
        return (
            np.array([log(run.estimated_s(constants) / (run.step_time_s or 0)) for run in self.runs]) / NOISE
        )

    def _improved(self, point: Array, weights: Array) -> Array:
        """The best point of the linear model, or one on the way there that is truly better."""

        def loss(at: Array, errors: Array) -> float:
            return float(2 * weights @ np.sqrt(1 + errors**2) + at @ at)

        errors, slopes, step = self._errors(point), self._slopes, np.zeros(len(point))
        for _ in range(20):
            pulls = slopes.T * weights / np.sqrt(1 + (errors + slopes @ step) ** 2)
            step = np.linalg.solve(pulls @ slopes + np.eye(len(point)), -(pulls @ errors + point))
        for trial in (point + step, point + step / 2, point + step / 4):
            if loss(trial, self._errors(trial)) < loss(point, errors):
                return trial
        return point
