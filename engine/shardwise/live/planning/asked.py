"""What the planner page asks, read from its variables. content/planner.md declares those of its own."""

from dataclasses import replace
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.estimator.job import MAX_BATCH, Job
from shardwise.live.presets import Sizes, resized
from shardwise.live.state import State
from shardwise.live.variables import SUPPLIED_BY
from shardwise.parallel.layout import SWITCHES, Layout
from shardwise.planner.search.advice import SEARCHED
from shardwise.planner.search.batch import workable_batch

_ASSUMED = ("precision", "grad_dtype", *SWITCHES)
PIN_VARIABLES = {key: f"pin_{key}" for key in SEARCHED}
OWN_VARIABLES = ("chips", "days", "pick", "pins", "export", *_ASSUMED, *PIN_VARIABLES.values())


class Asked(NamedTuple):
    job: Job  # what the list ranks; it has no token budget, so that a new budget needs no new search
    yours: Job | None  # the job with the reader's pins, if there are any
    unpinned: Job
    batch_tokens: float
    tokens: float
    days: float
    pick: str
    export: str


def _hardware(state: State) -> Hardware:
    base = load_hardware(state["hardware"])
    changed = {name: state[name] for name in SUPPLIED_BY["hardware"] if state[name] != getattr(base, name)}
    return load_hardware({"base": state["hardware"], "name": state.preset_name("hardware"), **changed})


def _assumptions(state: State) -> dict[str, Any]:
    values = {key: state[key] == "on" if key in SWITCHES else state[key] for key in _ASSUMED}
    return {key: value for key, value in values.items() if value != Layout._field_defaults[key]}


def _pins(state: State) -> dict[str, Any]:
    values = {key: state[name] for key, name in PIN_VARIABLES.items() if state[name] not in (0, "any")}
    return {key: value if key in ("schedule", "recompute") else int(value) for key, value in values.items()}


def asked_of(state: State) -> Asked:
    chips, seq_len, batch_tokens = int(state["chips"]), int(state["T"]), state.number("B")
    unpinned = Job(
        model=resized(str(state["model"]), Sizes(*(int(state[name]) for name in Sizes._fields))).model,
        hardware=_hardware(state),
        chips=chips,
        seq_len=seq_len,
        global_batch=min(MAX_BATCH, workable_batch(batch_tokens, seq_len, chips)),
        layout=_assumptions(state),
    )
    pins = _pins(state)
    yours = replace(unpinned, layout={**unpinned.layout, **pins}) if pins else None
    return Asked(
        job=yours if yours and state["pins"] == "hold" else unpinned,
        yours=yours,
        unpinned=unpinned,
        batch_tokens=batch_tokens,
        tokens=state.number("tokens"),
        days=state.number("days"),
        pick=str(state["pick"]),
        export=str(state["export"]),
    )
