"""The rate W that a group of chips gets, and the price α of a byte at that rate."""

from collections.abc import Callable

from shardwise.chapter.rooflines.setup import Setup
from shardwise.explorable.explaining.term import call, named, vanishing
from shardwise.parallel.fabric import link_bytes_per_s


def group_link(s: Setup, group: float) -> float:
    """W for a scheme that has the chips to itself, and on a torus the axes that the reader gave it."""
    return named("W", link_bytes_per_s(s.fabric, group, s.axes))


def alpha(s: Setup, link: float) -> float:
    return named("α", s.C / link)


def largest_group(s: Setup, limit_at: Callable[[float], float]) -> float:
    """The most chips that a scheme carries. Its limit depends on α, which depends on the group's size."""
    inside = limit_at(alpha(s, group_link(s, 1)))
    if inside <= s.domain:
        return inside
    across = limit_at(alpha(s, group_link(s, s.domain + 1)))
    return across if across >= s.domain else call(max, s.domain, across)


def unless_alone(degree: float, seconds: float) -> float:
    if degree > 1:
        return seconds
    return vanishing(seconds, degree, "that group sends nothing, so its traffic’s time is 0")
