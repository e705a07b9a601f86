"""Megatron-LM's settings in a script, a YAML file or a log, by the names in its arguments.py."""

import re

from shardwise.reading.document import YAML, Document
from shardwise.reading.flags import flags_of, launch_settings
from shardwise.reading.logs import PEAK_MEMORY, STEP_TIME, last_run, printed_settings, steady, steps_of
from shardwise.reading.settings import Table

_TELLING = (
    "num_layers", "hidden_size", "num_attention_heads", "seq_length", "micro_batch_size", "global_batch_size",
    "use_distributed_optimizer", "sequence_parallel", "recompute_granularity",
)  # fmt: skip
_ARGUMENT = r" ([A-Za-z_]\w{0,80}) \.{3,80} ([^\n]{0,2000})"
_STEP = (
    r"iteration +(?P<step>\d{1,12})/ *\d+ *\|[^\n]{0,200}?elapsed time per iteration "
    r"\((?P<unit>m?s)\): *(?P<figure>[\d.]{1,20})(?:[^\n]{0,400}?global batch size: *(?P<batch>\d{1,12}))?"
)
_HEADLINE = {
    "world_size": r"using world size: (\d+)",
    "tensor_model_parallel_size": r"tensor-model-parallel size: (\d+)",
    "pipeline_model_parallel_size": r"pipeline-model-parallel size: (\d+)",
    "context_parallel_size": r"context-parallel size: (\d+)",
    "vocab_size": r"padded vocab \(size: (\d+)",
}
_MIB = 2**20


def _is_launch(table: Table) -> bool:
    return sum(name in table for name in _TELLING) > 1 or any("model_parallel_size" in name for name in table)


def _measured(log: Document) -> Table:
    """While the batch ramps up, only the steps at its last size count."""
    matches = list(log.printed(_STEP))
    table: Table = {}
    if not matches:
        return table
    last = matches[-1]
    run = last_run(log, steps_of(found for found in matches if found["batch"] == last["batch"]))
    if last["batch"]:
        table["global_batch_size"] = log.logged("global_batch_size", last["batch"], last.start())
    if step := steady(log, run):
        seconds = round(step.figure / (1000 if last["unit"] == "ms" else 1), 6)
        table[STEP_TIME] = log.logged("step", seconds, step.position)
    return table


def _log(log: Document) -> Table:
    arguments = log.last("-- arguments --")
    start = arguments.start() if arguments else 0
    end = log.text.find("end of arguments", start)
    listed = re.compile(_ARGUMENT).finditer(log.text, start, end if end > 0 else start + 500_000)
    table = printed_settings(log, ((found[1], found[2], found.start(1)) for found in listed))
    table = table if _is_launch(table) else {}
    for name, pattern in _HEADLINE.items():
        if name not in table and (found := log.last(pattern)):
            table[name] = log.logged(name, found[1], found.start())
    peaks = [found for found in log.printed(r"max allocated: (\d{1,9}(?:\.\d+)?)") if found.start() > start]
    if peak := max(peaks, key=lambda found: float(found[1]), default=None):
        table[PEAK_MEMORY] = log.logged("peak", round(float(peak[1]) * _MIB), peak.start())
    return table | _measured(log)


def settings_in(document: Document) -> Table:
    """In YAML, such as the Model Zoo's or Primus's, a key may be a flag and may lie at any depth."""
    if document.form == YAML:
        keys = {name: name.rpartition(".")[2] for name in document.table}
        table = {
            key.strip("-").replace("-", "_"): document.table[name]
            for name, key in keys.items()
            if key.islower()
        }
        if _is_launch(table):
            return table
    flags = launch_settings(document.script, flags_of, _is_launch, document.notes)
    return flags | (_log(document) if document.is_log else {})
