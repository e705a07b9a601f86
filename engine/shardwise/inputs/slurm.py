"""What a script asks of Slurm, in its #SBATCH lines and in the options of sbatch and srun."""

import re

from shardwise.inputs.settings import UNKNOWN, Setting, Source, Table
from shardwise.inputs.shell.words import Word

_SHORT = {"N": "nodes", "n": "ntasks", "G": "gpus", "C": "constraint", "p": "partition", "w": "nodelist"}
_LONG = (*_SHORT.values(), "ntasks-per-node", "gpus-per-node", "gpus-per-task", "gres")
_OPTION = re.compile(rf"--({'|'.join(_LONG)})(?:=(.*)|({UNKNOWN}))?|-([{''.join(_SHORT)}])(.+)?")
_DIRECTIVES = re.compile(r"(?m)^[ \t]*#SBATCH.*(?:\n[ \t]*(?:#.*)?$)*")
_VARIABLES = {
    "nodes": ("SLURM_NNODES", "SLURM_JOB_NUM_NODES"),
    "ntasks": ("SLURM_NTASKS", "SLURM_NPROCS"),
    "ntasks_per_node": ("SLURM_NTASKS_PER_NODE",),
    "gpus_per_node": ("SLURM_GPUS_PER_NODE", "SLURM_GPUS_ON_NODE"),
    "gpus": ("SLURM_GPUS",),
}


def options_in(words: list[Word]) -> Table:
    """Those that bear on the chips. `--gres=gpu:h100:8` also gives `gpus_per_node`."""
    table = {}
    for word, following in zip(words, [*(one.text for one in words[1:]), ""], strict=False):
        if not (found := _OPTION.fullmatch(word.text)):
            continue
        name = found[1].replace("-", "_") if found[1] else _SHORT[found[4]]
        value = (found[2] or found[3] or found[5] or following).strip("\"'")
        stated = Setting(value, word.source, f"--{name.replace('_', '-')}", is_flag=True)
        if name == "gres" or name.startswith("gpus"):
            if gpus := re.search(r"(?:^|,)(?:gres/)?gpu:([^,]*)" if name == "gres" else "(.*)", value):
                table["gres"] = stated
                counted = "gpus_per_node" if name == "gres" else name
                table[counted] = stated._replace(value=gpus[1].rpartition(":")[2])
        else:
            table[name] = stated
    return table


def directives(file: str, text: str) -> Table:
    """Slurm reads them up to the first command."""
    found = _DIRECTIVES.search(text) if "#SBATCH" in text else None
    if not found:
        return {}
    lines = enumerate(found[0].split("\n"), text.count("\n", 0, found.start()) + 1)
    return options_in(
        [
            Word(word, Source(file, number))
            for number, line in lines
            if line.lstrip().startswith("#SBATCH")
            for word in line.partition("#SBATCH")[2].partition(" #")[0].split()
        ]
    )


def scheduler_variables(asked: Table) -> dict[str, str]:
    """Slurm sets most of these whether they were asked for or not, so no default stands in for them."""
    if not asked:
        return {}
    values = {name: str(asked[name].value) for name in _VARIABLES if name in asked}
    counts = {name: int(value) for name, value in values.items() if re.fullmatch("[0-9]{1,9}", value)}
    if "ntasks" not in values and {"nodes", "ntasks_per_node"} <= counts.keys():
        counts["ntasks"] = counts["nodes"] * counts["ntasks_per_node"]
    return {
        one: str(counts.get(name, UNKNOWN)) for name, variables in _VARIABLES.items() for one in variables
    }
