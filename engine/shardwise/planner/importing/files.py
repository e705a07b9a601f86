"""What each of a user's files is, and what it holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from shardwise.errors import InputError, quoted
from shardwise.frameworks import readers
from shardwise.frameworks.common.read.cluster import HARDWARE, launch_of
from shardwise.frameworks.common.read.evidence import BY_HAND
from shardwise.frameworks.common.read.out_of_memory import Failure, out_of_memory, ran_out_elsewhere
from shardwise.frameworks.common.read.reader import Reader
from shardwise.frameworks.common.read.run_file import MAX_SCRIPT, SCRIPT, RunFile, run_file_of, text_of
from shardwise.inputs.settings import Source, Table, shown
from shardwise.inputs.shell.script import Script
from shardwise.job.job import JOB_KEYS
from shardwise.planner.importing.nccl import nccl_rates
from shardwise.planner.importing.other_software import is_of_other_software, refuse_other_software
from shardwise.planner.importing.unknown_program import program_settings

JOB, CONFIG = "job file", "model config"
_PART = "part of a script"
_MOST_FILES = 50
_MODEL_KEYS = ("model_type", "hidden_size", "n_embd", "d_model", "hidden")
_SAVED_MODEL_KEYS = ("architectures", "num_hidden_layers", "text_config")  # no trainer's settings have these
_OF_A_RUN = re.compile("model_parallel_size|zero_optimization|micro_batch_size|per_device_train_batch_size")


@dataclass
class RecognisedFile:
    run_file: RunFile
    kind: str = ""
    settings: dict[Reader, Table] = field(default_factory=dict)  # for each reader that claims it
    launch: Table = field(default_factory=dict)
    nccl: list[tuple[dict[str, Any], Source]] = field(default_factory=list)
    failure: Failure | None = None  # where the chip's memory ran out
    program: Table | None = None  # what it gives to a training program that no reader claims

    @property
    def has_trainer(self) -> bool:
        """Whether it holds the settings of a training program that is known."""
        return any(not reader.library for reader in self.settings)

    @property
    def has_library(self) -> bool:
        return any(reader.library for reader in self.settings)


def _known_kinds() -> str:
    *trainers, last = (reader.title for reader in readers() if not reader.library)
    configs = "".join(f"a {reader.title} config, " for reader in readers() if reader.library)
    return (
        f"a launch script, settings or log of {', '.join(trainers)} or {last}, {configs}"
        "the output of nccl-tests, a config.json or a job file"
    )


def _claims(run_file: RunFile, candidates: Iterable[Reader]) -> dict[Reader, Table]:
    return {reader: table for reader in candidates if (table := reader.settings_in(run_file))}


def _trainer_file(run_file: RunFile) -> RecognisedFile:
    """A log of one framework may echo a stray word of another's, so the one with most to say wins."""
    claims = _claims(run_file, (reader for reader in readers() if not reader.library and not reader.stack))
    if not claims:
        return RecognisedFile(run_file)
    reader = max(claims, key=lambda reader: len(claims[reader]))
    return _claimed(run_file, reader, claims[reader])


def _claimed(run_file: RunFile, reader: Reader, settings: Table) -> RecognisedFile:
    title = reader.stack.title_of(settings) if reader.stack else reader.title
    form = "settings" if run_file.table else "recipe" if run_file.module else run_file.form
    is_output = run_file.table and any(setting.logged for setting in settings.values())
    return RecognisedFile(
        run_file, f"{title} {'results' if is_output and reader.stack else form}", {reader: settings}
    )


def _stack_file(run_file: RunFile) -> RecognisedFile | None:
    """A stack's tools borrow words of models' configs and of Megatron-LM, so it is asked first."""
    claims = _claims(run_file, (reader for reader in readers() if reader.stack))
    return next((_claimed(run_file, reader, settings) for reader, settings in claims.items()), None)


def _add_faint_claims(files: list[RecognisedFile], reader: Reader) -> None:
    """Unless another training program's file is given."""
    assert reader.stack
    others = [file for file in files if reader not in file.settings]
    is_beside = (len(others) < len(files), any(file.has_library for file in files))
    for file in () if any(file.has_trainer for file in others) else others:
        is_open = file.kind not in (JOB, CONFIG, _PART)
        if is_open and (settings := reader.stack.faint_settings_in(file.run_file, *is_beside)):
            file.settings[reader], file.program = settings, None
            file.kind = file.kind or _claimed(file.run_file, reader, settings).kind


