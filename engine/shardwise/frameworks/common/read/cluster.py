"""The chips that a launch asks for, and what a log says they are."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import prod

from shardwise.catalog.chip_names import chip_named, is_unlike_its_preset
from shardwise.frameworks.common.read.evidence import training_commands
from shardwise.frameworks.common.read.launch_command import after_program
from shardwise.frameworks.common.read.ranks import Ranks
from shardwise.frameworks.common.read.run_file import YAML, RunFile
from shardwise.inputs.flags import flags_of, pairs_of
from shardwise.inputs.settings import UNKNOWN, Setting, Settings, Table, UnknownError
from shardwise.inputs.slurm import directives

CHIPS, SLICES, HARDWARE = "launch.chips", "launch.slices", "launch.hardware"

_SLICE = re.compile(r"(v4|v5p|v5e|v5litepod|v6e|tpu7x)-(\d{1,6}(?:x\d{1,3}){0,2})")
_COUNTS_CORES = ("v4", "v5p", "tpu7x")
_DEVICE = (
    r"(?:CUDA capacity: |GPU capacity: |device +\d+ \[[\w:.]{1,16}\] |device_kind[:=] ?"
    r"|NVIDIA (?=[AHBGLR]\w{1,6}\b)|Tesla (?=[TV]\d))([^\n]{1,50})"
)
_TARGETS = ("device_type", "tpu_type", "accelerator_type", "compile_topology")
_SLICES = ("num_slices", "compile_topology_num_slices")
_STARTS_A_PROGRAM = r"\.(?:py|sh)$|^-m$|^--nproc[-_]per[-_]node"
_HEAD = 2_000_000  # a log names its devices as it starts


def _slice_chips(name: str) -> int | None:
    found = _SLICE.fullmatch(name)
    if not found:
        return None
    sides = [int(side) for side in found[2].split("x")]
    return prod(sides) // (2 if len(sides) == 1 and found[1] in _COUNTS_CORES else 1)


def _asked(file: RunFile) -> Table:
    """The #SBATCH lines of the file, and of a script that it submits."""
    scripts = [] if file.is_log else [(file.name, file.text), *file.script.batch_scripts]
    return {name: one for script in scripts for name, one in directives(*script).items()}


def _launches(file: RunFile) -> list[Ranks]:
    """One for each command that may start the training. A far shorter one prepares for it."""
    script = file.script
    ranks_of = partial(Ranks, asked=_asked(file), variables=script.variables, in_manifest=file.form == YAML)
    if not any(script.commands):  # a piece of a script, which sets variables and starts nothing
        return [ranks_of([[word for words in script.variables.values() for word in words]])]
    training = {id(words) for words in training_commands(file)}
    chains = [
        [*outer, words]
        for outer, words in zip(script.started_by, script.commands, strict=True)
        if id(words) in training and any(re.search(_STARTS_A_PROGRAM, word.text) for word in words)
        if not any(words in others for others in script.started_by)
    ]
    own_words = [len(after_program(chain[-1])) for chain in chains]
    longest = [chain for chain, count in zip(chains, own_words, strict=True) if 2 * count >= max(own_words)]
    launches = [ranks_of(chain) for chain in longest or [[]]]
    return [launch for launch in launches if launch.has_launcher] or launches


def _chips(targets: Settings, launches: list[Ranks]) -> Setting | None:
    """Raises `UnknownError` unless every launch gives the same number."""
    if each := _slice_chips(targets.word(*_TARGETS)):
        counts, consulted = {each * targets.count(*_SLICES, default=1)}, targets.consulted
    else:
        counts, consulted = {launch.count() or 0 for launch in launches}, launches[-1].settings.consulted
    if len(counts) > 1:
        raise UnknownError
    chips = counts.pop()
    return Setting(chips, consulted[0].source, consulted[0].spelt, logged=True) if chips else None


def _targets(file: RunFile) -> Table:
    """The TPU slices that xpk, gcloud or MaxText's compiler is given. Commands that disagree give none."""
    table: Table = {}
    commands = file.script.commands
    for words in commands if any(commands) else file.script.variables.values():
        for name, one in (flags_of(words) | pairs_of(words)).items():
            if name in (*_TARGETS, *_SLICES):
                is_agreed = table.get(name, one).value == one.value
                table[name] = one if is_agreed else one._replace(value=UNKNOWN)
    return {name: one for name, one in file.table.items() if name.startswith("compile_topology")} | table


def _named_chips(file: RunFile, table: Table) -> Iterator[Setting]:
    for found in re.compile(_DEVICE).finditer(file.text, 0, _HEAD if file.is_log else 0):
        if key := chip_named(found[1]):
            yield file.logged(HARDWARE, key, found.start())
    for name in (*_TARGETS, "gres", "constraint", "partition"):
        text = str(table[name].value) if name in table else ""
        if is_unlike_its_preset(text):
            return  # The partition would name the whole card.
        if key := chip_named(text):
            yield table[name]._replace(value=key, is_flag=False, logged=True)


def launch_of(file: RunFile) -> Table:
    """Under the names `CHIPS`, `SLICES` and `HARDWARE`."""
    targets, launches, launch = Settings(_targets(file)), _launches(file), {}
    with suppress(UnknownError):
        if chips := _chips(targets, launches):
            launch[CHIPS] = chips
    if slices := targets.get(*_SLICES):
        launch[SLICES] = slices._replace(logged=True)
    if hardware := next(_named_chips(file, launches[-1].slurm | targets.table), None):
        launch[HARDWARE] = hardware
    return launch
