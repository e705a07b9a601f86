"""Reads the files in the order of trust: the user's answers, a job file, a log, a script, a settings file."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

from shardwise.catalog.hardware_spec import load_hardware
from shardwise.catalog.load import load_model
from shardwise.catalog.model import Model
from shardwise.catalog.shape import shape_of
from shardwise.errors import InputError, quoted, unknown_name
from shardwise.frameworks import own_keys, readers
from shardwise.frameworks.common.read.cluster import CHIPS, HARDWARE
from shardwise.frameworks.common.read.findings import ANSWER, Findings, checked
from shardwise.frameworks.common.read.logs import PEAK_MEMORY, STEP_TIME
from shardwise.frameworks.common.read.reader import Reader
from shardwise.inputs.settings import (
    MORE_ARGUMENTS,
    Setting,
    Settings,
    Source,
    Table,
    as_number,
    is_on,
    is_unknown,
)
from shardwise.job.finetune import finetune_keys
from shardwise.job.job import JOB_KEYS
from shardwise.job.load import job_keys
from shardwise.job.not_understood import setting_names
from shardwise.parallel.layout import GENERIC, KEYS, read_choices
from shardwise.planner.importing.export_comment import ROUNDED_KEYS, comment_entries
from shardwise.planner.importing.files import CONFIG, JOB, RecognisedFile
from shardwise.planner.importing.model import model_in, settle_model
from shardwise.planner.importing.other_software import is_log_of_unsloth
from shardwise.planner.importing.unknown_program import doubtful, doubtful_keys

Described = tuple[Model, Source]
# A comment gives these only where the settings agree.
_NEVER_COMMENTED = ("model", "chips", "layout", "finetune", "objective", "optimizer", "mtp_layers")
_FULL_LISTING = 40  # a log that prints more settings than this prints them all
_DECISIVE = ("tp", "pp", "microbatch", "recompute", "zero")  # no estimate is worth having without these
_MEASURED = (STEP_TIME, PEAK_MEMORY)


def _put_finetune(found: Findings, stated: object, source: Callable[[str], Source]) -> None:
    """Key by key, so that the files may give the rest. The method `none` says that all the weights train."""
    for name, value in finetune_keys(stated).items():
        found.put(f"finetune.{name}", value, source(f"finetune.{name}"))


def _answer(found: Findings, key: str, value: Any) -> None:
    section, _, name = key.partition(".")
    if section == "layout" and name not in KEYS:
        raise unknown_name("layout key", name, KEYS)
    if section == "finetune":
        _put_finetune(found, {name: value} if name else value, lambda _: ANSWER)
        return
    if not (section in ("layout", "model") and name) and key not in (*JOB_KEYS, "recipe", *_MEASURED):
        raise unknown_name("job key", key, JOB_KEYS)
    if key == "hardware":
        load_hardware(value)
    is_figure = key in _MEASURED or (section == "model" and isinstance(value, str) and value.isdecimal())
    number = as_number(value) if is_figure else None
    if key in _MEASURED and not (number and number > 0):
        raise InputError(f"{key} must be a number above 0, not {quoted(value)}")
    figure = int(number) if number and section == "model" else number
    found.put(key, figure or checked(key, value), ANSWER)


def _job_file(found: Findings, file: RecognisedFile) -> Described | None:
    run_file = file.run_file
    given = job_keys(run_file.content)
    stated = {f"layout.{key}": value for key, value in read_choices(given.pop("layout", {})).items()} | given

    def source(key: str) -> Source:
        places = (one.source for name, one in run_file.table.items() if f"{name}.".startswith(f"{key}."))
        return next(places, run_file.line(1))

    for key, value in stated.items():
        if key == "not_understood":
            found.ignored += setting_names(value, key)
        elif key == "ignore":
            found.dismissed += setting_names(value, key)
        elif key == "finetune":
            _put_finetune(found, value, source)
        elif key != "model":
            found.put(key.replace("layout.framework", "framework"), checked(key, value), source(key))
    model = model_in(given["model"], str(PurePath(run_file.name).parent)) if "model" in given else None
    return (model, source("model")) if model else None


def _merged(
    found: Findings, files: list[RecognisedFile], tables: Iterable[Table], *, of_library: bool = False
) -> Settings:
    """A command overrides a file of settings, and a log says what really ran.

    A value that a log or a library's config leaves open overrides nothing.
    """
    ranked = sorted(
        zip(files, tables, strict=True),
        key=lambda pair: (pair[0].run_file.is_log, not pair[0].run_file.table),
    )
    merged: Table = {}
    written: Table = {}
    for file, table in ranked:
        for name, setting in table.items():
            held = merged.get(name)
            if held and is_unknown(setting.value) and (file.run_file.is_log or of_library):
                continue
            numbers = {
                as_number(one.value) for one in (held, setting) if one and not isinstance(one.value, bool)
            }
            if held and len(numbers - {None, -1}) > 1:
                found.notes.append(
                    f"{setting.label} in {setting.source.file} was taken over its other value in "
                    f"{held.source.file}."
                )
            merged[name] = setting
            if not setting.logged:
                written[name] = setting
    settings = Settings(merged, whole=bool(written) or len(merged) > _FULL_LISTING)
    settings.written = written
    return settings


def _put_framework(found: Findings, reader: Reader, settings: Settings) -> None:
    """Under a library, a program's settings describe the run, but the library decides how it is priced."""
    switched_on = (
        one
        for one in readers()
        if one.library and not reader.stack
        if (switch := settings.table.get(one.library.switch_setting)) and is_on(switch.value)
    )
    if found.values.get("framework") != GENERIC:
        found.put(
            "framework", next(switched_on, reader).framework, next(iter(settings.table.values())).source
        )


