"""The chips that a launch asks for, and what a log says they are."""

import re
from collections.abc import Iterator
from math import prod

from shardwise.catalog.hardware_presets import HARDWARE_NAMES
from shardwise.reading.document import Document
from shardwise.reading.flags import flags_of, pairs_of
from shardwise.reading.settings import UNKNOWN, Setting, Settings, Table, UnknownError, as_number
from shardwise.reading.slurm import directives

CHIPS, SLICES, HARDWARE = "launch.chips", "launch.slices", "launch.hardware"

# Names that are not just a preset's own, narrowest first. The p4 to p6 are AWS's instances.
_OTHER_NAMES = {
    "a100-40gb": r"a100[\w -]{0,12}40 ?g|p4d\.",
    "h100-pcie": r"h100[ _-]pcie",
    "rtx-pro-6000": r"rtx[ _-]?pro[ _-]?6000",
    "rtx-4090": r"rtx[ _-]?4090",
    "a100": r"p4de\.|a800",
    "h100": r"p5\.",
    "h200": r"p5en?\.",
    "tpu-v5e": r"v5e|v5 ?lite",
    "tpu-v5p": r"v5p",
    "tpu-v6e": r"v6e|v6 ?lite",
    "tpu-v7": r"tpu7x",
    "tpu-v4": r"v4-\d|tpu v4",
}
_SLICE = re.compile(r"(v4|v5p|v5e|v5litepod|v6e|tpu7x)-(\d{1,6}(?:x\d{1,3}){0,2})")
_COUNTS_CORES = ("v4", "v5p", "tpu7x")
_DEVICE = (
    r"(?:CUDA capacity: |GPU capacity: |device +\d+ \[[\w:.]{1,16}\] |device_kind[:=] ?"
    r"|NVIDIA (?=[AHBGLR]\w{1,6}\b))([^\n]{1,50})"
)
_TARGETS = ("device_type", "tpu_type", "accelerator_type", "compile_topology")
_HEAD = 2_000_000  # a log names its devices as it starts


def chip_named(text: str) -> str | None:
    lower = text.lower()
    for key, pattern in (*_OTHER_NAMES.items(), *((key, rf"{key}(?![0-9])") for key in HARDWARE_NAMES)):
        if re.search(rf"(?<![a-z0-9])(?:{pattern})", lower):
            return key
    return None


def _slice_chips(name: str) -> int | None:
    found = _SLICE.fullmatch(name)
    if not found:
        return None
    sides = [int(side) for side in found[2].split("x")]
    return prod(sides) // (2 if len(sides) == 1 and found[1] in _COUNTS_CORES else 1)


def _nodes(settings: Settings) -> int:
    """torchrun takes a range for an elastic run, and starts on one node unless it is told more."""
    least, _, most = settings.word("nnodes", "num_nodes", "nodes", default="1").partition(":")
    if not as_number(least) or most not in ("", least):
        raise UnknownError
    return int(float(least))


def _chips(settings: Settings) -> int | None:
    if each := _slice_chips(settings.word(*_TARGETS)):
        return each * settings.count("num_slices", "compile_topology_num_slices", default=1)
    for name in ("nproc_per_node", "num_gpus", "gpus_per_node", "ntasks_per_node"):
        stated = settings.table.get(name)
        # One task on a node is a launcher, which starts the ranks.
        if stated and (name != "ntasks_per_node" or stated.value != "1"):
            first = stated.value[0] if isinstance(stated.value, list) else stated.value
            if as_number(first) or (name != "nproc_per_node" or "gpus_per_node" not in settings.table):
                return _nodes(settings) * settings.count(name)
    return settings.count("gpus", "num_processes", "NGPU", default=0, least=0) or None


def _launch_flags(document: Document) -> Table:
    table = directives(document.name, document.text) if not document.is_log else {}
    if words := document.script.variables.get("NGPU"):  # torchtitan's run_train.sh reads it
        table["NGPU"] = Setting(words[0].text, words[0].source, "NGPU")
    commands = document.script.commands
    for words in commands if any(commands) else document.script.variables.values():
        stated = flags_of(words) | pairs_of(words)
        table |= {
            name: one for name, one in stated.items() if name not in table or UNKNOWN not in str(one.value)
        }
    return {name: one for name, one in document.table.items() if name.startswith("compile_topology")} | table


def _named_chips(document: Document, table: Table) -> Iterator[Setting]:
    for found in re.compile(_DEVICE).finditer(document.text, 0, _HEAD * document.is_log):
        if key := chip_named(found[1]):
            yield document.logged(HARDWARE, key, found.start())
    for name in (*_TARGETS, "gres", "gpus", "constraint", "partition"):
        if name in table and (key := chip_named(str(table[name].value))):
            yield table[name]._replace(value=key, is_flag=False, logged=True)


def launch_of(document: Document) -> Table:
    """Under the names `CHIPS`, `SLICES` and `HARDWARE`."""
    table, launch = _launch_flags(document), {}
    settings = Settings(table)
    try:
        if chips := _chips(settings):
            launch[CHIPS] = Setting(chips, settings.consulted[0].source, f"{chips} chips", logged=True)
    except UnknownError:
        pass
    if slices := settings.get("num_slices", "compile_topology_num_slices"):
        launch[SLICES] = slices._replace(logged=True)
    if hardware := next(_named_chips(document, table), None):
        launch[HARDWARE] = hardware
    return launch
