"""A job from the command line: a file, flags, or flags on top of a file."""

import argparse
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from shardwise.catalog.load import load_model
from shardwise.errors import InputError, quoted
from shardwise.frameworks import REAL_FRAMEWORKS
from shardwise.inputs.documents import read_document
from shardwise.inputs.keys import known_keys
from shardwise.job.finetune import FINETUNE_KEYS, finetune_keys
from shardwise.job.job import JOB_KEYS
from shardwise.job.load import job_keys
from shardwise.job.not_understood import setting_names
from shardwise.job.request import ONE_JOB_KEYS, PLAN_KEYS
from shardwise.parallel.layout import KEYS, SWITCHES, Layout
from shardwise.planner.estimate import Estimate

_BATCH_KEYS = {"global_batch", "batch_tokens"}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def add_job_arguments(parser: argparse.ArgumentParser, *, planning: bool = False) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="a JSON or TOML job file; flags override it")
    add_job_flags(parser, planning=planning)


def add_job_flags(parser: argparse.ArgumentParser, *, planning: bool = False) -> None:
    job = parser.add_argument_group("job")
    for key, declared in (PLAN_KEYS if planning else ONE_JOB_KEYS).items():
        if declared.meaning:
            job.add_argument(_flag(key), metavar=declared.placeholder, help=declared.meaning)
    for key, (_, declared) in FINETUNE_KEYS.items():
        job.add_argument(_flag(key), metavar=declared.placeholder, help=declared.meaning)
    job.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="FIGURE=VALUE",
        help="override a hardware figure: HBM=96e9",
    )
    job.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="go on without a setting of the run that Shardwise does not understand",
    )
    job.add_argument(
        "--calibration",
        action="append",
        nargs="+",
        default=[],
        metavar="FILE",
        help="a measured run's files, or nccl-tests' output, to correct the estimate; repeat it for each",
    )
    layout = parser.add_argument_group("layout (a choice that is given is pinned)" if planning else "layout")
    for key, choice in KEYS.items():
        meaning = choice.meaning.replace("·", "*")
        if key in SWITCHES:
            layout.add_argument(_flag(key), action=argparse.BooleanOptionalAction, help=meaning)
        elif isinstance(Layout._field_defaults[key], tuple):
            among = f", among {', '.join(choice.words)}" if choice.words else ""
            layout.add_argument(_flag(key), metavar="A,B|none", help=f"{meaning}{among}")
        elif key not in JOB_KEYS:
            layout.add_argument(_flag(key), metavar="|".join(choice.words or "N"), help=meaning)


def add_exit_code(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exit-code", action="store_true", help="exit with 0 if the job is sure to fit, and else with 1"
    )


def exit_code(args: argparse.Namespace, result: Estimate | None) -> int:
    """`result` is None where there is no layout to judge."""
    return int(args.exit_code and not (result and result.fits and result.fits_is_sure))


def _with_figures(hardware: object, settings: list[str]) -> dict[str, Any]:
    given = hardware if isinstance(hardware, dict) else {"base": hardware}
    spec = {key.lower(): value for key, value in given.items()}
    for setting in settings:
        figure, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs FIGURE=VALUE, not {quoted(setting)}")
        spec[figure.strip().lower()] = value
    return spec


def exported_framework(args: argparse.Namespace) -> str | None:
    """`--export` with a framework's name implies that framework."""
    exported = (getattr(args, "export", None) or "").strip().lower()
    if exported not in REAL_FRAMEWORKS:
        return None
    if args.framework is not None and args.framework.strip().lower() != exported:
        raise InputError(
            f"--export {exported} plans for {exported}, but --framework is {quoted(args.framework)}"
        )
    return exported


def job_mapping(args: argparse.Namespace, known: Collection[str]) -> dict[str, Any]:
    """The file's keys with the flags laid over them, for a command that fills in more before loading."""
    if args.job is None:
        job = with_flags({}, args)
    else:
        job = with_flags(job_keys(read_document(args.job), known), args, Path(args.job).parent)
    if args.set and "hardware" not in job:
        raise InputError("--set changes a figure of the job’s own hardware, so it needs --hardware")
    return job


def with_flags(
    keys: Mapping[str, Any], args: argparse.Namespace, folder: Path | None = None
) -> dict[str, Any]:
    """A model's path among the keys starts from `folder`, and one in a flag from the working folder."""
    job, flags = dict(keys), {key: value for key, value in vars(args).items() if value is not None}
    if flags.get("global_batch", "")[-1:].lower() in ("k", "m", "b"):
        raise InputError("--global-batch is a whole number of sequences; for tokens, use --batch-tokens")
    if flags.keys() & _BATCH_KEYS:
        job = {key: value for key, value in job.items() if key not in _BATCH_KEYS}
    job |= {key: flags[key] for key, declared in PLAN_KEYS.items() if declared.meaning and key in flags}
    if finetune := {key: flags[flag] for flag, (key, _) in FINETUNE_KEYS.items() if flag in flags}:
        job["finetune"] = finetune_keys(job.get("finetune", {})) | finetune
    job["layout"] = known_keys(job.get("layout", {}), "layout", KEYS)
    job["layout"] |= {key: flags[key] for key in KEYS if key in flags}
    if exported := exported_framework(args):
        job["framework"] = job["layout"]["framework"] = exported
    if args.ignore:
        job["ignore"] = setting_names(job.get("ignore", ()), "ignore") + setting_names(
            args.ignore, "--ignore"
        )
    if args.set and "hardware" in job:
        job["hardware"] = _with_figures(job["hardware"], args.set)
    if "model" in job:
        job["model"] = load_model(job["model"], None if "model" in flags else folder)
    if args.calibration:
        # The readers of a run's files would add a quarter to every command's start.
        from shardwise_site.cli.commands._calibration import calibration_entries

        entries = [entry for names in args.calibration for entry in calibration_entries(names, job)]
        stated = job.get("calibration", [])
        job["calibration"] = [*stated, *entries] if isinstance(stated, list) else stated
    return job
