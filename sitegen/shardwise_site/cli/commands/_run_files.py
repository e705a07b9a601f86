"""A run's files on the command line, and the flags that say what they leave out."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.run_file import MAX_BYTES
from shardwise.job.job import REQUIRED_KEYS
from shardwise.planner.importing import Imported, import_files


def add_run_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="the files of one run; - is standard input")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a value that wins, such as layout.tp=4",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="go on without a setting that is not understood; leave out a flag's dashes",
    )
    for key in REQUIRED_KEYS:
        parser.add_argument(
            f"--{key.replace('_', '-')}", metavar="VALUE", help=f"the same as --set {key}=VALUE"
        )


def _content(name: str) -> bytes:
    if name == "-":
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    try:
        with Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{quoted(name, 80)} cannot be read: {error.strerror}") from None


def read_run(names: list[str], answers: Mapping[str, Any] | None = None) -> Imported:
    return import_files(((name, _content(name)) for name in names), answers)


def imported_run(args: argparse.Namespace) -> Imported:
    answers = {key: getattr(args, key) for key in REQUIRED_KEYS if getattr(args, key) is not None}
    for assignment in args.set:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {quoted(assignment)}")
        answers[key.strip()] = value
    return read_run(args.files, answers | {"ignore": args.ignore})
