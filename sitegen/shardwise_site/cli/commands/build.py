"""`shardwise build`: Markdown in, a live site out."""

import argparse
import sys
from pathlib import Path

from shardwise_site.paths import CHAPTER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "content", nargs="?", type=Path, default=CHAPTER, metavar="CONTENT_DIR", help="default: the chapter"
    )
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR", help="default: dist")
    parser.add_argument("--strict", action="store_true", help="let any warning stop the build")


def _warn(warning: str) -> None:
    print(f"warning: {warning}", file=sys.stderr)


def run(args: argparse.Namespace) -> None:
    # Imported here so that the other commands do not wait for the Markdown and template libraries.
    from shardwise_site.output.builder import build
    from shardwise_site.training import training_site

    for note in build(args.content, training_site, args.out, args.strict, _warn):
        print(f"note: {note}", file=sys.stderr)
    print(f"Built {args.out}")
