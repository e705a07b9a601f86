"""What a script's #SBATCH lines ask for."""

import re

from shardwise.reading.settings import Setting, Source, Table

_SHORT = {"N": "nodes", "n": "ntasks", "G": "gpus", "C": "constraint", "p": "partition"}
_OPTION = re.compile(r"(?<!\S)(?:--([\w-]+)[= ] *|-([NnGCp]) *)(?!-)(\S+)")
_VARIABLES = {
    "nodes": ("SLURM_NNODES", "SLURM_JOB_NUM_NODES"),
    "ntasks": ("SLURM_NTASKS",),
    "ntasks_per_node": ("SLURM_NTASKS_PER_NODE",),
    "gpus_per_node": ("SLURM_GPUS_PER_NODE", "SLURM_GPUS_ON_NODE"),
}


def directives(file: str, text: str) -> Table:
    """`--gres=gpu:h100:8` also gives `gpus_per_node`."""
    table = {}
    for number, line in enumerate(text.split("\n") if "#SBATCH" in text else (), 1):
        options = line[7:].partition(" #")[0] if line.startswith("#SBATCH") else ""
        for long, short, written in _OPTION.findall(options):
            name, value = long.replace("-", "_") or _SHORT[short], written.strip("\"'")
            table[name] = Setting(value, Source(file, number), name)
            gpus = re.search(r"(?:^|:)([0-9]+)(?:,|$)", value)
            if gpus and (name == "gpus_per_node" or (name == "gres" and value.startswith("gpu"))):
                table["gres"] = table[name]
                table["gpus_per_node"] = table[name]._replace(value=gpus[1])
    return table


def scheduler_variables(asked: Table) -> dict[str, str]:
    stated = {name: asked[name].value for name in _VARIABLES if name in asked}
    return {variable: value for name, value in stated.items() for variable in _VARIABLES[name]}
