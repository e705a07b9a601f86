"""What the planner page asks, read from its variables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from shardwise.catalog.hardware import Hardware
from shardwise.catalog.hardware_presets import PLANNER_NAMES, book_hardware
from shardwise.catalog.hardware_spec import load_hardware
from shardwise.chapter.presets import Sizes, resized
from shardwise.chapter.variables import SUPPLIED_BY
from shardwise.explorable.state import State
from shardwise.inputs.documents import parse_document
from shardwise.job.calibration import Entry, read_calibration
from shardwise.job.finetune import METHODS
from shardwise.job.job import ASSUMED_KEYS, DATA_KEYS, Job
from shardwise.job.measurements import Measured, with_sizes
from shardwise.job.request import read_request
from shardwise.parallel.layout import TRANSFORMERS, TRANSFORMERS_KEYS, Layout, read_choice
from shardwise.planner.comparison import Offer
from shardwise.planner.estimate import Estimate
from shardwise.planner_page.variables import FINETUNE_VARIABLES, OFFER_VARIABLES, PIN_VARIABLES, STATED_KEYS

# The menus whose word for “not stated” is not “any”.
_UNSET_WORDS = {"software_date": "newest", "headroom": "error", "ignore": "none"}


class Budget(NamedTuple):
    """The whole run. It is kept out of the job, so that a new budget needs no new search."""

    tokens: float | None  # None where the job counts samples, or the length of the run is not known
    price_per_chip_hour: float | None

    def of(self, job: Job) -> Job:
        return replace(job, tokens=self.tokens, price_per_chip_hour=self.price_per_chip_hour)

    def spent_on(self, result: Estimate) -> Estimate:
        return replace(result, job=self.of(result.job))


class Question(NamedTuple):
    job: Job  # what the list ranks
    yours: Job | None  # the job with the reader's pins, if there are any
    unpinned: Job
    fine_tunes: bool
    batch_tokens: float | None  # as it was asked for, if it was given in tokens
    budget: Budget
    days: float
    pick: str
    export: str
    measured: Measured | None  # when the reader checks a run: what was measured of it, which may be nothing
    offers: tuple[Offer, ...]  # the job's own chip first
    offers_meet_deadline: bool

    @property
    def run(self) -> Job | None:
        """The run that is being checked, once the reader has said anything of it."""
        return None if self.measured is None else self.yours


def _given(state: State, name: str) -> Any:
    """None for a variable that is unset."""
    return None if state[name] in (0, "any", _UNSET_WORDS.get(name)) else state[name]


def _amount(state: State, name: str) -> float | None:
    return state.number(name) if state.number(name) > 0 else None


def _hardware(state: State) -> Hardware:
    """The variables hold the book's round figures. Only those that were changed replace the real ones."""
    book = book_hardware(str(state["hardware"]))
    changed = {name: state[name] for name in SUPPLIED_BY["hardware"] if state[name] != getattr(book, name)}
    return load_hardware({"base": state["hardware"], "name": state.preset_name("hardware"), **changed})


def _choices(state: State, variables: Mapping[str, str]) -> dict[str, Any]:
    """The layout's keys that these variables set."""
    given = {key: value for key, name in variables.items() if (value := _given(state, name))}
    return {key: read_choice(key, value, variables[key]) for key, value in given.items()}


def _assumptions(state: State) -> dict[str, Any]:
    values = _choices(state, {key: key for key in STATED_KEYS})
    # A control at its default leaves its key to the framework, unless a file has stated just that value.
    always = ("framework", *TRANSFORMERS_KEYS, *str(state["stated"]).split(","))
    return {k: value for k, value in values.items() if k in always or value != Layout._field_defaults[k]}


def checks_a_run(state: State) -> bool:
    return state["mode"] == "check"


def fine_tunes(state: State) -> bool:
    signs = state["finetune"] != "none", state["samples"], state["objective"] != "lm"
    return state["mode"] == "finetune" or state["framework"] == TRANSFORMERS or any(signs)


def has_run_length(state: State) -> bool:
    """The default for `tokens` is that of pre-training, and means nothing to a fine-tuning job."""
    is_stated = "tokens" in state.given or "tokens" in state.defaults
    return bool(state["samples"]) or is_stated or not fine_tunes(state)


def _measured(state: State) -> Measured:
    measured = Measured(
        step_time_s=_amount(state, "measured_step"),
        peak_memory_bytes=_amount(state, "measured_memory"),
        out_of_memory=state["outcome"] == "oom",
    )
    return with_sizes(measured, _given(state, "measured_failure"))


def _finetune(state: State) -> dict[str, Any] | None:
    given = {key: _given(state, name) or None for key, name in FINETUNE_VARIABLES.items()}
    return given if given["method"] in METHODS else None


@lru_cache(maxsize=4)
def calibration_of(setting: object) -> tuple[Entry, ...]:
    """Reads the value of the variable `calibration`."""
    if not isinstance(setting, str) or not setting.startswith("["):
        return ()
    return read_calibration(parse_document(f'{{"entries":{setting}}}', "calibration")["entries"])


def _offers(state: State, own: Hardware) -> Iterator[Offer]:
    for chip, price in OFFER_VARIABLES:
        if (key := _given(state, chip)) in PLANNER_NAMES:
            yield Offer(own if chip == "hardware" else load_hardware(key), _amount(state, price))


def _batch(state: State) -> dict[str, float]:
    if state["global_batch"]:
        return {"global_batch": int(state["global_batch"])}
    # A run that exists has the batch that it has, however badly it divides.
    sample_tokens = int(state["T"]) * (2 if state["objective"] == "dpo" else 1)
    samples, rest = divmod(int(state.number("B")), sample_tokens)
    return (
        {"global_batch": samples} if checks_a_run(state) and not rest else {"batch_tokens": state.number("B")}
    )


def _job_keys(state: State) -> dict[str, Any]:
    """The job's keys, as a job file would hold them."""
    return {
        "model": resized(str(state["model"]), Sizes(*(int(state[name]) for name in Sizes._fields))).model,
        "hardware": _hardware(state),
        "chips": int(state["chips"]),
        "seq_len": int(state["T"]),
        **_batch(state),
        "layout": _assumptions(state),
        "finetune": _finetune(state),
        "calibration": calibration_of(_given(state, "calibration")),
        **{key: _given(state, key) or None for key in (*ASSUMED_KEYS, *DATA_KEYS, "objective", "ignore")},
    }


def question_of(state: State) -> Question:
    unpinned = read_request(_job_keys(state)).job
    measured = _measured(state) if checks_a_run(state) else None
    pins = _choices(state, PIN_VARIABLES)
    yours = unpinned.pinned(**pins) if pins or any(measured or ()) else None
    counts_tokens = has_run_length(state) and not state["samples"]
    return Question(
        job=yours if yours and state["pins"] == "hold" and measured is None else unpinned,
        yours=yours,
        unpinned=unpinned,
        fine_tunes=fine_tunes(state),
        batch_tokens=None if state["global_batch"] else state.number("B"),
        budget=Budget(
            state.number("tokens") if counts_tokens else None, _amount(state, "price_per_chip_hour")
        ),
        days=state.number("days"),
        pick=str(state["pick"]),
        export=str(state["export"]),
        measured=measured,
        offers=tuple(_offers(state, unpinned.hardware)),
        offers_meet_deadline=state["compare_on"] == "deadline",
    )
