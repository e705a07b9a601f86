"""One table of a run's settings, from its files. A file that another names is asked for, if it is absent."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.deepspeed_config import deepspeed_config
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.common.read.run_file import RunFile
from shardwise.frameworks.transformers import shipped
from shardwise.frameworks.transformers.read.files import roles
from shardwise.frameworks.transformers.read.files.evidence import tool_of
from shardwise.frameworks.transformers.read.files.sections import (
    ACCELERATE,
    ADAPTER,
    CONFIG,
    DEEPSPEED,
    ENV,
    FSDP,
    OWN,
    RunSettings,
    prefixed,
    under,
    with_json_opened,
)
from shardwise.frameworks.transformers.read.keys import trainer
from shardwise.inputs.settings import Setting, Table, is_on
from shardwise.job.tools import SWIFT, TOOL_TITLES, TRL

_FILE_NAME = re.compile(r"[\w.-]{1,80}\.(json|ya?ml)")
_ACCELERATE_TABLES = re.compile(r"(deepspeed|fsdp|parallelism|megatron_lm|mpirun|fp8|dynamo)_config\.(.*)")


def _base_name(path: object) -> str:
    """Empty unless it is plainly a file's name, which alone is safe to print."""
    name = re.split(r"[/\\]", str(path))[-1]
    return name if _FILE_NAME.fullmatch(name) else ""


def _may_be(named: str, given: str) -> bool:
    """Pasted text has no name, and a download may add to one."""
    stems = [PurePosixPath(_base_name(name)).stem for name in (named, given)]
    return stems[0] in stems[1] or stems[1] in stems[0]


def _own(table: Table) -> Table:
    """With each key under one name. A flag `--no_x` switches `x` off."""
    plain: Table = {}
    for name, one in with_json_opened(table).items():
        if one.is_flag and one.value is True and name.startswith("no_") and not trainer.TRL.class_of(name):
            name, one = name.removeprefix("no_"), one._replace(value=False)
        plain[re.sub(r"^fsdp_config\.fsdp_", FSDP, re.sub(r"^ENV\.", ENV, name))] = one
    return plain


def _as_flags(config: Table) -> Table:
    """Accelerate turns the tables of its config into the flags of `accelerate launch`."""
    flags: Table = {}
    for name, one in config.items():
        inner = _ACCELERATE_TABLES.fullmatch(name)
        is_bare = inner and inner[1] in ("fsdp", "fp8", "dynamo") and not inner[2].startswith(inner[1])
        flags[name if not inner else f"{inner[1]}_{inner[2]}" if is_bare else inner[2]] = one
    return flags


def _as_fsdp_config(table: Table) -> Table:
    """ms-swift's file has Trainer's two arguments, and Trainer's has the table alone."""
    table = {name: one for name, one in table.items() if not name.startswith("_")}
    return _own(table if under(FSDP, table) else prefixed(FSDP, table))


