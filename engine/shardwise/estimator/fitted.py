"""What tools/fit_constants.py found, which it keeps in fitted.json."""

import json
from pathlib import Path

from shardwise.estimator.constants import Constants

FITTED_FILE = Path(__file__).with_name("fitted.json")
_FITTED = json.loads(FITTED_FILE.read_bytes())

CONSTANTS = Constants(
    **{name: value for name, value in _FITTED["constants"].items() if name in Constants._fields}
)
# 90th percentiles of the error with a whole source left out, for each kind of job; see planner/trust.py.
TIME_ERRORS: dict[str, float] = _FITTED["time_errors"]
# How far real peaks lie above the estimate, for each kind of run; see planner/memory_uncertainty.py.
MEMORY_ERRORS: dict[str, float] = _FITTED["memory_errors"]
MEASURED_FAMILIES = frozenset[str](_FITTED["measured_families"])
MEASURED_TRAITS = frozenset[str](_FITTED["measured_traits"])
