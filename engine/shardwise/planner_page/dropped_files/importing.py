"""From the files that the reader drops or pastes to values for the page's variables."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from shardwise.catalog.load import load_model
from shardwise.errors import InputError
from shardwise.explorable.state import State
from shardwise.inputs.documents import decode_text
from shardwise.job.calibration import read_calibration
from shardwise.job.load import load_job
from shardwise.job.measurements import read_measured
from shardwise.planner.importing import Imported, import_files
from shardwise.planner.importing.files import CONFIG, JOB
from shardwise.planner.wording import listed
from shardwise.planner_page.calibration import calibration_setting, own_entry, with_entries
from shardwise.planner_page.dropped_files.form import files_read, form, model_read
from shardwise.planner_page.dropped_files.own_exports import is_as_exported, linked_settings
from shardwise.planner_page.dropped_files.uploads import unpacked
from shardwise.planner_page.job_settings import job_settings, lost_keys, measured_settings, page_values
from shardwise.planner_page.menus import model_setting
from shardwise.planner_page.question import calibration_of, question_of
from shardwise.planner_page.variables import BUDGET_VARIABLES, JOB_VARIABLES
from shardwise.reports.render.tags import Html, tag

_DIVISIBLE_CHIPS = 3 * 2**12
_PASTED = "pasted text"  # as js/planner/import.js names it


class DroppedFiles(NamedTuple):
    files: list[tuple[str, bytes]]
    imported: Imported
    answers: dict[str, str]


def _kinds(imported: Imported) -> set[str]:
    return {kind for _, kind in imported.files}


def _stated(imported: Imported) -> dict[str, Any]:
    """The values that a line of the files gives. The model is left out, since each file spells it its way."""
    layout = {f"layout.{key}": value for key, value in imported.job.get("layout", {}).items()}
    lines = {key for key, source in imported.sources.items() if source.line} - {"model"}
    return {
        key: value for key, value in (imported.job | layout).items() if key in lines or key == "framework"
    }


def _same_run(earlier: Imported, later: Imported) -> bool:
    """Files of other kinds, which agree on all that both state, as a script and its log do."""
    first, second = _stated(earlier), _stated(later)
    agree = all(first[key] == second[key] for key in first.keys() & second.keys())
    is_run = bool(earlier.job.keys() - {"model", "hardware"})
    return is_run and agree and _kinds(earlier).isdisjoint(_kinds(later)) and JOB not in _kinds(later)


def _is_asked_for(earlier: Imported, files: list[tuple[str, bytes]]) -> bool:
    """Pasted text has no name, so it is taken for the file that is awaited."""
    awaited = {_PASTED, *(PurePosixPath(name).name for name in earlier.needs)}
    return bool(earlier.needs) and any(name in awaited for name, _ in files)


def _sentence(error: InputError) -> str:
    text = str(error).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def _reply(html: Html, settings: Mapping[str, str] | None = None) -> dict[str, Any]:
    return {"html": html, "set": list((settings or {}).items())}


def _only_measures(imported: Imported, held: Mapping[str, str]) -> bool:
    """Whether the files state no layout, and say nothing against the run that the page is checking."""
    stated = _stated(imported)
    agree = all(str(value) == held.get(key, str(value)) for key, value in stated.items())
    no_layout = not any(key.startswith("layout.") for key in stated)
    return bool(imported.measured) and no_layout and agree and "layout.tp" in held


def _whole_job(imported: Imported) -> dict[str, str]:
    job = load_job(imported.job)
    settings = dict.fromkeys(JOB_VARIABLES, "") | job_settings(job)
    if _kinds(imported) <= {JOB, CONFIG} and "dp" not in job.layout:
        return settings | {"pins": "hold"}  # a job file that leaves choices open asks for a plan
    return settings | {"mode": "check", "pick": "yours"}


def _applied(imported: Imported, settings: dict[str, str], state: State) -> dict[str, Any]:
    """Adds the measurements."""
    measured = read_measured(imported.measured)
    settings = settings | (measured_settings(measured) if any(measured) else {})
    settings = {name: text for name, text in settings.items() if name in state.variables}
    after = state.with_all(settings.items())
    question, remarks = question_of(after), []
    if "model" in settings and (lost := lost_keys(load_job(imported.job), question)):
        remarks.append(f"The page has no place for its {listed(lost)}; the command line has.")
    tests = [{"nccl": {"hardware": after["hardware"], **rate}} for rate in imported.measured.get("nccl", ())]
    added = [*read_calibration([*imported.job.get("calibration", ()), *tests])]
    added += filter(None, [own_entry(question) if any(measured) else None])
    if added:
        held = calibration_of(state["calibration"]) if after["hardware"] == state["hardware"] else ()
        settings["calibration"] = calibration_setting(with_entries(held, added))
        state.with_all(settings.items())
    return _reply(files_read(imported, remarks), settings)


class Importing:
    """Remembers the last files, so that answers and later files of the same run can join them."""

    def __init__(self) -> None:
        self._last: DroppedFiles | None = None
        self._applied: list[tuple[str, str]] = []  # empty while the last files wait for answers
        self._budget: dict[str, str] = {}  # from the link in an export

    def handle(self, request: Mapping[str, Any], state: State) -> dict[str, Any]:
        """For `files` or for `answers`: the `html` to show, and the variables to `set`."""
        try:
            if "files" in request:
                files = [unpacked(upload) for upload in request["files"]]
                if reopened := self._reopened(files, state):
                    return reopened
                self._last = self._with_files(files, state)
            elif self._last is None:
                raise InputError("the files are no longer at hand, so give them again")
            reply = self._answered(
                self._last, request.get("answers", {}), state, request.get("example", False)
            )
        except InputError as error:
            return _reply(tag("p.refused", _sentence(error), " Nothing has changed."))
        if reply["set"]:
            reply["set"] = list((dict(reply["set"]) | self._budget).items())
        self._applied = reply["set"]
        return reply

    def _reopened(self, files: list[tuple[str, bytes]], state: State) -> dict[str, Any] | None:
        """An export opens as it was. One that was edited is a run to check, which keeps its deadline."""
        (name, data), *others = files
        text = decode_text(data)
        linked = linked_settings(text, state)
        # The file itself states the job's own price.
        self._budget = {
            key: value
            for key, value in (linked or {}).items()
            if key in BUDGET_VARIABLES and key != "price_per_chip_hour"
        }
        if linked is None or others or not is_as_exported(text, linked, state):
            return None
        self._last, self._applied = None, []
        # With no values at all, the link would stand for the job that the page opens with.
        settings = dict.fromkeys([*state.given, "mode"], "") | linked
        return _reply(tag("p", f"Opened {name} as it was exported."), settings)

    def _takes_more(self, later: Imported, state: State) -> bool:
        """Whether the last files still wait for answers, or are still what the page shows."""
        if not self._applied:
            return True
        with suppress(InputError):
            left, shown = question_of(state.changed(self._applied)[0]), question_of(state)
            return (left.unpinned, left.yours) == (shown.unpinned, shown.yours) and _kinds(later) != {CONFIG}
        return False

    def _with_files(self, files: list[tuple[str, bytes]], state: State) -> DroppedFiles:
        last, imported = self._last, import_files(files)
        is_wanted = last and (_is_asked_for(last.imported, files) or _same_run(last.imported, imported))
        if last and is_wanted and self._takes_more(imported, state):
            with suppress(InputError):
                both = [*last.files, *files]
                return DroppedFiles(both, import_files(both).filled(last.answers), last.answers)
        return DroppedFiles(files, imported, {})

    def _answered(
        self, reading: DroppedFiles, typed: Mapping[str, str], state: State, is_example: bool
    ) -> dict[str, Any]:
        answers = {key: text.strip() for key, text in typed.items() if text.strip()}
        try:
            imported = reading.imported.filled(answers) if answers else reading.imported
            reply = _outcome(imported, state, is_example)
        except InputError as error:
            asked = [key for key in typed if key != "ignore" and key not in reading.imported.choices]
            if not asked:
                raise
            asking = form(asked, typed, _sentence(error))
            return _reply(files_read(reading.imported, [], asking))
        dismissed = {"ignore": ",".join(imported.job.get("ignore", ()))}
        self._last = DroppedFiles(reading.files, imported, reading.answers | answers | dismissed)
        return reply


def _to_ask(imported: Imported) -> list[str]:
    """A batch that the files give for each chip follows from the number of chips, so it is not asked for."""
    if "chips" in imported.missing and len(imported.missing) > 1:
        with suppress(InputError):
            left = imported.filled({"chips": _DIVISIBLE_CHIPS}).missing
            return [key for key in imported.missing if key == "chips" or key in left]
    return imported.missing


def _outcome(imported: Imported, state: State, is_example: bool) -> dict[str, Any]:
    """An example says nothing of the reader's run, so nothing is taken from it."""
    if imported.not_understood:
        return _reply(files_read(imported, []))
    held, missing = {} if is_example else page_values(state), _to_ask(imported)
    if _kinds(imported) == {CONFIG} and "model" in imported.job:
        model = load_model(imported.job["model"])
        settings = {"model": model_setting(model)}
        state.with_all(settings.items())
        return _reply(model_read(model), settings)
    if imported.measured.keys() == {"nccl"} and imported.job.keys() <= {"hardware"}:
        if chip := imported.job.get("hardware", held.get("hardware")):
            return _applied(imported, {} if chip == state["hardware"] else {"hardware": chip}, state)
        missing = ["hardware"]
    elif missing and _only_measures(imported, held):
        # A log's rate of tokens becomes a step time only with the batch and the chips.
        sizes = {key: held[key] for key in imported.missing if key in ("chips", "seq_len", "global_batch")}
        measured = imported.filled(sizes).measured
        sources = {key: source for key, source in imported.sources.items() if key.startswith("measured.")}
        return _applied(replace(imported, measured=measured, sources=sources, notes=[]), {}, state)
    elif not missing:
        cleared = dict.fromkeys(["tokens", *BUDGET_VARIABLES] if is_example else [], "")
        return _applied(imported, cleared | _whole_job(imported), state)
    return _reply(files_read(imported, [], form(missing, held, needs=imported.needs)))
