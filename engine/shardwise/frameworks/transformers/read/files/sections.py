"""A run's settings in one table. The tool's own have their plain names, and the others a section's prefix."""

import json
from collections.abc import Iterator

from shardwise.inputs.settings import Setting, Settings, Table, UnknownError, is_on, is_unknown
from shardwise.inputs.tables import leaves

OWN, ACCELERATE, DEEPSPEED, FSDP, ADAPTER = "", "accelerate.", "deepspeed.", "fsdp_config.", "adapter_config."
ENV, LOGGED, COMMAND = "env.", "logged.", "command."
# The words of a command that are no settings: its tool, its program, its launcher and the file that it names.
TOOL, PROGRAM, LAUNCHER, CONFIG = (COMMAND + word for word in ("tool", "program", "launcher", "config"))
_SECTIONS = (ACCELERATE, DEEPSPEED, FSDP, ADAPTER, ENV, LOGGED, COMMAND, "launch.", "measured.")
_LONGEST_JSON = 20_000


class UnseenError(UnknownError):
    """The file that would state the setting was not given."""


def section_of(name: str) -> str:
    return next((section for section in _SECTIONS if name.startswith(section)), OWN)


def under(prefix: str, table: Table) -> Table:
    return {name.removeprefix(prefix): one for name, one in table.items() if name.startswith(prefix)}


def prefixed(prefix: str, table: Table) -> Table:
    return {prefix + name: one for name, one in table.items()}


def with_json_opened(table: Table) -> Table:
    """A flag takes a table as JSON, and some YAML files give one so too."""

    def opened(name: str, setting: Setting) -> Iterator[tuple[str, Setting]]:
        text = setting.value
        try:
            is_json = isinstance(text, str) and text.startswith("{") and len(text) < _LONGEST_JSON
            inner = dict(leaves(json.loads(text))) if is_json else None
        except (ValueError, RecursionError):
            inner = None
        if inner is None:
            yield name, setting
        for path, value in (inner or {}).items():
            yield ".".join((name, *path)), Setting(value, setting.source, ".".join((setting.name, *path)))

    return dict(entry for name, setting in table.items() for entry in opened(name, setting))


class RunSettings(Settings):
    """A default holds only in a section whose file is at hand. In the others, an absent key is unknown."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.tool = ""  # whose own settings they have, if any
        self.unseen: set[str] = set()

    def stated(self, *names: str) -> Setting | None:
        return super().get(*names)

    def get(self, *names: str) -> Setting | None:
        found = self.stated(*names)
        if not found and names and section_of(names[0]) in self.unseen:
            raise UnseenError
        return found

    def switch(self, *names: str, default: bool = False) -> bool:
        """Unlike Megatron-LM's, these flags may take a value, such as `--bf16 no`."""
        value = self.value(*names)
        return default if value is None else is_on(value) and str(value).lower() not in ("f", "n")

    def is_stated_on(self, *names: str) -> bool:
        """Whatever files are missing. A value that only running the script would tell counts."""
        found = self.stated(*names)
        return found is not None and (is_unknown(found.value) or self.switch(*names))

    def has(self, section: str) -> bool:
        return any(name.startswith(section) for name in self.table)
