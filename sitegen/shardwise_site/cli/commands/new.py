"""`shardwise new`: a folder with an example page, and a workflow that publishes it."""

import argparse
import os
import shlex
from pathlib import Path

from shardwise.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="made if need be; no file in it is replaced"
    )
    example = parser.add_mutually_exclusive_group()
    example.add_argument("--training", action="store_true", help="start from a page about a training run")
    example.add_argument(
        "--workflow-only", action="store_true", help="leave out the example, for a folder that has its pages"
    )


def run(args: argparse.Namespace) -> None:
    # Imported here so that the other commands do not wait for the Markdown libraries.
    from shardwise_site.cli import starter
    from shardwise_site.markdown.sources import MARKDOWN, content_files

    folder: Path = args.folder
    files = {} if args.workflow_only else starter.example_files("training" if args.training else "pendulum")
    pages = [path for path in content_files(folder) if path.suffix.lower() in MARKDOWN] if files else []
    # A new repository often has a README already.
    if others := [path for path in pages if path.stem.lower() != "readme"]:
        raise InputError(f"{others[0]} is already there; name a new folder, or add --workflow-only")
    # The example would publish a module of that name which is already there.
    if taken := [folder / name for name in files if os.path.lexists(folder / name)]:
        raise InputError(f"{taken[0]} is already there; name a new folder, or add --workflow-only")
    files |= starter.publishing_files(folder)
    written = starter.write_missing(files, folder)
    for name in files:
        print(f"Wrote {folder / name}" if name in written else f"Kept your {folder / name}")
    for readme in pages:
        print(f"{readme} will be part of the first page, as every Markdown file is unless it names another.")
    print(f"\nPreview it with: shardwise serve {shlex.quote(str(folder))}")
    print("To publish it, push the folder to a GitHub repository whose Pages source is GitHub Actions.")
