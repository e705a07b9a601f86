"""A subject that has nothing to do with training. The page's worker imports this module."""

import math

from shardwise.explorable.figure import Drawn, Figure
from shardwise.explorable.quantity import Quantity
from shardwise.explorable.subject import Preset, Subject
from shardwise.explorable.variable import Variable, even_stops

_GRAVITY = {"earth": 9.81, "moon": 1.62}
_WORLDS = {"earth": "Earth", "moon": "Moon"}
_VARIABLES = (
    Variable("world", "world", "Where it swings.", "earth", choices=_WORLDS),
    Variable("g", "gravity", "The pull of gravity.", low=0.1, high=30, whole=False),
    Variable("L", "length", "The length of the cord.", 1, high=10, stops=even_stops(1, 10)),
)


def _period(givens):
    return 2 * math.pi * (givens.L / givens.g) ** 0.5


def _draw(canvas, givens):
    canvas.rect(20, 0, 2, 10 * givens.L, "panel")
    return Drawn(110, f"One swing takes {_period(givens):.2f} s.")


PENDULUM = Subject(
    name=f"{__name__}:PENDULUM",
    variables={variable.name: variable for variable in _VARIABLES},
    quantities={"period": Quantity("period", "seconds", "The time of one swing.", _period)},
    functions={"cos": math.cos},
    figures={"cord": Figure("cord", "The cord", _draw, ("L",))},
    presets={"world": Preset(("g",), lambda world, _: _GRAVITY[world], _WORLDS.get)},
)