class _Joiner:
    def __init__(self, found: Findings, files: list[tuple[RunFile, Table]]) -> None:
        self._found, self._files = found, files
        self.settings = RunSettings({})

    def given(self, role: str) -> list[tuple[RunFile, Table]]:
        if role == roles.DEEPSPEED_ROLE:
            tables = [(file, deepspeed_config(file)) for file, _ in self._files]
        else:
            tables = [(file, under(role, claimed)) for file, claimed in self._files]
        return [(file, table) for file, table in tables if table]

    def _chosen(self, role: str, naming: Setting | None) -> Table | None:
        """The settings of the given file that has this role, and that may be the one named."""
        given, path = self.given(role), str(naming.value) if naming else ""
        exact = [one for one in given if _base_name(one[0].name) == _base_name(path) != ""]
        matching = exact or [one for one in given if not one[0].table or _may_be(path, one[0].name)]
        if len(matching) > 1:
            first, second = (quoted(file.name, 80) for file, _ in matching[:2])
            raise InputError(f"{first} and {second} are of two runs; import one run at a time")
        for file, _ in given:
            if not matching or file is not matching[0][0]:
                self._found.notes.append(
                    f"{file.name} is not the file that the run names, and was passed over."
                )
        return matching[0][1] if matching else None

    def _ask_for(self, section: str, naming: Setting, name: str = "") -> None:
        name = name or _base_name(naming.value)
        self.settings.unseen.add(section)
        self._found.needs.append(name or f"the file of {naming.label}")
        place = f"Line {naming.source.line} of {naming.source.file}"
        self._found.notes.append(f"{place} names {name or 'another file'}. Give that file too.")

    def named(
        self, role: str, section: str, naming: Setting | None, known: Mapping[str, shipped.ShippedConfig]
    ) -> Table:
        """A given file counts, whether or not another names it. `known` are those that the tool ships."""
        path = re.sub(r"^(\./|.*/(?=examples/|deepspeed_configs/))", "", str(naming.value)) if naming else ""
        is_built_in = path in known and not _base_name(path)
        if not is_built_in and (chosen := self._chosen(role, naming)) is not None:
            return chosen
        if naming and path in known:
            if not is_built_in:
                title = TOOL_TITLES[self.settings.tool]
                self._found.notes.append(
                    f"{_base_name(path)} was read as {title} ships it. If you changed it, give it too."
                )
            return {name: naming._replace(value=value, logged=True) for name, value in known[path].items()}
        if naming:
            self._ask_for(section, naming)
        return {}

    def _naming(self, *names: str) -> Setting | None:
        naming = self.settings.stated(*names)
        return naming if naming and is_on(naming.value) else None

    def _add(self, table: Table) -> None:
        """What is there already wins."""
        self.settings.table = table | self.settings.table

    def add_arguments(self) -> None:
        commands = sorted(self.given(roles.COMMAND_ROLE), key=lambda one: one[0].is_log)
        scripts = [file.name for file, _ in commands if not file.is_log]
        if len(scripts) > 1:
            raise InputError(
                f"{quoted(scripts[0], 80)} and {quoted(scripts[1], 80)} each start a run; give one"
            )
        # A log echoes the command with its quotes lost, and prints Trainer's arguments as they came to be.
        self._add(_own(commands[0][1]) if commands else {})
        self._add(_own(self.named(roles.ARGUMENTS_ROLE, OWN, self._naming(CONFIG), {})))
        self.settings.tool = tool_of(self.settings.table)
        if not self.settings.tool:
            self.settings.unseen.add(OWN)
        for _, output in self.given(roles.OUTPUT_ROLE):
            printed = {name: one for name, one in _own(output).items() if name not in ("deepspeed", "fsdp")}
            self._add(_own(output))
            self.settings.table |= printed
        # Most files have the older name, and the newer one wins over it.
        table = self.settings.table
        for name in [name for name in table if name.startswith("activation_checkpointing")]:
            table[name.replace("activation", "gradient", 1)] = table.pop(name)

    def add_accelerate(self) -> None:
        table = self.settings.table
        if self.settings.tool != SWIFT and OWN not in self.settings.unseen:
            # The commands of TRL and Axolotl hand these on to `accelerate launch`.
            for name in [name for name in table if _is_handed_on(name)]:
                table[ACCELERATE + name] = table.pop(name)
        naming = self._naming("accelerate_config", f"{ACCELERATE}config_file")
        known = (
            shipped.TRL_ACCELERATE_CONFIGS
            if "accelerate_config" in table and self.settings.tool == TRL
            else {}
        )
        self._add(
            prefixed(ACCELERATE, _as_flags(self.named(roles.ACCELERATE_ROLE, ACCELERATE, naming, known)))
        )

    def add_sharding(self) -> None:
        tool = self.settings.tool
        if not self.settings.has(DEEPSPEED):
            naming = self._naming(
                "deepspeed", "dist_config.config_file", f"{ACCELERATE}deepspeed_config_file"
            )
            known = {path: one.settings() for path, one in shipped.DEEPSPEED_CONFIGS.get(tool, {}).items()}
            self._add(prefixed(DEEPSPEED, self.named(roles.DEEPSPEED_ROLE, DEEPSPEED, naming, known)))
        if not self.settings.has(FSDP):
            naming = self._naming("fsdp" if tool == SWIFT else "fsdp_config")
            known = shipped.SWIFT_FSDP_CONFIGS if tool == SWIFT else {}
            config = _as_fsdp_config(self.named(roles.FSDP_ROLE, FSDP, naming, known))
            self.settings.table |= config
            if OWN in self.settings.unseen and not config:
                self.settings.unseen.add(FSDP)

    def add_adapter(self) -> None:
        """A run that goes on training an adapter takes its rank and targets from the adapter's folder."""
        naming = self._naming(
            "lora_model_dir", "adapters", "adapter_name_or_path", "peft_config.adapter_name_or_path"
        )
        if self.settings.is_stated_on("create_new_adapter"):
            return
        config = self._chosen(roles.ADAPTER_ROLE, None)
        self._add(prefixed(ADAPTER, config or {}))
        if naming and not config:
            self._ask_for(ADAPTER, naming, "adapter_config.json")


def _is_handed_on(name: str) -> bool:
    return name in (
        "num_processes",
        "num_machines",
        "config_file",
        "mixed_precision",
        "use_deepspeed",
        "use_fsdp",
    ) or (name.startswith(("main_process_", "machine_rank")))


def joined(found: Findings, files: list[tuple[RunFile, Table]]) -> RunSettings:
    """A log wins over the command, and the command over the files that it names."""
    joiner = _Joiner(found, files)
    joiner.add_arguments()
    joiner.add_accelerate()
    joiner.add_sharding()
    joiner.add_adapter()
    return joiner.settings
