"""The table of measured runs, and the estimator's answer for each."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from shardwise.estimator.constants import Constants
from shardwise.estimator.job import Job, load_job
from shardwise.estimator.memory import peak_memory
from shardwise.estimator.step_time import step_time
from shardwise.estimator.workload import Workload
from shardwise.frameworks import framework_named
from shardwise.parallel.layout import Layout
from shardwise.planner.defaults import complete_layout

TABLE = Path(__file__).with_name("runs.json")
VALIDATION = Path(__file__).with_name("validation.json")  # written by tools/fit_constants.py


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    source: str
    source_label: str
    source_title: str
    credit: Mapping[str, str]  # repository, path, commit and licence, or paper
    caveats: tuple[str, ...]  # the run's own, then its source's
    job: Job
    step_time_s: float | None
    published_as: str | None  # the figure from which the step time follows
    peak_memory_bytes: float | None
    memory_is_reserved: bool  # by the allocator, and not just allocated to tensors

    @cached_property
    def layout(self) -> Layout:
        return complete_layout(Workload(self.job)).layout

    @cached_property
    def estimated_memory_bytes(self) -> float:
        """Of the kind that the run reported. No fitted constant bears on it."""
        framework = framework_named(self.layout.framework)
        slack = framework.reserve(self.job).slack if self.memory_is_reserved else 0.0
        return peak_memory(Workload(self.job), framework, self.layout).memory.total * (1 + slack)


class Prediction(NamedTuple):
    step_time_s: float
    peak_memory_bytes: float


@cache
def measured_runs() -> tuple[Run, ...]:
    table = json.loads(TABLE.read_text(encoding="utf-8"))
    runs = []
    for row in table["runs"]:
        source = table["sources"][row["source"]]
        runs.append(
            Run(
                id=row["id"],
                source=row["source"],
                source_label=source["label"],
                source_title=source["title"],
                credit=row.get("credit", source["credit"]),
                caveats=tuple(entry["caveat"] for entry in (row, source) if "caveat" in entry),
                job=load_job({**row["job"], "model": table["models"][row["job"]["model"]]}),
                step_time_s=row.get("step_time_s"),
                published_as=row.get("published_as"),
                peak_memory_bytes=row.get("peak_memory_bytes"),
                memory_is_reserved=row.get("memory_is_reserved", False),
            )
        )
    return tuple(runs)


def predict(run: Run, constants: Constants) -> Prediction:
    work, framework = Workload(run.job, constants), framework_named(run.layout.framework)
    return Prediction(step_time(work, framework, run.layout).total, run.estimated_memory_bytes)