def _read_with(found: Findings, reader: Reader, settings: Settings) -> None:
    found.turn_to(settings, reader.title)
    for key in _MEASURED:
        if measured := settings.get(key):
            found.put(key, measured.value, measured.source)
    reader.read(found)
    if not settings.whole:
        found.notes.append("The files show only some of the run's settings. Give its script or config too.")
        _ask_layout(found)


def _read_nested(found: Findings, claims: list[tuple[Reader, Settings]]) -> None:
    """The first is the run's own software, and each later one is a library that it runs under."""
    *inner, (reader, settings) = claims
    _put_framework(found, reader, settings)
    if not inner:
        _read_with(found, reader, settings)
        return
    assert reader.library
    found.turn_to(settings, reader.title)
    reader.library.before(found)
    for _, program_settings in inner:
        program_settings.get(reader.library.config_setting)
    _read_nested(found, inner)
    found.turn_to(settings, reader.title)
    reader.library.after(found)


def _read_launch(found: Findings, files: list[RecognisedFile], launch: Table) -> None:
    """Where no reader claims a file, only the launcher tells anything."""
    found.turn_to(Settings(launch, whole=False), "")
    found.derive("chips", lambda: found.settings.count(CHIPS))
    if any(file.program is not None for file in files) and all(file.kind != JOB for file in files):
        found.notes.append("The program that is launched is not one that Shardwise knows.")
        _ask_layout(found)


def _ask_layout(found: Findings) -> None:
    for key in _DECISIVE:
        found.ask(f"layout.{key}")


