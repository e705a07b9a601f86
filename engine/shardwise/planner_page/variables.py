"""The planner's variables, by the keys of a job that they stand for."""

from shardwise.job.job import ASSUMED_KEYS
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
FINETUNE_VARIABLES = {"method": "finetune", "rank": "lora_rank", "targets": "lora_targets"}
JOB_VARIABLES = (
    *FINETUNE_VARIABLES.values(),
    *PIN_VARIABLES.values(),
    *STATED_KEYS,
    *ASSUMED_KEYS,
    *MEASURED_VARIABLES.values(),
    "ignore",
    "mode",
)
# Each chip of the comparison, with its price.
OFFER_VARIABLES = (("hardware", "price_per_chip_hour"), *((f"hardware_{n}", f"price_{n}") for n in (2, 3, 4)))


def settings_of(choices: dict[str, object]) -> dict[str, str]:
    """Keys of a job or its layout, as variables with their text."""
    return {
        PIN_VARIABLES.get(key, key): ("on" if value else "off") if isinstance(value, bool) else spelt(value)
        for key, value in choices.items()
    }
