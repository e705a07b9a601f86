"""The software that runs a layout, one folder each.

A folder's `FRAMEWORK` says how it runs a job, and the `READER` of its `read` package reads its users' files.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from shardwise.frameworks.common.framework import Framework
from shardwise.parallel.layout import GENERIC, KEYS, TRANSFORMERS

if TYPE_CHECKING:
    from shardwise.frameworks.common.read.reader import Reader

# Where plans tie, the earlier one wins.
REAL_FRAMEWORKS = tuple(key for key in KEYS["framework"].words if key != GENERIC)
# Those among which a plan for pre-training chooses.
PRETRAINING_FRAMEWORKS = tuple(key for key in REAL_FRAMEWORKS if key != TRANSFORMERS)
# These folders have a reader, and no framework to plan for.
_ONLY_READ = ("deepspeed",)


@cache
def framework_named(key: str) -> Framework:
    """Each is loaded on first use."""
    framework: Framework = import_module(f"shardwise.frameworks.{key}").FRAMEWORK
    return framework


@cache
def readers() -> tuple["Reader", ...]:
    """A search needs none of them, so they are loaded on first use too."""
    packages = (f"shardwise.frameworks.{key}.read" for key in (*REAL_FRAMEWORKS, *_ONLY_READ))
    return tuple(import_module(package).READER for package in packages if find_spec(package))


def own_keys() -> list[str]:
    """The keys of a job that only one piece of software has settings for."""
    return [key for reader in readers() for key in reader.own_keys]
