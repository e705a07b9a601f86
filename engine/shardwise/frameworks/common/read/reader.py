"""What a folder's `read` package provides, as its `READER`."""

from collections.abc import Callable
from typing import NamedTuple

from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.inputs.settings import Settings, Table


class LibraryReading(NamedTuple):
    """How software that a training program runs under is read, when that program's settings are given too.

    The first value that a key gets stands, so what is read `before` wins over the program's settings.
    """

    before: Callable[[Findings], None]
    after: Callable[[Findings], None]
    switch_setting: str  # the program's setting that switches the library on
    config_setting: str  # and the one that names its file


class StackReading(NamedTuple):
    """How the files of several tools are read as one run, where some of them name others."""

    title_of: Callable[[Table], str]  # the tool that a file's settings are for
    # From every file, with what `settings_in` found in it. It takes a library's config as its own.
    joined: Callable[[Findings, list[tuple[RunFile, Table]]], Settings]
    # For a file that is the stack's only by its company. It is told whether the stack has claimed another
    # file, and whether a library has.
    faint_settings_in: Callable[[RunFile, bool, bool], Table]


class Reader(NamedTuple):
    """It reads any settings that a user wrote for one piece of software."""

    title: str
    framework: str  # the one that prices such a run
    settings_in: Callable[[RunFile], Table]  # empty for a file that is not for this software
    read: Callable[[Findings], None]  # the job, from the settings of all the files
    library: LibraryReading | None = None  # None for a training program, of which a run has only one
    own_keys: tuple[str, ...] = ()  # the keys of a job that only this software has settings for
    stack: StackReading | None = None
