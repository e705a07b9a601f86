"""What a tool's key means for a step's time and memory."""

from dataclasses import dataclass
from functools import cached_property

from shardwise.frameworks.common.read.unknown_keys import may_bear, plainly_bears
from shardwise.inputs.settings import is_among, is_on

READ, HARMLESS, UNMODELLED = "read", "harmless", "unmodelled"


@dataclass(frozen=True)
class KeyClasses:
    """Names with spaces between them. A name covers the table under it, and `name*` all that start so.

    A key that only tunes an unmodelled feature is harmless, since the feature's own key raises the doubt.
    """

    read: str = ""  # a reader takes it, or raises the doubt itself
    harmless: str = ""
    unmodelled: str = ""  # harmless while it is off, or at one of the values in `name=this|that`

    def __or__(self, later: "KeyClasses") -> "KeyClasses":
        return KeyClasses(
            f"{self.read} {later.read}",
            f"{self.harmless} {later.harmless}",
            f"{self.unmodelled} {later.unmodelled}",
        )

    @cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        """Each name's class and its harmless values."""
        return {
            entry.partition("=")[0]: (kind, entry.partition("=")[2])
            for kind, entries in ((HARMLESS, self.harmless), (UNMODELLED, self.unmodelled), (READ, self.read))
            for entry in entries.split()
        }

    def _entry(self, name: str) -> tuple[str, str]:
        """The one that matches most of the name."""
        name = name[:120]
        for end in range(len(name), 0, -1):
            is_whole = name[end : end + 1] in ("", ".")
            if found := (is_whole and self._entries.get(name[:end])) or self._entries.get(f"{name[:end]}*"):
                return found
        return "", ""

    def class_of(self, name: str) -> str:
        """Empty for a key that the tool does not have."""
        return self._entry(name)[0]

    def is_in_doubt(self, name: str, value: object) -> bool:
        kind, harmless_values = self._entry(name)
        if kind == UNMODELLED:
            return not is_among(value, harmless_values.split("|")) if harmless_values else is_on(value)
        if kind:
            return False
        return may_bear(name) if is_on(value) else plainly_bears(name)
