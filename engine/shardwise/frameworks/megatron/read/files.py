"""Megatron-LM's settings in a script, a YAML file or a log, by the names in its arguments.py."""

import re

from shardwise.errors import InputError
from shardwise.frameworks.common.read.evidence import BY_HAND, BY_LOG, launches, refusal
from shardwise.frameworks.common.read.launch_command import launch_settings
from shardwise.frameworks.common.read.logs import (
    PEAK_MEMORY,
    STEP_TIME,
    distinct_steps,
    printed_settings,
    steady,
    steps_of,
)
from shardwise.frameworks.common.read.run_file import YAML, RunFile
from shardwise.inputs.flags import flags_of
from shardwise.inputs.settings import Setting, Settings, Table, unseen_arguments

PIECE = "piece of a script"  # a setting that marks flags which no command is seen to get
_PROGRAM = r"(^|[/.])pretrain_(gpt2?|mamba|hybrid)(\.py)?$"
_OTHER_MODELS = r"(^|/)pretrain_(bert|t5|ict|retro|vlm|vision_\w+)\.py$"
# Only Megatron-LM, and what is built on it, has these.
_OWN = re.compile(
    r"(tensor|pipeline|expert)_model_parallel_size|use_distributed_optimizer|recompute_granularity"
    r"|untie_embeddings_and_output_weights|disable_bias_linear|num_query_groups|make_vocab_size_divisible_by"
)
# Others use one or another of these, but most of them together are its way of spelling.
_COMMON = (
    "num_layers", "hidden_size", "ffn_hidden_size", "num_attention_heads", "seq_length", "micro_batch_size",
    "global_batch_size", "train_iters", "sequence_parallel",
)  # fmt: skip
_ENOUGH_COMMON = 4
_ARGUMENT = r" ([A-Za-z_]\w{0,80}) \.{3,80} ([^\n]{0,2000})"
_STEP = (
    r"iteration +(?P<step>\d{1,12})/ *\d+ *\|[^\n]{0,200}?elapsed time per iteration "
    r"\((?P<unit>m?s)\): *(?P<figure>[\d.]{1,20})(?:[^\n]{0,400}?global batch size: *(?P<batch>\d{1,12}))?"
)
_HEADLINE = {
    "world_size": r"using world size: (\d+)",
    "tensor_model_parallel_size": r"tensor-model-parallel size: (\d+)",
    "pipeline_model_parallel_size": r"pipeline-model-parallel size: (\d+)",
    "context_parallel_size": r"context-parallel (?:group )?size: (\d+)",
    "vocab_size": r"padded vocab \(size: (\d+)",
}
# Megatron-LM's report_memory, and Megatron-Bridge's, with the bytes in each one's unit.
_PEAKS = {"max allocated": 2**20, "mem-max-allocated-gigabytes": 10**9}


def _is_launch(table: Table) -> bool:
    return any(map(_OWN.fullmatch, table)) or sum(name in table for name in _COMMON) >= _ENOUGH_COMMON


def is_listed(settings: Settings) -> bool:
    """Whether a log has the whole list of arguments, which is in alphabetical order."""
    return all(
        name in settings.table and settings.table[name].logged for name in ("adam_eps", "weight_decay")
    )


def _measured(log: RunFile) -> Table:
    """While the batch ramps up, only the steps at its last size count."""
    matches = list(log.printed(_STEP))
    table: Table = {}
    if not matches:
        return table
    last = matches[-1]
    run = distinct_steps(steps_of(found for found in matches if found["batch"] == last["batch"]))
    if last["batch"]:
        table["global_batch_size"] = log.logged("global_batch_size", last["batch"], last.start())
    if step := steady(log, run):
        seconds = round(step.figure / (1000 if last["unit"] == "ms" else 1), 6)
        table[STEP_TIME] = log.logged("step", seconds, step.position)
    return table


def _log(log: RunFile) -> Table:
    arguments = log.last("-- arguments --")
    start = arguments.start() if arguments else 0
    end = log.text.find("end of arguments", start)
    listed = re.compile(_ARGUMENT).finditer(log.text, start, end if end > 0 else start + 500_000)
    table = printed_settings(log, ((found[1], found[2], found.start(1)) for found in listed))
    table = table if _is_launch(table) else {}
    for name, pattern in _HEADLINE.items():
        if name not in table and (found := log.last(pattern)):
            table[name] = log.logged(name, found[1], found.start())
    peaks = [
        (round(float(found[1]) * unit), found.start())
        for label, unit in _PEAKS.items()
        for found in log.printed(rf"{label}: (\d{{1,9}}(?:\.\d+)?)")
        if found.start() > start
    ]
    if peaks:
        table[PEAK_MEMORY] = log.logged("peak", *max(peaks, key=lambda peak: peak[0]))
    return table | _measured(log)


def _borrowed(file: RunFile) -> InputError:
    what = "a file of software that borrows Megatron-LM’s names, and may give them other defaults"
    return refusal(file, what, BY_LOG)


def _yaml(file: RunFile) -> Table:
    """Flags, as in Megatron-LM's own tests, or their names at the top or under a key such as `MODEL_ARGS`."""
    flags: Table = {}
    names: Table = {}
    sections: Table = {}
    for name, setting in file.table.items():
        section, _, key = name.rpartition(".")
        if key.startswith("--"):
            if setting.value != "false":  # such a flag is not passed
                flags[key[2:].replace("-", "_")] = setting._replace(name=key)
        elif re.fullmatch(r"(?i)(\w*args)?", section) and key.islower():
            names[key.replace("-", "_")] = setting._replace(name=key)
        elif key.islower():
            sections[name] = setting
    if _is_launch(flags):
        return flags
    is_nested = any(_OWN.fullmatch(name.rpartition(".")[2].replace("-", "_")) for name in sections)
    if is_nested or (_is_launch(names) and names.keys() & {"model", "dataset"}):
        raise _borrowed(file)
    # Other sections may hold anything, so they are left for the user to dismiss.
    return names | sections if _is_launch(names) else {}


def _flags(file: RunFile) -> Table:
    if launches(file, _OTHER_MODELS) and not launches(file, _PROGRAM):
        raise refusal(file, "a script for one of Megatron-LM’s models that are not decoders", BY_HAND)
    flags = launch_settings(file.script, flags_of, _is_launch, file.notes, _PROGRAM)
    # Its parser takes no underscores in a flag.
    if any(_OWN.fullmatch(name) and "_" in setting.name for name, setting in flags.items()):
        raise _borrowed(file)
    if flags and not launches(file, r"\.py$|^\w+(\.\w+)+(?<!\.sh)$"):
        flags[PIECE] = Setting(True, file.line(1), PIECE, logged=True)
        if launches(file, r"\.sh$"):  # a wrapper that was not given may add flags of its own
            flags |= unseen_arguments(file.line(1))
    return flags


def settings_in(file: RunFile) -> Table:
    if file.form == YAML and (table := _yaml(file)):
        return table
    return _flags(file) | (_log(file) if file.is_log else {})
