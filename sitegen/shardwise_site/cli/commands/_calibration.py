"""`--calibration`: entries of a job's calibration, from the files of a run or of nccl-tests."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from shardwise.errors import InputError, quoted
from shardwise.inputs.documents import read_document
from shardwise.job.job import REQUIRED_KEYS
from shardwise.job.not_understood import no_verdict, setting_names
from shardwise_site.cli.commands._run_files import read_run
from shardwise_site.cli.commands._text import print_remarks


def _written_entries(name: str, ignore: list[str]) -> list[Any] | None:
    """Those of a file that has a `calibration`, or that `shardwise import --json` wrote."""
    document: dict[str, Any] = {}
    with suppress(InputError):
        document = read_document(name)
    if isinstance(document.get("calibration"), list):
        return list(document["calibration"])
    if "job" in document and isinstance(document.get("measured"), dict):
        job = document["job"]
        if ignore and isinstance(job, dict) and "not_understood" in job:
            job = job | {"ignore": [*setting_names(job.get("ignore", ()), "ignore"), *ignore]}
        return _entries(job, document["measured"])
    return None


def _entries(job: object, measured: Mapping[str, Any]) -> list[Any]:
    seen, tests = {key: value for key, value in measured.items() if key != "nccl"}, measured.get("nccl", [])
    runs = [{"job": job, "measured": seen}] if seen else []
    if not isinstance(tests, list) or not all(isinstance(test, dict) for test in tests):
        raise InputError("measured.nccl must be a list of objects")
    chip = job.get("hardware") if isinstance(job, dict) else None
    return runs + [{"nccl": test | ({"hardware": chip} if isinstance(chip, str) else {})} for test in tests]


def _imported_entries(names: list[str], job: Mapping[str, Any]) -> list[Any]:
    run, named = read_run(names, {"ignore": job.get("ignore", [])}), quoted(names[-1], 80)
    if run.measured.keys() == {"nccl"}:
        return _entries(run.job, run.measured)
    if run.not_understood:
        raise InputError(no_verdict(run.not_understood))
    lacking = {key.partition(".")[0] for key in run.missing}
    borrowed = {key: job[key] for key in REQUIRED_KEYS if key in lacking and key in job}
    run = run.filled(borrowed) if borrowed else run
    if run.missing:
        raise InputError(
            f"the run of {named} lacks {', '.join(run.missing)}; give its script too, or fill those in with "
            "`shardwise import --json` and give what that prints"
        )
    if borrowed:
        print_remarks([f"The run of {named} is taken to have the job’s {', '.join(borrowed)}."])
    return _entries(run.job, run.measured)


def calibration_entries(names: list[str], job: Mapping[str, Any]) -> list[Any]:
    """The entries for the files of one run. `job` supplies what they leave out."""
    written = (
        _written_entries(names[0], setting_names(job.get("ignore", ()), "ignore"))
        if len(names) == 1
        else None
    )
    entries = _imported_entries(names, job) if written is None else written
    if not entries:
        raise InputError(f"{quoted(names[-1], 80)} has no step time, peak of memory or bus bandwidth")
    return entries
