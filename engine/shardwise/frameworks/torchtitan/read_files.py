"""torchtitan's settings in a TOML or YAML file, a Python recipe, a command or a log, by dotted name."""

import ast
import re
from collections.abc import Iterator

from shardwise.errors import InputError, quoted
from shardwise.reading.document import Document
from shardwise.reading.flags import flags_of, launch_settings
from shardwise.reading.logs import PEAK_MEMORY, last_run, steady, steps_of
from shardwise.reading.python import Call, Module
from shardwise.reading.settings import Setting, Table, shown

RECIPES, RATE, MODEL_NAME = "recipes", "tokens_per_chip_s", "model_name"
PARAMETERS, MODEL_ARGS = "total_parameters", "model_args"
_SECTIONS = ("training", "parallelism", "activation_checkpoint", "activation_remat")
_TELLING = re.compile(
    r"parallelism\.\w*(degree|schedule)|activation_checkpoint\.mode|model\.flavor|job\.config_file"
    r"|training\.(seq_len|(local_|global_)?batch_size|max_context_length|num_tokens|\w+_degree|steps)"
)
_STEP = (
    r"step: *(?P<step>\d{1,12}) +loss:[^\n]{0,100}?memory: *(?P<memory>\d{1,6}(?:\.\d+)?)GiB"
    r"[^\n]{0,30}?[tw]ps: *(?P<figure>[\d,.]{1,20})"
)
_PRINTED = {
    "training.local_batch_size": r"local batch size (\d+)",
    "training.global_batch_size": r"global batch size (\d+)",
    "training.gradient_accumulation_steps": r"gradient accumulation steps (\d+)",
    "training.seq_len": r"sequence length (\d+)",
    "training.max_context_length": r"maximum context length (\d+)",
    "training.num_tokens_per_train_step": r"tokens per DP rank, (\d+) tokens per train step",
    "tokens_per_rank": r"initialized with (\d+) tokens per DP rank",
    "training.steps": r"total steps (\d+)",
    "activation_checkpoint.mode": r"Applied (\w+) activation checkpointing",
    "parallelism.pipeline_parallel_schedule": r"Using pipeline schedule (\w+)",
    "pipeline_microbatches": r"Using pipeline schedule \w+ with (\d+) microbatches",
    "model.converters": r"(Float8|MXFP8) (?:\w+ )?training active",
    PARAMETERS: r"size: ([\d,]+) total parameters",
    MODEL_ARGS: r" with \w*ModelArgs\(([^\n]{1,2000})",
    MODEL_NAME: r"Model (\w+ [\w.-]+) size:",
}
_AXES = {
    "pp": "pipeline_parallel", "dp_replicate": "data_parallel_replicate", "dp_shard": "data_parallel_shard",
    "dp": "data_parallel_shard", "cp": "context_parallel", "tp": "tensor_parallel", "ep": "expert_parallel",
}  # fmt: skip
_GIB = 2**30
_MOST_RECIPES = 100


def _is_its(table: Table) -> bool:
    return any(map(_TELLING.match, table)) or {"module", "config"} <= table.keys()


def _mesh(log: Document) -> Table:
    """An axis that the mesh does not name has a degree of 1."""
    if found := log.last(r"device mesh with parallelism: ([^\n]{0,200})"):
        degrees = dict(re.findall(r"(\w+)=(\d+)", found[1]))
    elif found := log.last(r"-D device mesh with \[([^\]\n]{0,200})\], \[([\d, ]{1,100})\]"):
        degrees = dict(zip(re.findall(r"\w+", found[1]), re.findall(r"\d+", found[2]), strict=False))
        degrees = {"dp_shard": "1"} | degrees if "dp" not in degrees else degrees
        if inner := degrees.get("dp_shard_in_ep"):
            degrees |= {"dp_shard": str(int(inner) * int(degrees.get("dp_shard_mod_ep", 1))), "ep": inner}
    elif (found := log.last("Applied FSDP")) and not log.last("Tensor Parallel|Context Parallel|PP rank"):
        degrees = {"dp_shard": "-1"}
    else:
        return {}
    ones = dict.fromkeys(("pp", "dp_replicate", "cp", "tp"), "1")
    names = {f"parallelism.{_AXES[axis]}_degree": n for axis, n in (ones | degrees).items() if axis in _AXES}
    return {name: log.logged(name, degree, found.start()) for name, degree in names.items()}


