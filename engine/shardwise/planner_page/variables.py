"""The planner's variables, by the keys of a job that they stand for."""

from shardwise.chapter.variables import SUPPLIED_BY
from shardwise.job.finetune import FINETUNE_KEYS
from shardwise.job.job import ASSUMED_KEYS, DATA_KEYS
from shardwise.parallel.layout import KEYS, spelt
from shardwise.planner.search.space import SEARCHED

PIN_VARIABLES = {key: f"pin_{key}" for key in SEARCHED}
# The layout's keys that no search chooses. Each has a variable of its own name, as the job's assumptions do.
STATED_KEYS = tuple(key for key in KEYS if key not in SEARCHED)
MEASURED_VARIABLES = {
    "step_time_s": "measured_step",
    "peak_memory_bytes": "measured_memory",
    "out_of_memory": "outcome",
    "failure_sizes": "measured_failure",
}
FINETUNE_VARIABLES = {key: name for name, (key, _) in FINETUNE_KEYS.items()}
_HOW_IT_RUNS = (
    *FINETUNE_VARIABLES.values(),
    *PIN_VARIABLES.values(),
    *STATED_KEYS,
    *ASSUMED_KEYS,
    *DATA_KEYS,
    "objective",
    "global_batch",
    "stated",
)
# A whole job that does not state one of these has it at its default.
JOB_VARIABLES = (*_HOW_IT_RUNS, *MEASURED_VARIABLES.values(), "ignore", "mode")
# Those that a run's step time and memory depend on.
RUN_VARIABLES = {
    *_HOW_IT_RUNS,
    *("model", "hardware", "chips", "T", "B"),
    *(name for supplied in SUPPLIED_BY.values() for name in supplied),
} - {"samples", "epochs", "headroom", "failures_per_chip_day", "checkpoint_s", "restart_s"}
OWN_SETTINGS = "settings"  # as an export: those of whichever framework the layout is for
# Each chip of the comparison, with its price.
OFFER_VARIABLES = (("hardware", "price_per_chip_hour"), *((f"hardware_{n}", f"price_{n}") for n in (2, 3, 4)))
# What the reader has said of the whole run, which outlasts a change of job.
BUDGET_VARIABLES = (
    "days",
    *(name for offer in OFFER_VARIABLES for name in offer if name != "hardware"),
    "compare_on",
)
# A measurement and a price come with what they are for, and end if that has changed.
OUTLASTING_A_JOB = (
    *("tokens", *BUDGET_VARIABLES, "price_for", "calibration"),
    *(*MEASURED_VARIABLES.values(), "measured_for"),
)


def settings_of(choices: dict[str, object]) -> dict[str, str]:
    """Keys of a job or its layout, as variables with their text."""
    return {
        PIN_VARIABLES.get(key, key): ("on" if value else "off") if isinstance(value, bool) else spelt(value)
        for key, value in choices.items()
    }
