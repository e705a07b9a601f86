"""Written by tools/fit_constants.py. Run that to change it."""

from shardwise.planner.constants import Constants

CONSTANTS = Constants()
TIME_ERROR = 0.25
TIME_ERROR_UNSEEN = 0.35
MEMORY_ERROR = 0.25
MEASURED_TRAITS: frozenset[str] = frozenset()
