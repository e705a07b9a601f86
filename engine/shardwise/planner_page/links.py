"""What the planner's links hold beyond the values that the reader has changed."""

from binascii import crc32
from functools import lru_cache

from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.presets import model_named, model_setting
from shardwise.explorable.scope import MAIN, Scope
from shardwise.explorable.state import State
from shardwise.explorable.units import exact
from shardwise.planner_page.question import has_run_length
from shardwise.planner_page.variables import MEASURED_VARIABLES, RUN_VARIABLES

_ALWAYS_STATED = ("mode", "model", "hardware", "chips", "T")


def whole_link(scope: Scope) -> dict[str, str]:
    """It states the job even where that is at a default, so a person can read the job from it."""
    state = scope.states[MAIN]
    stated = [*_ALWAYS_STATED, "global_batch" if state["global_batch"] else "B"]
    if has_run_length(state) and not state["samples"]:
        stated.append("tokens")
    return {scope.name_of(key): exact(state[key]) for key in stated} | scope.link()


def abroad(scope: Scope) -> list[tuple[str, str]]:
    """What a link to another page holds in addition, since the reader may change the job there.

    Other pages know no Hub id, so they get that model's shape.
    """
    state, added = scope.states[MAIN], {}
    model = str(state["model"])
    if "model" in state.given and model not in MODELS:
        added["model"] = _shape_setting(model)
    if any(name in state.given for name in MEASURED_VARIABLES.values()):
        added["measured_for"] = run_digest(state)
    if "price_per_chip_hour" in state.given:
        added["price_for"] = str(state["hardware"])
    return [(scope.name_of(key), text) for key, text in added.items()]


@lru_cache(maxsize=8)
def _shape_setting(model: str) -> str:
    return model_setting(model_named(model))


def run_digest(state: State) -> str:
    """Tells one run from another."""
    idle = "B" if state["global_batch"] else "global_batch"
    given = sorted(name for name in state.given if name in RUN_VARIABLES and name != idle)
    text = "&".join(f"{name}={exact(state[name])}" for name in given)
    return f"{crc32(text.encode(errors='replace')):08x}"
