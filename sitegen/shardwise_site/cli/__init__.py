"""The `shardwise` command. Bad input makes it exit with 2, after a line that names the cause."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from shardwise.errors import InputError, quoted
from shardwise_site.cli import commands

BAD_INPUT = 2
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser(first_word: str) -> argparse.ArgumentParser:
    """It loads only the command that is named, since loading them all takes half a second."""
    parser = _Parser(prog="shardwise", description="Rooflines, estimates and plans for Transformer training.")
    names = [found.name for found in pkgutil.iter_modules(commands.__path__) if found.name[0] != "_"]
    if first_word in names:
        names = [first_word]
    else:
        version = import_module("importlib.metadata").version("shardwise")
        parser.add_argument("--version", action="version", version=f"shardwise {version}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        command = import_module(f"{commands.__name__}.{name}")
        subparser = subcommands.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def _drop_output() -> None:
    """Keeps Python from trying to write it again as it exits."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    # A narrow console encoding should cost a glyph, not the answer.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    status: int | None = None
    try:
        words = sys.argv[1:] if argv is None else argv
        args = _parser(words[0] if words else "").parse_args(words)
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
