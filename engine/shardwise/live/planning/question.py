"""What the planner page asks, read from its variables. content/planner.md declares those of its own."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import book_hardware
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.errors import InputError
from shardwise.estimator.job import ASSUMED_KEYS, MAX_BATCH, Job, read_assumptions
from shardwise.live.presets import Sizes, resized
from shardwise.live.state import State
from shardwise.live.variables import SUPPLIED_BY
from shardwise.parallel.layout import Layout, read_choice
from shardwise.planner.search.batch import workable_batch
from shardwise.planner.search.space import SEARCHED

_ASSUMED = ("precision", "grad_dtype", "sequence_parallel", "flash_attention", "overlap")
_OPTIONAL = ("framework", "block_scaling", "fp8_dispatch", "cuda_graphs")
PIN_VARIABLES = {key: f"pin_{key}" for key in SEARCHED}
# An author's copy of planner.md may lack any other variable, which then has its default.
NEEDED_VARIABLES = ("chips", "days", "pick", "pins", "export", *_ASSUMED)


class Question(NamedTuple):
    job: Job  # what the list ranks; it has no token budget, so that a new budget needs no new search
    yours: Job | None  # the job with the reader's pins, if there are any
    unpinned: Job
    batch_tokens: float
    tokens: float
    days: float
    pick: str
    export: str


def _hardware(state: State) -> Hardware:
    """The variables hold the book's round figures. Only those that were changed replace the real ones."""
    book = book_hardware(str(state["hardware"]))
    changed = {name: state[name] for name in SUPPLIED_BY["hardware"] if state[name] != getattr(book, name)}
    return load_hardware({"base": state["hardware"], "name": state.preset_name("hardware"), **changed})


def _choices(state: State, variables: Mapping[str, str]) -> dict[str, Any]:
    """The layout keys that these variables set. An author's own variable of the same name sets none."""
    found = {}
    for key, name in variables.items():
        if name in state.variables and state[name] not in (0, "any"):
            with suppress(InputError):
                found[key] = read_choice(key, state[name], name)
    return found


def _assumptions(state: State) -> dict[str, Any]:
    values = _choices(state, {key: key for key in (*_ASSUMED, *_OPTIONAL)})
    return {k: value for k, value in values.items() if k == "framework" or value != Layout._field_defaults[k]}


def _job_assumptions(state: State) -> dict[str, Any]:
    """A variable that is missing, or holds what no job takes, leaves its key at the default."""
    found: dict[str, Any] = {}
    for key in ASSUMED_KEYS:
        with suppress(InputError):
            found |= read_assumptions({key: state[key]} if key in state.variables else {})
    return found


def question_of(state: State) -> Question:
    chips, seq_len, batch_tokens = int(state["chips"]), int(state["T"]), state.number("B")
    unpinned = Job(
        model=resized(str(state["model"]), Sizes(*(int(state[name]) for name in Sizes._fields))).model,
        hardware=_hardware(state),
        chips=chips,
        seq_len=seq_len,
        global_batch=min(MAX_BATCH, workable_batch(batch_tokens, seq_len, chips)),
        layout=_assumptions(state),
        **_job_assumptions(state),
    )
    pins = _choices(state, PIN_VARIABLES)
    yours = unpinned.pinned(**pins) if pins else None
    return Question(
        job=yours if yours and state["pins"] == "hold" else unpinned,
        yours=yours,
        unpinned=unpinned,
        batch_tokens=batch_tokens,
        tokens=state.number("tokens"),
        days=state.number("days"),
        pick=str(state["pick"]),
        export=str(state["export"]),
    )