def _log(log: Document) -> Table:
    matches = list(log.printed(_STEP))
    if not matches and not re.search(r"\[titan\]|torchtitan|-D device mesh", log.text):
        return {}
    table = _mesh(log)
    for name, pattern in _PRINTED.items():
        if found := log.last(pattern):
            table[name] = log.logged(name, found[1], found.start())
    run = last_run(log, steps_of(matches))
    if step := steady(log, run):
        table[RATE] = log.logged("tps", step.figure, step.position)
    if run:
        peak = max(
            (one for one in matches if one.start() >= run[0].position), key=lambda one: float(one["memory"])
        )
        table[PEAK_MEMORY] = log.logged("memory", round(float(peak["memory"]) * _GIB), peak.start())
        log.notes.append("Its memory is what PyTorch reserved, which is somewhat more than the tensors take.")
    return table


def _fields(document: Document, call: Call, path: str = "") -> Iterator[tuple[str, Setting]]:
    for key, value in call.fields.items():
        source = document.line(call.lines.get(key, call.line))
        yield path + key, Setting(value, source, shown(source.text.rstrip(",")))
        if isinstance(value, Call) and not path:
            yield from _fields(document, value, f"{key}.")


def _recipes(document: Document, module: Module) -> dict[str, Table]:
    """A recipe is a function that needs no arguments and returns a Trainer's config."""
    made = dict(module.names)
    for name, function in list(module.names.items())[-_MOST_RECIPES:]:
        if isinstance(function, ast.FunctionDef) and len(function.args.args) == len(function.args.defaults):
            made[name] = module.result(function, [], {})
    configs = {
        name: one for name, one in made.items() if isinstance(one, Call) and one.fields.keys() & _SECTIONS
    }
    if not configs and (parts := {name: module.names[name] for name in _SECTIONS if name in module.names}):
        configs = {"": Call("", 1, [], parts, module.lines)}
    return {name: dict(_fields(document, config)) for name, config in configs.items()}


def _python(document: Document, module: Module) -> Table:
    try:
        recipes = _recipes(document, module)
    except RecursionError:
        raise InputError(f"{quoted(document.name, 80)} is too long to follow as Python") from None
    table = {RECIPES: Setting(recipes, document.line(1), RECIPES, logged=True)} if recipes else {}
    if recipes and "CHIPS" in module.lines:
        table["CHIPS"] = Setting(module.names.get("CHIPS"), document.line(module.lines["CHIPS"]), "CHIPS")
    return table


def _command(document: Document) -> Table:
    """tyro switches a setting off with `--section.no-name`."""
    table = launch_settings(document.script, flags_of, _is_its, document.notes)
    for name in [name for name in table if ".no_" in name]:
        table[name.replace(".no_", ".")] = table.pop(name)._replace(value="false")
    variables = document.script.variables
    if "config" not in table and variables.get("MODULE") and (words := variables.get("CONFIG")):
        table["config"] = Setting(words[0].text, words[0].source, "CONFIG")
    return table


def settings_in(document: Document) -> Table:
    if document.module:
        return _python(document, document.module)
    # Primus nests them, and names the model's file beside them.
    table = {re.sub(r"^modules\.\w+\.(overrides\.)?", "", name): one for name, one in document.table.items()}
    if _is_its(table):
        return table
    return _command(document) | (_log(document) if document.is_log else {})
