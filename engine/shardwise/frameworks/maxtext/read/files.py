"""MaxText's settings in a yml, a command, a benchmark's `tuning_params` or a log."""

import re

from shardwise.frameworks.common.read.evidence import launches, refusal
from shardwise.frameworks.common.read.launch_command import after_program, launch_settings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.maxtext.configs import is_key, model_files
from shardwise.frameworks.maxtext.read.log import log_settings
from shardwise.frameworks.maxtext.read.precedence import COMMAND, NEEDS_FILE, YML, layer
from shardwise.inputs.flags import pairs_of
from shardwise.inputs.settings import Setting, Table, is_on
from shardwise.inputs.shell.words import Word

_TRAINER = r"(?i)maxtext[\w./]*[./](train|train_compile|train_sft\w*|sft_trainer|elastic_train)(\.py)?$"
_ONLY_ITS = re.compile(r"(ici|dcn)_\w+_parallelism|base_(emb_dim|num_decoder_layers)|decoder_block")
# Other software has one or another of these.
_COMMON = (
    "per_device_batch_size",
    "max_target_length",
    "remat_policy",
    "base_output_directory",
    "base_config",
)
# Its own files, which set nothing that bears on a step.
_PLAIN_FILES = ("base.yml", "sft.yml")
_PARENT = re.compile(r"(^|/)(base|sft|rl|dpo)\.yml$")
_TUNING = re.compile(r"tuning_params *= *\{([^{}]{0,20000})\}")
_OWN_COMMAND = re.compile(r"(?m)^# +python3 -m maxtext\S+\.train \S+ override_model_config=true (.*)$")

_PRICED = "Shardwise prices MaxText's pre-training and full SFT, so give such a run's files."
# What it also runs: the program, the file that it inherits from, and the switch that says so.
_OTHER_RUNS = {
    "a MaxText run with rollouts, whose generation Shardwise does not price": (
        r"train_rl|grpo\w*|rl[./]run_trainer", r"(rl|grpo)(_\w+)?\.yml", r"use_grpo|rl\..*",
    ),
    "a MaxText DPO run": (r"train_dpo", r"dpo\.yml", r"use_dpo"),
    "a MaxText distillation run": (r"train_distill", r"distillation[\w-]*\.yml", r"teacher_overrides\..*"),
    "a MaxText LoRA run": (r"train_lora", r"lora\.yml", r"lora\.enable_lora"),
    "for inference with MaxText": (
        r"\w*decode\w*|maxengine_server|inference_microbenchmark\w*", r"(inference|vllm)\w*\.yml",
        r"model_call_mode",
    ),
}  # fmt: skip


def _is_its(table: Table) -> bool:
    """Most of the keys must be its own, since other software has borrowed a few."""
    names = [name for name in table if "." not in name]
    parent, model = (str(table[key].value) if key in table else "" for key in ("base_config", "model_name"))
    signs = sum(name in table for name in _COMMON) + (model in model_files()) + bool(_PARENT.search(parent))
    telling = signs > 1 or any(map(_ONLY_ITS.fullmatch, names))
    return telling and 2 * sum(map(is_key, names)) >= len(names)


def _benchmark(file: RunFile) -> Table:
    """Its benchmarks hold their settings in Python, and are often quoted without the rest of the file."""
    tuning = _TUNING.search(file.text)
    if not tuning:
        return {}
    entries = re.compile(r"""["'](\w+)["']: *["']?([\w.-]+)""").finditer(file.text, *tuning.span(1))
    found = [(entry[1], entry[2], entry.start()) for entry in entries][:200]
    models = re.compile(r"""model_type *= *["']([\w.-]+)""").finditer(file.text, 0, tuning.start())
    found += [("model_name", model[1], model.start()) for model in models][-1:]
    table = {name: Setting(value, file.source(at), name) for name, value, at in found}
    if not _is_its(table):
        return {}
    if _TUNING.search(file.text, tuning.end()):
        file.notes.append("It holds several benchmarks, and the first was taken.")
    return table


def _variables(file: RunFile, prefix: str = "") -> Table:
    variables = file.script.variables
    return pairs_of(
        Word(f"{name.removeprefix(prefix).lower() if prefix else name}={word.text}", word.source)
        for name in variables
        if name.startswith(prefix)
        for word in variables[name]
    )


def _command(file: RunFile) -> Table:
    stated = launch_settings(file.script, pairs_of, _is_its, file.notes, program=_TRAINER)
    if stated or launches(file, _TRAINER):
        # A variable such as M_STEPS sets the key of that name.
        return {name: one for name, one in _variables(file, "M_").items() if is_key(name)} | stated
    # Without the command before them, `key=value` words read as a shell's variables.
    pasted = {} if any(file.script.commands) else _variables(file)
    return pasted if _is_its(pasted) else {}


def _inherited(file: RunFile) -> list[str]:
    """The names of the files that its settings are laid over."""
    if _is_its(table := file.table):
        return [str(table["base_config"].value).rpartition("/")[2]] if "base_config" in table else []
    paths = []
    for words in file.script.commands:
        own = after_program(words)
        if len(own) < len(words) and _is_launch(words, own):
            paths += [word.text.strip("'\"") for word in own[:1] if "=" not in word.text]
    return [path.rpartition("/")[2] for path in paths]


def _is_launch(words: list[Word], own: list[Word]) -> bool:
    program = words[len(words) - len(own) - 1].text
    return bool(re.search(_TRAINER, program)) or _is_its(pairs_of(own))


def _refuse_other_runs(file: RunFile, table: Table) -> None:
    trains = launches(file, _TRAINER)
    for what, (program, parent, switch) in _OTHER_RUNS.items():
        # A script may train first, and then try the model out.
        started = launches(file, rf"(?i)maxtext[\w./]*[./]({program})(\.py)?$")
        if started and not (trains and "inference" in what):
            raise refusal(file, what, _PRICED)
        switched = any(re.fullmatch(switch, name) and is_on(one.value) for name, one in table.items())
        if switched or (table and any(re.fullmatch(parent, name) for name in _inherited(file))):
            raise refusal(file, what, _PRICED)


def _yml(file: RunFile) -> Table:
    table, marks = file.table, {}
    if own := _OWN_COMMAND.search(file.text):
        # An export's command repeats the settings that the model's file would change, and adds axis rules.
        source = file.source(own.start())
        words = pairs_of(Word(word.strip("'"), source) for word in own[1].split())
        table, marks = words | table, layer(COMMAND, file, words)
    is_child = any(name not in _PLAIN_FILES for name in _inherited(file))
    return table | marks | layer(YML, file, table if is_child else {})


def _is_maxdiffusions(file: RunFile) -> bool:
    borrows = "pretrained_model_name_or_path" in file.table and any(map(_ONLY_ITS.fullmatch, file.table))
    return borrows or launches(file, r"(?i)maxdiffusion")


def settings_in(file: RunFile) -> Table:
    if _is_maxdiffusions(file):
        raise refusal(file, "for MaxDiffusion, whose models Shardwise does not price", _PRICED)
    if _is_its(file.table):
        table = _yml(file)
    else:
        stated = _benchmark(file) | _command(file)
        table = stated | layer(COMMAND, file, stated) if stated or launches(file, _TRAINER) else {}
        table |= log_settings(file)
    _refuse_other_runs(file, table)
    if table and any(name not in _PLAIN_FILES for name in _inherited(file)):
        table |= layer(NEEDS_FILE, file, {})
    return table
