"""The subject of a page that has its author's module, or only its own declarations."""

import math
from functools import partial

from shardwise.explorable.own.expressions import compile_own, meaning_of
from shardwise.explorable.own.greek import with_greek_letter
from shardwise.explorable.own.module import LoadedModule
from shardwise.explorable.quantity import Quantity
from shardwise.explorable.subject import Notation, Subject
from shardwise.explorable.text import ANY_UNIT

NAME = "shardwise.explorable.own.page:OWN"
# Under another subject these would hide a mistake, as where e is typed for E.
_CONSTANTS = {
    "e": Quantity("e", "number", "The base of natural logarithms.", lambda _: math.e),
    "tau": Quantity("tau", "number", "A full turn in radians, 2π.", lambda _: math.tau),
}


class _OwnNotation(Notation):
    def symbol(self, name: str) -> str:
        return with_greek_letter(name.removeprefix("own "))


def _constant(module: LoadedModule, name: str) -> Quantity:
    value = module.constants[name].get("value")
    unit = "text" if isinstance(value, str) else ANY_UNIT if value is None else "number"
    return Quantity(name, unit, "", lambda _: module.value(["name", name]))


def own_subject(module: LoadedModule) -> Subject:
    return Subject(
        NAME,
        quantities=_CONSTANTS | {name: _constant(module, name) for name in module.constants},
        notation=_OwnNotation(),
        compile=partial(compile_own, module),
        meaning_of=partial(meaning_of, module),
    )


def no_module() -> LoadedModule:
    """A page with `subject: none` has a module with no names."""
    return LoadedModule({}, lambda recipe, name, seconds: {})
