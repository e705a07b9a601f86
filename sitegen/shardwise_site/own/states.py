"""Runs a page in the states that its controls offer, to learn which files its module opens only there."""

import json
from collections.abc import Iterator
from itertools import islice, product

from shardwise.explorable.session import Session
from shardwise.explorable.units import exact
from shardwise_site.hooks.settings import Settings
from shardwise_site.page import Page

_MOST_COMBINATIONS, _MOST_STOPS = 200, 100


def _states(page: Page) -> Iterator[Settings]:
    """Every choice of each menu, their combinations, and the stops of each number."""
    variables = {
        name: page.scope.variable(name) for name in dict.fromkeys([*page.controls, *page.reads.variables])
    }
    menus = [[(name, key) for key in one.choices] for name, one in variables.items() if one.choices]
    yield from ([setting] for menu in menus for setting in menu)
    for name, variable in variables.items():
        stops = (*variable.stops[:: len(variable.stops) // _MOST_STOPS + 1], *variable.stops[-1:])
        yield from ([(name, exact(stop))] for stop in stops)
    yield from map(list, islice(product(*menus), _MOST_COMBINATIONS))


def visit_states(page: Page) -> Iterator[None]:
    """Pauses after each state. A plot is tried at its marker alone, which is one call and not hundreds."""
    engine = json.loads(json.dumps(page.manifest()["engine"]))
    shown = [[source, "number"] for plot in page.plots.values() for source in plot.spec.sources]
    session = Session(page.scope.subject, {**engine, "values": [*engine["values"], *shown]})
    for settings in _states(page):
        session.update({"actions": [{"load": settings}]})
        yield
