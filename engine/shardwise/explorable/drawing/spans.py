"""Where sampled curves stay under a limit, for shading a chart."""

from collections.abc import Sequence
from itertools import pairwise
from math import log


def spans_under(xs: Sequence[float], curves: Sequence[Sequence[float]], limit: float) -> list[list[float]]:
    """The stretches of x over which no curve passes `limit`. Each is a power law between its samples."""
    spans: list[list[float]] = []
    for at, (left, right) in enumerate(pairwise(xs)):
        start, end = left, right
        for curve in curves:
            before, after = curve[at], curve[at + 1]
            if before > limit and after > limit:
                end = 0
            elif before > limit or after > limit:
                share = log(limit / before) / log(after / before) if before and after else float(not after)
                crossing = left * (right / left) ** share
                start, end = (max(start, crossing), end) if before > limit else (start, min(end, crossing))
        if start < end and spans and spans[-1][1] == start:
            spans[-1][1] = end
        elif start < end:
            spans.append([start, end])
    return spans
