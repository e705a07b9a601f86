"""What has been found out about a job, by dotted key, and what is still to be asked."""

from collections.abc import Callable
from typing import Any

from shardwise.catalog.model import Model
from shardwise.errors import InputError
from shardwise.inputs.keys import bounded
from shardwise.inputs.settings import Setting, Settings, Source, UnknownError, is_among, name_only, shown
from shardwise.parallel.layout import MAX_CHIPS, read_choice

Readers = dict[str, Callable[[], Any]]  # for each key of a job, a function for `Findings.derive`

ANSWER = Source(None, None, "your answer")
_COUNTS = {"chips": (MAX_CHIPS, ""), "seq_len": (2**27, "length"), "global_batch": (2**27, "")}
TRIAL_STEPS = 100


def checked(key: str, value: Any) -> Any:
    """Raises `InputError` for a count or a layout's value that no job could have."""
    if key in _COUNTS:
        return bounded(value, key, 1, *_COUNTS[key])
    return read_choice(key.removeprefix("layout."), value, key) if key.startswith("layout.") else value


class Findings:
    """The first value that a key gets stands, so the most trusted files are read first."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.sources: dict[str, Source] = {}
        self.unknown: list[str] = []
        self.ignored: list[str] = []
        self.dismissed: list[str] = []  # the settings that the user has said to ignore
        self.notes: list[str] = []
        self.choices: dict[str, list[str]] = {}  # what the user may pick for a key, such as a file's recipes
        self.outline: dict[str, Any] = {}  # the shape of a model that came apart from the settings
        self.described_model: Model | None = None  # the same model
        self.named_model: tuple[Model, Source] | None = None  # one that the settings give only by its name
        self.needs: list[str] = []  # the files that the given ones name, and that were not given
        self.settings = Settings({})
        self._default = Source(None, None, "the default")

    def turn_to(self, settings: Settings, software: str) -> None:
        self.settings, self._default = settings, Source(None, None, f"the default in {software}")

    def put(self, key: str, value: Any, source: Source) -> None:
        try:
            value = checked(key, value)
        except InputError:
            place = f"Line {source.line} of {source.file}" if source.line else "The default"
            self.ask(key, f"{place} gives no value that {key} can have.")
            return
        if key not in self.values:
            self.values[key], self.sources[key] = value, source
        elif value != self.values[key] and source.line and not isinstance(value, dict):
            held = self.sources[key]
            self.notes.append(
                f"{key} is {shown(self.values[key])}, from {held.file or held.text}, "
                f"though line {source.line} of {source.file} gives {shown(value)}."
            )

    def ask(self, key: str, reason: str = "") -> None:
        if key not in self.values:
            self.unknown.append(key)
            if reason:
                self.notes.append(reason)

    def not_understood(self, name: str) -> None:
        """A setting that bears on time or memory, and that the job cannot hold. It withholds the verdict."""
        self.ignored.append(name_only(name))

    def expect(self, name: str, *values: object) -> None:
        """The estimate takes one of these values for granted, so any other is not understood."""
        if (stated := self.settings.get(name)) and not is_among(stated.value, values):
            self.not_understood(stated.spelt)

    def need(self, key: str) -> Any:
        if key not in self.values:
            raise UnknownError
        return self.values[key]

    def derive(self, key: str, read: Callable[[], Any]) -> None:
        """`read` gives None where the key does not apply. The first setting it consults is the source."""
        consulted = self.settings.consulted = []
        try:
            value = read()
        except UnknownError as error:
            self.ask(key, str(error))
            return
        if value is not None and (consulted or self.settings.whole):
            self.put(key, value, consulted[0].cited(value) if consulted else self._default)

    def derive_all(self, readers: Readers, prefix: str = "") -> None:
        """In order, since a reader may need the keys before it."""
        for key, read in readers.items():
            self.derive(prefix + key, read)

    def maybe(self, read: Callable[[], Any]) -> Any:
        """None where the files do not say."""
        try:
            return read()
        except UnknownError:
            return None

    def budget(self, sequences: int) -> int | None:
        """The tokens of a run of so many sequences. A run of a few steps is a trial, and has no budget."""
        is_trial = sequences <= TRIAL_STEPS * self.need("global_batch")
        return None if is_trial else sequences * int(self.need("seq_len"))

    def _of_model(self, key: str) -> Any:
        return self.values.get(f"model.{key}") or self.values.get("model", self.outline).get(key)

    def layers(self) -> int:
        if not isinstance(layers := self._of_model("layers"), int):
            raise UnknownError
        return layers

    def has_experts(self) -> bool:
        return bool(self._of_model("experts"))

    def data_parallel(self) -> int:
        """The ranks that the other degrees leave."""
        self.settings.consulted.append(Setting(self.need("chips"), self.sources["chips"], "chips"))
        others = self.need("layout.tp") * self.need("layout.pp") * self.need("layout.cp")
        if self.need("chips") % others:
            raise UnknownError
        return int(self.need("chips") // others)
