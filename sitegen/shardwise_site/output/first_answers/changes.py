"""The changes that a reader is likely to make first, the likeliest first."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import combinations, product
from math import inf

from shardwise.explorable.session import control_view
from shardwise.explorable.units import exact
from shardwise_site.output.first_answers.opening import Opening
from shardwise_site.page import Page

Change = Sequence[Sequence[str]]  # names with their text

_BAR_REACH = 24  # stops on each side of the default
_BAR_DISCOUNT = 4  # a stop in the bar ranks with one that is this many times as far out in the opening
_PAIR_REACH = 50
_MOST_PAIRED = 8  # controls


def _distances(page: Page, name: str) -> dict[str, int]:
    """Each stop or choice of a control, and how many steps it is from the default."""
    variable = page.scope.variable(name)
    if variable.choices:
        return dict.fromkeys(variable.choices, 1)
    base = float(control_view(page.scope, name)["base"][0])
    stops = sorted({base, *(float(exact(stop)) for stop in variable.stops)})
    home = stops.index(base)
    return {exact(stop): abs(at - home) for at, stop in enumerate(stops)}


def single_changes(page: Page, opening: Opening, bar: Sequence[str]) -> list[Change]:
    """The opening before the bar, and the stops outward from each default."""
    ranked: list[tuple[int, Change]] = [(0, entries) for entries in opening.scenarios]
    for name in dict.fromkeys([*opening.controls, *bar]):
        weight = 1 if name in opening.controls else _BAR_DISCOUNT
        reach = inf if name in (*opening.controls, main_number(page, opening)) else _BAR_REACH
        ranked += [
            (weight * far, [[name, text]]) for text, far in _distances(page, name).items() if far <= reach
        ]
    return [change for _, change in sorted(ranked, key=lambda pair: pair[0])]


def main_number(page: Page, opening: Opening) -> str | None:
    """The number that a reader is most likely to drag: one that is pinned to the bar, or the first."""
    pinned = list(page.bar.pinned)
    names = (name for name in (*pinned, *opening.controls) if name in page.controls)
    return next((name for name in names if not page.scope.variable(name).choices), None)


def _paired(page: Page, pairs: Iterable[tuple[str, str]]) -> Iterator[Change]:
    """Every two settings of these controls that are not defaults, the nearest to the defaults first."""

    def others(name: str) -> list[tuple[int, list[str]]]:
        default = control_view(page.scope, name)["value"]
        settings = _distances(page, name).items()
        return [(far, [name, text]) for text, far in settings if text != default and far <= _PAIR_REACH]

    def ranked(first: str, second: str) -> list[tuple[int, Change]]:
        settings = product(others(first), others(second))
        return sorted((far + further, [one, other]) for (far, one), (further, other) in settings)

    return (change for _, change in merge(*(ranked(*pair) for pair in pairs)))


def paired_changes(
    page: Page, opening: Opening, controls: Sequence[str]
) -> tuple[Iterator[Change], Iterator[Change]]:
    """First a menu with the main number or with another menu. Then the other pairs of `controls`."""
    menus = [name for name in controls if page.scope.variable(name).choices]
    number = main_number(page, opening)
    likely = [*combinations(menus, 2), *((menu, number) for menu in menus if number)]
    numbers = [name for name in controls if name in opening.controls and name not in menus]
    rest = (pair for pair in combinations([*menus, *numbers][:_MOST_PAIRED], 2) if pair not in likely)
    return _paired(page, likely), _paired(page, rest)
