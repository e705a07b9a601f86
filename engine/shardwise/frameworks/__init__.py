"""The software that runs a layout, one folder each. A folder's `FRAMEWORK` says all that is known of it."""

from importlib import import_module

from shardwise.frameworks.common.framework import Framework
from shardwise.parallel.layout import GENERIC, KEYS

# Where plans tie, the earlier one wins.
REAL_FRAMEWORKS = tuple(key for key in KEYS["framework"].words if key != GENERIC)


def framework_named(key: str) -> Framework:
    """Each is loaded on first use."""
    framework: Framework = import_module(f"shardwise.frameworks.{key}").FRAMEWORK
    return framework
