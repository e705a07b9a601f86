"""`shardwise bounds`: the chapter's quantities for one state."""

import argparse
import json
import sys

from shardwise.catalog.approximations import doubt
from shardwise.chapter.bounds import quantities_of, scope_for
from shardwise.chapter.presets import model_named
from shardwise.chapter.rooflines.schemes import QUANTITIES, SCHEMES
from shardwise.errors import InputError, quoted
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.scope import MAIN, Scope
from shardwise.explorable.units import show
from shardwise.job.job import JOB_KEYS

_SHOWN_VARIABLES = ("B", "T", "DP", "TP", "PP", "EP", "CP", "microbatches")
_LIMITS = (
    *("fsdp.floor", "fsdp.max_chips", "tp.max_degree", "mixed.floor", "mixed.best_dp", "ep.floor"),
    *("pipeline.bubble", "cp.floor", "pods.floor", "memory.dp", "memory.fsdp", "run.step_time", "run.days"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"{JOB_KEYS['model'].meaning} (default: llama-3-70b)")
    parser.add_argument("--hardware", help=f"{JOB_KEYS['hardware'].meaning} (default: tpu-v5p)")
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="NAME=VALUE", help="a variable, as in B=4M"
    )
    parser.add_argument("--json", action="store_true", help="print every quantity as JSON")


def _entry(assignment: str) -> tuple[str, str]:
    name, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set needs NAME=VALUE, not {quoted(assignment)}")
    return name.strip(), text


def _columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _table(scope: Scope) -> str:
    values, state = quantities_of(scope), scope.states[MAIN]

    def shown(name: str) -> str:
        return show(values[name], QUANTITIES[name].unit)

    settings = [*_SHOWN_VARIABLES, *(("axes", "M_TP") if values["chip.tpu"] else ())]
    clocks = [["scheme", "compute", "network", "verdict"]]
    for key, scheme in SCHEMES.items():
        try:
            verdict = scope.subject.show(scope.value(f"{key}.compute_bound"), "verdict")
        except NotApplicable as reason:
            verdict = str(reason)
        clocks.append([scheme.title, shown(f"{key}.math_time"), shown(f"{key}.comms_time"), verdict])
    paragraphs = (
        f"{state.preset_name('model')} on {state.preset_name('hardware')}, {state['numbers']} numbers\n"
        + ", ".join(f"{name} {state.variables[name].show(state[name])}" for name in settings),
        _columns(clocks),
        _columns([[name, shown(name), QUANTITIES[name].meaning] for name in _LIMITS]),
    )
    return "\n\n".join(paragraphs).replace("\xa0", " ")


def run(args: argparse.Namespace) -> None:
    presets = [
        (name, getattr(args, name)) for name in ("model", "hardware") if getattr(args, name) is not None
    ]
    entries = [*presets, *map(_entry, args.set)]
    scope = scope_for(entries)
    model = model_named(str(scope.states[MAIN]["model"]))
    if not args.json:
        if model.not_understood:
            print(f"Warning: {doubt(model)}\n")
        print(_table(scope))
        return
    unread = {"not_understood": list(model.not_understood)} if model.not_understood else {}
    print(json.dumps({**unread, **quantities_of(scope)}, indent=2))
    for remark in scope.cautions(name for name, _ in entries):
        print(f"shardwise: {remark.text}", file=sys.stderr)