def _recognised(run_file: RunFile) -> RecognisedFile:
    content = run_file.content
    if any(key in content for key in _SAVED_MODEL_KEYS):
        return RecognisedFile(run_file, CONFIG)
    refuse_other_software(run_file)
    if any(key in content for key in _MODEL_KEYS) and not any(map(_OF_A_RUN.search, content)):
        return RecognisedFile(run_file, CONFIG)
    if run_file.is_log and is_of_other_software(run_file):
        # The command that it echoes would be read with defaults that are not its own.
        run_file.script = Script([], {}, [], {})
    file = _stack_file(run_file) or _trainer_file(run_file)
    if not file.kind and sum(key in content for key in JOB_KEYS) > len(content) / 2:
        return RecognisedFile(run_file, JOB)
    file.program = None if file.kind or run_file.is_log else program_settings(run_file)
    file.settings |= _claims(run_file, (reader for reader in readers() if reader.library))
    file.launch = launch_of(run_file)
    file.nccl = list(nccl_rates(run_file))
    if file.nccl and not file.has_trainer:
        # The test's ranks need not be the job's.
        file.launch = {name: one for name, one in file.launch.items() if name == HARDWARE}
    for rate, _ in file.nccl if HARDWARE in file.launch else ():
        rate["hardware"] = file.launch[HARDWARE].value
    file.failure = out_of_memory(run_file.text) if run_file.is_log else None
    is_elsewhere = run_file.is_log and not file.failure and ran_out_elsewhere(run_file.text)
    if is_elsewhere:
        run_file.notes.append(
            "It ran out of the host’s memory or a kernel’s, not of the chip’s. Shardwise cannot explain that."
        )
    others = {
        "nccl-tests output": file.nccl,
        **{f"{reader.title} settings": table for reader, table in file.settings.items()},
        "log of a run that ran out of memory": file.failure or is_elsewhere,
        "launch script": (file.launch or file.program) and run_file.form == SCRIPT,
    }
    file.kind = file.kind or next(filter(others.get, others), "")
    return file


def _without_earlier_failures(files: list[RecognisedFile]) -> list[RecognisedFile]:
    """A log that fails is of an earlier run than one given after it, unless it holds the failure alone."""
    logs = [file for file in files if file.run_file.is_log and file.has_trainer]
    earlier = [file for file in logs[:-1] if file.failure and not logs[-1].failure]
    for file in earlier:
        file.run_file.notes.append("Its run failed and a later log was given, so it was passed over.")
    return [RecognisedFile(file.run_file, file.kind) if file in earlier else file for file in files]


def _base_name(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _is_part(run_file: RunFile, run_files: list[RunFile]) -> bool:
    """Whether another script sources or runs it, and it does not in turn lead back to that script."""
    return any(
        _base_name(run_file.name) in other.script.sourced
        and _base_name(other.name) not in run_file.script.sourced
        for other in run_files
    )


def recognise(given: Iterable[tuple[str, bytes]]) -> list[RecognisedFile]:
    """Raises `InputError` if none is of a known kind."""
    listed = [(shown(name, 200), data) for name, data in given]
    if not 0 < len(listed) <= _MOST_FILES:
        raise InputError(f"import takes from 1 to {_MOST_FILES} files, not {len(listed)}")
    texts = [(name, text_of(name, data)) for name, data in listed]
    short = {_base_name(name): text for name, text in texts if len(text) <= MAX_SCRIPT}
    run_files = [run_file_of(name, text, short) for name, text in texts]
    files = [
        RecognisedFile(one, _PART) if _is_part(one, run_files) else _recognised(one) for one in run_files
    ]
    for reader in readers():
        if reader.stack:
            _add_faint_claims(files, reader)
    if not any(file.kind for file in files):
        raise InputError(f"{quoted(files[0].run_file.name, 80)} is not {_known_kinds()}. {BY_HAND}")
    return _without_earlier_failures(files)
