"""Least squares for a few unknowns, each held toward zero."""

from collections.abc import Callable, Sequence
from math import log1p
from operator import mul

from shardwise.planner.search.steps import Steps

_ROUNDS = 6
_NUDGE = 0.02
_SETTLED = 0.02  # a smaller gain ends the fit
_TAILS = 4  # the degrees of freedom of Student's t, under which one stray measurement cannot drag the rest


def _solved(matrix: list[list[float]], right: list[float]) -> list[float]:
    """By Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for index in range(len(rows)):
        pivot = [cell / rows[index][index] for cell in rows[index]]
        rows = [[cell - row[index] * unit for cell, unit in zip(row, pivot, strict=True)] for row in rows]
        rows[index] = pivot
    return [row[-1] for row in rows]


def _misfit(unknowns: Sequence[float], errors: Sequence[float]) -> float:
    return sum(map(mul, unknowns, unknowns)) + sum((_TAILS + 1) * log1p(e * e / _TAILS) for e in errors)


def _step(unknowns: list[float], errors: list[float], slopes: list[list[float]], robust: bool) -> list[float]:
    """Of Gauss and Newton."""
    weights = [(_TAILS + 1) / (_TAILS + e * e) if robust else 1.0 for e in errors]
    weighted = [list(map(mul, weights, slope)) for slope in slopes]
    normal = [
        [sum(map(mul, row, slope)) + (i == j) for j, slope in enumerate(slopes)]
        for i, row in enumerate(weighted)
    ]
    return _solved(
        normal, [-sum(map(mul, row, errors)) - one for row, one in zip(weighted, unknowns, strict=True)]
    )


def fit(errors_at: Callable[[Sequence[float]], list[float]], count: int) -> Steps[list[float]]:
    """Both the unknowns and the errors are in units of their own likely spread."""
    unknowns = [0.0] * count
    errors = errors_at(unknowns)
    for done in range(_ROUNDS):
        slopes = []
        for index in range(count):
            nudged = errors_at([one + _NUDGE * (i == index) for i, one in enumerate(unknowns)])
            slopes.append([(new - old) / _NUDGE for new, old in zip(nudged, errors, strict=True)])
            yield
        # At the start every measurement may be far off, and none is a stray for that.
        step, before = _step(unknowns, errors, slopes, robust=done > 0), _misfit(unknowns, errors)
        for length in (1, 0.5, 0.25):
            tried = [one + length * change for one, change in zip(unknowns, step, strict=True)]
            if _misfit(tried, found := errors_at(tried)) < before:
                unknowns, errors = tried, found
                break
        if done and before - _misfit(unknowns, errors) < _SETTLED:
            break
    return unknowns
