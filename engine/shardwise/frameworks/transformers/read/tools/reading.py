"""What the reader of every tool needs: the settings, what is known so far, and ways to doubt or refuse."""

import re
from collections.abc import Mapping
from typing import Any

from shardwise.catalog.model import Model
from shardwise.errors import InputError, quoted
from shardwise.frameworks.common.read.evidence import BY_HAND
from shardwise.frameworks.common.read.findings import Findings
from shardwise.frameworks.transformers.read.files.sections import PROGRAM, RunSettings, UnseenError
from shardwise.inputs.settings import Setting, is_among
from shardwise.job.objectives import DPO

_METHODS = {
    "kto": "KTO", "rm": "a reward model", "reward": "a reward model", "prm": "a process reward model",
    "distillation": "distillation", "seq_cls": "a classifier", "embedding": "an embedding model",
    "reranker": "a reranker", "generative_reranker": "a reranker",
}  # fmt: skip
# These take pairs as DPO does and need no reference, but their losses keep other tensors.
WITHOUT_REFERENCE = ("orpo", "simpo", "cpo")


class Reading:
    def __init__(self, found: Findings, settings: RunSettings) -> None:
        self.found, self.settings = found, settings

    def known(self, key: str) -> Any:
        """A key of the job. What waits for it is not asked for as well."""
        if key not in self.found.values:
            raise UnseenError
        return self.found.values[key]

    @property
    def model(self) -> Model | None:
        return self.found.described_model or (self.found.named_model[0] if self.found.named_model else None)

    @property
    def program(self) -> str:
        """The file's own name, or a command with its subcommand. It is empty where no command is given."""
        started = self.settings.table.get(PROGRAM)
        return re.split(r"[/\\]", str(started.value))[-1].lower() if started else ""

    @property
    def is_dpo(self) -> bool:
        return bool(self.found.values.get("objective") == DPO)

    def doubt(self, *names: str) -> None:
        """About the first of these settings that is stated, or else about the first one's default."""
        stated = self.settings.stated(*names)
        self.found.not_understood(stated.spelt if stated else names[0])

    def doubt_if_on(self, *names: str) -> None:
        for name in filter(self.settings.is_stated_on, names):
            self.doubt(name)

    def meaning(self, meanings: Mapping[str, Any], *names: str, default: str) -> Any:
        """As `Settings.choice`, but a word that is not listed raises a doubt, and stands for the default."""
        word = self.settings.word(*names, default=default)
        if word not in meanings:
            self.doubt(*names)
        return meanings.get(word, meanings[default])

    def is_stated_as(self, name: str, *values: object) -> bool:
        stated = self.settings.stated(name)
        return stated is not None and is_among(stated.value, values)

    def refusal(self, evidence: Setting, what: str) -> InputError:
        return InputError(f"{quoted(evidence.source.file, 80)} {what}. {BY_HAND}")

    def refuse_method(self, method: str, evidence: Setting | None) -> None:
        """Unless it is one that a job can state."""
        if method in _METHODS and evidence:
            raise self.refusal(
                evidence,
                f"is of a run for {_METHODS[method]}, and Shardwise prices only SFT, pre-training and DPO",
            )
