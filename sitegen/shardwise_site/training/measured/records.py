"""What the real frameworks said of our exports. tools/conformance/record.py writes these records."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from shardwise.planner.estimate import Estimate, estimate
from shardwise.reports.export import export

FOLDER = Path(__file__).with_name("conformance")
ACCEPTED, REFUSED, OUT_OF_MEMORY = "accepted", "refused", "out_of_memory"


def settings_key(exported: str) -> str:
    """A digest of an export without its comments, so that a refit leaves it as it is."""
    lines = (line.rstrip() for line in exported.splitlines())
    settings = "\n".join(line for line in lines if line and not line.lstrip().startswith("#"))
    return sha256(settings.encode()).hexdigest()[:24]


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    release: str
    settings: str  # their `settings_key`
    set_aside: bool  # its result was not used to shape the framework's description
    best_plan: bool  # the search chose this layout when it was recorded
    outcome: str
    peak_memory_bytes: float | None = None
    message: str = ""
    stubbed: list[str] = field(default_factory=list)  # what the check lacked, and had a stand-in for
    parameters: list[int] = field(default_factory=list)  # on the first and the last rank, if it counted them
    tiny_losses: list[float] = field(default_factory=list)  # at the first and last step of a real, tiny run
    job: dict[str, Any]  # with its whole layout

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.job)

    @property
    def exported(self) -> str:
        return export(self.job["framework"], [self.estimate])

    @property
    def memory_error(self) -> float | None:
        measured = self.peak_memory_bytes
        if not measured:
            return None
        # Megatron-LM's check routes evenly, whatever the job says.
        is_routed = self.job["framework"] == "megatron" and self.estimate.layout.ep > 1
        as_checked = estimate({**self.job, "routing_imbalance": 1}) if is_routed else self.estimate
        return as_checked.peak_memory_bytes / measured - 1


def records_path(framework: str) -> Path:
    return FOLDER / f"{framework}.jsonl"


@cache
def records_of(framework: str) -> tuple[Record, ...]:
    path = records_path(framework)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return tuple(Record(**json.loads(line)) for line in lines)
