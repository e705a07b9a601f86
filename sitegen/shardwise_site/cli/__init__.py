"""The `shardwise` command. Bad input makes it exit with 2, after a line that names the cause."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from shardwise.errors import InputError, quoted
from shardwise_site.cli import commands

BAD_INPUT = 2
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, since that takes as long as starting Python."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(f"shardwise {import_module('importlib.metadata').version('shardwise')}")
        parser.exit()


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """It loads only the command that is named, since loading them all takes half a second."""
    parser = _Parser(prog="shardwise", description="Rooflines, estimates and plans for Transformer training.")
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version"
    )
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    named = next((word for word in words if word in commands.SUMMARIES), None)
    for name, summary in commands.SUMMARIES.items():
        subparser = subcommands.add_parser(name, help=summary, description=summary)
        if name == named:
            command = import_module(f"{commands.__name__}.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    return parser


def _drop_output() -> None:
    """Keeps Python from trying to write it again as it exits."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _collect_less_garbage() -> None:
    """A command makes many objects and few cycles. Looking for those took a tenth of its time."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv`, the process is the command's own."""
    if argv is None:
        _collect_less_garbage()
    # A narrow console encoding should cost a glyph, not the answer.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    status: int | None = None
    try:
        words = sys.argv[1:] if argv is None else argv
        args = _parser(words).parse_args(words)
        status = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"shardwise: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _drop_output()  # the reader (`head`, say) has left
    except OSError as error:
        place = quoted(error.filename, 200) if error.filename else "the output"
        print(f"shardwise: cannot use {place}: {error.strerror or error}", file=sys.stderr)
        if not error.filename:
            _drop_output()
        return BAD_INPUT
    return status or 0
