"""`shardwise import`: a job from the scripts, settings and logs of a run."""

import argparse
import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from shardwise.inputs.documents import plain_text
from shardwise.job.not_understood import no_verdict
from shardwise.planner.importing import Imported, Source
from shardwise_site.cli.commands._run_files import add_run_files, imported_run

HELP = "Read a job from a run's launch script, settings, log or config.json."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_files(parser)
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def _leaves(table: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if key == "nccl":
            yield from ((f"{path}{key}.{at}", rate) for at, rate in enumerate(value))
        elif isinstance(value, Mapping):
            yield from _leaves(value, f"{path}{key}.")
        else:
            yield path + key, value


def _spelt(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_spelt(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ",".join(map(_spelt, value)) or "none"
    return (
        str(value).lower()
        if isinstance(value, bool)
        else f"{value:,}"
        if isinstance(value, int)
        else str(value)
    )


def _origin(source: Source | None, *, one_file: bool) -> str:
    if not source or not source.line:
        return source.text if source else ""
    place = f"line {source.line}" if one_file else f"{source.file}:{source.line}"
    return f"{place}: {plain_text(source.text, 60)}"


def _print_list(title: str, items: list[str]) -> None:
    if items:
        print(f"\n{title}")
    for item in items:
        print(textwrap.fill(item, 110, initial_indent="  ", subsequent_indent="    "))


def _print(result: Imported) -> None:
    if result.not_understood:
        print(textwrap.fill(f"{no_verdict(result.not_understood)}.", 110, break_on_hyphens=False), end="\n\n")
    for name, kind in result.files:
        print(f"{name}: {kind}")
    print()
    job = {key: value for key, value in result.job.items() if key not in ("not_understood", "ignore")}
    for key, value in _leaves(job | {"measured": result.measured}):
        source = result.sources.get(key) or result.sources.get(".".join(key.split(".")[:2]))
        origin = _origin(source or result.sources.get(key.partition(".")[0]), one_file=len(result.files) == 1)
        print(f"  {key:<27} {_spelt(value):<16} {origin}".rstrip())
    _print_list(
        "Missing; give each with --set KEY=VALUE:", [", ".join(result.missing)] if result.missing else []
    )
    _print_list("Left out of the estimate, as you asked:", result.job.get("ignore", []))
    for key, names in result.choices.items():
        _print_list(f"To take another {key}, give --set {key}=NAME:", [", ".join(names)])
    _print_list("Notes:", result.notes)


def run(args: argparse.Namespace) -> None:
    result = imported_run(args)
    if args.json:
        print(json.dumps(result.to_dict(), indent=2, default=str))
    else:
        _print(result)
