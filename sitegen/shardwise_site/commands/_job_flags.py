"""A job from the command line: a file, flags, or flags on top of a file."""

import argparse
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from shardwise.catalog.documents import read_document
from shardwise.catalog.load import load_model
from shardwise.catalog.numbers import read_number
from shardwise.errors import InputError, quoted
from shardwise.estimator.job import JOB_KEYS, Job, job_keys, load_job
from shardwise.parallel.layout import CHOICES, SWITCHES, Layout, known_keys

_JOB_HELP = {
    "model": ("NAME|PATH", "a preset, or a config.json"),
    "hardware": ("NAME", "a preset"),
    "chips": ("N", "how many chips"),
    "seq_len": ("N", "tokens in a sequence; 8k is 8,192"),
    "global_batch": ("N", "sequences in a step"),
    "tokens": ("N", "the run's token budget, such as 15T"),
    "price_per_chip_hour": ("PRICE", "in any currency"),
}
_PLAN_HELP = {
    "batch_tokens": ("N", "the batch in tokens, such as 4M, in place of --global-batch"),
    "days": ("N", "a deadline for --tokens; without --chips, it decides them"),
}
_BATCH_KEYS = {"global_batch", "batch_tokens"}
_LAYOUT_HELP = {
    "tp": "tensor-parallel degree",
    "pp": "pipeline stages",
    "dp": "data-parallel degree",
    "cp": "context-parallel degree",
    "ep": "expert-parallel degree, carved out of tp*dp*cp",
    "expert_tp": "tensor-parallel degree of the routed experts",
    "zero": "ZeRO stage, 0 to 3",
    "replicas": "plain copies that the dp ranks form",
    "microbatch": "sequences in a microbatch, for one data-parallel rank",
    "schedule": "pipeline schedule",
    "virtual_stages": "chunks on each stage of an interleaved pipeline",
    "recompute": "which activations the backward pass computes again",
    "precision": "of the matmuls",
    "grad_dtype": "in which gradients accumulate",
    "sequence_parallel": "split norms and residuals among the tp ranks",
    "flash_attention": "fused attention that stores no scores",
    "overlap": "run traffic beside compute",
}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def add_job_arguments(parser: argparse.ArgumentParser, *, planning: bool = False) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="a JSON or TOML job file; flags override it")
    job = parser.add_argument_group("job")
    for key, (metavar, meaning) in (_JOB_HELP | _PLAN_HELP if planning else _JOB_HELP).items():
        job.add_argument(_flag(key), metavar=metavar, help=meaning)
    job.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="FIGURE=VALUE",
        help="override a hardware figure: HBM=96e9",
    )
    layout = parser.add_argument_group("layout (a choice that is given is pinned)" if planning else "layout")
    for key, meaning in _LAYOUT_HELP.items():
        if key in SWITCHES:
            layout.add_argument(_flag(key), action=argparse.BooleanOptionalAction, help=meaning)
        else:
            layout.add_argument(_flag(key), metavar="|".join(CHOICES.get(key, "N")), help=meaning)


def _with_figures(hardware: object, settings: list[str]) -> dict[str, Any]:
    given = hardware if isinstance(hardware, dict) else {"base": hardware}
    spec = {key.lower(): value for key, value in given.items()}
    for setting in settings:
        figure, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set needs FIGURE=VALUE, not {quoted(setting)}")
        spec[figure.strip().lower()] = value
    return spec


def _typed(key: str, text: str) -> object:
    """A count of tokens may have a suffix on the command line. The job's reader judges all else."""
    if key not in ("seq_len", "tokens", "batch_tokens") or not re.fullmatch(r"[\d.]+ ?[a-zA-Z]+", text):
        return text
    try:
        return read_number(text, "length" if key == "seq_len" else "tokens")
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def job_mapping(args: argparse.Namespace, known: Collection[str] = JOB_KEYS) -> dict[str, Any]:
    """The file's keys with the flags laid over them, for a command that fills in more before loading."""
    flags = {key: value for key, value in vars(args).items() if value is not None}
    job = job_keys(read_document(args.job), known) if args.job is not None else {}
    if flags.keys() & _BATCH_KEYS:
        job = {key: value for key, value in job.items() if key not in _BATCH_KEYS}
    job |= {key: _typed(key, flags[key]) for key in _JOB_HELP | _PLAN_HELP if key in flags}
    job["layout"] = known_keys(job.get("layout", {}), "layout", Layout._fields)
    job["layout"] |= {key: flags[key] for key in Layout._fields if key in flags}
    if args.set and "hardware" in job:
        job["hardware"] = _with_figures(job["hardware"], args.set)
    if "model" in job:
        # A path in a file starts from that file, and one in a flag from the working folder.
        job["model"] = load_model(job["model"], None if "model" in flags else Path(args.job).parent)
    return job


def job_from_arguments(args: argparse.Namespace) -> Job:
    return load_job(job_mapping(args))
