"""MaxText's settings in a yml, a command, a benchmark's `tuning_params` or a log."""

import re

from shardwise.reading.document import Document
from shardwise.reading.flags import launch_settings, pairs_of
from shardwise.reading.logs import PEAK_MEMORY, STEP_TIME, last_run, printed_settings, steady, steps_of
from shardwise.reading.settings import Table
from shardwise.reading.shell.words import Word
from shardwise.reading.tables import setting_at

_TELLING = re.compile(
    r"(ici|dcn)_\w+_parallelism|per_device_batch_size|max_target_length|remat_policy|base_emb_dim"
    r"|base_output_directory|base_config|decoder_block"
)
_STEP = r"completed step: *(?P<step>\d{1,12}), seconds: *(?P<figure>[\d.]{1,20})"
_TUNING = re.compile(r"tuning_params *= *\{([^{}]{0,20000})\}")
_GIB = 2**30


def _is_its(table: Table) -> bool:
    return any(map(_TELLING.fullmatch, table))


def _benchmark(document: Document) -> Table:
    """Its benchmarks hold their settings in Python, and are often quoted without the rest of the file."""
    tuning = _TUNING.search(document.text)
    if not tuning:
        return {}
    entries = re.compile(r"""["'](\w+)["']: *["']?([\w.-]+)""").finditer(document.text, *tuning.span(1))
    found = [(entry[1], entry[2], entry.start()) for entry in entries][:200]
    models = re.compile(r"""model_type *= *["']([\w.-]+)""").finditer(document.text, 0, tuning.start())
    found += [("model_name", model[1], model.start()) for model in models][-1:]
    if _TUNING.search(document.text, tuning.end()):
        document.notes.append("It holds several benchmarks, and the first was taken.")
    sources = {name: (document.source(at), value) for name, value, at in found}
    return {
        name: setting_at(document.name, source.line or 1, source.text, name, value)
        for name, (source, value) in sources.items()
    }


def _pasted(document: Document) -> Table:
    """Without the command before them, `key=value` words read as a shell's variables."""
    variables = {} if any(document.script.commands) else document.script.variables
    table = pairs_of(
        Word(f"{name}={word.text}", word.source) for name in variables for word in variables[name]
    )
    return table if _is_its(table) else {}


def _log(log: Document) -> Table:
    printed = log.printed(r"Config param (\w{1,80}): ([^\n]{0,400})")
    table = printed_settings(log, ((found[1], found[2], found.start()) for found in printed))
    if found := log.last(r"Num_devices: (\d+)"):
        table["num_devices"] = log.logged("Num_devices", found[1], found.start())
    if found := log.last(r"Total memory size: (\d{1,6}(?:\.\d+)?) GB"):
        table[PEAK_MEMORY] = log.logged("memory", round(float(found[1]) * _GIB), found.start())
    if step := steady(log, last_run(log, steps_of(log.printed(_STEP)))):
        table[STEP_TIME] = log.logged("step", step.figure, step.position)
    return table


def settings_in(document: Document) -> Table:
    # Primus nests them, and names the model's file beside them.
    table = {re.sub(r"^modules\.\w+\.(overrides\.)?", "", name): one for name, one in document.table.items()}
    if _is_its(table):
        return table
    stated = _benchmark(document) | launch_settings(document.script, pairs_of, _is_its, document.notes)
    stated = stated or _pasted(document)
    return stated | (_log(document) if document.is_log else {})
