"""Least squares for a few unknowns, each held toward zero."""

from collections.abc import Callable, Sequence
from math import log1p
from operator import mul

from shardwise.planner.steps import Steps

_ROUNDS = 6
_NUDGE = 0.02
_SETTLED = 0.02  # a smaller gain ends the fit
# Errors and unknowns both follow Student's t with these degrees of freedom. Its long tails keep one stray
# measurement from dragging the rest, and let one term be far off where that explains everything.
_TAILS = 4
_GOOD_ENOUGH = 3.0  # a misfit under which no other start is tried

Errors = Callable[[Sequence[float]], list[float]]


def _solved(matrix: list[list[float]], right: list[float]) -> list[float]:
    """Solves by Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for index in range(len(rows)):
        pivot = [cell / rows[index][index] for cell in rows[index]]
        rows = [[cell - row[index] * unit for cell, unit in zip(row, pivot, strict=True)] for row in rows]
        rows[index] = pivot
    return [row[-1] for row in rows]


def _misfit(unknowns: Sequence[float], errors: Sequence[float]) -> float:
    return sum((_TAILS + 1) * log1p(one * one / _TAILS) for one in (*unknowns, *errors))


def _weight(one: float) -> float:
    return (_TAILS + 1) / (_TAILS + one * one)


def _step(unknowns: list[float], errors: list[float], slopes: list[list[float]], robust: bool) -> list[float]:
    """One Gauss-Newton step, with each error and unknown weighted as Student's t says."""
    weights = [_weight(error if robust else 0.0) for error in errors]
    normal, right = [], []
    for index, (unknown, slope) in enumerate(zip(unknowns, slopes, strict=True)):
        weighted, held = list(map(mul, weights, slope)), _weight(unknown)
        normal.append([sum(map(mul, weighted, other)) for other in slopes])
        normal[index][index] += held
        right.append(-sum(map(mul, weighted, errors)) - held * unknown)
    return _solved(normal, right)


def _descended(errors_at: Errors, unknowns: list[float]) -> Steps[tuple[float, list[float]]]:
    errors = errors_at(unknowns)
    for done in range(_ROUNDS):
        slopes = []
        for index in range(len(unknowns)):
            nudged = errors_at([one + _NUDGE if i == index else one for i, one in enumerate(unknowns)])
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
    return _misfit(unknowns, errors), unknowns


def fit(errors_at: Errors, starts: Sequence[list[float]]) -> Steps[list[float]]:
    """Both the unknowns and the errors are in units of their own likely spread."""
    found = []
    for start in starts:
        found.append((yield from _descended(errors_at, start)))
        if min(found)[0] < _GOOD_ENOUGH:
            break
    return min(found)[1]
