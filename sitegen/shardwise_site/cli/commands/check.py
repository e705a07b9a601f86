"""`shardwise check`: tries the claims of a folder of Markdown in many states."""

import argparse
from pathlib import Path

from shardwise.errors import InputError
from shardwise_site.paths import CHAPTER

_ODD_STATES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "content", nargs="?", type=Path, default=CHAPTER, metavar="CONTENT_DIR", help="default: the chapter"
    )


def run(args: argparse.Namespace) -> None:
    # Imported here so that the other commands do not wait for the Markdown and template libraries.
    from shardwise_site.hooks.claims.states import odd_states, preset_states
    from shardwise_site.hooks.claims.sweep import sweep
    from shardwise_site.output.builder import read_pages
    from shardwise_site.training import training_site

    held = false = 0
    for page in [page for page in read_pages(args.content, training_site) if page.claims]:
        for claim, tried, false_in, link in sweep(
            page, [[], *preset_states(page), *odd_states(page, _ODD_STATES)]
        ):
            if false_in:
                address = f"{page.source.name}.html#{link}"
                print(f"{claim.place}: {claim.source}")
                print(f"  is false in {false_in} of {tried} states, such as {address}")
            elif not tried:
                print(f"{claim.place}: {claim.source}\n  was never tried, since no state showed its sentence")
            false += bool(false_in)
            held += bool(tried and not false_in)
    if false:
        raise InputError(f"{false} of the claims failed, and {held} held")
    print(f"Claims that held in every state tried: {held}")