def _read_settings(found: Findings, files: list[RecognisedFile], commented: Table) -> None:
    claimants = list(dict.fromkeys(reader for file in files for reader in file.settings))
    trainers = [reader.title for reader in claimants if not reader.library]
    if len(trainers) > 1:
        raise InputError(f"these files are of {' and '.join(trainers)}; import one run at a time")
    launch = commented | _merged(found, files, (file.launch for file in files)).table
    if hardware := launch.get(HARDWARE):
        found.put("hardware", hardware.value, hardware.cited())
    claims = []
    stacks = [reader for reader in claimants if reader.stack]
    for reader in stacks or sorted(claimants, key=lambda reader: bool(reader.library)):
        tables = [file.settings.get(reader, {}) for file in files]
        if reader.stack:
            settings = reader.stack.joined(
                found, [(file.run_file, file.settings.get(reader, {})) for file in files]
            )
        else:
            settings = _merged(found, files, tables, of_library=bool(reader.library))
        settings.table |= launch
        claims.append((reader, settings))
    if claims:
        _read_nested(found, claims)
    else:
        _read_launch(found, files, launch)
    for file in files:
        found.ignored += doubtful(file.program or {}) if file.kind else doubtful_keys(file.run_file)
    if any(is_log_of_unsloth(file.run_file) for file in files):
        found.not_understood("unsloth")
        found.notes.append(
            "The run is Unsloth’s, whose kernels keep other tensors than Transformers’ do. Its loss may also "
            "fall back to holding all the logits."
        )


def _remarks(files: list[RecognisedFile]) -> list[str]:
    remarks = []
    for file in files:
        run_file = file.run_file
        absent = [name for name, given in run_file.script.sourced.items() if not given and name != "activate"]
        notes = [*run_file.notes, *(["It sources a file that was not given."] if absent else [])]
        notes += [] if file.kind else ["It is of no kind that Shardwise reads, and was passed over."]
        remarks += [f"{run_file.name}: {note}" for note in notes]
    return remarks


def gather(
    files: list[RecognisedFile], answers: Mapping[str, Any]
) -> tuple[Findings, dict[str, tuple[Any, Source]]]:
    """The findings, with the model settled, and the entries of an export's comment that may refine them."""
    found = Findings()
    for key, value in answers.items():
        if key == "ignore":
            found.dismissed += setting_names(value, key)
        elif key != "model":
            _answer(found, key, value)
    chosen = [(load_model(answers["model"]), ANSWER)] if "model" in answers else []
    chosen += filter(None, [_job_file(found, file) for file in files if file.kind == JOB])
    configs = [
        (load_model(one.run_file.content), one.run_file.line(1)) for one in files if one.kind == CONFIG
    ]
    commented = {
        key: (value, source) for file in files for key, value, source in comment_entries(file.run_file)
    }
    if "model" in commented and not configs:
        configs.append((load_model(commented["model"][0]), commented["model"][1]))
    found.described_model = next((model for model, _ in chosen + configs), None)
    found.outline = shape_of(found.described_model) if found.described_model else {}
    for key in ("hardware", "mean_seq_len"):  # what some settings mean depends on these
        if key in commented:
            found.put(key, *commented[key])
    chips = {CHIPS: Setting(*commented["chips"], "chips", logged=True)} if "chips" in commented else {}
    _read_settings(found, files, chips)
    for key, (value, source) in commented.items():
        if key == "ignore":
            found.dismissed += setting_names(value, key)
        elif key in JOB_KEYS and key not in (*_NEVER_COMMENTED, *own_keys(), *found.values):
            found.put(key, value, source)
    model = settle_model(found, next(iter(chosen), None), next(iter(configs), found.named_model))
    found.values = {key: value for key, value in found.values.items() if key.partition(".")[0] != "model"}
    found.values |= {"model": model} if model else {}
    found.notes += _remarks(files)
    if "model" in commented:  # such an export leaves the model's settings to a variable of the user's
        found.ignored = [name for name in found.ignored if name != MORE_ARGUMENTS]
    if MORE_ARGUMENTS in found.ignored:
        found.notes.append(
            f"{MORE_ARGUMENTS} stands for a variable in the command that the files do not set, and that may "
            "hold any settings. Give the file that sets it, or the run’s log."
        )
    return found, {
        key: entry
        for key, entry in commented.items()
        if ("." in key or key in (*own_keys(), *ROUNDED_KEYS)) and key not in answers and not chosen
    }
